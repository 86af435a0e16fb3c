/* Codes and centroids for a Hessian. Codes are first chosen with error feedback. Then each round refits the
 * centroids by least squares and revisits each code by coordinate descent, as in LNQ.
 *
 * A task takes whole groups, a tile of rows at a time. It works in float32 and in the Hessian's order of
 * inputs, with each group scaled to centroids of at most 1, so no range of weights overflows. */
#include "cpu/backend.h"
#include "cpu/cluster/hessian.h"
#include "cpu/cluster/rows.h"
#include "cpu/isa.h"
#include "cpu/matmul/blas.h"
#include "cpu/pool.h"

#include <float.h>
#include <math.h>

enum {
    ROUNDS = 2,
    TILE_ROWS = 96,
    /* Feedback within so many inputs is added up in a loop, and from the others by a matrix product. */
    BLOCK = 32,
    /* A refit takes k * k memory and k * k * k time, and with more centroids there is little left to gain. */
    MOST_REFITTED = 256,
    /* A refit's equations are nearly diagonal, so Gauss-Seidel sweeps solve them, and each lowers the loss.
     */
    SWEEPS = 32
};

typedef struct job {
    const wn_context *cx;
    wn_hessian_problem p;
    int64_t n, task_rows, refitted;
    char *scratch;
    size_t worker_bytes;
} job;

/* A worker's room, and the rows that it holds now. */
typedef struct tile {
    int64_t first, rows;
    double *matrix, *vector;   /* a refit's equations */
    int64_t *ranks;            /* [refitted] */
    float *errors, *gradients; /* [TILE_ROWS, n] */
    float *sums;               /* [refitted, n] */
    float *tables;             /* [TILE_ROWS, k]: each row's scaled centroids */
    double scales[TILE_ROWS];
} tile;

static const wn_hessian_kernels *kernels(void) {
    return WN_CHOSEN(wn_hessian_portable, wn_hessian_avx2);
}

static size_t tile_bytes(const job *j) {
    int64_t rows = wn_min(TILE_ROWS, j->p.rows), k = j->refitted;
    return (size_t)wn_ceil_div(k * (k + 2) * 8 + ((2 * rows + k) * j->n + rows * j->p.k) * 4, 64) * 64;
}

static tile tile_at(const job *j, char *scratch) {
    int64_t rows = wn_min(TILE_ROWS, j->p.rows), k = j->refitted;
    tile t = {.matrix = (double *)scratch};
    t.vector = t.matrix + k * k;
    t.ranks = (int64_t *)(t.vector + k);
    t.errors = (float *)(t.ranks + k);
    t.gradients = t.errors + rows * j->n;
    t.sums = t.gradients + rows * j->n;
    t.tables = t.sums + k * j->n;
    return t;
}

static double *centroids_of(const job *j, int64_t row) {
    return j->p.centroids + row / j->p.group * j->p.k;
}

static inline double value_at(const job *j, int64_t row, int64_t input) {
    int64_t position = row * j->n + j->p.hessian->order[input];
    return wn_load_real(j->p.values + position * wn_width(j->p.dtype), j->p.dtype);
}

static inline bool is_kept_zero(const job *j, int64_t row, int64_t input) {
    return j->p.keep_zeros && value_at(j, row, input) == 0;
}

static uint16_t code_of_zero(const job *j, int64_t row) {
    const double *centroids = centroids_of(j, row);
    int64_t low = 0;
    for (int64_t count = j->p.k; count > 1; count -= count / 2)
        low += centroids[low + count / 2] <= 0 ? count / 2 : 0;
    return (uint16_t)low;
}

static inline uint16_t nearest(const float *table, int64_t k, float value) {
    int64_t low = 0;
    for (int64_t count = k; count > 1; count -= count / 2)
        low += table[low + count / 2] <= value ? count / 2 : 0;
    return (uint16_t)(low + (low + 1 < k && table[low + 1] - value < value - table[low]));
}

/* Takes the rows from `first` on. Their `errors` start as their scaled weights. */
static void load_tile(const job *j, tile *t, int64_t first, int64_t end) {
    int64_t k = j->p.k;
    t->first = first;
    t->rows = wn_min(TILE_ROWS, end - first);
    for (int64_t r = 0; r < t->rows; r++) {
        const double *centroids = centroids_of(j, first + r);
        double largest = fmax(-centroids[0], centroids[k - 1]);
        double scale = t->scales[r] = largest > DBL_MIN ? ldexp(1, -ilogb(largest)) : 1;
        for (int64_t c = 0; c < k; c++) t->tables[r * k + c] = (float)(centroids[c] * scale);
        for (int64_t i = 0; i < j->n; i++)
            t->errors[r * j->n + i] = (float)(value_at(j, first + r, i) * scale);
    }
}

