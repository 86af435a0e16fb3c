/* Choosing kernels by instruction set. Each file in kernels/ is compiled once as portable C and, on x86-64,
 * once more with AVX2, FMA, BMI2 and F16C. It exports one table, named by WN_BUILT_AS and found by WN_CHOSEN.
 * A file in avx512/ gives a third table, where that was measured to be faster. */
#ifndef WN_CPU_ISA_H
#define WN_CPU_ISA_H

#include "winnow/types.h"

typedef enum wn_isa_level { WN_ISA_PORTABLE, WN_ISA_AVX2, WN_ISA_AVX512 } wn_isa_level;

/* Fixed when the library is loaded, from the CPU and WINNOW_ISA. */
extern wn_isa_level wn_isa_in_use;

/* Fails if WINNOW_ISA names no instruction set, or one that this CPU lacks. */
bool wn_check_isa(wn_context *cx);

#ifdef WN_BUILD_AVX2
#define WN_BUILT_AS(portable, avx2) avx2
#else
#define WN_BUILT_AS(portable, avx2) portable
#endif

#ifdef __x86_64__
#define WN_CHOSEN(portable, avx2) (wn_isa_in_use >= WN_ISA_AVX2 ? &(avx2) : &(portable))
#define WN_CHOSEN_OF_THREE(portable, avx2, avx512)                                                           \
    (wn_isa_in_use == WN_ISA_AVX512 ? &(avx512) : WN_CHOSEN(portable, avx2))
#else
#define WN_CHOSEN(portable, avx2) (&(portable))
#define WN_CHOSEN_OF_THREE(portable, avx2, avx512) (&(portable))
#endif

#endif
