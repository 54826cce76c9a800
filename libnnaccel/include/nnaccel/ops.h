/* SPDX-License-Identifier: MIT */
/*
 * The canonical operators. Importers lower everything onto these.
 *
 * Images are channels-last: [N, spatial..., C]. "x?" is an optional input. A quantized tensor
 * stands for its real values, and the result is quantized as the output says. Parameters are
 * flat 32-bit fields, so they travel in a command stream as they are. The builder turns negative
 * axes and the zeros named below into their plain values before any backend sees them.
 *
 * Float and quantized operands mix freely, and so do their types and scales. Plain integers and
 * bool go only with their own type. Per-channel quantization is for weights and for CONVERT.
 * RESHAPE, COPY, PAD and GATHER move bytes: they keep the type, and never requantize. A layer may
 * leave out its last optional inputs and its last outputs.
 */
#ifndef NNACCEL_OPS_H
#define NNACCEL_OPS_H

#include <nnaccel/types.h>

#define NNA_MAX_SPATIAL 3

enum nna_op {
	/* x [N, in..., C], w [O, kernel..., C / groups], bias? [O]; 1 to 3 spatial dimensions */
	NNA_OP_CONV,
	/* The same operands; in[i] adds to out[i * stride + k * dilation - before] */
	NNA_OP_TRANSPOSED_CONV,
	NNA_OP_FULLY_CONNECTED, /* x [..., K], w [O, K], bias? [O] -> [..., O] */
	NNA_OP_MATMUL,		/* a [..., M, K], b [..., K, N]; the leading dimensions broadcast */
	NNA_OP_POOL,		/* x -> y, and for max an optional flat int64 index into x */
	NNA_OP_RESIZE,		/* x [N, in..., C]; 1 to 3 spatial dimensions */
	NNA_OP_UNARY,
	NNA_OP_BINARY,	/* a, b, broadcast as in NumPy */
	NNA_OP_SELECT,	/* condition, a, b, all broadcast */
	NNA_OP_CAST,	/* a C conversion of the stored values to the output's type */
	NNA_OP_CONVERT, /* the same real values: quantize, dequantize, requantize, widen */
	NNA_OP_REDUCE,
	NNA_OP_ARG,   /* x -> index of the extreme along an axis, int32 or int64 */
	NNA_OP_TOP_K, /* x -> values, indices; sorted, the lower index first among equals */
	NNA_OP_CUMSUM,
	NNA_OP_SOFTMAX,
	NNA_OP_NORM, /* x, scale?, bias?; scale and bias broadcast to x */
	NNA_OP_LRN,  /* local response normalization over the last dimension */
	NNA_OP_RESHAPE,
	NNA_OP_COPY,	    /* slice, split, transpose, tile, reverse, broadcast, space/depth */
	NNA_OP_CONCAT,	    /* any number of inputs */
	NNA_OP_PAD,	    /* x, scalar?; the scalar has x's encoding and defaults to a real 0 */
	NNA_OP_GATHER,	    /* x, indices; a negative index counts from the end */
	NNA_OP_SCATTER,	    /* x, indices, updates -> a copy of x with the updates */
	NNA_OP_LSTM,	    /* see enum nna_lstm_input */
	NNA_OP_GRU,	    /* see enum nna_gru_input */
	NNA_OP_RFFT,	    /* x [..., H, W] -> [..., H, W / 2 + 1, 2], real then imaginary */
	NNA_OP_ROI_ALIGN,   /* x [N, H, W, C], boxes [R, 4], batch indices [R] -> [R, size..., C] */
	NNA_OP_NMS,	    /* non-maximum suppression */
	NNA_OP_DETECTION,   /* SSD box decoding and suppression */
	NNA_OP_PRECOMPILED, /* see enum nna_precompiled_input */
	NNA_OP_COUNT,
};

/* A bound on the result, in real values. CONV to POOL and BINARY take one. */
struct nna_clamp {
	uint32_t enabled;
	float min, max;
};

/*
 * One entry per spatial dimension. A stride or dilation of 0 means 1. In a transposed
 * convolution the padding is cut from the output, and may be negative to extend it.
 */
