// SPDX-License-Identifier: MIT
/* Removing the operations that only move bytes or look them up. */
#include <string.h>

#include "backend/ethosu/plan.h"

/* Marks an operation that is no longer needed. */
#define REMOVED ETHOSU_OP_STOP

static bool same_size(const struct u65_map *a, const struct u65_map *b)
{
	return !memcmp(a->size, b->size, sizeof(a->size));
}

static bool is_packed(const struct u65_map *map)
{
	return (map->size[U65_X] == 1 || map->stride[U65_X] == map->size[U65_C]) &&
	       (map->size[U65_Y] == 1 ||
		map->stride[U65_Y] == (int64_t)map->size[U65_X] * map->size[U65_C]);
}

static bool is_whole(const struct u65_plan *plan, const struct u65_map *map)
{
	return is_packed(map) &&
	       (size_t)u65_volume(map->size) == plan->tensors[map->tensor].buffer.size;
}

/* Drop the removed operations, and note how the rest use each tensor. */
static void survey(struct u65_plan *plan)
{
	uint32_t count = 0;

	for (uint32_t i = 0; i < plan->tensor_count; i++) {
		struct u65_tensor *tensor = &plan->tensors[i];

		*tensor = (struct u65_tensor){ .buffer = tensor->buffer, .port = tensor->port };
	}
	for (uint32_t i = 0; i < plan->op_count; i++) {
		if (plan->ops[i].code == REMOVED)
			continue;
		plan->ops[count] = plan->ops[i];
		for (int j = U65_OFM; j >= 0; j--) {
			const struct u65_map *map = &plan->ops[count].map[j];
			struct u65_tensor *tensor;

			if (map->tensor == NNA_NONE)
				continue;
			tensor = &plan->tensors[map->tensor];
			if (!tensor->readers && !tensor->writers)
				tensor->first_op = count;
			tensor->last_op = count;
			*(j == U65_OFM ? &tensor->writers : &tensor->readers) += 1;
			tensor->reshaped |=
				!is_whole(plan, map) ||
				!same_size(map, &plan->ops[tensor->first_op].map[U65_OFM]);
		}
		count++;
	}
	plan->op_count = count;
}

/* Point @map, which lies in the tensor that a copy sees whole, at the copy's other side. */
static bool move_map(struct u65_map *map, const struct u65_map *other)
{
	if (!is_packed(other)) {
		if (!is_packed(map) || !same_size(map, other))
			return false;
		memcpy(map->stride, other->stride, sizeof(map->stride));
	}
	map->tensor = other->tensor;
	map->offset += other->offset;
	return true;
}

static bool move_maps(struct u65_plan *plan, uint32_t from, const struct u65_map *other, bool apply)
{
	for (uint32_t i = plan->tensors[from].first_op; i <= plan->tensors[from].last_op; i++) {
		for (int j = 0; plan->ops[i].code != REMOVED && j < U65_OPERANDS; j++) {
			struct u65_map *map = &plan->ops[i].map[j], trial = *map;

			if (map->tensor == from && !move_map(apply ? map : &trial, other))
				return false;
		}
	}
	return true;
}

/* Every byte is written once, so the two sides of a copy can be the same memory. */
static bool dissolve(struct u65_plan *plan, struct u65_op *copy, enum u65_operand side)
{
	struct u65_map whole = copy->map[side], other = copy->map[U65_OFM - side];
	struct u65_tensor *from = &plan->tensors[whole.tensor], *to = &plan->tensors[other.tensor];

	if (!u65_is_inner(from) || from == to || !is_whole(plan, &whole) ||
	    !move_maps(plan, whole.tensor, &other, false))
		return false;
	copy->code = REMOVED;
	move_maps(plan, whole.tensor, &other, true);
	to->first_op = MIN(to->first_op, from->first_op);
	to->last_op = MAX(to->last_op, from->last_op);
	return true;
}

static void remove_copies(struct u65_plan *plan)
{
	for (struct u65_op *op = plan->ops; op < plan->ops + plan->op_count; op++)
		if (op->only_moves && !op->has_table && !dissolve(plan, op, U65_OFM))
			dissolve(plan, op, U65_IFM);
	survey(plan);
}

/* The clamp goes into the table too, so that their order in the hardware does not matter. */
static void take_table(struct u65_op *op, const struct u65_op *lookup)
{
	uint8_t table[ETHOSU_LUT_SLOT_BYTES];
	int32_t lowest = lookup->min;

	for (int i = 0; i < ETHOSU_LUT_SLOT_BYTES; i++) {
		int32_t index = CLAMP(i, op->min - lowest, op->max - lowest);

		if (op->has_table)
			index = (uint8_t)(op->table[index] - lowest);
		table[i] = lookup->table[index];
	}
	memcpy(op->table, table, sizeof(table));
	op->has_table = true;
	op->min = lookup->min;
	op->max = lookup->max;
}

static void fuse_table(struct u65_plan *plan, struct u65_op *lookup)
{
	const struct u65_map *ifm = &lookup->map[U65_IFM];
	const struct u65_tensor *tensor = &plan->tensors[ifm->tensor];

	if (!u65_is_inner(tensor) || tensor->readers > 1 ||
	    ifm->is_signed != lookup->map[U65_OFM].is_signed)
		return;
	for (struct u65_op *op = &plan->ops[tensor->first_op]; op < lookup; op++)
		if (op->map[U65_OFM].tensor == ifm->tensor)
			take_table(op, lookup);
	lookup->has_table = false;
}

void u65_simplify(struct u65_plan *plan)
{
	survey(plan);
	remove_copies(plan);
	/* From the end, so that a chain of tables folds into one. */
	for (uint32_t i = plan->op_count; i--;)
		if (plan->ops[i].only_moves && plan->ops[i].has_table)
			fuse_table(plan, &plan->ops[i]);
	remove_copies(plan);
}
