// SPDX-License-Identifier: MIT
/*
 * Print the table of docs/operators.md: for each operator and each backend, the types in which it
 * takes a sample layer. The arguments are "ref", then other ids or the paths of plugins.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include <nnaccel/backend.h>

#include "base.h"
#include "tests/unit/samples.h"

/* @plugin is NULL for a backend that is linked in. */
struct column {
	const char *id;
	const struct nna_backend *plugin;
	struct nna_device device;
};

static struct nna_runtime *runtime;
static struct column *columns;

/* NULL if the builder has no such layer, or if the form makes no difference to it. */
static struct nna_graph *build(const struct sample *sample, uint32_t kind, enum form_index form)
{
	static struct trial trial;
	struct nna_graph *graph;

	if (form == FORM_DYNAMIC && !strchr(sample->inputs, 'w'))
		return NULL;
	trial_start(&trial, sample, kind, form);
	if (!trial_build(&trial, &graph))
		return graph;
	nna_graph_release(graph);
	return NULL;
}

enum answer {
	NO,
	YES,
	ON_REFERENCE_LOOPS,
};

static enum answer ask(const struct column *column, struct nna_graph *graph)
{
	struct nna_compile_options options = { sizeof(options), column->id, .threads = 1 };
	const struct nna_network *network = nna_graph_network(graph);
	enum answer answer = YES;
	struct nna_model *model;

	if (column->plugin)
		return column->plugin->supports(column->device.priv, network, network->layers,
						&options) ?
			       NO :
			       YES;
	if (nna_compile(runtime, graph, &options, &model))
		return NO;
	if (!strcmp(nna_model_report(model)->placements->kernel, "reference_loops"))
		answer = ON_REFERENCE_LOOPS;
	nna_model_release(model);
	return answer;
}

static void print_cell(const struct column *column, struct nna_graph *const *graphs)
{
	enum answer answers[FORM_COUNT];
	const char *separator = " ";
	bool all = column != columns;

	for (int form = 0; form < FORM_COUNT; form++) {
		answers[form] = graphs[form] ? ask(column, graphs[form]) : NO;
		all &= answers[form] == YES || !graphs[form];
	}
	for (int form = 0; !all && form < FORM_COUNT; form++) {
		if (answers[form] != NO) {
			printf(answers[form] == YES ? "%s%s" : "%s(%s)", separator,
			       forms[form].name);
			separator = ", ";
		}
	}
	printf(all ? " all |" : " |");
}

static void print_row(const struct sample *sample, uint32_t kind)
{
	struct nna_graph *graphs[FORM_COUNT];
	const char *name = sample->name;

	for (int form = 0; form < FORM_COUNT; form++) {
		const struct nna_network *network;

		graphs[form] = build(sample, kind, form);
		if (graphs[form] && !name) {
			network = nna_graph_network(graphs[form]);
			name = nna_layer_kind(network, network->layers);
		}
	}
	printf("| %s |", name);
	for (const struct column *column = columns; column->id; column++)
		print_cell(column, graphs);
	printf("\n");
	for (int form = 0; form < FORM_COUNT; form++)
		nna_graph_release(graphs[form]);
}

/* A plugin whose device is absent is asked without one. */
static bool open_column(struct column *column, const char *name)
{
	const struct nna_backend *(*entry)(void);
	void *library;

	column->id = name;
	if (!strchr(name, '/'))
		return true;
	library = dlopen(name, RTLD_NOW);
	entry = library ? dlsym(library, "nnaccel_backend") : NULL;
	if (!entry) {
		fprintf(stderr, "%s\n", dlerror());
		return false;
	}
	column->plugin = entry();
	column->id = column->plugin->id;
	if (column->plugin->open && column->plugin->open(&column->device))
		column->device.priv = NULL;
	return true;
}

int main(int argc, char **argv)
{
	columns = new_array(struct column, argc);
	if (!columns || nna_runtime_create(NULL, &runtime))
		return 1;
	printf("| layer |");
	for (int i = 1; i < argc; i++) {
		if (!open_column(&columns[i - 1], argv[i]))
			return 1;
		printf(" `%s` |", columns[i - 1].id);
	}
	printf("\n|");
	for (int i = 0; i < argc; i++)
		printf("---|");
	printf("\n");
	for (const struct sample *sample = samples; sample < samples + sample_count; sample++)
		for (uint32_t kind = 0; kind < MAX(sample->kinds, 1); kind++)
			print_row(sample, kind);
	return 0;
}
