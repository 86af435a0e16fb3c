/* Softmax along a dimension: each line belongs to a team. */
#include "entries.cuh"
#include "reduce/softmax.cuh"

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
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < lines.count;
         first += (int64_t)gridDim.x * teams.teams()) {
        int64_t line = first + teams.team(), start = lines.start(line);
        int64_t end = line < lines.count ? start + lines.length * lines.step : 0;
        softmax_line<T>(teams, job.in, job.out, start, end, lines.step, job.logarithm, counts);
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
