// SPDX-License-Identifier: MIT
#include "backend/builtin.h"

const struct nna_backend *const builtin_backends[] = { &ref_backend, NULL };
