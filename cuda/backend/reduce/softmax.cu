/* Softmax: a team reads its line twice, for the largest value and the sum together, and for the results. When
 * there are too few lines to fill the card they are cut into parts, and each reading is a launch of its own.
 */
#include "reduce/softmax.cuh"

#include "common/quads.cuh"
#include "common/team.cuh"
#include "entries.cuh"
#include "select/listing.cuh"

namespace {

/* Enough blocks to fill any card, and the elements that are worth a thread. */
constexpr int64_t WANTED_BLOCKS = 1024;
constexpr int EACH = 32;

/* Operands have the dimension last. Segments cut it, and multiply the lines. */
struct Softmax {
    QuadOperand in, out, mask;
    bool has_mask, logarithm;
    Segments segments; /* with no ends if there are none */
    Divisor columns;   /* the lines of a segment */
    int64_t lines, length;
};

/* The sum of exp(element - largest), or of exp(element) while the largest is -inf. */
template <class T> struct Total {
    T largest;
    double sum;

    __device__ void raise_to(T value) {
        if (!(value > largest)) return;
        sum *= exp(largest - value);
        largest = value;
    }

    __device__ void merge_team(const Teams &teams) {
        raise_to(teams.merge(largest, [](T a, T b) { return fmax(a, b); }));
        sum = teams.merge(sum, [](double a, double b) { return a + b; });
    }
};

/* A member's quads start at `first`, `leap` apart. */
struct Share {
    int64_t first, leap, end;

    __device__ Share(const Softmax &job, const Teams &teams, int64_t line) : first(), leap(), end() {
        if (line >= job.lines) return;
        int64_t segment = job.columns.quotient(line),
                start = (line - segment * job.columns.size()) * job.length;
        Range range = job.segments.ends ? job.segments[segment] : Range{0, job.length};
        int64_t tile = QUAD * teams.members();
        first = start + range.begin + blockIdx.y * tile + teams.member() * (job.in.gap == 1 ? QUAD : 1);
        leap = gridDim.y * tile, end = start + range.end;
    }
};

/* Returns which elements count; the others become -inf. */
template <class T> __device__ unsigned load_counted(const Softmax &job, Span span, Quad<T> *values) {
    *values = load_quad<T>(job.in.locate(span), job.in.dtype);
    unsigned counted = span.valid;
    if (job.has_mask) {
        Quad<uint8_t> flags = load_stored<uint8_t>(job.mask.locate(span));
        for (int i = 0; i < QUAD; i++) counted &= ~((flags.at[i] == 0) << i);
    }
    if (counted != WHOLE_QUAD)
        for (int i = 0; i < QUAD; i++) values->at[i] = counted >> i & 1 ? values->at[i] : -INFINITY;
    return counted;
}

template <class T> __device__ Total<T> add_up(const Softmax &job, Share share) {
    Total<T> total = {-INFINITY, 0};
    for (int64_t k = share.first; k < share.end; k += share.leap) {
        Quad<T> v;
        load_counted(job, span_within(k, job.in.gap, share.end - k), &v);
        total.raise_to(fmax(fmax(v.at[0], v.at[1]), fmax(v.at[2], v.at[3])));
        T shift = total.largest == -INFINITY ? 0 : total.largest;
        total.sum +=
            (exp(v.at[0] - shift) + exp(v.at[1] - shift)) + (exp(v.at[2] - shift) + exp(v.at[3] - shift));
    }
    return total;
}

template <class T> __device__ Total<T> add_parts(const Total<T> *parts, const Teams &teams) {
    Total<T> total = {-INFINITY, 0};
    for (unsigned p = teams.member(); p < gridDim.y; p += teams.members()) {
        Total<T> part = parts[p];
        total.raise_to(part.largest);
        part.raise_to(total.largest);
        total.sum += part.sum;
    }
    return total;
}

template <class T> __device__ void write_results(const Softmax &job, Share share, Total<T> total) {
    T divisor = job.logarithm ? log((T)total.sum) : (T)total.sum;
    for (int64_t k = share.first; k < share.end; k += share.leap) {
        Span span = span_within(k, job.in.gap, share.end - k);
        Quad<T> v;
        unsigned counted = load_counted(job, span, &v);
        if (job.logarithm) {
            for (T &value : v.at) value = value - total.largest - divisor;
        } else {
            for (T &value : v.at) value = exp(value - total.largest) / divisor;
        }
        if (counted != WHOLE_QUAD)
            for (int i = 0; i < QUAD; i++) v.at[i] = counted >> i & 1 ? v.at[i] : 0;
        store_quad(job.out.locate(span), job.out.dtype, v);
    }
}

/* blockIdx.y is the part. With `parts`, the launch that `writes` takes from there what the other left. */
template <class T>
__global__ void softmax_lines(const __grid_constant__ Softmax job, Teams teams, Total<T> *parts,
                              bool writes) {
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < job.lines;
         first += (int64_t)gridDim.x * teams.teams()) {
        int64_t line = first + teams.team();
        Share share(job, teams, line);
        bool has_line = line < job.lines;
        Total<T> total =
            parts && writes && has_line ? add_parts(parts + line * gridDim.y, teams) : add_up<T>(job, share);
        total.merge_team(teams);
        if (writes) {
            write_results(job, share, total);
        } else if (has_line && teams.member() == 0) {
            parts[line * gridDim.y + blockIdx.y] = total;
        }
    }
}

