/* Stable sorts of rows, on keys that ascend as the values do. Short rows are sorted in shared memory, ties
 * going to the earlier position. Long rows are radix sorted all at once, with the row's number above the key.
 */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "entries.cuh"
#include "select/listing.cuh"
#include "sort/radix.cuh"
#include "sort/topk.cuh"

namespace {

/* The elements that a block holds, and those that it takes when rows are much shorter. */
constexpr int SHORT_ROW = 2048, BLOCK_ELEMENTS = 2 * THREADS;

struct Sorting {
    Operand in;
    Format format;
    uint64_t flip; /* reverses the order of keys, or not */
    int64_t rows, kept;
    Divisor length;
    char *values;
    int64_t *positions;

    __device__ uint64_t key(int64_t k) const {
        return format.key_at(in.source(k)) ^ flip;
    }

    __device__ void put(int64_t row, int64_t rank, int64_t position) const {
        if (rank >= kept) return;
        positions[row * kept + rank] = position + 1;
        if (values)
            store_bits(values + (row * kept + rank) * in.width, in.width,
                       load_bits(in.source(row * length.size() + position), in.width));
    }
};

/* One step of a bitonic network whose merges all ascend: the first step of each compares mirrored positions.
 */
__device__ void exchange(uint64_t *keys, uint16_t *indices, int size, int distance, bool mirrored) {
    for (int pair = threadIdx.x; pair < size / 2; pair += blockDim.x) {
        int low = 2 * pair - (pair & (distance - 1)), high = low ^ (mirrored ? 2 * distance - 1 : distance);
        uint64_t low_key = keys[low], high_key = keys[high];
        uint16_t low_position = indices[low], high_position = indices[high];
        if (low_key < high_key || (low_key == high_key && low_position < high_position)) continue;
        keys[low] = high_key, keys[high] = low_key;
        indices[low] = high_position, indices[high] = low_position;
    }
    __syncthreads();
}

/* A block holds `size` elements, in rows padded to 2^row_bits. Padding has the largest key and the last
 * positions. */
__global__ void sort_short_rows(const __grid_constant__ Sorting job, int row_bits, int size) {
    __shared__ uint64_t keys[SHORT_ROW];
    __shared__ uint16_t positions[SHORT_ROW];
    int padded = 1 << row_bits;
    int64_t rows_each = size >> row_bits, length = job.length.size();
    for (int64_t first = blockIdx.x * rows_each; first < job.rows; first += gridDim.x * rows_each) {
        for (int i = threadIdx.x; i < size; i += blockDim.x) {
            int64_t row = first + (i >> row_bits), position = i & (padded - 1);
            keys[i] = row < job.rows && position < length ? job.key(row * length + position) : UINT64_MAX;
            positions[i] = position;
        }
        __syncthreads();
        for (int half = 1; half < padded; half *= 2)
            for (int distance = half; distance > 0; distance /= 2)
                exchange(keys, positions, size, distance, distance == half);
        for (int i = threadIdx.x; i < size; i += blockDim.x)
            if (first + (i >> row_bits) < job.rows)
                job.put(first + (i >> row_bits), i & (padded - 1), positions[i]);
        __syncthreads();
    }
}

template <class Word>
__global__ void make_keys(const __grid_constant__ Sorting job, Word *keys, Word *positions, bool with_rows) {
    for (int64_t k = thread_index(); k < job.rows * job.length.size(); k += thread_count()) {
        keys[k] = job.key(k) | (with_rows ? (uint64_t)job.length.quotient(k) << 8 * job.in.width : 0);
        positions[k] = k;
    }
}

template <class Word>
__global__ void make_row_keys(Word *keys, const Word *positions, int64_t count, Divisor length) {
    for (int64_t k = thread_index(); k < count; k += thread_count()) keys[k] = length.quotient(positions[k]);
}

template <class Word>
__global__ void put_sorted(const __grid_constant__ Sorting job, const Word *positions, Divisor kept) {
    for (int64_t k = thread_index(); k < job.rows * job.kept; k += thread_count()) {
        int64_t row = kept.quotient(k), rank = k - row * job.kept, start = row * job.length.size();
        job.put(row, rank, positions[start + rank] - start);
    }
}

template <class Word> bool sort_long_rows(wn_context *cx, const Sorting &job) {
    int64_t count = job.rows * job.length.size();
    Scratch<Word> space[4];
    for (Scratch<Word> &buffer : space)
        if (!buffer.reserve(cx, count)) return false;
    Buffers<Word> keys = {space[0].data, space[1].data}, positions = {space[2].data, space[3].data};
    int key_bits = 8 * job.in.width, row_bits = bits_below(job.rows);
    bool with_rows = row_bits > 0 && key_bits + row_bits <= 8 * (int)sizeof(Word);
    if (!launch(cx, make_keys<Word>, grid_for(count), job, keys.current, positions.current, with_rows) ||
        !radix_sort(cx, &keys, &positions, count, key_bits + (with_rows ? row_bits : 0)))
        return false;
    /* If the key left no room for the row's number, a second stable sort brings each row together. */
    if (row_bits > 0 && !with_rows &&
        !(launch(cx, make_row_keys<Word>, grid_for(count), keys.current, positions.current, count,
                 job.length) &&
          radix_sort(cx, &keys, &positions, count, row_bits)))
        return false;
    return launch(cx, put_sorted<Word>, grid_for(job.rows * job.kept), job, positions.current, job.kept);
}

} // namespace

bool entry::sort(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in,
                 bool descending) {
    int64_t length = in->layout.shape[in->layout.ndim - 1], rows = wn_layout_numel(&in->layout) / length;
    wn_array source = *in;
    Listings listings;
    if (!listings.replace_bitmaps(cx, &source, 1)) return false;
    if (is_worth_selecting(wn_layout_numel(&positions->layout) / rows, length))
        return select_first(cx, values, *positions, source, descending);
    Format format(in->dtype);
    Sorting job = {operand_of(source),
                   format,
                   descending ? format.all : 0,
                   rows,
                   wn_layout_numel(&positions->layout) / rows,
                   length,
                   values ? first_element(*values) : nullptr,
                   (int64_t *)first_element(*positions)};
    if (length > SHORT_ROW) {
        bool is_narrow = format.width <= 4 && rows * length <= INT32_MAX;
        return is_narrow ? sort_long_rows<uint32_t>(cx, job) : sort_long_rows<uint64_t>(cx, job);
    }
    int row_bits = bits_below(length);
    int64_t rows_each = wn_min(rows, wn_max(1, BLOCK_ELEMENTS >> row_bits)), size = rows_each << row_bits;
    Grid grid = {dim3(wn_min(wn_ceil_div(rows, rows_each), MAX_BLOCKS)), grid_for(size, 2).threads};
    return launch(cx, sort_short_rows, grid, job, row_bits, (int)size);
}
