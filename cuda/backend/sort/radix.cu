/* The only two instantiations of CUB's sort: every dtype reaches them as order-preserving keys. */
#include "sort/radix.cuh"

#include <cub/device/device_radix_sort.cuh>

template <class Word>
bool radix_sort(wn_context *cx, Buffers<Word> *keys, Buffers<Word> *values, int64_t count, int bits) {
    cub::DoubleBuffer<Word> key_pair(keys->current, keys->spare), value_pair(values->current, values->spare);
    size_t bytes = 0;
    auto sort = [&](void *space) {
        return succeeded(cx, cub::DeviceRadixSort::SortPairs(space, bytes, key_pair, value_pair, (Word)count,
                                                             0, bits, stream_of(cx)));
    };
    /* CUB would take an error that the host left in this thread for the failure of its own launch. */
    cudaGetLastError();
    Scratch<char> space;
    if (!sort(nullptr) || !space.reserve(cx, (int64_t)bytes) || !sort(space.data)) return false;
    *keys = {key_pair.Current(), key_pair.Alternate()};
    *values = {value_pair.Current(), value_pair.Alternate()};
    return true;
}

template bool radix_sort(wn_context *, Buffers<uint32_t> *, Buffers<uint32_t> *, int64_t, int);
template bool radix_sort(wn_context *, Buffers<uint64_t> *, Buffers<uint64_t> *, int64_t, int);
