/* Reductions and segments. Each result has a line of elements, which one team folds. Where a line's elements
 * lie together a quad is four of them; elsewhere it is one of each of four lines, which share a team. When
 * there are too few teams to fill the card, lines are cut into parts, and a second launch merges the parts'
 * states in order. */
#include "common/quads.cuh"
#include "common/team.cuh"
#include "entries.cuh"
#include "reduce/folds.cuh"
#include "select/listing.cuh"

namespace {

/* Enough blocks to fill any card. */
constexpr int64_t WANTED_BLOCKS = 2048;

/* The quads that are worth a thread, and the vectors that one has in flight. */
constexpr int QUADS_EACH = 8, DEPTH = 4;

/* Positions [begin, begin + length) along the reduced dimensions. */
struct Extent {
    int64_t begin, length;
};

/* Leaves out of every line the rows that a bitmap does not select. With no bits, it leaves out nothing. */
struct Filter {
    const uint32_t *bits;
    Divisor row;
    int64_t passing;  /* elements of a line */
    bool has_nibbles; /* a quad is four whole rows, from a multiple of four */

    __device__ unsigned passes(int64_t position) const {
        int64_t r = row.quotient(position);
        return bits[r >> 5] >> (r & 31) & 1;
    }

    /* Which positions of a span pass. */
    __device__ unsigned passes(Span span, int64_t gap) const {
        if (has_nibbles) return bits[span.first >> 5] >> (span.first & 31) & span.valid;
        unsigned passed = 0;
#pragma unroll
        for (int i = 0; i < QUAD; i++)
            if (span.has(i)) passed |= passes(span.first + i * gap) << i;
        return passed;
    }
};

/* `in` is [lines, length] if along, and else [length, columns]. Segments cut the length, and multiply the
 * lines. */
struct Job {
    QuadOperand in;
    Runs runs;     /* of a line if along, and else of the columns */
    int64_t quads; /* likewise */
    bool is_along, is_one_run, is_unbroken;
    int64_t lines, length, columns;
    const int64_t *ends; /* NULL unless for segments */
    Filter filter;
    wn_reduction how;
    char *out;
    wn_dtype out_dtype;

    int64_t teams() const {
        return is_along ? lines : ends ? lines / columns * quads : quads;
    }

    __device__ Extent extent(int64_t segment) const {
        if (!ends) return {0, length};
        int64_t begin = segment == 0 ? 0 : wn_max(0, wn_min(ends[segment - 1], length));
        return {begin, wn_max(begin, wn_min(ends[segment], length)) - begin};
    }

    template <class Fold>
    __device__ void finish(const Fold &fold, typename Fold::State state, int64_t line, Extent of_line) const {
        void *result = out + line * wn_width(out_dtype);
        if (of_line.length == 0) return store(result, out_dtype, wn_value_of_empty_segment(how));
        fold.finish(state, filter.bits ? filter.passing : of_line.length, result, out_dtype);
        if (wn_finds_position(how)) *(int64_t *)result += of_line.begin;
    }
};

/* What one team folds. */
struct Task {
    Span lines;
    Extent extent;
    int64_t start; /* the input's position of the first element */

