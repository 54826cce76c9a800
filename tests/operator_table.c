// SPDX-License-Identifier: MIT
/*
 * Print the table of docs/operators.md: for each operator and each backend that is named, the
 * types in which the backend compiles a sample layer.
 */
#include <stdio.h>
#include <string.h>

#include "base.h"
#include "tests/unit/samples.h"

static struct nna_runtime *runtime;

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

static bool compiles(struct nna_graph *graph, const char *backend)
{
	struct nna_compile_options options = { sizeof(options), backend, .threads = 1 };
	struct nna_model *model;
	enum nna_status status = nna_compile(runtime, graph, &options, &model);

	if (!status)
		nna_model_release(model);
	if (status && status != NNA_UNSUPPORTED) {
		fprintf(stderr, "%s\n", nna_error());
		exit(1);
	}
	return !status;
}

static void print_cell(struct nna_graph *const *graphs, const char *backend, bool may_abridge)
{
	bool takes[FORM_COUNT], all = may_abridge;
	const char *separator = " ";

	for (int form = 0; form < FORM_COUNT; form++) {
		takes[form] = graphs[form] && compiles(graphs[form], backend);
		all &= takes[form] || !graphs[form];
	}
	for (int form = 0; !all && form < FORM_COUNT; form++) {
		if (takes[form]) {
			printf("%s%s", separator, forms[form].name);
			separator = ", ";
		}
	}
	printf(all ? " all |" : " |");
}

static void print_row(const struct sample *sample, uint32_t kind, char **backends)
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
	for (char **backend = backends; *backend; backend++)
		print_cell(graphs, *backend, backend != backends);
	printf("\n");
	for (int form = 0; form < FORM_COUNT; form++)
		nna_graph_release(graphs[form]);
}

/* A backend with no device would look like one that takes nothing. */
static const char *why_unavailable(const char *id)
{
	for (uint32_t i = 0; i < nna_runtime_backend_count(runtime); i++) {
		const struct nna_backend_info *info = nna_runtime_backend(runtime, i);

		if (!strcmp(info->id, id))
			return info->available ? NULL : info->detail;
	}
	return "it is not built";
}

int main(int argc, char **argv)
{
	if (nna_runtime_create(NULL, &runtime)) {
		fprintf(stderr, "%s\n", nna_error());
		return 1;
	}
	printf("| layer |");
	for (int i = 1; i < argc; i++) {
		const char *reason = why_unavailable(argv[i]);

		if (reason) {
			fprintf(stderr, "%s: %s\n", argv[i], reason);
			return 1;
		}
		printf(" `%s` |", argv[i]);
	}
	printf("\n|");
	for (int i = 0; i < argc; i++)
		printf("---|");
	printf("\n");
	for (const struct sample *sample = samples; sample < samples + sample_count; sample++)
		for (uint32_t kind = 0; kind < MAX(sample->kinds, 1); kind++)
			print_row(sample, kind, argv + 1);
	nna_runtime_release(runtime);
	return 0;
}
