/* The norms: a team reads its row for the mean, for the deviation and for the results. Backward also leaves
 * each row's moments for a second launch, in which a thread adds up one column of one part of the rows. */
#include "common/rows.cuh"
#include "common/team.cuh"
#include "core/norm.h"
#include "entries.cuh"

namespace {

/* The mean is kept as the row's first element plus the mean distance from it, as on the CPU. */
template <class T> struct Moments {
    T origin, mean, scale;

    __device__ T normal(T x) const {
        return (x - origin - mean) * scale;
    }
};

template <class T> struct Job {
    Rows in, gradient;
    const T *weight, *bias;
    char *out;
    int64_t rows;
    T eps;
    bool is_centred;
    Moments<T> *moments; /* NULL in the forward pass */
};

/* A team's row. A team past the last row has no columns, but still takes part in the block's merges. */
template <class T> struct Row {
    const Job<T> &job;
    const Teams &teams;
    int64_t index, columns, found;

    __device__ T at(int64_t column) const {
        return job.in.template get<T>(found, column);
    }

    __device__ T weighted(T x, int64_t column) const {
        return job.weight ? x * job.weight[column] : x;
    }

    /* A member adds up a few terms at a time in T, and those sums in double. */
    template <class Term> __device__ T mean(Term term) const {
        constexpr int RUN = 32;
        double total = 0;
        for (int64_t j = teams.member(); j < columns;) {
            T sum = 0;
            for (int n = 0; n < RUN && j < columns; n++, j += teams.members()) sum += term(j);
            total += sum;
        }
        return (T)teams.merge(total, [](double a, double b) { return a + b; }) / (T)job.in.width;
    }

    template <class Value> __device__ void fill(Value value) const {
        for (int64_t j = teams.member(); j < columns; j += teams.members())
            store(job.out + (index * columns + j) * job.in.all.width, job.in.all.dtype, value(j));
    }

    __device__ Moments<T> measure() const {
        Moments<T> m = {job.is_centred && columns ? at(0) : 0, 0, 1};
        if (job.is_centred) m.mean = mean([&](int64_t j) { return m.normal(at(j)); });
        auto square = [](T x) { return x * x; };
        m.scale = 1 / sqrt(mean([&](int64_t j) { return square(m.normal(at(j))); }) + job.eps);
        return m;
    }

    __device__ void forward(Moments<T> m) const {
        fill([&](int64_t j) { return weighted(m.normal(at(j)), j) + (job.bias ? job.bias[j] : 0); });
    }

    __device__ void backward(Moments<T> m) const {
        int64_t of_gradient = columns ? job.gradient.find(index) : 0;
        auto slope = [&](int64_t j) { return weighted(job.gradient.template get<T>(of_gradient, j), j); };
        T level = job.is_centred ? mean(slope) : 0;
        T tilt = mean([&](int64_t j) { return slope(j) * m.normal(at(j)); });
        fill([&](int64_t j) { return (slope(j) - level - m.normal(at(j)) * tilt) * m.scale; });
        if (columns && teams.member() == 0) job.moments[index] = m;
    }
};

template <class T> __global__ void normalize_rows(const __grid_constant__ Job<T> job, Teams teams) {
    for (int64_t first = (int64_t)blockIdx.x * teams.teams(); first < job.rows;
         first += (int64_t)gridDim.x * teams.teams()) {
        int64_t index = first + teams.team();
        bool exists = index < job.rows;
        Row<T> row = {job, teams, index, exists ? job.in.width : 0, exists ? job.in.find(index) : 0};
        Moments<T> moments = row.measure();
        job.moments ? row.backward(moments) : row.forward(moments);
    }
}

template <class T>
__global__ void sum_columns(const __grid_constant__ Job<T> job, double *sums, int64_t parts) {
    int64_t width = job.in.width, each = wn_ceil_div(job.rows, parts);
    for (int64_t k = thread_index(); k < parts * width; k += thread_count()) {
        int64_t part = k / width, j = k % width;
        double of_weight = 0, of_bias = 0;
        for (int64_t row = part * each; row < wn_min((part + 1) * each, job.rows); row++) {
            T gradient = job.gradient.template get<T>(job.gradient.find(row), j);
            of_weight += gradient * job.moments[row].normal(job.in.template get<T>(job.in.find(row), j));
            of_bias += gradient;
        }
        sums[2 * part * width + j] = of_weight;
        sums[(2 * part + 1) * width + j] = of_bias;
    }
}

template <class T> bool normalize_as(wn_context *cx, const wn_norm &call) {
    auto data_of = [](const wn_array *row) { return row ? (const T *)first_element(*row) : nullptr; };
    int64_t rows = wn_layout_numel(&call.in->layout) / call.width;
    Scratch<Moments<T>> moments;
    if (call.gradient && !moments.reserve(cx, rows)) return false;
    Job<T> job = {rows_of(*call.in, call.width),
                  call.gradient ? rows_of(*call.gradient, call.width) : Rows(),
                  data_of(call.weight),
                  data_of(call.bias),
                  first_element(*call.out),
                  rows,
                  (T)call.eps,
                  call.is_centred,
                  moments.data};
    Teams teams(rows, call.width, true);
    if (!launch(cx, normalize_rows<T>, teams.grid(rows), job, teams)) return false;
    if (!call.gradient) return true;
    int64_t parts = call.sums->layout.shape[0];
    return launch(cx, sum_columns<T>, grid_for(parts * call.width), job, (double *)first_element(*call.sums),
                  parts);
}

} // namespace

bool entry::normalize(wn_context *cx, const wn_norm *call) {
    return call->in->dtype == WN_FLOAT64 ? normalize_as<double>(cx, *call) : normalize_as<float>(cx, *call);
}
