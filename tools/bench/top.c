// SPDX-License-Identifier: MIT
/* The best classes of a classifier's or a detector's first run. */
#include <math.h>

#include "bench.h"
#include "elements.h"

static void offer(struct bench *bench, size_t index, size_t label, double score)
{
	size_t at = bench->top_count;

	if (isnan(score) || (at == TOP_COUNT && score <= bench->top[--at].score))
		return;
	bench->top_count = at + 1;
	for (; at && bench->top[at - 1].score < score; at--)
		bench->top[at] = bench->top[at - 1];
	bench->top[at] = (struct top_class){
		.index = index,
		.label = (label < bench->labels.count ? bench->labels.names[label] : NULL) ?:
				 "(no label)",
		.score = score,
	};
}

/* The first item of the batch, if output @index has one score for each label. */
static bool rank_classes(struct bench *bench, uint32_t index, int extra_labels)
{
	const struct nna_tensor_desc *desc = &output_of(bench->network, index)->desc;
	size_t count = nna_desc_elements(desc), classes = bench->labels.count - extra_labels;

	if (!count || (count != classes && (!desc->rank || count / desc->shape[0] != classes)))
		return false;
	for (size_t i = 0; i < classes; i++)
		offer(bench, i, i + extra_labels, load_real(desc, bench->outputs[index], i));
	return true;
}

static const void *output_data(const struct bench *bench, uint32_t value)
{
	for (uint32_t i = 0; i < bench->network->output_count; i++)
		if (bench->network->outputs[i] == value)
			return bench->outputs[i];
	return NULL;
}

/* A detection layer gives boxes, classes, scores and their count. */
static bool rank_detections(struct bench *bench, const struct nna_layer *layer)
{
	const struct nna_tensor_desc *desc = &nna_layer_output(bench->network, layer, 2)->desc;
	const float *classes = output_data(bench, layer->outputs[1]);
	const float *scores = output_data(bench, layer->outputs[2]);
	bool background = bench->labels.count == (size_t)layer->params.detection.classes + 1;

	if (!classes || !scores)
		return false;
	for (size_t i = 0; i < nna_desc_elements(desc); i++)
		if (scores[i] > 0)
			offer(bench, (size_t)classes[i], (size_t)classes[i] + background,
			      scores[i]);
	return true;
}

void find_top_classes(struct bench *bench)
{
	/* A model and its labels often disagree on whether "background" comes first. */
	static const int extra_labels[] = { 0, 1, -1 };
	const struct nna_network *network = bench->network;

	for (uint32_t i = 0; i < network->layer_count; i++)
		if (network->layers[i].op == NNA_OP_DETECTION &&
		    rank_detections(bench, &network->layers[i]))
			return;
	for (size_t k = 0; k < ARRAY_SIZE(extra_labels); k++)
		for (uint32_t i = 0; i < network->output_count; i++)
			if (rank_classes(bench, i, extra_labels[k]))
				return;
	die("%s has %zu labels, but no output has a score for each (the first is %s)",
	    bench->options.labels, bench->labels.count,
	    nna_desc_text(&output_of(network, 0)->desc).text);
}
