/* The instruction set is chosen once, at load time. It is the best that the CPU has, unless WINNOW_ISA lowers
 * it. */
#include "cpu/isa.h"

#include "core/context.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

wn_isa_level wn_isa_in_use;

static const char *const names[] = {"portable", "avx2", "avx512"};
static wn_isa_level best_supported;
/* The value of WINNOW_ISA if it could not be honoured. */
static char refused[48];

static wn_isa_level detect(void) {
#ifdef __x86_64__
    __builtin_cpu_init();
    unsigned a, b, c, d;
    bool has_f16c = __get_cpuid(1, &a, &b, &c, &d) && (c & bit_F16C);
    if (!has_f16c || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi") || !__builtin_cpu_supports("bmi2"))
        return WN_ISA_PORTABLE;
#ifdef WN_SIMDE
    return WN_ISA_AVX512;
#else
    /* Ice Lake, Zen 4 and later. The earlier CPUs, which 512-bit work slows down, lack VBMI2. */
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2") &&
                      __builtin_cpu_supports("avx512vnni");
    return has_avx512 ? WN_ISA_AVX512 : WN_ISA_AVX2;
#endif
#else
    return WN_ISA_PORTABLE;
#endif
}

/* The priority puts it before a statically linked host's own constructors. */
__attribute__((constructor(101))) static void choose(void) {
    wn_isa_in_use = best_supported = detect();
    const char *wanted = getenv("WINNOW_ISA");
    if (!wanted) return;
    for (int level = 0; level <= (int)best_supported; level++) {
        if (strcmp(wanted, names[level]) != 0) continue;
        wn_isa_in_use = (wn_isa_level)level;
        return;
    }
    snprintf(refused, sizeof refused, "%s", wanted);
}

const char *wn_isa(void) {
    return names[wn_isa_in_use];
}

bool wn_check_isa(wn_context *cx) {
    static const char *const choices[] = {"portable", "portable or avx2", "portable, avx2 or avx512"};
    if (!refused[0]) return true;
    return wn_fail(cx, WN_ERROR_ARGUMENT, "WINNOW_ISA is '%s', but this CPU can run only %s", refused,
                   choices[best_supported]);
}
