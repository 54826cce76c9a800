// SPDX-License-Identifier: MIT
/* Which instruction sets were built, and which of them this processor has. */
#include <string.h>
#include <sys/auxv.h>

#include "backend/cpu/kernels.h"

struct choice {
	const struct cpu_isa *isa;
	bool present;
};

extern const struct cpu_isa cpu_isa_generic, cpu_isa_avx2, cpu_isa_avx512vnni, cpu_isa_neon,
	cpu_isa_neondot, cpu_isa_neoni8mm;

#define has(feature) __builtin_cpu_supports(feature)

enum nna_status cpu_pick_isa(const struct cpu_isa **isa)
{
	const char *wanted = secure_getenv("NNACCEL_CPU_ISA");
	const struct choice best_first[] = {
#if defined(__aarch64__)
		{ &cpu_isa_neoni8mm,
		  (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) && (getauxval(AT_HWCAP2) & HWCAP2_I8MM) },
		{ &cpu_isa_neondot, getauxval(AT_HWCAP) & HWCAP_ASIMDDP },
		{ &cpu_isa_neon, true },
#else
#if defined(__x86_64__)
		{ &cpu_isa_avx512vnni, has("avx512vnni") && has("avx512bw") && has("avx512dq") &&
					       has("avx512vl") && has("bmi2") },
		{ &cpu_isa_avx2, has("avx2") && has("fma") },
#endif
		{ &cpu_isa_generic, true },
#endif
	};

	for (size_t i = 0; i < ARRAY_SIZE(best_first); i++) {
		*isa = best_first[i].isa;
		if (best_first[i].present && (!wanted || !*wanted || !strcmp(wanted, (*isa)->name)))
			return NNA_OK;
	}
	nna_set_error("NNACCEL_CPU_ISA is \"%s\", but this processor has only", wanted);
	for (size_t i = 0; i < ARRAY_SIZE(best_first); i++)
		if (best_first[i].present)
			nna_set_error("%s %s", nna_error(), best_first[i].isa->name);
	return NNA_UNSUPPORTED;
}