struct nna_window {
	int32_t stride[NNA_MAX_SPATIAL];
	int32_t dilation[NNA_MAX_SPATIAL];
	int32_t before[NNA_MAX_SPATIAL];
	int32_t after[NNA_MAX_SPATIAL];
};

/* With float input and int8 weights: how each batch row of the input is quantized on the fly. */
enum nna_dynamic_quant {
	NNA_DYNAMIC_NONE,
	NNA_DYNAMIC_SYMMETRIC,
	NNA_DYNAMIC_ASYMMETRIC,
};

/*
 * For CONV, TRANSPOSED_CONV and FULLY_CONNECTED. Weights may be quantized per output channel.
 * With quantized x and w, an int32 or int64 bias is added to the integer sum, whatever scale it
 * states, and a plain int32 output is that sum.
 */
struct nna_conv_params {
	struct nna_window window;
	int32_t groups; /* 0 means 1 */
	enum nna_dynamic_quant dynamic;
};

/* b may be quantized per column of the result. A plain int32 output is the integer sum. */
struct nna_matmul_params {
	uint32_t transpose_a, transpose_b;
	enum nna_dynamic_quant dynamic;
};

enum nna_pool_kind {
	NNA_POOL_MAX,
	NNA_POOL_AVERAGE,
	NNA_POOL_L2, /* the root of the mean square */
};

struct nna_pool_params {
	enum nna_pool_kind kind;
	struct nna_window window;
	int32_t size[NNA_MAX_SPATIAL];
	int32_t overhang[NNA_MAX_SPATIAL]; /* ceil mode: more padding at the end, never counted */
	uint32_t count_padding;
};

enum nna_resize_kind {
	NNA_RESIZE_NEAREST,
	NNA_RESIZE_LINEAR,
};

/* The input coordinate of output index i, where s is input size over output size. */
enum nna_coordinates {
	NNA_COORD_ASYMMETRIC,		/* i * s */
	NNA_COORD_HALF_PIXEL,		/* (i + 0.5) * s - 0.5 */
	NNA_COORD_ALIGN_CORNERS,	/* i * (in - 1) / (out - 1) */
	NNA_COORD_PYTORCH_HALF_PIXEL,	/* half-pixel, but 0 for an output size of 1 */
	NNA_COORD_HALF_PIXEL_SYMMETRIC, /* half-pixel, centred where @scale was rounded */
	NNA_COORD_PIXEL_CENTRE,		/* (i + 0.5) * s */
};

enum nna_rounding {
	NNA_ROUND_FLOOR,
	NNA_ROUND_CEIL,
	NNA_ROUND_HALF_UP,
	NNA_ROUND_HALF_DOWN,
};

/*
 * Linear resizing of int8 and int16 images steps through the input in LiteRT's 10-bit fixed
 * point. A stated @scale asks for float coordinates instead.
 */
struct nna_resize_params {
	enum nna_resize_kind kind;
	enum nna_coordinates coordinates;
	enum nna_rounding rounding; /* for nearest */
	int32_t size[NNA_MAX_SPATIAL];
	float scale[NNA_MAX_SPATIAL]; /* 1 / s, where the model states it; else 0 */
};

enum nna_unary_kind {
	NNA_UNARY_CLAMP,	/* to [alpha, beta]: every ReLU */
	NNA_UNARY_LEAKY_RELU,	/* slope alpha */
	NNA_UNARY_ELU,		/* beta * (x > 0 ? x : alpha * (e^x - 1)): SELU too */
	NNA_UNARY_HARD_SIGMOID, /* alpha * x + beta, clamped to [0, 1] */
	NNA_UNARY_HARD_SWISH,
	NNA_UNARY_SIGMOID,
	NNA_UNARY_SWISH,
	NNA_UNARY_TANH,
	NNA_UNARY_GELU,
	NNA_UNARY_GELU_TANH,
	NNA_UNARY_SOFTPLUS,
	NNA_UNARY_ABS,
	NNA_UNARY_NEG,
	NNA_UNARY_SIGN,
	NNA_UNARY_SQUARE,
	NNA_UNARY_SQRT,
	NNA_UNARY_RSQRT,
	NNA_UNARY_RECIPROCAL,
	NNA_UNARY_EXP,
	NNA_UNARY_LOG,
	NNA_UNARY_ERF,
	NNA_UNARY_SIN,
	NNA_UNARY_COS,
	NNA_UNARY_FLOOR,
	NNA_UNARY_CEIL,
	NNA_UNARY_ROUND, /* half to even */
	NNA_UNARY_NOT,	 /* logical on bool, bitwise on integers */
	NNA_UNARY_COUNT,
};

