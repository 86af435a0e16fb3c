/* CUB's stable radix sort, in a file of its own because it is the slowest part to compile. */
#ifndef WN_CUDA_SORT_RADIX_CUH
#define WN_CUDA_SORT_RADIX_CUH

#include "runtime/runtime.cuh"

/* Two buffers, one of which holds the data. */
template <class Word> struct Buffers { Word *current, *spare; };

/* Sorts by the keys' lowest `bits` bits. Word is uint32_t or uint64_t, and holds `count`. */
template <class Word>
bool radix_sort(wn_context *cx, Buffers<Word> *keys, Buffers<Word> *values, int64_t count, int bits);

#endif
