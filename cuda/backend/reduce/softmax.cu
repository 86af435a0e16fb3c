/* Softmax: a team reads its line three times, for the largest value, the sum and the results. */
#include "common/addressing.cuh"
#include "common/elements.cuh"
#include "common/team.cuh"
#include "entries.cuh"

namespace {

struct Softmax {
    Operand in, mask;
    Lines lines;
    char *out;
    bool logarithm;
};

template <class T> __global__ void softmax_lines(const __grid_constant__ Softmax job, Teams teams) {
    const Lines &lines = job.lines;
    auto counts = [&](int64_t k) { return *(const uint8_t *)job.mask.source(k) != 0; };
    auto value = [&](int64_t k) { return load<T>(job.in.source(k), job.in.dtype); };
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < lines.count;
         first += (int64_t)gridDim.x * teams.teams()) {
        int64_t line = first + teams.team(), start = lines.start(line);
        int64_t begin = start + teams.member() * lines.step, step = teams.members() * lines.step;
        int64_t end = line < lines.count ? start + lines.length * lines.step : 0;

        T largest = -INFINITY;
        for (int64_t k = begin; k < end; k += step)
            if (counts(k)) largest = fmax(largest, value(k));
        largest = teams.merge(largest, [](T a, T b) { return fmax(a, b); });

        double sum = 0;
        for (int64_t k = begin; k < end; k += step)
            if (counts(k)) sum += exp(value(k) - largest);
        T total = (T)teams.merge(sum, [](double a, double b) { return a + b; });
        if (job.logarithm) total = log(total);

        for (int64_t k = begin; k < end; k += step) {
            T shifted = value(k) - largest;
            T result = job.logarithm ? shifted - total : counts(k) ? exp(shifted) / total : 0;
            store(job.out + k * job.in.width, job.in.dtype, result);
        }
    }
}

} // namespace

bool entry::softmax(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
                    bool logarithm) {
    wn_array everywhere;
    wn_array_constant(&everywhere, WN_BOOL, wn_boolean(true), in->layout.ndim, in->layout.shape);
    Softmax job = {operand_of(*in), operand_of(mask ? *mask : everywhere), Lines(in->layout, dim),
                   first_element(*out), logarithm};
    Teams teams(job.lines.count, job.lines.length, job.lines.step == 1);
    return launch(cx, in->dtype == WN_FLOAT64 ? softmax_lines<double> : softmax_lines<float>,
                  teams.grid(job.lines.count), job, teams);
}