struct nna_unary_params {
	enum nna_unary_kind kind;
	float alpha, beta;
};

enum nna_binary_kind {
	NNA_BINARY_ADD,
	NNA_BINARY_SUB,
	NNA_BINARY_MUL,
	NNA_BINARY_DIV, /* integers round to zero */
	NNA_BINARY_MIN,
	NNA_BINARY_MAX,
	NNA_BINARY_SQUARED_DIFF,
	NNA_BINARY_PRELU, /* b is the slope */
	NNA_BINARY_POW,
	NNA_BINARY_FLOOR_DIV,
	NNA_BINARY_FLOOR_MOD, /* the sign of b */
	NNA_BINARY_TRUNC_MOD, /* the sign of a */
	NNA_BINARY_ATAN2,
	NNA_BINARY_AND, /* these three: logical on bool, bitwise on integers */
	NNA_BINARY_OR,
	NNA_BINARY_XOR,
	NNA_BINARY_SHIFT_LEFT,
	NNA_BINARY_SHIFT_RIGHT,
	NNA_BINARY_EQUAL, /* from here on the result is bool */
	NNA_BINARY_NOT_EQUAL,
	NNA_BINARY_LESS,
	NNA_BINARY_LESS_EQUAL,
	NNA_BINARY_COUNT,
};

struct nna_binary_params {
	enum nna_binary_kind kind;
};

struct nna_convert_params {
	uint32_t half_even; /* round ties to even, as ONNX does, and not away from zero */
};

/* On bool, MIN is "all" and MAX is "any". */
enum nna_reduce_kind {
	NNA_REDUCE_SUM,
	NNA_REDUCE_MEAN,
	NNA_REDUCE_PRODUCT,
	NNA_REDUCE_MIN,
	NNA_REDUCE_MAX,
};

struct nna_reduce_params {
	enum nna_reduce_kind kind;
	uint32_t axes; /* bit i reduces dimension i */
	uint32_t keep_dims;
};

struct nna_arg_params {
	int32_t axis;
	uint32_t smallest, last_index, keep_dims;
};

struct nna_top_k_params {
	int32_t axis, k;
	uint32_t smallest;
};

struct nna_cumsum_params {
	int32_t axis;
	uint32_t exclusive, reverse;
};

struct nna_softmax_params {
	int32_t axis;
	float beta; /* multiplies the input; 0 means 1 */
	uint32_t log;
};

enum nna_norm_kind {
	NNA_NORM_STANDARD, /* (x - mean) / sqrt(variance + epsilon): layer, instance, group */
	NNA_NORM_RMS,	   /* x / sqrt(mean square + epsilon) */
	NNA_NORM_L2,	   /* x / max(length, epsilon) */
};

struct nna_norm_params {
	enum nna_norm_kind kind;
	uint32_t axes; /* a run of adjacent bits: the dimensions that one statistic spans */
	float epsilon;
};

/* x / (bias + alpha * sum of squares from channel c - before to c + after) ^ beta */
struct nna_lrn_params {
	int32_t before, after;
	float bias, alpha, beta;
};

struct nna_reshape_params {
	int32_t rank;
	int32_t shape[NNA_MAX_RANK];
};

/* out[i...] = flat input[offset + sum of i[d] * stride[d]]; a stride may be 0 or negative. */
struct nna_copy_params {
	int32_t rank;
	int32_t shape[NNA_MAX_RANK];
	int32_t stride[NNA_MAX_RANK];
	int32_t offset;
};

struct nna_concat_params {
	int32_t axis;
};

enum nna_pad_kind {
	NNA_PAD_CONSTANT,
	NNA_PAD_REFLECT,   /* c b | a b c */
	NNA_PAD_SYMMETRIC, /* b a | a b c */
	NNA_PAD_EDGE,
	NNA_PAD_WRAP,
};

