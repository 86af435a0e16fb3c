/* In one dimension a cluster is a run of the sorted values. The values are gathered into bins much finer than
 * clusters, the best cut between bins is found, and Lloyd's steps then move the cuts within bins. */
#include "cpu/cluster/kmeans.h"

#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/pool.h"

#include <float.h>
#include <math.h>

enum {
    /* With m bins to a cluster, the error is about 1 / (2 m^2) above the least, before any of Lloyd's steps.
     */
    BINS_PER_CLUSTER = 12,
    /* With few clusters, one unlucky cut is not averaged out. */
    FEWEST_BINS = 128,
    /* So many bins cost little beside sorting 32 times as many values. */
    CHEAP_BINS = 2048,
    LLOYD_STEPS = 3,
    VALUES_PER_TASK = 4096
};

/* Shares of a problem's total weight. No point is lost in rounding a sum, and a kept zero all but is its
 * cluster's mean. */
static const double LEAST_SHARE = 1e-12, SHARE_OF_ZERO = 100;

/* The points [first, end). `error_bound` is the square root of a bound on its squared error; -1 for one
 * point.
 */
typedef struct bin {
    double error_bound;
    int64_t first, end;
} bin;

typedef struct workspace {
    wn_point *points; /* distinct */
    double *totals;   /* the weight before each point */
    bin *heap;
    wn_point *means; /* of the bins */
    int64_t *edges;  /* where bins start, and later clusters */
    void *partition;
    int32_t *cuts;
} workspace;

typedef struct job {
    const wn_context *cx;
    const wn_kmeans_problems *problems;
    double *centroids;
    int64_t bins, per_task;
    char *scratch;
    size_t worker_bytes;
} job;

static size_t workspace_bytes(int64_t count, int64_t bins) {
    size_t bytes = (size_t)(count + 1) * (sizeof(wn_point) + sizeof(double)) + wn_partition_bytes(bins) +
                   (size_t)(bins + 1) * (sizeof(bin) + sizeof(wn_point) + sizeof(int64_t) + sizeof(int32_t));
    return (bytes + 63) / 64 * 64;
}

static workspace workspace_at(char *scratch, int64_t count, int64_t bins) {
    workspace w = {.points = (wn_point *)scratch};
    w.totals = (double *)(w.points + count + 1);
    w.heap = (bin *)(w.totals + count + 1);
    w.means = (wn_point *)(w.heap + bins + 1);
    w.edges = (int64_t *)(w.means + bins + 1);
    w.partition = w.edges + bins + 1;
    w.cuts = (int32_t *)((char *)w.partition + wn_partition_bytes(bins));
    return w;
}

static int64_t gather_distinct(const workspace *w, const wn_kmeans_problems *problems, int64_t group) {
    int64_t count = 0, width = wn_width(problems->dtype);
    int64_t first = group * problems->count, end = first + problems->count;
    double heaviest = 0;
    for (int64_t i = first; problems->weights && i < end; i++)
        heaviest = fmax(heaviest, problems->weights[i]);
    /* A power of two brings any weights into range without rounding them. */
    int exponent = heaviest > 0 ? ilogb(heaviest) : 0;
    double scale = ldexp(1, -(int)wn_max(exponent, DBL_MIN_EXP));
    for (int64_t i = first; i < end; i++) {
        double value = wn_load_real(problems->values + i * width, problems->dtype);
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): without weights, `heaviest` is 0 */
        double weight = heaviest > 0 ? problems->weights[i] * scale : 1;
        if (count > 0 && value == w->points[count - 1].value) {
            w->points[count - 1].weight += weight;
        } else {
            w->points[count++] = (wn_point){value, weight};
        }
    }
    return count;
}

/* Bounds the weights, makes the least at least 1, and sums them. Returns which point is a kept zero, or -1.
 */
static int64_t weigh_points(const workspace *w, int64_t count, bool keep_zeros) {
    double total = 0, lightest = 1;
    for (int64_t i = 0; i < count; i++) {
        total += w->points[i].weight;
        lightest = w->points[i].weight < lightest ? w->points[i].weight : lightest;
    }
    double scale = ldexp(1, -ilogb(fmax(lightest, total * LEAST_SHARE)));
    int64_t zero = -1;
    w->totals[0] = 0;
    for (int64_t i = 0; i < count; i++) {
        if (keep_zeros && w->points[i].value == 0) zero = i;
        double least = total * (zero == i ? SHARE_OF_ZERO : LEAST_SHARE), weight = w->points[i].weight;
        w->points[i].weight = (weight < least ? least : weight) * scale;
        w->totals[i + 1] = w->totals[i] + w->points[i].weight;
    }
    return zero;
}

/* Measured from the first point, in halves, so that neither an offset nor a huge range spoils it. */
static wn_point mean_of(const workspace *w, int64_t first, int64_t end) {
    double weight = w->totals[end] - w->totals[first], share = 1 / weight, origin = w->points[first].value;
    double half = 0;
    for (int64_t i = first + 1; i < end; i++) {
        half += w->points[i].weight * share * (w->points[i].value / 2 - origin / 2);
    }
    double mean = origin + half + half, last = w->points[end - 1].value;
    return (wn_point){mean < last ? mean : last, weight};
}

/* Where the points above `value` start, but strictly between `first` and `end`. */
static int64_t cut_at(const wn_point *points, int64_t first, int64_t end, double value) {
    int64_t count = end - first - 1;
    for (; count > 1; count -= count / 2) first += points[first + count / 2].value <= value ? count / 2 : 0;
    return first + 1;
}

