/* SPDX-License-Identifier: MIT */
/* The whole API for programs. Backend plugins include <nnaccel/backend.h> instead. */
#ifndef NNACCEL_NNACCEL_H
#define NNACCEL_NNACCEL_H

#include <nnaccel/context.h>
#include <nnaccel/graph.h>
#include <nnaccel/import.h>
#include <nnaccel/model.h>
#include <nnaccel/runtime.h>
#include <nnaccel/tensor.h>

#endif
