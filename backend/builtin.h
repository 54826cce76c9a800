/* SPDX-License-Identifier: MIT */
/* The backends that are linked into the library, so that the fallback cannot go missing. */
#ifndef NNACCEL_BUILTIN_H
#define NNACCEL_BUILTIN_H

#include <nnaccel/backend.h>

/* Ends with NULL. */
extern const struct nna_backend *const builtin_backends[];

extern const struct nna_backend ref_backend;
extern const struct nna_backend cpu_backend;

/* NNA_UNSUPPORTED for the layers that have no reference loops: those compiled for a device. */
enum nna_status reference_supports(const struct nna_layer *layer);

/*
 * Run any other valid layer with the reference loops, on packed host memory. This is how constants are
 * folded. @inputs and @outputs follow the layer's own, with NULL for an absent input, and
 * @scratch holds reference_scratch_bytes(), aligned for any type.
 */
enum nna_status reference_run(const struct nna_network *network, const struct nna_layer *layer,
			      const void *const *inputs, void *const *outputs, void *scratch);
size_t reference_scratch_bytes(const struct nna_network *network, const struct nna_layer *layer);

/* An input past a DETECTION layer's own: the score of each box's best class, if that is known. */
#define REF_BEST_SCORES 3

#endif
