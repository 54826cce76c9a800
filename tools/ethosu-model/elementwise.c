// SPDX-License-Identifier: MIT
/* Elementwise operations. */
#include "npu.h"

struct arithmetic {
	enum ethosu_elementwise mode;
	enum ethosu_rounding rounding, operand_rounding;
	enum ethosu_scale_mode scale_mode;
	struct scale output, operand[2];
	int headroom; /* bits by which ADD and SUB widen operands that have a 32-bit scale */
};

static void read_operand_scales(struct npu *npu, const struct kernel *k, struct arithmetic *m)
{
	uint64_t precision = reg(npu, ETHOSU_SET_IFM_PRECISION);

	m->scale_mode = ETHOSU_GET(ETHOSU_IFM_SCALE_MODE, precision);
	m->operand_rounding = ETHOSU_GET(ETHOSU_FM_ROUNDING, precision);
	m->headroom = k->ifm.type.bytes == 1 ? 20 : 15;
	m->operand[0] = read_scale(npu, ETHOSU_SET_OPA_SCALE);
	if (m->scale_mode == ETHOSU_SCALE_BOTH_16)
		m->operand[1] = read_scale(npu, ETHOSU_SET_OPB_SCALE);
	if (m->scale_mode > ETHOSU_SCALE_B_32 || m->operand_rounding > ETHOSU_ROUND_NATURAL)
		refuse(npu, NPU_BAD_SETUP, "the IFM has a reserved scale or rounding mode");
}

static struct arithmetic read_arithmetic(struct npu *npu, const struct kernel *k,
					 const struct output_stage *stage)
{
	const struct scale one = { .factor = 1 };
	struct arithmetic m = { k->mode, stage->rounding, .output = one, .operand = { one, one } };
	bool wide = k->ifm.type.bytes == 4;

	if (stage->global_scale)
		m.output = read_scale(npu, ETHOSU_SET_OFM_SCALE);
	/* With 32-bit operands, only the shift applies. */
	if (wide)
		m.output.factor = 1;
	else if (k->mode == ETHOSU_EW_ADD || k->mode == ETHOSU_EW_SUB)
		read_operand_scales(npu, k, &m);
	return m;
}

static int64_t scale_operand(const struct arithmetic *m, int64_t value, int which)
{
	if (m->scale_mode == ETHOSU_SCALE_BOTH_16)
		return value * (uint16_t)m->operand[which].factor;
	if (which != (m->scale_mode == ETHOSU_SCALE_B_32))
		return value * (1 << (m->headroom - 1));
	return rescale(value * (1 << m->headroom),
		       (struct scale){ m->operand[0].factor, m->operand[0].shift + m->headroom },
		       m->operand_rounding);
}

static int64_t evaluate(const struct arithmetic *m, int64_t a, int64_t b)
{
	switch (m->mode) {
	case ETHOSU_EW_MUL:
		return rescale(a * b, m->output, m->rounding);
	case ETHOSU_EW_ADD:
		return rescale(scale_operand(m, a, 0) + scale_operand(m, b, 1), m->output,
			       m->rounding);
	case ETHOSU_EW_SUB:
		return rescale(scale_operand(m, a, 0) - scale_operand(m, b, 1), m->output,
			       m->rounding);
	case ETHOSU_EW_MIN:
		return MIN(a, b);
	case ETHOSU_EW_MAX:
		return MAX(a, b);
	case ETHOSU_EW_LRELU:
		return a < 0 ? rescale(a, m->output, m->rounding) : a;
	case ETHOSU_EW_ABS:
		return rescale(a < 0 ? -a : a, m->output, m->rounding);
	case ETHOSU_EW_CLZ:
		return a ? __builtin_clz((uint32_t)a) : 32;
	case ETHOSU_EW_SHR:
		return rescale(a, (struct scale){ 1, (int)(b & 63) }, m->rounding);
	default:
		return (int32_t)((uint32_t)a << (b & 31));
	}
}

static int32_t *load_second_operand(struct npu *npu, const struct kernel *k)
{
	if (k->reads_ifm2)
		return load_map(npu, &k->ifm2);

	int32_t *scalar = allocate(npu, 1, sizeof(*scalar));

	if (scalar && !is_unary(k))
		*scalar = register_number(npu, ETHOSU_SET_IFM2_SCALAR, k->ifm2.type) -
			  k->ifm2.zero_point;
	return scalar;
}

bool run_elementwise(struct npu *npu, const struct kernel *k, const struct output_stage *stage,
		     const int32_t *in, int32_t *out)
{
	struct arithmetic m = read_arithmetic(npu, k, stage);
	bool reverse = !is_unary(k) &&
		       reg(npu, ETHOSU_SET_IFM2_BROADCAST) & ETHOSU_BROADCAST_REVERSE;
	int32_t *in2 = load_second_operand(npu, k);
	const int *shape = k->ifm2.shape;
	size_t step_c = shape[C] > 1, step_x = shape[X] > 1 ? shape[C] : 0;
	size_t step_y = shape[Y] > 1 ? (size_t)shape[X] * shape[C] : 0;

	for (int y = 0; !npu->status && y < k->ofm.shape[Y]; y++) {
		for (int x = 0; x < k->ofm.shape[X]; x++) {
			for (int c = 0; c < k->ofm.shape[C]; c++) {
				int32_t a = *in++, b = in2[y * step_y + x * step_x + c * step_c];

				*out++ = activate(stage, reverse ? evaluate(&m, b, a) :
								   evaluate(&m, a, b));
			}
		}
	}
	free(in2);
	return !npu->status;
}
