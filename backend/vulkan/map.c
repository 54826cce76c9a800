// SPDX-License-Identifier: MIT
/* Elementwise layers and data movement, as steps of map.comp. */
#include <string.h>

#include "half.h"
#include "plan.h"

#define OPERANDS (BIND_Y + 1)

/* A walk over a box, fastest dimension first, with the strides of x, w, z and y. */
struct walk {
	int32_t rank, shape[NNA_MAX_RANK], strides[OPERANDS][NNA_MAX_RANK];
};

static void packed_strides(const struct nna_tensor_desc *desc, int32_t *strides)
{
	for (int32_t i = 0, stride = 1; i < desc->rank; stride *= desc->shape[desc->rank - ++i])
		strides[i] = desc->shape[desc->rank - 1 - i] > 1 ? stride : 0;
}

static struct walk walk_over(const struct nna_tensor_desc *box, const struct nna_tensor_desc *y)
{
	struct walk walk = { .rank = box->rank };

	for (int32_t i = 0; i < box->rank; i++)
		walk.shape[i] = box->shape[box->rank - 1 - i];
	packed_strides(y, walk.strides[BIND_Y]);
	return walk;
}

/* Drops dimensions of size 1 and joins those that follow on. Along the first, y has no gaps. */
static struct walk simplify(const struct walk *walk)
{
	struct walk simple = { .rank = 1, .shape = { 1 }, .strides[BIND_Y] = { 1 } };

	for (int32_t d = 0; d < walk->rank; d++) {
		int32_t at = simple.rank - 1;
		bool joins = true;

		if (walk->shape[d] == 1)
			continue;
		for (int i = simple.shape[at] == 1 ? BIND_Y : 0; i < OPERANDS; i++)
			joins &= walk->strides[i][d] ==
				 (int64_t)simple.strides[i][at] * simple.shape[at];
		if (joins && simple.shape[at] > 1) {
			simple.shape[at] *= walk->shape[d];
			continue;
		}
		at = joins ? at : simple.rank++;
		simple.shape[at] = walk->shape[d];
		for (int i = 0; i < OPERANDS; i++)
			simple.strides[i][at] = walk->strides[i][d];
	}
	return simple;
}

static bool reads_quads(const struct walk *walk, enum binding operand, int32_t offset)
{
	for (int32_t d = 1; d < walk->rank; d++)
		offset |= walk->strides[operand][d];
	return walk->strides[operand][0] == 1 && (walk->shape[0] | offset) % 4 == 0;
}

static void set_walk(const struct plan *plan, struct step *step, const struct walk *walk,
		     const char *name)
{
	struct choices *c = &step->choices;
	struct sizes *s = &step->sizes;
	int32_t *strides[] = { s->x_strides, s->w_strides, s->z_strides, s->y_strides };
	int64_t items = howmany(walk->shape[0], 4);

	s->rank = walk->rank;
	for (int32_t d = 0; d < walk->rank; d++) {
		s->shape[d] = walk->shape[d];
		items *= d ? walk->shape[d] : 1;
		for (int i = 0; i < OPERANDS; i++)
			strides[i][d] = walk->strides[i][d];
	}
	c->x_run = reads_quads(walk, BIND_X, s->x_offset) ? 4 : 1;
	c->w_run = reads_quads(walk, BIND_W, 0) ? 4 : 1;
	c->z_run = reads_quads(walk, BIND_Z, 0) ? 4 : 1;
	c->vector = reads_quads(walk, BIND_Y, s->y_offset);
	step_spread(plan, step, items);
	step_name(step, "%s_%s", storage_name(c->x_type), name);
}

static struct step *start(struct plan *plan, const struct nna_layer *layer, enum family family,
			  uint32_t x)
{
	struct step *step = step_add(plan, layer, SHADER_MAP);

	step->choices.family = family;
	step_use(plan, step, BIND_X, x);
	step_use(plan, step, BIND_Y, layer->outputs[0]);
	return step;
}

/* A step whose inputs are all broadcast to the output. */
static struct step *start_broadcast(struct plan *plan, const struct nna_layer *layer,
				    enum family family)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	struct step *step = start(plan, layer, family, layer->inputs[0]);
	struct walk walk = walk_over(y, y);

	for (uint32_t i = 0; i < layer->input_count; i++) {
		step_use(plan, step, i, layer->inputs[i]);
		packed_strides(desc_of(plan, layer->inputs[i]), walk.strides[i]);
	}
	walk = simplify(&walk);
	set_walk(plan, step, &walk,
		 family == MAP_TABLE ? "table" : nna_layer_kind(plan->net, layer));
	step_read_bytes(step, desc_of(plan, layer->inputs[0]));
	step_bound(step, y, &layer->params.clamp);
	return step;
}

static bool is_real(const struct nna_tensor_desc *desc)
{
	return is_float(desc) || (quant_is_byte(desc) && desc->quant.count == 1);
}

static bool is_byte(const struct nna_tensor_desc *desc)
{
	return nna_type_size(desc->type) == 1 && desc->quant.count <= 1;
}

