/* A matrix of packed codes times a few vectors, without expanding the codes: a warp takes one row, keeps that
 * row's centroids in shared memory, and each lane decodes a word of codes at a time. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "common/warp.cuh"
#include "entries.cuh"
#include "matmul/product.cuh"

#include <utility>

namespace {

/* With more vectors than this, expanding panels for cuBLAS is the better use of the traffic. */
constexpr int MAX_VECTORS = 8, MAX_CODES = 256, WORD_BITS = 32;

struct Coded {
    Operand centroids; /* each row's first */
    int64_t centroid_bytes;
    int centroid_count;
    const uint32_t *words;
    int64_t row_words, words_apart, rows;
    const float *vectors; /* dense, [vector_count, depth] */
    int vector_count;
};

template <int BITS>
__device__ void add_word(float (&sums)[MAX_VECTORS], const Coded &job, const float *centroids, uint32_t word,
                         int64_t at) {
    constexpr int QUADS = WORD_BITS / BITS / 4, MASK = (1 << BITS) - 1;
#pragma unroll
    for (int quad = 0; quad < QUADS; quad++, word >>= 4 * BITS % WORD_BITS) {
        float4 weights = {centroids[word & MASK], centroids[word >> BITS & MASK],
                          centroids[word >> 2 * BITS & MASK], centroids[word >> 3 * BITS & MASK]};
#pragma unroll
        for (int v = 0; v < MAX_VECTORS; v++) {
            if (v >= job.vector_count) break;
            float4 x = ((const float4 *)job.vectors)[(v * job.row_words + at) * QUADS + quad];
            sums[v] = fmaf(weights.w, x.w,
                           fmaf(weights.z, x.z, fmaf(weights.y, x.y, fmaf(weights.x, x.x, sums[v]))));
        }
    }
}

template <int BITS>
__global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    multiply_rows(const __grid_constant__ Operand out, const __grid_constant__ Coded job) {
    __shared__ float tables[WARPS][1 << BITS];
    float *centroids = tables[threadIdx.x / WARP];
    for (int64_t row = thread_index() / WARP; row < job.rows; row += thread_count() / WARP) {
        const char *first = (const char *)job.centroids.target(row);
        __syncwarp();
        for (int c = lane_index(); c < job.centroid_count; c += WARP)
            centroids[c] = load<float>(first + c * job.centroid_bytes, job.centroids.dtype);
        __syncwarp();
        float sums[MAX_VECTORS] = {};
        for (int64_t at = lane_index(); at < job.row_words; at += WARP)
            add_word<BITS>(sums, job, centroids, job.words[row * job.words_apart + at], at);
        float mine = 0;
#pragma unroll
        for (int v = 0; v < MAX_VECTORS; v++) {
            if (v >= job.vector_count) break;
            float sum = warp_sum(sums[v]);
            if (lane_index() == v) mine = sum;
        }
        if (lane_index() < job.vector_count)
            store(out.target(row * job.vector_count + lane_index()), out.dtype, mine);
    }
}

/* Whether each row is whole words of codes, into centroids that stay the same along it. */
bool has_coded_rows(const wn_layout &layout) {
    if (layout.term_count == 0 || layout.strides[1] != 0) return false;
    const wn_term &codes = layout.terms[0];
    if (codes.map.encoding != WN_PACKED || (codes.map.bits != 4 && codes.map.bits != 8)) return false;
    for (int t = 1; t < layout.term_count; t++)
        if (layout.terms[t].strides[1] != 0) return false;
    int per_word = WORD_BITS / codes.map.bits;
    return codes.strides[1] == 1 && codes.offset % per_word == 0 && codes.strides[0] % per_word == 0 &&
           layout.shape[1] % per_word == 0;
}

constexpr int SWAP[] = {1, 0};

/* The same product with the codes on the left, if they are on the right. */
Product codes_first(Product product) {
    if (has_coded_rows(product.a.layout) && product.columns() <= MAX_VECTORS) return product;
    std::swap(product.a, product.b);
    for (wn_array *array : {&product.out, &product.a, &product.b}) wn_layout_permute(&array->layout, SWAP);
    return product;
}

/* The layout of each row's centroid for code 0. */
wn_array first_centroids(wn_array coded) {
    wn_layout &layout = coded.layout;
    for (int t = 1; t < layout.term_count; t++) layout.terms[t - 1] = layout.terms[t];
    layout.term_count--;
    wn_layout_remove(&layout, 1);
    return coded;
}

} // namespace

bool is_coded_product(const Product &given) {
    if (given.batch_dims() > 0 || wn_compute_dtype(given.out.dtype) != WN_FLOAT32) return false;
    Product product = codes_first(given);
    return has_coded_rows(product.a.layout) && product.columns() <= MAX_VECTORS;
}

bool multiply_codes(wn_context *cx, const Product &given) {
    Product product = codes_first(given);
    Scratch<float> vectors;
    if (!vectors.reserve(cx, product.columns() * product.depth())) return false;
    int64_t rows = product.rows(), depth = product.depth();
    wn_layout_permute(&product.b.layout, SWAP);
    wn_array gathered = dense_array(vectors.data, WN_FLOAT32, 2, product.b.layout.shape);
    if (!entry::copy(cx, &gathered, &product.b)) return false;

    const wn_term &codes = product.a.layout.terms[0];
    int per_word = WORD_BITS / codes.map.bits;
    Coded job = {operand_of(first_centroids(product.a)),
                 codes.scale * wn_width(product.a.dtype),
                 (int)wn_min(codes.map.limit, wn_min(1 << codes.map.bits, MAX_CODES)),
                 (const uint32_t *)codes.map.data + codes.offset / per_word,
                 depth / per_word,
                 codes.strides[0] / per_word,
                 rows,
                 vectors.data,
                 (int)product.out.layout.shape[1]};
    return launch(cx, codes.map.bits == 4 ? multiply_rows<4> : multiply_rows<8>, grid_for(rows * WARP),
                  operand_of(product.out), job);
}
