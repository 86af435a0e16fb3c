/* Running sums within segments. A line is one column of one segment, and belongs to a team. */
#include "common/elements.cuh"
#include "common/team.cuh"
#include "entries.cuh"
#include "packed/segments.cuh"
#include "reduce/softmax.cuh"

namespace {

struct Job {
    Operand in;
    Segments segments;
    int64_t columns, lines;
    char *out;
    wn_dtype out_dtype;

    /* The elements of a line, which are `columns` apart. A team past the last line has none. */
    __device__ Range line(int64_t index) const {
        if (index >= lines) return {0, 0};
        Range rows = segments[index / columns];
        return {rows.begin * columns + index % columns, rows.end * columns + index % columns};
    }
};

/* Each member adds up its own stretch of the line, and then scans it from the total of those before. T is
 * double, or uint64_t so that integers wrap. */
template <class T> __global__ void sum_segments(const __grid_constant__ Job job, Teams teams) {
    __shared__ T totals[THREADS];
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < job.lines;
         first += (int64_t)gridDim.x * teams.teams()) {
        Range line = job.line(first + teams.team());
        int64_t stretch = wn_ceil_div(line.length() / job.columns, teams.members()) * job.columns;
        int64_t begin = line.begin + teams.member() * stretch, end = wn_min(begin + stretch, line.end);
        T sum = 0, *of_team = totals + teams.team() * teams.members();
        for (int64_t k = begin; k < end; k += job.columns) sum += load<T>(job.in.source(k), job.in.dtype);
        of_team[teams.member()] = sum;
        __syncthreads();
        sum = 0;
        for (int member = 0; member < teams.member(); member++) sum += of_team[member];
        __syncthreads();
        for (int64_t k = begin; k < end; k += job.columns) {
            sum += load<T>(job.in.source(k), job.in.dtype);
            store(job.out + k * wn_width(job.out_dtype), job.out_dtype, sum);
        }
    }
}

} // namespace

bool entry::within_segments(wn_context *cx, wn_segment_op op, const wn_array *out, const wn_array *in,
                            const wn_array *ends) {
    Segments segments = segments_of(*ends, in->layout.shape[0]);
    if (op != WN_SEGMENT_CUMSUM) return softmax_within(cx, *out, *in, segments, op == WN_SEGMENT_LOG_SOFTMAX);
    int64_t columns = size_between(in->layout, 1, in->layout.ndim);
    Job job = {operand_of(*in), segments, columns, segments.count * columns, first_element(*out), out->dtype};
    Teams teams(job.lines, wn_ceil_div(segments.rows, segments.count), columns == 1);
    auto sum = wn_is_float(out->dtype) ? sum_segments<double> : sum_segments<uint64_t>;
    return launch(cx, sum, teams.grid(job.lines), job, teams);
}