/* Any function of one byte can be looked up. */
static bool has_table(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	return is_byte(desc_of(plan, layer->inputs[0])) && (is_byte(y) || is_real(y));
}

enum nna_status check_unary(const struct plan *plan, const struct nna_layer *layer)
{
	enum nna_unary_kind kind = layer->params.unary.kind;

	if (has_table(plan, layer))
		return NNA_OK;
	if (!is_float(desc_of(plan, layer->inputs[0])) ||
	    !is_float(desc_of(plan, layer->outputs[0])))
		return decline("it takes floats or 8 bits");
	if (kind == NNA_UNARY_SIN || kind == NNA_UNARY_COS)
		return decline("Vulkan's sine and cosine are not precise enough");
	return NNA_OK;
}

enum nna_status check_convert(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	/* Vulkan does not say how a float is rounded to half precision. */
	if (has_table(plan, layer) ||
	    (is_float(x) && (y->type == NNA_F32 || (layer->op == NNA_OP_CONVERT && is_byte(y)))))
		return NNA_OK;
	return decline("it does not convert %s to %s", nna_type_name(x->type),
		       nna_type_name(y->type));
}

/* What "ref" makes of each byte. */
static enum nna_status add_table(struct plan *plan, struct step *step,
				 const struct nna_layer *layer)
{
	struct nna_tensor_desc x = *desc_of(plan, layer->inputs[0]);
	struct nna_tensor_desc y = *desc_of(plan, layer->outputs[0]);
	void *table = plan_constants(plan, &step->operands[BIND_W], 256 * nna_type_size(y.type));
	uint32_t input, output;
	const struct nna_layer_desc alone = {
		.op = layer->op,
		.params = layer->params,
		.input_count = 1,
		.inputs = &input,
		.outputs = &y,
	};
	struct nna_graph *graph;
	enum nna_status status = table ? nna_graph_create(&graph) : nna_no_memory();
	const void *results;
	uint8_t bytes[256];

	if (status)
		return status;
	step->choices.family = MAP_TABLE;
	step->choices.w_type = y.type == NNA_F32 ? TYPE_F32 : step->choices.y_type;
	for (int i = 0; i < 256; i++)
		bytes[i] = x.type == NNA_BOOL ? i != 0 : i;
	x.rank = y.rank = 1;
	x.shape[0] = y.shape[0] = 256;
	x.quant.axis = y.quant.axis = 0;
	status = nna_graph_add_constant(graph, "bytes", &x, bytes, 256, NNA_BORROW, &input);
	status = status ?: nna_graph_add_layer(graph, &alone, &output);
	status = status ?: nna_graph_evaluate(graph, output, &results);
	if (!status)
		memcpy(table, results, nna_desc_bytes(&y));
	nna_graph_release(graph);
	return status;
}

enum nna_status plan_unary(struct plan *plan, const struct nna_layer *layer)
{
	bool lookup = has_table(plan, layer);
	struct step *step = start_broadcast(plan, layer, lookup ? MAP_TABLE : MAP_UNARY);

	if (lookup)
		return add_table(plan, step, layer);
	if (layer->op == NNA_OP_UNARY) {
		step->choices.activation = layer->params.unary.kind;
		step->sizes.alpha = layer->params.unary.alpha;
		step->sizes.beta = layer->params.unary.beta;
	}
	return NNA_OK;
}