static bin bin_of(const workspace *w, int64_t first, int64_t end) {
    double half_width = w->points[end - 1].value / 2 - w->points[first].value / 2;
    return (bin){end - first > 1 ? half_width * sqrt(w->totals[end] - w->totals[first]) : -1, first, end};
}

static void replace_widest(bin *heap, int64_t count, bin item) {
    int64_t position = 0;
    for (int64_t child = 1; child < count; position = child, child = 2 * child + 1) {
        child += child + 1 < count && heap[child + 1].error_bound > heap[child].error_bound;
        if (heap[child].error_bound <= item.error_bound) break;
        heap[position] = heap[child];
    }
    heap[position] = item;
}

static void add_bin(bin *heap, int64_t position, bin item) {
    for (; position > 0 && heap[(position - 1) / 2].error_bound < item.error_bound;
         position = (position - 1) / 2) {
        heap[position] = heap[(position - 1) / 2];
    }
    heap[position] = item;
}

/* Halves the bin of the largest error bound until there are enough, so tails and gaps get bins of their own.
 * The bins are put in order by marking their first points with a negative weight. */
static void make_bins(const workspace *w, int64_t count, int64_t bins) {
    w->heap[0] = bin_of(w, 0, count);
    for (int64_t made = 1; made < bins; made++) {
        bin widest = w->heap[0];
        double middle = w->points[widest.first].value / 2 + w->points[widest.end - 1].value / 2;
        int64_t cut = cut_at(w->points, widest.first, widest.end, middle);
        replace_widest(w->heap, made, bin_of(w, widest.first, cut));
        add_bin(w->heap, made, bin_of(w, cut, widest.end));
        w->points[cut].weight *= -1;
    }
    w->edges[0] = 0;
    for (int64_t i = 1, b = 1; i < count; i++) {
        w->edges[b] = i;
        b += w->points[i].weight < 0;
        w->points[i].weight = fabs(w->points[i].weight);
    }
    w->edges[bins] = count;
    for (int64_t b = 0; b < bins; b++) w->means[b] = mean_of(w, w->edges[b], w->edges[b + 1]);
}

static void set_centroids(const workspace *w, int64_t k, double *centroids) {
    for (int64_t c = 0; c < k; c++) centroids[c] = mean_of(w, w->edges[c], w->edges[c + 1]).value;
}

/* Moves each edge to the midpoint of its two centroids, emptying no cluster. Says whether any moved. */
static bool move_edges(const workspace *w, int64_t k, const double *centroids) {
    bool moved = false;
    for (int64_t c = 1; c < k; c++) {
        int64_t edge =
            cut_at(w->points, w->edges[c - 1], w->edges[c + 1], centroids[c - 1] / 2 + centroids[c] / 2);
        moved |= edge != w->edges[c];
        w->edges[c] = edge;
    }
    return moved;
}

static void solve(const job *j, const workspace *w, int64_t group) {
    int64_t k = j->problems->k, count = gather_distinct(w, j->problems, group);
    double *centroids = j->centroids + group * k;
    if (count <= k) {
        for (int64_t c = 0; c < k; c++) centroids[c] = w->points[wn_min(c, count - 1)].value;
        return;
    }
    int64_t zero = weigh_points(w, count, j->problems->keep_zeros);
    bool binned = count > j->bins;
    if (binned) make_bins(w, count, j->bins);
    wn_partition(j->cx, binned ? w->means : w->points, (int32_t)wn_min(count, j->bins), (int32_t)k, w->cuts,
                 w->partition);
    if (wn_should_stop(j->cx)) return;
    for (int64_t c = 0; c <= k; c++) w->edges[c] = binned ? w->edges[w->cuts[c]] : w->cuts[c];
    set_centroids(w, k, centroids);
    for (int step = 0; step < LLOYD_STEPS && !wn_should_stop(j->cx) && move_edges(w, k, centroids); step++)
        set_centroids(w, k, centroids);
    for (int64_t c = 0; c < k; c++) {
        if (zero >= w->edges[c] && zero < w->edges[c + 1]) centroids[c] = 0;
    }
}

static void solve_some(void *context, int64_t task, int worker) {
    const job *j = context;
    workspace w = workspace_at(j->scratch + worker * j->worker_bytes, j->problems->count, j->bins);
    int64_t end = wn_min((task + 1) * j->per_task, j->problems->groups);
    for (int64_t group = task * j->per_task; group < end; group++) solve(j, &w, group);
}

bool wn_kmeans(wn_context *cx, const wn_kmeans_problems *problems, double *centroids) {
    int64_t count = problems->count;
    int64_t bins =
        wn_max(wn_max(BINS_PER_CLUSTER * problems->k, FEWEST_BINS), wn_min(count / 32, CHEAP_BINS));
    job j = {
        .cx = cx, .problems = problems, .centroids = centroids, .bins = count < bins * 3 / 2 ? count : bins};
    j.per_task = wn_ceil_div(VALUES_PER_TASK, count);
    j.worker_bytes = workspace_bytes(count, j.bins);
    int64_t tasks = wn_ceil_div(problems->groups, j.per_task);
    WN_OWNED_STORAGE wn_storage *scratch =
        wn_storage_new(cx, &wn_cpu_backend, wn_workers(cx, tasks) * j.worker_bytes);
    if (!scratch) return false;
    j.scratch = scratch->data;
    return wn_parallel(cx, tasks, solve_some, &j) && wn_may_continue(cx);
}