    __device__ Task(const Job &job, int64_t team, int64_t teams) : lines(), extent(), start() {
        if (team >= teams) return;
        int64_t segment = job.is_along ? team : job.ends ? team / job.quads : 0;
        extent = job.extent(segment);
        if (job.is_along) {
            lines = {team, 1};
            start = job.ends ? extent.begin : team * job.length;
        } else {
            lines = job.runs[team - segment * job.quads];
            start = extent.begin * job.columns + lines.first;
            lines.first += segment * job.columns;
        }
    }
};

template <class T> __device__ Quad<T> load_values(const QuadOperand &in, Span span) {
    if constexpr (std::is_unsigned_v<T>)
        return load_quad_bits<T>(in.locate(span), in.width);
    else
        return load_quad<T>(in.locate(span), in.dtype);
}

/* Step number `step` of a task: a quad of its line, or a position of its lines. `spot` takes its first
 * element's. */
__device__ Span find_step(const Job &job, const Task &task, int64_t step, Spot *spot) {
    if (!job.is_along) {
        *spot = {task.lines.first, step};
        return {task.start + step * job.columns,
                !job.filter.bits || job.filter.passes(step) ? task.lines.valid : 0};
    }
    int64_t first = job.runs.gap == 1 ? step * QUAD : step;
    Span span =
        job.is_one_run ? span_within(first, job.runs.gap, task.extent.length - first) : job.runs[step];
    *spot = {task.lines.first, span.first};
    if (job.filter.bits) span.valid = job.filter.passes(span, job.runs.gap);
    return {task.start + span.first, span.valid};
}

/* Every `apart`-th step of a task, from `step` on, into a state for each element of a quad. */
template <class Fold, class State>
__device__ void fold_quads(const Fold &fold, const Job &job, const Task &task, int64_t step, int64_t apart,
                           State *states) {
    constexpr bool SUMS_FLOATS = std::is_same_v<Fold, FloatSumFold>;
    int64_t steps = !job.is_along                   ? task.extent.length
                    : job.ends || !task.lines.valid ? (task.extent.length + QUAD - 1) / QUAD
                                                    : job.quads;
    Spot gap = job.is_along ? Spot{0, job.runs.gap} : Spot{job.runs.gap, 0};
    while (step < steps) {
        Quad<float> sums = {};
#pragma unroll 1
        for (int64_t end = wn_min(steps, step + QUADS_EACH * apart); step < end; step += apart) {
            Spot spot;
            Span span = find_step(job, task, step, &spot);
            if (!span.valid) continue;
            auto values = load_values<typename Fold::Value>(job.in, span);
#pragma unroll
            for (int i = 0; i < QUAD; i++) {
                if (!span.has(i)) continue;
                if constexpr (SUMS_FLOATS)
                    sums.at[i] += values.at[i];
                else
                    states[i] =
                        fold.merge(states[i], fold.lift(values.at[i], {spot.line + i * gap.line,
                                                                       spot.position + i * gap.position}));
            }
        }
        if constexpr (SUMS_FLOATS)
            for (int i = 0; i < QUAD; i++) states[i] += sums.at[i];
    }
}

/* A share of a line whose elements are consecutive: aligned vectors, and singly what lies before and after.
 */
template <class Fold>
__device__ auto fold_vectors(const Fold &fold, const Job &job, const Task &task, int64_t first,
                             int64_t apart) {
    auto state = fold.start();
    if (task.extent.length == 0) return state;
    const char *line = (const char *)job.in.target(task.start);
    int64_t bytes = task.extent.length * job.in.width, head = wn_min(bytes, -(uintptr_t)line % sizeof(uint4));
    int64_t vectors = (bytes - head) / sizeof(uint4), body = vectors * sizeof(uint4);
    for (int64_t v = first; v < vectors; v += DEPTH * apart) {
        uint4 loaded[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (v + i * apart < vectors) loaded[i] = ((const uint4 *)(line + head))[v + i * apart];
        state += fold.total(loaded);
    }
#pragma unroll 1
    for (int64_t at = first * job.in.width; at < bytes - body; at += apart * job.in.width) {
        uint64_t bits = load_bits(line + (at < head ? at : at + body), job.in.width);
        uint4 alone[] = {{(unsigned)bits, (unsigned)(bits >> 32), 0, 0}};
        state += fold.total(alone);
    }
    return state;
}

/* blockIdx.y is the part. */
template <class Fold, class State = typename Fold::State>
__global__ void fold_lines(const __grid_constant__ Job job, Fold fold, Teams teams, int64_t team_count,
                           State *parts) {
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < team_count;
         first += (int64_t)gridDim.x * teams.teams()) {
        Task task(job, first + teams.team(), team_count);
        int64_t member = blockIdx.y * teams.members() + teams.member(), apart = gridDim.y * teams.members();
        State states[QUAD] = {fold.start(), fold.start(), fold.start(), fold.start()};
        if (TAKES_VECTORS<Fold> && job.is_unbroken) {
            if constexpr (TAKES_VECTORS<Fold>) states[0] = fold_vectors(fold, job, task, member, apart);
        } else {
            fold_quads(fold, job, task, member, apart, states);
            if (job.is_along)
                states[0] = fold.merge(fold.merge(states[0], states[1]), fold.merge(states[2], states[3]));
        }
#pragma unroll 1
        for (int i = 0; i < (job.is_along ? 1 : QUAD); i++) {
            State state = teams.merge(states[0], [&](State a, State b) { return fold.merge(a, b); });
            states[0] = states[1], states[1] = states[2], states[2] = states[3];
            if (!task.lines.has(i) || teams.member() > 0) continue;
            int64_t line = task.lines.first + i * job.runs.gap;
            if (parts) {
                parts[line * gridDim.y + blockIdx.y] = state;
            } else {
                job.finish(fold, state, line, task.extent);
            }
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
    if (index < job.lines && teams.member() == 0)
        job.finish(fold, state, index, job.extent(index / job.columns));
}

template <class Fold> bool run(wn_context *cx, const Job &job, const Fold &fold) {
    int64_t length = job.ends ? wn_ceil_div(job.length, job.lines / job.columns) : job.length,
            count = job.teams();
    int each = TAKES_VECTORS<Fold> && job.is_unbroken ? DEPTH * sizeof(uint4) / job.in.width
               : job.is_along                         ? QUADS_EACH * QUAD
                                                      : 2 * QUADS_EACH;
    Teams teams(count, length, job.is_along, each);
    Grid grid = teams.grid(count);
    grid.blocks.y = wn_max(1, wn_min(WANTED_BLOCKS / grid.blocks.x, length / (teams.members() * each)));
    if (grid.blocks.y == 1) return launch(cx, fold_lines<Fold>, grid, job, fold, teams, count, nullptr);
    Scratch<typename Fold::State> parts;
    Teams mergers(job.lines, grid.blocks.y, true);
    return parts.reserve(cx, job.lines * grid.blocks.y) &&
           launch(cx, fold_lines<Fold>, grid, job, fold, teams, count, parts.data) &&
           launch(cx, merge_parts<Fold>, mergers.grid(job.lines), job, fold, mergers, parts.data,
                  grid.blocks.y);
}

/* Two passes, because the sum of squares loses the variance of values far from 0. */
bool run_variance(wn_context *cx, const Job &job, double correction) {
    Scratch<double> means;
    if (!means.reserve(cx, job.lines)) return false;
    Job averaging = job;
    averaging.out = (char *)means.data;
    averaging.out_dtype = WN_FLOAT64;
    return run(cx, averaging, MeanFold{nullptr, 0}) && run(cx, job, MeanFold{means.data, correction});
}

bool run_reduction(wn_context *cx, double correction, const Job &job) {
    wn_reduction how = job.how;
    wn_dtype dtype = job.in.dtype;
    bool adds = how == WN_REDUCE_SUM || how == WN_REDUCE_MEAN;
    if (adds && wn_compute_dtype(dtype) == WN_FLOAT32 && wn_compute_dtype(job.out_dtype) == WN_FLOAT32)
        return run(cx, job, FloatSumFold{how == WN_REDUCE_MEAN, dtype});
    if (how == WN_REDUCE_MEAN) return run(cx, job, MeanFold{nullptr, 0});
    if (how == WN_REDUCE_VAR) return run_variance(cx, job, correction);
    if (how == WN_REDUCE_LOGSUMEXP) return run(cx, job, LogSumExpFold());
    if (how == WN_REDUCE_ANY || how == WN_REDUCE_ALL || how == WN_REDUCE_COUNT || (adds && dtype == WN_BOOL))
        return run(cx, job, CountFold{how, Format(dtype)});
    if (wn_picks_element(how)) {
        bool least = how == WN_REDUCE_MIN || how == WN_REDUCE_ARGMIN;
        if (job.in.width == 8)
            return run(cx, job, ExtremeFold<uint64_t>{least, wn_finds_position(how), dtype, Format(dtype)});
        return run(cx, job, ExtremeFold<uint32_t>{least, wn_finds_position(how), dtype, Format(dtype)});
    }
    return with_combiner(how, wn_is_float(dtype) || wn_is_float(job.out_dtype), [&](auto combiner) {
        constexpr wn_reduction row = decltype(combiner)::how;
        /* No kernels are made for the rows that were served above. */
        if constexpr (row != WN_REDUCE_MIN && row != WN_REDUCE_MAX && row != WN_REDUCE_LOGSUMEXP)
            return run(cx, job, CombinerFold<decltype(combiner)>());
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

/* Sets how the job reads `in`, whose dimensions are in the job's order. */
void take_input(Job *job, const wn_array &in) {
    int64_t width = job->is_along ? job->length : job->columns;
    bool starts_anywhere = job->is_along && job->ends;
    job->runs = starts_anywhere ? Runs(width, true) : runs_for(&in, 1, width);
    job->quads = job->runs.quads_in(width);
    job->in = starts_anywhere ? quads_apart(in, width, 1) : quads_of(in, job->runs);
    job->is_one_run = job->runs.length == width;
    job->filter.has_nibbles = job->is_one_run && job->runs.gap == 1 && job->filter.row.size() == 1;
    job->is_unbroken = job->is_along && !job->filter.bits && job->in.addresses.strides[0] == 1 &&
                       even_run(job->in.addresses, wn_layout_numel(&in.layout)) % width == 0;
}

Job job_for(wn_reduction how, const wn_array &out) {
    Job job = {};
    job.how = how, job.out = first_element(out), job.out_dtype = out.dtype,
    job.lines = wn_layout_numel(&out.layout);
    return job;
}

} // namespace

bool entry::reduce(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                   const wn_array *in, uint32_t dims) {
    Job job = job_for(how, *out);
    job.columns = job.lines, job.length = wn_layout_numel(&in->layout) / job.lines;
    wn_array source = *in, whole;
    wn_selection rows;
    Listings listings;
    if (!listings.replace_bitmaps(cx, &source)) return false;
    if (is_filtered(how, source, dims, &whole, &rows)) {
        job.filter = {(const uint32_t *)rows.map.data, job.length / rows.map.length, job.length, false};
        job.length = job.filter.row.size() * rows.map.limit;
        source = whole;
    }
    job.is_along = runs_along(source.layout, dims);
    take_input(&job, moved_last(source, job.is_along ? dims : ~dims));
    return run_reduction(cx, correction, job);
}

bool entry::reduce_segments(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                            const wn_array *ends) {
    Job job = job_for(how, *out);
    job.length = in->layout.shape[0], job.columns = size_between(in->layout, 1, in->layout.ndim);
    job.ends = (const int64_t *)first_element(*ends), job.is_along = job.columns == 1;
    wn_array source = *in;
    Listings listings;
    if (!listings.replace_bitmaps(cx, &source)) return false;
    take_input(&job, source);
    return run_reduction(cx, 0, job);
}
