// SPDX-License-Identifier: MIT
#include "options.h"

#include <ctype.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "system.h"

#define MAX_RUNS 10000000
#define MAX_CONTEXTS 256

#define bad_usage(...) quit(EXIT_USAGE, __VA_ARGS__)

enum option_id {
	BACKENDS,
	THREADS,
	EXACT,
	PRECISION,
	MEMORY_BUDGET,
	INPUT,
	SHAPE,
	PIXEL_RANGE,
	OUTPUT_DIR,
	LABELS,
	RUNS,
	CONTEXTS,
	TENSORS,
	COMPARE,
	PROFILE,
	PEAK,
	TRACE,
	DOT,
	JSON,
	LIST,
	VERSION,
	HELP,
	OPTION_COUNT,
};

static const struct {
	const char *name, *argument, *help;
} table[OPTION_COUNT] = {
	[BACKENDS] = { "backends", "A,B", "use only these, in this order (default: all)" },
	[THREADS] = { "threads", "N", "CPU threads for one run (default: all cores)" },
	[EXACT] = { "exact", "", "integer layers give the bits of ref" },
	[PRECISION] = { "precision", "fp32|fp16", "least precision of floats (default: fp32)" },
	[MEMORY_BUDGET] = { "memory-budget", "BYTES", "most memory for weights and one context" },
	[INPUT] = { "input", "[NAME=]FILE",
		    ".npy, raw, PNG or JPEG; repeatable (default: random)" },
	[SHAPE] = { "shape", "[NAME=]1x3x8x8", "set the shape of an input; repeatable" },
	[PIXEL_RANGE] = { "pixel-range", "LOW,HIGH",
			  "real values of black and white, or \"imagenet\" (default:\n"
			  "-1,1 for floats, the type's whole range for 8 bits)" },
	[OUTPUT_DIR] = { "output-dir", "DIR", "save the first run's outputs as output_N.npy" },
	[LABELS] = { "labels", "FILE", "name the top classes, from a file with one a line" },
	[RUNS] = { "runs", "N", "timed runs (default: about a second's worth)" },
	[CONTEXTS] = { "contexts", "N", "also measure throughput with N runs at a time" },
	[TENSORS] = { "tensors", "KIND", "time on shared (default), host or device memory" },
	[COMPARE] = { "compare", "BACKEND", "check each layer against BACKEND on the same inputs" },
	[PROFILE] = { "profile", "", "show the time and share of peak of each layer" },
	[PEAK] = { "peak", "GMACS", "that peak, in GMAC/s (default: measured)" },
	[TRACE] = { "trace", "FILE", "write one run's timeline for Perfetto" },
	[DOT] = { "dot", "FILE", "write the placed graph for Graphviz" },
	[JSON] = { "json", "", "print the report as JSON" },
	[LIST] = { "list", "", "list the backends and their devices" },
	[VERSION] = { "version", "", "print the version" },
	[HELP] = { "help", "", "print this text" },
};

static void print_help(void)
{
	enum {
		HELP_COLUMN = 26
	};

	puts("Usage: nnaccel-bench [OPTIONS] [MODEL]\n"
	     "Run a .tflite or .onnx model, and report its placement, latency and memory.\n"
	     "With no MODEL, run a built-in MobileNetV2 with seeded weights.\n");
	for (int id = 0; id < OPTION_COUNT; id++) {
		int column = printf("  --%s %s", table[id].name, table[id].argument);

		for (const char *help = table[id].help; *help; column = 0) {
			int length = (int)strcspn(help, "\n");

			printf("%*s%.*s\n", HELP_COLUMN - column, "", length, help);
			help += length + !!help[length];
		}
	}
	puts("\nExit status: 0, 1 on a failure or a mismatch, 2 on wrong usage.");
}

_Noreturn static void bad_value(enum option_id id, const char *text, const char *wanted)
{
	bad_usage("--%s takes %s, not \"%s\"", table[id].name, wanted, text);
}

static size_t parse_count(enum option_id id, const char *text, size_t most)
{
	char *end;
	unsigned long long count = strtoull(text, &end, 10);

	if (!isdigit((unsigned char)*text) || *end || !count || count > most)
		bad_usage("--%s takes a number from 1 to %zu, not \"%s\"", table[id].name, most,
			  text);
	return count;
}

static void parse_shape(const char *text, struct nna_input_shape *shape)
{
	const char *equals = strrchr(text, '='), *at = equals ? equals + 1 : text;
	char *end;

	if (equals)
		shape->name = allocated(strndup(text, equals - text));
	do {
		long long size = strtoll(at, &end, 10);

		if (!isdigit((unsigned char)*at) || size > INT32_MAX || !strchr("x,", *end) ||
		    shape->rank == NNA_MAX_RANK)
			bad_value(SHAPE, text, "up to 8 sizes, as in NAME=1x3x224x224");
		shape->shape[shape->rank++] = (int32_t)size;
		at = end + 1;
	} while (*end);
}

