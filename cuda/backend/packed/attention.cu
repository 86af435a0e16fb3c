/* Attention with an online softmax. The result and the three gradients are each a weighted sum of rows:
 *
 *     result[query]  = sum of weight * v[key]       v's gradient[key] = sum of weight * gradient[query]
 *     q's gradient   = sum of slope * k[key]        k's gradient[key] = sum of slope * q[query]
 *
 * So one kernel makes any of them. A block owns a tile of neighbouring packed rows, whatever their segments,
 * and walks over the rows of the other side that they meet, a tile at a time. Nothing is atomic, and the host
 * never needs the lengths. */
#include "common/rows.cuh"
#include "common/warp.cuh"
#include "core/attention.h"
#include "entries.cuh"
#include "packed/segments.cuh"

#include <cfloat>

namespace {

/* A warp owns EACH rows. A lane has one row of the other side while scoring, and one column while adding. A
 * block makes SPANS * WARP columns; wider rows take several blocks. */
constexpr int TILE = WARP, EACH = TILE / WARPS, SPANS = 4;

enum class Target { RESULT, Q_GRADIENT, K_GRADIENT, V_GRADIENT };

/* The queries with the result's gradient, or the keys with the values. */
struct Side {
    Rows scored, paired;
    Segments segments;
    int64_t heads;
};

/* Four operands are too many for a launch's parameters, so this is in device memory. */
struct Job {
    Side queries, keys;
    double scale;
    bool is_causal;
    void *log_sums;
    const void *dots;
};

struct Output {
    Target target;
    char *data;
    wn_dtype dtype;
    int64_t width;
    int height; /* the rows that a block owns: fewer than a tile if segments are short */
};

/* Up to a tile of neighbouring rows of one head. */
struct Band {
    int64_t first, count, head;
};

template <class T> using Tile = T[TILE][TILE + 1];

/* Copies a tile of columns of a band, with zeros for what lies outside. */
template <class T>
__device__ __noinline__ void stage(Tile<T> &tile, const Rows &rows, int64_t heads, Band band,
                                   int64_t column) {
    column += lane_index();
    for (int row = threadIdx.x / WARP; row < TILE; row += WARPS) {
        bool exists = row < band.count && column < rows.width;
        tile[row][lane_index()] =
            exists ? rows.get<T>(rows.find((band.first + row) * heads + band.head), column) : 0;
    }
}

/* The rows of the other side that a row meets. Both ends rise with the row. */
__device__ __noinline__ Range rows_met(const Job &job, bool is_query, int64_t row) {
    int64_t segment = (is_query ? job.queries : job.keys).segments.holding(row);
    Range queries = job.queries.segments[segment], keys = job.keys.segments[segment];
    int64_t lead = wn_attention_lead(job.is_causal, queries.length(), keys.length());
    if (is_query)
        return {keys.begin, keys.begin + wn_max(0, wn_min(row - queries.begin + lead + 1, keys.length()))};
    return {queries.begin + wn_max(0, row - keys.begin - lead), queries.end};
}

template <class T> __device__ T warp_max(T value) {
#pragma unroll
    for (int step = WARP / 2; step > 0; step /= 2)
        value = fmax(value, __shfl_xor_sync(ALL_LANES, value, step));
    return value;
}

template <class T> class Block {
  public:
    __device__ Block(const Job &job, const Output &out, Tile<T> *tiles, Band band, int64_t column)
        : job(job), out(out), tiles(tiles), band(band), column(column),
          is_query(out.target == Target::RESULT || out.target == Target::Q_GRADIENT),
          own(is_query ? job.queries : job.keys), other(is_query ? job.keys : job.queries) {}

    __device__ void run() {
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            met[i] = row(i) < band.count ? rows_met(job, is_query, band.first + row(i)) : Range();
            tops[i] = sizeof(T) == sizeof(float) ? -FLT_MAX : (T)-DBL_MAX;
        }
        int64_t begin = rows_met(job, is_query, band.first).begin;
        int64_t end = rows_met(job, is_query, band.first + band.count - 1).end;
        int64_t group = job.queries.heads / job.keys.heads;
        int64_t head = is_query ? band.head / group : band.head * group;
        for (int64_t last = is_query ? head : head + group - 1; head <= last; head++)
            for (int64_t first = begin; first < end; first += TILE)
                meet({first, wn_min(TILE, end - first), head});
        finish();
    }