template <class T> bool run(wn_context *cx, const Softmax &job, Teams teams, int64_t length) {
    Grid grid = teams.grid(job.lines);
    grid.blocks.y = wn_max(1, wn_min(WANTED_BLOCKS / grid.blocks.x, length / (teams.members() * EACH)));
    if (grid.blocks.y == 1) return launch(cx, softmax_lines<T>, grid, job, teams, nullptr, true);
    Scratch<Total<T>> parts;
    return parts.reserve(cx, job.lines * grid.blocks.y) &&
           launch(cx, softmax_lines<T>, grid, job, teams, parts.data, false) &&
           launch(cx, softmax_lines<T>, grid, job, teams, parts.data, true);
}

/* `arrays` are the input, the output and perhaps a mask. */
bool softmax_along(wn_context *cx, wn_array *arrays, int count, int dim, const Segments &segments,
                   bool logarithm) {
    const wn_layout &layout = arrays[0].layout;
    int64_t length = layout.shape[dim], columns = wn_layout_numel(&layout) / length;
    int64_t typical = wn_ceil_div(length, segments.count);
    bool is_along = size_between(layout, dim + 1, layout.ndim) == 1;
    Teams teams(segments.count * columns, typical, is_along, EACH);
    Listings listings;
    for (int i = 0; i < count; i++) {
        if (!listings.replace_bitmaps(cx, &arrays[i], 1)) return false;
        arrays[i] = moved_last(arrays[i], 1U << dim);
    }
    bool has_vectors = !segments.ends && runs_for(arrays, count, length).gap == 1;
    auto quads = [&](int i) {
        return has_vectors ? quads_of(arrays[i], Runs(length, true))
                           : quads_apart(arrays[i], length, teams.members());
    };
    Softmax job = {quads(0), quads(1), quads(count - 1),         count > 2, logarithm,
                   segments, columns,  segments.count * columns, length};
    return job.in.dtype == WN_FLOAT64 ? run<double>(cx, job, teams, typical)
                                      : run<float>(cx, job, teams, typical);
}

} // namespace

bool softmax_within(wn_context *cx, const wn_array &out, const wn_array &in, const Segments &segments,
                    bool logarithm) {
    wn_array arrays[] = {in, out};
    return softmax_along(cx, arrays, 2, 0, segments, logarithm);
}

bool entry::softmax(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
                    bool logarithm) {
    wn_array arrays[] = {*in, *out, mask ? *mask : *in};
    return softmax_along(cx, arrays, mask ? 3 : 2, dim, {nullptr, 1, 0}, logarithm);
}