/* ---- Choosing codes ---- */

/* Codes the inputs [first, end) of each row, whose `gradients` hold the feedback from all later inputs. Rows
 * are the inner loop, since each row's choices wait for one another. */
static void choose_block(const job *j, const tile *t, int64_t first, int64_t end) {
    int64_t n = j->n, k = j->p.k, width = end - first;
    for (int64_t i = end - 1; i >= first; i--) {
        float shares[BLOCK] = {0};
        for (int64_t to = first; to < i; to++) shares[to - first] = j->p.hessian->feedback[to * n + i];
        for (int64_t r = 0; r < t->rows; r++) {
            float *error = t->errors + r * n + i, *feedback = t->gradients + r * width;
            uint16_t code = is_kept_zero(j, t->first + r, i)
                                ? code_of_zero(j, t->first + r)
                                : nearest(t->tables + r * k, k, *error + feedback[i - first]);
            j->p.codes[(t->first + r) * n + i] = code;
            *error -= t->tables[r * k + code];
            kernels()->add_scaled(feedback, shares, *error, width);
        }
    }
}

static void choose_codes(const job *j, const tile *t) {
    int64_t n = j->n;
    for (int64_t end = n; end > 0 && !wn_should_stop(j->cx); end -= BLOCK) {
        int64_t first = wn_max(end - BLOCK, 0);
        wn_product later = {.dtype = WN_FLOAT32,
                            .m = t->rows,
                            .n = end - first,
                            .k = n - end,
                            .a = {t->errors + end, n, 1},
                            .b = {j->p.hessian->feedback + first * n + end, 1, n},
                            .c = t->gradients,
                            .c_step = end - first};
        if (end < n) {
            wn_blas_multiply(&later);
        } else {
            memset(t->gradients, 0, (size_t)(t->rows * later.n) * sizeof(float));
        }
        choose_block(j, t, first, end);
    }
}

/* Turns a freshly loaded tile's weights into errors, and sets gradients = errors H. */
static void find_gradients(const job *j, const tile *t) {
    int64_t n = j->n;
    for (int64_t r = 0; r < t->rows; r++) {
        const uint16_t *codes = j->p.codes + (t->first + r) * n;
        for (int64_t i = 0; i < n; i++) t->errors[r * n + i] -= t->tables[r * j->p.k + codes[i]];
    }
    wn_blas_multiply(&(wn_product){.dtype = WN_FLOAT32,
                                   .m = t->rows,
                                   .n = n,
                                   .k = n,
                                   .a = {t->errors, n, 1},
                                   .b = {j->p.hessian->matrix, n, 1},
                                   .c = t->gradients,
                                   .c_step = n});
}

/* Gives each weight in turn the best code, given all the others. */
static void revisit_codes(const job *j, const tile *t) {
    int64_t n = j->n, k = j->p.k;
    for (int64_t i = n - 1; i >= 0 && !wn_should_stop(j->cx); i--) {
        const float *h = j->p.hessian->matrix + i * n;
        float reach = 1 / h[i];
        for (int64_t r = 0; r < t->rows; r++) {
            uint16_t *code = j->p.codes + (t->first + r) * n + i;
            float *gradient = t->gradients + r * n, *table = t->tables + r * k;
            uint16_t best = nearest(table, k, table[*code] + gradient[i] * reach);
            if (best == *code || is_kept_zero(j, t->first + r, i)) continue;
            kernels()->add_scaled(gradient, h, table[*code] - table[best], i);
            *code = best;
        }
    }
}

/* ---- Refitting centroids ---- */

/* With P a row's codes as one-hot columns, moving the centroids by d is best where P'HP d = P'He. */
static void add_equations(const job *j, const tile *t, int64_t r, double weight) {
    int64_t n = j->n, k = j->p.k;
    const uint16_t *codes = j->p.codes + (t->first + r) * n;
    const float *h = j->p.hessian->matrix;
    kernels()->sum_by_code(t->sums, k, h, codes, n);
    for (int64_t i = 0; i < n; i++) {
        double *row = t->matrix + codes[i] * k;
        for (int64_t c = 0; c < k; c++) row[c] += weight * t->sums[c * n + i];
        row[codes[i]] += weight * h[i * n + i] / 2; /* the matrix is this plus its transpose */
        t->vector[codes[i]] += weight * t->gradients[r * n + i];
    }
}