  private:
    const Job &job;
    const Output &out;
    Tile<T> *tiles;
    Band band;
    int64_t column;
    bool is_query;
    const Side &own, &other;
    Range met[EACH];
    T sums[EACH][SPANS] = {}, tops[EACH], totals[EACH] = {};

    __device__ static int row(int i) {
        return threadIdx.x / WARP * EACH + i;
    }

    /* Adds each owned row of `a` dot this lane's row of `b`. */
    __device__ void add_dots(T (&dots)[EACH], const Rows &a, const Rows &b, Band others) {
        for (int64_t first = 0; first < a.width; first += TILE) {
            __syncthreads();
            stage(tiles[0], a, own.heads, band, first);
            stage(tiles[1], b, other.heads, others, first);
            __syncthreads();
            int count = row(0) < band.count ? (int)wn_min(TILE, a.width - first) : 0;
            for (int c = 0; c < count; c++) {
#pragma unroll
                for (int i = 0; i < EACH; i++)
                    dots[i] = fma(tiles[0][row(i)][c], tiles[1][lane_index()][c], dots[i]);
            }
        }
    }

    /* Raises the row's largest score, shrinks what it has added so far to match, and gives the weight. */
    __device__ T weigh_online(int i, T score) {
        T top = fmax(tops[i], warp_max(score)), shrink = exp(tops[i] - top), weight = exp(score - top);
        tops[i] = top;
        totals[i] = totals[i] * shrink + warp_sum(weight);
#pragma unroll
        for (int span = 0; span < SPANS; span++) sums[i][span] *= shrink;
        return weight;
    }

    /* The weight, or the slope, between an owned row and this lane's row. */
    __device__ T weigh_again(int i, Band others, T score, T paired_dot) const {
        int64_t query = is_query ? (band.first + row(i)) * own.heads + band.head
                                 : (others.first + lane_index()) * other.heads + others.head;
        T weight = exp(score - ((const T *)job.log_sums)[query]);
        if (out.target == Target::V_GRADIENT) return weight;
        return weight * (paired_dot - ((const T *)job.dots)[query]) * (T)job.scale;
    }

    /* Rows that do not meet are skipped, not weighed by 0, so that a NaN stays in its own segment. */
    __device__ void add_rows(const Rows &rows, Band others, const T (&weights)[EACH],
                             const unsigned (&meets)[EACH]) {
#pragma unroll
        for (int span = 0; span < SPANS; span++) {
            if (column + span * TILE >= rows.width) break;
            __syncthreads();
            stage(tiles[0], rows, other.heads, others, column + span * TILE);
            __syncthreads();
#pragma unroll
            for (int i = 0; i < EACH; i++) {
                T sum = 0;
                for (unsigned rest = meets[i]; rest; rest &= rest - 1) {
                    int k = __ffs(rest) - 1;
                    sum = fma(__shfl_sync(ALL_LANES, weights[i], k), tiles[0][k][lane_index()], sum);
                }
                sums[i][span] += sum;
            }
        }
    }

