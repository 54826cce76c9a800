// SPDX-License-Identifier: MIT
/* The placed graph for Graphviz: a box for each workload, a node for each layer. */
#include <stdlib.h>

#include "bench.h"
#include "text.h"

/* One line of a quoted label. Graphviz gives a meaning to backslashes and to entities. */
static void write_line(FILE *file, const char *text)
{
	char *clean = clean_text(formatted("%.200s", text), false);

	for (const char *at = clean; *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', file);
		if (*at == '&')
			fputs("&amp;", file);
		else
			fputc(*at, file);
	}
	if (*clean)
		fputs("\\n", file);
	free(clean);
}

static void write_port(FILE *file, const char *kind, uint32_t number, const char *name)
{
	fprintf(file, "\t%s%u [shape=ellipse, label=\"", kind, number);
	write_line(file, name);
	fputs("\"];\n", file);
}

static void write_workload(FILE *file, const struct bench *bench, uint32_t index)
{
	const struct nna_workload_report *workload = &bench->report->workloads[index];
	const struct nna_placement *placements = bench->report->placements;
	uint32_t first = workload->first_layer;

	fprintf(file, "\tsubgraph cluster%u {\n\t\tlabel=\"", index);
	write_line(file, placements[first].backend);
	fputs("\";\n", file);
	for (uint32_t i = first; i < first + workload->layer_count; i++) {
		const struct nna_layer *layer = &bench->network->layers[i];

		fprintf(file, "\t\tlayer%u [%slabel=\"%u: ", i,
			*placements[i].refusals ? "color=red, " : "", layer->id);
		write_line(file, nna_layer_kind(bench->network, layer));
		write_line(file, layer->name);
		write_line(file, placements[i].kernel);
		write_line(file, placements[i].refusals);
		fputs("\"];\n", file);
	}
	fputs("\t}\n", file);
}

/* Constants are left out: they would double the nodes and say nothing about placement. */
static void write_edge(FILE *file, const struct nna_network *network, uint32_t index,
		       const char *kind, uint32_t number)
{
	const struct nna_value *value = index == NNA_NONE ? NULL : &network->values[index];

	if (!value || value->data || value->dropped)
		return;
	if (value->producer == NNA_NONE) {
		write_port(file, "value", index, value->name);
		fprintf(file, "\tvalue%u", index);
	} else {
		fprintf(file, "\tlayer%u", value->producer);
	}
	fprintf(file, " -> %s%u [label=\" %s\"];\n", kind, number,
		nna_desc_text(&value->desc).text);
}

void write_dot(const struct bench *bench)
{
	const struct nna_network *network = bench->network;
	FILE *file = create_file(bench->options.dot);

	fputs("digraph model {\n\tnode [shape=box];\n", file);
	for (uint32_t i = 0; i < bench->report->workload_count; i++)
		write_workload(file, bench, i);
	for (uint32_t i = 0; i < network->layer_count; i++)
		for (uint32_t k = 0; k < network->layers[i].input_count; k++)
			write_edge(file, network, network->layers[i].inputs[k], "layer", i);
	for (uint32_t i = 0; i < network->output_count; i++) {
		write_port(file, "output", i, output_of(network, i)->name);
		write_edge(file, network, network->outputs[i], "output", i);
	}
	fputs("}\n", file);
	close_file(file, bench->options.dot);
}