static double rounded(double value, wn_dtype dtype) {
    wn_cell cell;
    wn_store_real(&cell, dtype, value);
    return wn_load_real(&cell, dtype);
}

static void solve_equations(const job *j, const tile *t, double *centroids, double scale) {
    int64_t k = j->p.k;
    double moves[MOST_REFITTED];
    memset(moves, 0, (size_t)k * sizeof *moves);
    for (int sweep = 0; sweep <= SWEEPS; sweep++) {
        for (int64_t c = 0; c < k; c++) {
            double own = 2 * t->matrix[c * k + c], rest = t->vector[c];
            if (!(own > 0) || (j->p.keep_zeros && centroids[c] == 0)) continue;
            for (int64_t d = 0; d < k; d++) rest -= (t->matrix[c * k + d] + t->matrix[d * k + c]) * moves[d];
            moves[c] += rest / own;
            if (sweep < SWEEPS) continue;
            /* The last sweep rounds, so that each centroid makes up for the rounding of those before. */
            double moved = rounded(centroids[c] + moves[c] / scale, j->p.dtype);
            moves[c] = isfinite(moved) ? (moved - centroids[c]) * scale : 0;
            if (isfinite(moved)) centroids[c] = moved;
        }
    }
}

/* Centroids may have passed one another. */
static void restore_order(const job *j, const tile *t, int64_t first, int64_t end) {
    int64_t k = j->p.k;
    double *centroids = centroids_of(j, first);
    bool is_ordered = true;
    for (int64_t c = 1; c < k; c++) is_ordered &= centroids[c - 1] <= centroids[c];
    if (is_ordered) return;
    for (int64_t c = 0; c < k; c++) {
        t->ranks[c] = 0;
        for (int64_t d = 0; d < k; d++)
            t->ranks[c] += d < c ? centroids[d] <= centroids[c] : centroids[d] < centroids[c];
        t->vector[t->ranks[c]] = centroids[c];
    }
    memcpy(centroids, t->vector, (size_t)k * sizeof *centroids);
    for (int64_t i = first * j->n; i < end * j->n; i++) j->p.codes[i] = (uint16_t)t->ranks[j->p.codes[i]];
}

/* A group's equations are gathered from its first row to its last, perhaps over several tiles. */
static void refit_centroids(const job *j, const tile *t) {
    int64_t k = j->p.k;
    for (int64_t r = 0; r < t->rows && !wn_should_stop(j->cx); r++) {
        int64_t row = t->first + r, first = row - row % j->p.group,
                end = wn_min(first + j->p.group, j->p.rows);
        if (row == first) memset(t->matrix, 0, (size_t)(k * k + k) * sizeof(double));
        add_equations(j, t, r, j->p.row_weights ? j->p.row_weights[row * j->p.weight_step] : 1);
        if (row + 1 < end) continue;
        solve_equations(j, t, centroids_of(j, row), t->scales[r]);
        restore_order(j, t, first, end);
    }
}

static void solve_rows(void *context, int64_t task, int worker) {
    const job *j = context;
    tile t = tile_at(j, j->scratch + worker * j->worker_bytes);
    int64_t begin = task * j->task_rows, end = wn_min(begin + j->task_rows, j->p.rows);
    for (int pass = 0; pass <= 2 * ROUNDS; pass++) {
        if (pass % 2 == 1 && !j->refitted) continue;
        for (int64_t first = begin; first < end && !wn_should_stop(j->cx); first += TILE_ROWS) {
            load_tile(j, &t, first, end);
            if (pass > 0) find_gradients(j, &t);
            (pass == 0 ? choose_codes : pass % 2 == 1 ? refit_centroids : revisit_codes)(j, &t);
        }
    }
}

bool wn_hessian_solve(wn_context *cx, const wn_hessian_problem *problem) {
    job j = {.cx = cx, .p = *problem, .n = problem->hessian->size};
    j.task_rows = wn_max(TILE_ROWS / problem->group, 1) * problem->group;
    j.refitted = problem->k <= MOST_REFITTED ? problem->k : 0;
    j.worker_bytes = tile_bytes(&j);
    int64_t tasks = wn_ceil_div(problem->rows, j.task_rows);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, wn_workers(cx, tasks) * j.worker_bytes);
    if (!scratch) return false;
    j.scratch = scratch->data;
    return wn_parallel(cx, tasks, solve_rows, &j) && wn_may_continue(cx);
}