struct nna_pad_params {
	enum nna_pad_kind kind;
	int32_t before[NNA_MAX_RANK];
	int32_t after[NNA_MAX_RANK];
};

/* An index out of range fails the run. */
enum nna_index_kind {
	NNA_INDEX_AXIS,	    /* each index picks a whole slice along @axis (GATHER only) */
	NNA_INDEX_ELEMENTS, /* indices have x's rank; each replaces its own coordinate on @axis */
	NNA_INDEX_ND,	    /* the last dimension of indices is a coordinate prefix */
};

struct nna_gather_params {
	enum nna_index_kind kind;
	int32_t axis, batch_dims;
};

enum nna_scatter_mode {
	NNA_SCATTER_SET,
	NNA_SCATTER_ADD,
	NNA_SCATTER_MUL,
	NNA_SCATTER_MIN,
	NNA_SCATTER_MAX,
};

struct nna_scatter_params {
	enum nna_index_kind kind;
	int32_t axis;
	enum nna_scatter_mode mode;
};

/* The order of an LSTM's gates. */
enum nna_gate {
	NNA_GATE_INPUT,
	NNA_GATE_FORGET,
	NNA_GATE_CELL,
	NNA_GATE_OUTPUT,
	NNA_GATE_COUNT,
};

/*
 * T steps, B batch rows, U cells, and P = U unless there is a projection. The outputs are
 * y [T, B, P], the last h and the last c. Add a gate to the entries that have one per gate.
 * Either the input gate or the forget gate may be absent, and is then 1 minus the other.
 *
 * With int8 x it is the integer form: int8 h and weights, int32 biases, and int16 c, peepholes
 * and norm weights. Otherwise it computes in float.
 */
enum nna_lstm_input {
	NNA_LSTM_X,				     /* [T, B, I] */
	NNA_LSTM_H,				     /* [B, P] */
	NNA_LSTM_C,				     /* [B, U] */
	NNA_LSTM_LENGTHS,			     /* optional [B]; y is 0 past a row's */
	NNA_LSTM_W,				     /* per gate: [U, I] */
	NNA_LSTM_R = NNA_LSTM_W + NNA_GATE_COUNT,    /* per gate: [U, P] */
	NNA_LSTM_BIAS = NNA_LSTM_R + NNA_GATE_COUNT, /* per gate, optional: [U] */
	NNA_LSTM_PEEPHOLE =
		NNA_LSTM_BIAS + NNA_GATE_COUNT, /* the same, but not for the cell gate */
	NNA_LSTM_NORM = NNA_LSTM_PEEPHOLE + NNA_GATE_COUNT,   /* per gate, optional: [U] */
	NNA_LSTM_PROJECTION = NNA_LSTM_NORM + NNA_GATE_COUNT, /* optional [P, U] */
	NNA_LSTM_PROJECTION_BIAS,			      /* optional [P] */
	NNA_LSTM_INPUTS,
};

/* An activation of all zeros means the usual one, and a clip of 0 means none. */
struct nna_lstm_params {
	struct nna_unary_params gate_activation;   /* sigmoid */
	struct nna_unary_params cell_activation;   /* tanh, on the cell gate */
	struct nna_unary_params output_activation; /* tanh, on c */
	float gate_clip;			   /* before each gate's activation */
	float cell_clip, projection_clip;
	uint32_t reverse; /* step from each row's end to its start */
	enum nna_dynamic_quant dynamic;
	/* The integer form: each gate's scale before its norm, and h before its projection. */
	float gate_scale[NNA_GATE_COUNT];
	float hidden_scale;
	int32_t hidden_zero_point;
};

/* The gates are stacked as update, reset, hidden. The outputs are y [T, B, U] and the last h. */
enum nna_gru_input {
	NNA_GRU_X,	 /* [T, B, I] */
	NNA_GRU_H,	 /* [B, U] */
	NNA_GRU_W,	 /* [3 U, I] */
	NNA_GRU_R,	 /* [3 U, U] */
	NNA_GRU_W_BIAS,	 /* optional [3 U] */
	NNA_GRU_R_BIAS,	 /* optional [3 U] */
	NNA_GRU_LENGTHS, /* optional [B] */
	NNA_GRU_INPUTS,
};

