/* Reductions and segments. Each result has a line of elements, which one team folds. When there are too few
 * lines to fill the card, each is cut into parts, and a second launch merges the parts' states in order. */
#include "common/addressing.cuh"
#include "common/team.cuh"
#include "entries.cuh"
#include "reduce/folds.cuh"

namespace {

/* Enough blocks to fill any card, and the fewest elements that are worth a thread of another part. */
constexpr int64_t WANTED_BLOCKS = 2048, PART_ELEMENTS = 32;

/* Loads that a thread has in flight. */
constexpr int DEPTH = 4;

/* The input's positions first, first + step, ... */
struct Line {
    int64_t first, step, length;
};

/* Leaves out of every line the rows that a bitmap does not select. With no bits, it leaves out nothing. */
struct Filter {
    const uint32_t *bits;
    Divisor row;
    int64_t passing; /* elements of a line */

    __device__ bool passes(int64_t position) const {
        if (!bits) return true;
        int64_t r = row.quotient(position);
        return bits[r >> 5] >> (r & 31) & 1;
    }
};

struct Job {
    Operand in;
    char *out;
    wn_dtype out_dtype;
    int64_t lines, length; /* for segments, the length is that of all rows */
    const int64_t *ends;   /* NULL unless for segments */
    int64_t columns;
    Filter filter;
    wn_reduction how;

    __device__ Line line(int64_t index) const {
        if (!ends) return {index * length, 1, length};
        int64_t segment = index / columns;
        int64_t begin = segment == 0 ? 0 : wn_max(0, wn_min(ends[segment - 1], length));
        return {begin * columns + index % columns, columns,
                wn_max(begin, wn_min(ends[segment], length)) - begin};
    }