enum nna_status check_binary(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *a = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *b = desc_of(plan, layer->inputs[1]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	enum nna_binary_kind kind = layer->params.binary.kind;

	if (is_float(a) && is_float(b) && (is_float(y) || y->type == NNA_BOOL))
		return kind <= NNA_BINARY_POW || kind >= NNA_BINARY_EQUAL ?
			       NNA_OK :
			       decline("it has no shader for this function");
	if (!is_real(a) || !is_real(b) || !is_real(y) || is_float(a) || is_float(b) || is_float(y))
		return decline("it takes floats or quantized 8 bits");
	if (kind > NNA_BINARY_PRELU || kind == NNA_BINARY_DIV)
		return decline("a GPU may round this function of 8 bits differently");
	return NNA_OK;
}

enum nna_status plan_binary(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *a = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *b = desc_of(plan, layer->inputs[1]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	enum nna_binary_kind kind = layer->params.binary.kind;
	struct step *step = start_broadcast(plan, layer, MAP_BINARY);
	struct quant_add add;

	step->choices.kind = kind;
	if (is_float(a))
		return NNA_OK;
	step->sizes.w_scale = quant_scale(b, 0);
	step->sizes.w_zero = quant_zero(b, 0);
	if (kind <= NNA_BINARY_SUB && quant_add(a, b, y, kind == NNA_BINARY_SUB, &add)) {
		step->choices.family = MAP_FIXED_ADD;
		step_fixed_add(step, &add, y, &layer->params.clamp);
	}
	return NNA_OK;
}

enum nna_status check_select(const struct plan *plan, const struct nna_layer *layer)
{
	if (is_float(desc_of(plan, layer->inputs[1])) &&
	    is_float(desc_of(plan, layer->inputs[2])) && is_float(desc_of(plan, layer->outputs[0])))
		return NNA_OK;
	return decline("it selects among floats only");
}

enum nna_status plan_select(struct plan *plan, const struct nna_layer *layer)
{
	start_broadcast(plan, layer, MAP_SELECT);
	return NNA_OK;
}

/* A concatenation converts those inputs that are not encoded as its output is. */
bool concat_converts(const struct plan *plan, const struct nna_layer *layer)
{
	for (uint32_t i = 0; layer->op == NNA_OP_CONCAT && i < layer->input_count; i++)
		if (!nna_desc_same_encoding(desc_of(plan, layer->inputs[i]),
					    desc_of(plan, layer->outputs[0])))
			return true;
	return false;
}

enum nna_status check_move(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);

	if (y->type == NNA_I64)
		return decline("it does not move int64");
	if (layer->op == NNA_OP_PAD && input_of(plan, layer, 1) && !input_of(plan, layer, 1)->data)
		return decline("the fill is not constant");
	if (!concat_converts(plan, layer))
		return NNA_OK;
	for (uint32_t i = 0; i < layer->input_count; i++)
		if (!quant_is_byte(y) || !quant_is_byte(desc_of(plan, layer->inputs[i])) ||
		    !is_byte(desc_of(plan, layer->inputs[i])) || !is_byte(y))
			return decline("the inputs differ in type or scale");
	return NNA_OK;
}

enum nna_status plan_move(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const struct nna_layer *reader = plan_sole_reader(plan, layer->outputs[0]);
	struct walk walk = walk_over(y, y);
	struct step *step;

	if (layer->op == NNA_OP_COPY && reader && product_follows(plan, reader, layer)) {
		plan->places[layer->outputs[0]].strided = layer;
		plan->layers[index_of(plan, layer)].kernel = "view";
		return NNA_OK;
	}
	step = start(plan, layer, MAP_MOVE, layer->inputs[0]);
	packed_strides(y, walk.strides[BIND_X]);
	if (layer->op == NNA_OP_COPY) {
		step->sizes.x_offset = layer->params.copy.offset;
		for (int32_t d = 0; d < y->rank; d++)
			walk.strides[BIND_X][d] = layer->params.copy.stride[y->rank - 1 - d];
	}
	walk = simplify(&walk);
	set_walk(plan, step, &walk, "copy");
	return NNA_OK;
}

enum nna_status plan_concat(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	int32_t axis = layer->params.concat.axis, before = 0;
	enum nna_status status = NNA_OK;

	for (uint32_t i = 0; !status && i < layer->input_count; i++) {
		const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[i]);
		struct step *step = start(plan, layer, MAP_MOVE, layer->inputs[i]);
		struct walk walk = walk_over(x, y);
		const struct nna_layer convert = {
			.op = NNA_OP_CONVERT,
			.params.convert.half_even = true,
			.inputs = &layer->inputs[i],
			.outputs = layer->outputs,
		};

		packed_strides(x, walk.strides[BIND_X]);
		step->sizes.y_offset = before * walk.strides[BIND_Y][y->rank - 1 - axis];
		before += x->shape[axis];
		walk = simplify(&walk);
		set_walk(plan, step, &walk, "concat");
		if (!nna_desc_same_encoding(x, y))
			status = add_table(plan, step, &convert);
	}
	return status;
}

/* In the type that y is stored as. */
static int32_t fill_bits(const struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_value *fill = input_of(plan, layer, 1);
	int32_t bits = 0;

	if (fill && x->type == NNA_F32 && plan_storage(plan, layer->outputs[0]) == TYPE_F16)
		return f16_from_float(constant_float(fill, 0));
	if (fill || x->quant.count)
		memcpy(&bits, fill ? fill->data : x->quant.zero_point,
		       MIN(nna_type_size(x->type), 4));
	return bits;
}

enum nna_status plan_pad(struct plan *plan, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *x = desc_of(plan, layer->inputs[0]);
	const struct nna_tensor_desc *y = desc_of(plan, layer->outputs[0]);
	const struct nna_pad_params *p = &layer->params.pad;
	struct step *step = start(plan, layer, MAP_PAD, layer->inputs[0]);
	struct walk walk = walk_over(y, y);
	struct sizes *s = &step->sizes;

	packed_strides(x, walk.strides[BIND_X]);
	s->pad_source[0] = 1;
	for (int32_t d = 0; d < x->rank; d++) {
		s->pad_before[d] = p->before[x->rank - 1 - d];
		s->pad_source[d] = x->shape[x->rank - 1 - d];
	}
	walk.rank = MAX(walk.rank, 1);
	walk.shape[0] = last_dim(y);
	set_walk(plan, step, &walk, "pad");
	if ((s->pad_before[0] | s->pad_source[0]) % 4 ||
	    (p->kind != NNA_PAD_CONSTANT && (s->pad_before[0] || s->pad_source[0] != s->shape[0])))
		step->choices.x_run = 1;
	step->choices.kind = p->kind;
	s->fill = fill_bits(plan, layer);
	return NNA_OK;
}