static void parse_pixel_range(const char *text, struct pixel_range *range)
{
	static const double mean[] = { 0.485, 0.456, 0.406 }, deviation[] = { 0.229, 0.224, 0.225 };
	bool imagenet = !strcmp(text, "imagenet");
	char *comma, *end = NULL;
	double black = strtod(text, &comma), white = *comma == ',' ? strtod(comma + 1, &end) : NAN;

	if (!imagenet &&
	    (!end || *end || comma == text || end == comma + 1 || !isfinite(white - black)))
		bad_value(PIXEL_RANGE, text, "two numbers such as 0,1, or \"imagenet\"");
	range->name = text;
	for (int c = 0; c < 3; c++) {
		range->black[c] = imagenet ? -mean[c] / deviation[c] : black;
		range->white[c] = imagenet ? (1 - mean[c]) / deviation[c] : white;
	}
}

static enum tensor_memory parse_tensors(const char *text)
{
	if (!strcmp(text, "shared"))
		return TENSORS_SHARED;
	if (!strcmp(text, "host"))
		return TENSORS_HOST;
	if (!strcmp(text, "device"))
		return TENSORS_DEVICE;
	bad_value(TENSORS, text, "shared, host or device");
}

static void apply(enum option_id id, const char *text, struct options *options)
{
	char *end;

	switch (id) {
	case BACKENDS:
		options->compile.backends = text;
		break;
	case THREADS:
		options->compile.threads = parse_count(id, text, NNA_MAX_THREADS);
		break;
	case EXACT:
		options->compile.flags |= NNA_EXACT;
		break;
	case PRECISION:
		if (!strcmp(text, "fp16"))
			options->compile.flags |= NNA_ALLOW_FP16;
		else if (!strcmp(text, "fp32"))
			options->compile.flags &= ~NNA_ALLOW_FP16;
		else
			bad_value(id, text, "fp32 or fp16");
		break;
	case MEMORY_BUDGET:
		options->compile.memory_budget = parse_count(id, text, PTRDIFF_MAX);
		break;
	case INPUT:
		options->inputs[options->input_count++] = text;
		break;
	case SHAPE:
		parse_shape(text, &options->shapes[options->shape_count++]);
		break;
	case PIXEL_RANGE:
		parse_pixel_range(text, &options->pixel_range);
		break;
	case OUTPUT_DIR:
		options->output_dir = text;
		break;
	case LABELS:
		options->labels = text;
		break;
	case RUNS:
		options->runs = parse_count(id, text, MAX_RUNS);
		break;
	case CONTEXTS:
		options->contexts = parse_count(id, text, MAX_CONTEXTS);
		break;
	case TENSORS:
		options->tensors = parse_tensors(text);
		break;
	case COMPARE:
		options->compare = text;
		break;
	case PROFILE:
		options->profile = true;
		break;
	case PEAK:
		options->peak_gmacs = strtod(text, &end);
		if (*end || !isfinite(options->peak_gmacs) || options->peak_gmacs <= 0)
			bad_value(id, text, "a positive number");
		break;
	case TRACE:
		options->trace = text;
		break;
	case DOT:
		options->dot = text;
		break;
	case JSON:
		options->json = true;
		break;
	case LIST:
		options->list = true;
		break;
	case VERSION:
		puts("nnaccel-bench " NNACCEL_VERSION);
		exit(0);
	default:
		print_help();
		exit(0);
	}
}

void options_parse(int argc, char **argv, struct options *options)
{
	enum {
		FIRST_CODE = 256
	};
	struct option known[OPTION_COUNT + 1] = { 0 };
	int code;

	*options = (struct options){
		.compile.size = sizeof(options->compile),
		.shapes = zeroed(argc, sizeof(*options->shapes)),
		.inputs = zeroed(argc, sizeof(*options->inputs)),
	};
	for (int id = 0; id < OPTION_COUNT; id++)
		known[id] = (struct option){ table[id].name, !!*table[id].argument, NULL,
					     FIRST_CODE + id };
	while ((code = getopt_long(argc, argv, ":h", known, NULL)) != -1) {
		int id = code == 'h' ? HELP : code - FIRST_CODE;

		if (code == '?' && optopt && optopt < FIRST_CODE)
			bad_usage("-%c is not an option; see --help", optopt);
		if (code == '?')
			bad_usage("%s is not an option; see --help", argv[optind - 1]);
		if (code == ':' || (*table[id].argument && !*optarg))
			bad_usage("--%s needs a value",
				  table[code == ':' ? optopt - FIRST_CODE : id].name);
		apply(id, optarg, options);
	}
	if (argc - optind > 1)
		bad_usage("give one model, not both %s and %s", argv[optind], argv[optind + 1]);
	options->model = argv[optind];
	if (!options->model && !options->compare)
		options->compare = "ref";
}

void options_free(struct options *options)
{
	for (size_t i = 0; i < options->shape_count; i++)
		free((char *)options->shapes[i].name);
	free(options->shapes);
	free(options->inputs);
}
