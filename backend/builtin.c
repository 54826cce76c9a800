// SPDX-License-Identifier: MIT
#include "backend/builtin.h"

const struct nna_backend *const builtin_backends[] = { &cpu_backend, &ref_backend, NULL };
