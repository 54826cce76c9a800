/* SPDX-License-Identifier: MIT */
#ifndef BACKEND_VIRT_ENCODE_H
#define BACKEND_VIRT_ENCODE_H

#include <nnaccel/graph.h>

/*
 * Write a network as a portable stream and return its size; with @stream NULL, only measure it.
 * @stream must be zeroed. Port N, inputs first, is all of region N.
 */
uint64_t virt_encode(const struct nna_network *network, uint32_t compile_flags, void *stream);

/* The value behind a port. */
static inline uint32_t virt_port_value(const struct nna_network *network, uint32_t port)
{
	return port < network->input_count ? network->inputs[port] :
					     network->outputs[port - network->input_count];
}

#endif