    __device__ void meet(Band others) {
        bool needs_slopes = out.target == Target::Q_GRADIENT || out.target == Target::K_GRADIENT;
        T weights[EACH] = {}, paired_dots[EACH] = {};
        unsigned meets[EACH];
        add_dots(weights, own.scored, other.scored, others);
        if (needs_slopes) add_dots(paired_dots, own.paired, other.paired, others);
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            int64_t mine = others.first + lane_index();
            bool is_met = mine >= met[i].begin && mine < met[i].end;
            T score = is_met ? weights[i] * (T)job.scale : -INFINITY;
            meets[i] = __ballot_sync(ALL_LANES, is_met);
            if (out.target == Target::RESULT) {
                weights[i] = weigh_online(i, score);
            } else if (is_met) {
                weights[i] = weigh_again(i, others, score, paired_dots[i]);
            }
        }
        add_rows(needs_slopes ? other.scored : other.paired, others, weights, meets);
    }

    __device__ void finish() {
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            if (row(i) >= band.count) break;
            int64_t index = (band.first + row(i)) * own.heads + band.head;
            T total = totals[i] == 0 ? 1 : totals[i];
            if (out.target == Target::RESULT && column == 0 && lane_index() == 0)
                ((T *)job.log_sums)[index] = totals[i] == 0 ? 0 : tops[i] + log(total);
#pragma unroll
            for (int span = 0; span < SPANS; span++) {
                int64_t c = column + span * TILE + lane_index();
                if (c < out.width)
                    store(out.data + (index * out.width + c) * wn_width(out.dtype), out.dtype,
                          sums[i][span] / total);
            }
        }
    }
};

template <class T>
__global__ void __launch_bounds__(THREADS)
    attend_bands(const Job *job, const __grid_constant__ Output out, int64_t rows, int64_t heads) {
    __shared__ Tile<T> tiles[2];
    int64_t panels = wn_ceil_div(out.width, SPANS * TILE),
            blocks = wn_ceil_div(rows, out.height) * heads * panels;
    for (int64_t k = blockIdx.x; k < blocks; k += gridDim.x) {
        int64_t first = k / panels / heads * out.height;
        Band band = {first, wn_min(out.height, rows - first), k / panels % heads};
        Block<T>(*job, out, tiles, band, k % panels * SPANS * TILE).run();
    }
}

bool make(wn_context *cx, const Job *job, Target target, const wn_array &array, int64_t segments) {
    const int64_t *shape = array.layout.shape;
    Output out = {target, first_element(array), array.dtype, shape[2],
                  (int)wn_min(wn_ceil_div(shape[0], segments), TILE)};
    int64_t blocks = wn_ceil_div(shape[0], out.height) * shape[1] * wn_ceil_div(out.width, SPANS * TILE);
    return launch(cx, array.dtype == WN_FLOAT64 ? attend_bands<double> : attend_bands<float>,
                  {dim3(wn_min(blocks, MAX_BLOCKS)), dim3(THREADS)}, job, out, shape[0], shape[1]);
}

Side side_of(const wn_array &scored, const wn_array *paired, const wn_array &ends) {
    const int64_t *shape = scored.layout.shape;
    return {rows_of(scored, shape[2]), paired ? rows_of(*paired, paired->layout.shape[2]) : Rows(),
            segments_of(ends, shape[0]), shape[1]};
}

} // namespace

bool entry::attend(wn_context *cx, const wn_attention *call) {
    Job job = {side_of(*call->q, call->gradient, *call->query_ends),
               side_of(*call->k, call->v, *call->key_ends),
               call->scale,
               call->is_causal,
               first_element(*call->log_sums),
               call->gradient ? first_element(*call->dots) : nullptr};
    Scratch<Job> uploaded;
    if (!uploaded.reserve(cx, 1) || !upload(cx, uploaded.data, &job, sizeof job)) return false;
    int64_t segments = job.keys.segments.count;
    if (!call->gradient) return make(cx, uploaded.data, Target::RESULT, *call->out, segments);
    return make(cx, uploaded.data, Target::Q_GRADIENT, *call->q_gradient, segments) &&
           make(cx, uploaded.data, Target::K_GRADIENT, *call->k_gradient, segments) &&
           make(cx, uploaded.data, Target::V_GRADIENT, *call->v_gradient, segments);
}