/* As for an LSTM. */
struct nna_gru_params {
	struct nna_unary_params gate_activation, hidden_activation;
	float gate_clip;
	uint32_t reverse;
	uint32_t linear_before_reset; /* the reset gate multiplies R h + bias, and not h */
};

/* As ONNX's RoiAlign. A box is x1, y1, x2, y2. */
struct nna_roi_align_params {
	enum nna_pool_kind kind; /* max or average */
	int32_t size[2];
	int32_t samples; /* per bin and dimension; 0 for as many as the bin has pixels */
	float scale;	 /* from boxes to pixels; 0 means 1 */
	uint32_t half_pixel;
};

/*
 * boxes [B, N, 4], scores [B, C, N] -> rows [B * C * limit, 3] of (batch, class, box), their
 * scores [B * C * limit], and the scalar number of rows in use. Those come first, by batch, class
 * and falling score. The other rows hold @fill, and their scores 0. Rows and number are int32 or
 * int64.
 */
struct nna_nms_params {
	int32_t limit;	       /* boxes per batch and class */
	float score_threshold; /* a box needs more than this */
	float iou_threshold;   /* more overlap than this suppresses a box */
	uint32_t inclusive;    /* and so does just as much, as in LiteRT */
	float sigma;	       /* above 0: less overlap scales a score by e^(-iou^2 / (2 sigma)) */
	uint32_t centre_boxes; /* centre and size, and not two opposite corners */
	int32_t fill;
};

/*
 * As TFLite_Detection_PostProcess: encodings [1, N, 4 or more], scores [1, N, classes] or with a
 * background class in front, anchors [N, 4] -> fp32 boxes [1, D, 4], classes [1, D],
 * scores [1, D] and number [1], where D is max_detections * classes_per_detection.
 */
struct nna_detection_params {
	int32_t classes, max_detections, classes_per_detection;
	uint32_t regular;	      /* suppress within each class, and not by the best class */
	int32_t detections_per_class; /* if regular */
	float score_threshold, iou_threshold;
	float scale[4]; /* y, x, height, width */
};

/*
 * Code that a device's own compiler made, which only that device's backend can run. It works in
 * an arena, where its inputs and outputs lie too. The outputs' shapes are stated, not inferred.
 */
enum nna_precompiled_input {
	NNA_PRECOMPILED_CODE,	   /* constant; it names its own format */
	NNA_PRECOMPILED_CONSTANTS, /* what the code reads */
	NNA_PRECOMPILED_OFFSETS, /* constant int32: each input's in the arena, then each output's */
	NNA_PRECOMPILED_INPUTS,	 /* any number */
};

struct nna_precompiled_params {
	int32_t arena_bytes;
	int32_t cache_bytes; /* more working memory, best on the chip */
};

/* Zero all of it, then fill the member named after the operator. */
struct nna_params {
	struct nna_clamp clamp;
	union {
		struct nna_conv_params conv;
		struct nna_matmul_params matmul;
		struct nna_pool_params pool;
		struct nna_resize_params resize;
		struct nna_unary_params unary;
		struct nna_binary_params binary;
		struct nna_convert_params convert;
		struct nna_reduce_params reduce;
		struct nna_arg_params arg;
		struct nna_top_k_params top_k;
		struct nna_cumsum_params cumsum;
		struct nna_softmax_params softmax;
		struct nna_norm_params norm;
		struct nna_lrn_params lrn;
		struct nna_reshape_params reshape;
		struct nna_copy_params copy;
		struct nna_concat_params concat;
		struct nna_pad_params pad;
		struct nna_gather_params gather;
		struct nna_scatter_params scatter;
		struct nna_lstm_params lstm;
		struct nna_gru_params gru;
		struct nna_roi_align_params roi_align;
		struct nna_nms_params nms;
		struct nna_detection_params detection;
		struct nna_precompiled_params precompiled;
		uint32_t words[29]; /* fixes the size */
	};
};

NNA_API const char *nna_op_name(enum nna_op op);

#endif