    template <class Fold>
    __device__ void finish(const Fold &fold, typename Fold::State state, int64_t index, int64_t count) const {
        void *result = out + index * wn_width(out_dtype);
        if (count == 0) return store(result, out_dtype, wn_value_of_empty_segment(how));
        fold.finish(state, filter.bits ? filter.passing : count, result, out_dtype);
        if (ends && wn_finds_position(how)) *(int64_t *)result += line(index).first / columns;
    }
};

/* Every `apart`-th element of a line, from `spot` on. A batch is loaded before any of it is used. */
template <class Fold>
__device__ auto fold_share(const Fold &fold, const Job &job, Line line, Spot spot, int64_t apart) {
    const Operand &in = job.in;
    bool is_evenly_spaced = in.data && in.addresses.inner_dims == 0 && in.addresses.term_count == 0;
    auto state = fold.start();
    for (; spot.position < line.length; spot.position += DEPTH * apart) {
        uint64_t bits[DEPTH];
        bool counts[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            int64_t position = spot.position + i * apart, k = line.first + position * line.step;
            counts[i] = position < line.length && job.filter.passes(position);
            if (counts[i])
                bits[i] = load_bits(is_evenly_spaced ? in.data + k * in.addresses.strides[0] * in.width
                                                     : in.source(k),
                                    in.width);
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (counts[i])
                state = fold.merge(state, fold.lift(bits[i], {spot.line, spot.position + i * apart}));
    }
    return state;
}

/* blockIdx.y is the part. */
template <class Fold, class State = typename Fold::State>
__global__ void fold_lines(const __grid_constant__ Job job, Fold fold, Teams teams, State *parts) {
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < job.lines;
         first += (int64_t)gridDim.x * teams.teams()) {
        int64_t index = first + teams.team();
        Line line = index < job.lines ? job.line(index) : Line();
        Spot spot = {index, blockIdx.y * teams.members() + teams.member()};
        State state = fold_share(fold, job, line, spot, gridDim.y * teams.members());
        state = teams.merge(state, [&](State a, State b) { return fold.merge(a, b); });
        if (index >= job.lines || teams.member() > 0) continue;
        if (parts) {
            parts[index * gridDim.y + blockIdx.y] = state;
        } else {
            job.finish(fold, state, index, line.length);
        }
    }
}

/* Lines are cut only when they are few, so the grid has a team for each. */
template <class Fold, class State = typename Fold::State>
__global__ void merge_parts(const __grid_constant__ Job job, Fold fold, Teams teams, const State *parts,
                            int count) {
    int64_t index = blockIdx.x * teams.teams() + teams.team();
    State state = fold.start();
    for (int part = teams.member(); part < count && index < job.lines; part += teams.members())
        state = fold.merge(state, parts[index * count + part]);
    state = teams.merge(state, [&](State a, State b) { return fold.merge(a, b); });
    if (index < job.lines && teams.member() == 0) job.finish(fold, state, index, job.line(index).length);
}

template <class Fold> bool run(wn_context *cx, const Job &job, const Fold &fold, bool along) {
    int64_t length = job.ends ? wn_ceil_div(job.length, job.lines / job.columns) : job.length;
    Teams teams(job.lines, length, along);
    Grid grid = teams.grid(job.lines);
    grid.blocks.y =
        wn_max(1, wn_min(WANTED_BLOCKS / grid.blocks.x, length / (teams.members() * PART_ELEMENTS)));
    if (grid.blocks.y == 1) return launch(cx, fold_lines<Fold>, grid, job, fold, teams, nullptr);
    Scratch<typename Fold::State> parts;
    Teams mergers(job.lines, grid.blocks.y, true);
    return parts.reserve(cx, job.lines * grid.blocks.y) &&
           launch(cx, fold_lines<Fold>, grid, job, fold, teams, parts.data) &&
           launch(cx, merge_parts<Fold>, mergers.grid(job.lines), job, fold, mergers, parts.data,
                  grid.blocks.y);
}

/* Two passes, because the sum of squares loses the variance of values far from 0. */
bool run_variance(wn_context *cx, const Job &job, double correction, bool along) {
    Scratch<double> means;
    if (!means.reserve(cx, job.lines)) return false;
    Job averaging = job;
    averaging.out = (char *)means.data;
    averaging.out_dtype = WN_FLOAT64;
    return run(cx, averaging, MeanFold{job.in.dtype, nullptr, 0}, along) &&
           run(cx, job, MeanFold{job.in.dtype, means.data, correction}, along);
}

bool run_reduction(wn_context *cx, double correction, const Job &job, bool along) {
    wn_reduction how = job.how;
    wn_dtype dtype = job.in.dtype;
    if (how == WN_REDUCE_MEAN) return run(cx, job, MeanFold{dtype, nullptr, 0}, along);
    if (how == WN_REDUCE_VAR) return run_variance(cx, job, correction, along);
    if (how == WN_REDUCE_LOGSUMEXP) return run(cx, job, LogSumExpFold{dtype}, along);
    if (how == WN_REDUCE_ANY || how == WN_REDUCE_ALL || how == WN_REDUCE_COUNT)
        return run(cx, job, CountFold{how, Format(dtype)}, along);
    if (wn_picks_element(how)) {
        bool least = how == WN_REDUCE_MIN || how == WN_REDUCE_ARGMIN;
        return run(cx, job, ExtremeFold{least, wn_finds_position(how), dtype, Format(dtype)}, along);
    }
    return with_combiner(how, wn_is_float(dtype) || wn_is_float(job.out_dtype), [&](auto combiner) {
        constexpr wn_reduction row = decltype(combiner)::how;
        /* No kernels are made for the rows that were served above. */
        if constexpr (row != WN_REDUCE_MIN && row != WN_REDUCE_MAX && row != WN_REDUCE_LOGSUMEXP)
            return run(cx, job, CombinerFold<decltype(combiner)>{dtype}, along);
        else
            return false;
    });
}

/* Whether the dimension with the shortest steps through memory is one of `dims`. */
bool runs_along(const wn_layout &layout, uint32_t dims) {
    int order[WN_MAX_DIMS];
    wn_layout_memory_order(&layout, order);
    for (int d = layout.ndim - 1; d >= 0; d--)
        if (layout.shape[order[d]] > 1) return dims >> order[d] & 1;
    return true;
}

/* Below one selected row in this many, searching the bitmap for each costs less than testing every row. */
constexpr int64_t SPARSE = 32;

/* Whether to read all the rows that a mask view selects from, through a filter. */
bool is_filtered(wn_reduction how, const wn_array &in, uint32_t dims, wn_array *whole, wn_selection *rows) {
    return !wn_finds_position(how) && dims & 1 && as_selection(in, whole, rows) &&
           rows->map.length >= rows->map.limit / SPARSE;
}

/* The reduced dimensions moved after the others. */
wn_array as_lines(const wn_array &in, uint32_t dims) {
    wn_array lines = in;
    wn_layout_begin(&lines.layout, &in.layout);
    for (unsigned reduced = 0; reduced < 2; reduced++)
        for (int d = 0; d < in.layout.ndim; d++)
            if ((dims >> d & 1) == reduced) wn_layout_append(&lines.layout, &in.layout, d);
    return lines;
}

} // namespace

bool entry::reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                   const wn_array *in, uint32_t dims) {
    int64_t count = wn_layout_numel(&out->layout), length = wn_layout_numel(&in->layout) / count;
    Filter filter = {};
    wn_array whole;
    wn_selection rows;
    if (is_filtered(how, *in, dims, &whole, &rows)) {
        filter = {(const uint32_t *)rows.map.data, length / rows.map.length, length};
        length = filter.row.size() * rows.map.limit;
        in = &whole;
    }
    Job job = {operand_of(as_lines(*in, dims)),
               first_element(*out),
               out->dtype,
               count,
               length,
               nullptr,
               0,
               filter,
               how};
    return run_reduction(cx, correction, job, runs_along(in->layout, dims));
}

bool entry::reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                            const wn_array *ends) {
    int64_t columns = size_between(in->layout, 1, in->layout.ndim);
    Job job = {operand_of(*in),
               first_element(*out),
               out->dtype,
               wn_layout_numel(&out->layout),
               in->layout.shape[0],
               (const int64_t *)first_element(*ends),
               columns,
               {},
               how};
    return run_reduction(cx, 0, job, columns == 1);
}
