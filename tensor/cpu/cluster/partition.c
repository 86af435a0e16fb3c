/* Instead of fixing the number of runs, each run pays a toll, and the toll is adjusted until k runs are best.
 * One toll takes one pass, whatever k is, because squared error obeys the quadrangle inequality: once a later
 * start for the last run beats an earlier one, it does so for good.
 *
 * The toll is the square of a length, and a pass measures in that length. No run then spans a gap above
 * sqrt 2, so sums start afresh after each such gap, and outliers of any size cost no precision. */
#include "cpu/cluster/partition.h"

#include "core/shared.h"

#include <float.h>
#include <math.h>

enum { MOST_PASSES = 200, POINTS_BETWEEN_CHECKS = 1 << 16 };

static const double WIDEST_GAP = 1.5;

/* The share by which the error may exceed the least, which spares the last few passes. */
static const double TOLERANCE = 1e-3;

/* Sums over a stretch's points before some position, and the least cost of those points. */
typedef struct prefix {
    double weight, sum, squares, best;
} prefix;

/* The best position for the last run to start, for all ends from `from` on. */
typedef struct candidate {
    int32_t start, from;
} candidate;

/* The best cut for one toll: run r is [cuts[r], cuts[r + 1]). */
typedef struct outcome {
    double log_length, error; /* the error counts tolls */
    int32_t runs, *cuts;
} outcome;

typedef struct problem {
    const wn_context *cx;
    const wn_point *points;
    int32_t count;
    prefix *prefixes;
    candidate *queue;
    int32_t *starts;
} problem;

size_t wn_partition_bytes(int64_t count) {
    return (size_t)(count + 1) * (sizeof(prefix) + sizeof(candidate) + 4 * sizeof(int32_t));
}

static inline double cost_with_last_run(const prefix *start, const prefix *end) {
    double sum = end->sum - start->sum;
    return start->best + (end->squares - start->squares - sum * sum / (end->weight - start->weight));
}

static inline bool beats(const prefix *prefixes, int32_t later, int32_t earlier, int32_t end) {
    return cost_with_last_run(&prefixes[later], &prefixes[end]) <=
           cost_with_last_run(&prefixes[earlier], &prefixes[end]);
}

/* The first end after `lost` at which `later` wins, or count + 1. It is usually near, so the search gallops.
 */
static int32_t first_win(const prefix *prefixes, int32_t later, int32_t earlier, int32_t lost,
                         int32_t count) {
    int32_t step = 1;
    for (; lost + step <= count && !beats(prefixes, later, earlier, lost + step); step *= 2) lost += step;
    int32_t won = (int32_t)wn_min(lost + step, count + 1);
    while (won - lost > 1) {
        int32_t middle = lost + (won - lost) / 2;
        *(beats(prefixes, later, earlier, middle) ? &won : &lost) = middle;
    }
    return won;
}

/* Adds `start` to the queue [head, tail), dropping those that it makes useless. Returns the new tail. */
static int32_t enqueue(const problem *p, int32_t head, int32_t tail, int32_t start, int32_t count) {
    int32_t from = start + 1;
    for (; tail > head; tail--) {
        candidate last = p->queue[tail - 1];
        int32_t end = (int32_t)wn_max(last.from, start + 1);
        if (!beats(p->prefixes, start, last.start, end)) {
            from = first_win(p->prefixes, start, last.start, end, count);
            break;
        }
    }
    if (from <= count) p->queue[tail++] = (candidate){start, from};
    return tail;
}

/* Sums the points from `first` up to the next wide gap, and says how many they are. */
static int32_t sum_stretch(const problem *p, int32_t first, double length) {
    const wn_point *points = p->points + first;
    prefix total = {0};
    double position = 0;
    p->prefixes[0] = total;
    for (int32_t i = 0;;) {
        total.weight += points[i].weight;
        total.sum += points[i].weight * position;
        total.squares += points[i].weight * position * position;
        p->prefixes[++i] = total;
        if (first + i == p->count) return i;
        double gap = fmin(points[i].value - points[i - 1].value, DBL_MAX) / length;
        if (gap > WIDEST_GAP) return i;
        position += gap;
    }
}

/* Records for each end where its last run starts, and returns the least cost. */
static double cut_stretch(const problem *p, int32_t first, int32_t count) {
    int32_t head = 0, tail = 0;
    for (int32_t end = 1; end <= count; end++) {
        if (end % POINTS_BETWEEN_CHECKS == 0 && wn_should_stop(p->cx)) break;
        tail = enqueue(p, head, tail, end - 1, count);
        while (tail - head > 1 && p->queue[head + 1].from <= end) head++;
        int32_t start = p->queue[head].start;
        p->prefixes[end].best = cost_with_last_run(&p->prefixes[start], &p->prefixes[end]) + 1;
        p->starts[first + end] = first + start;
    }
    return p->prefixes[count].best;
}

/* False if interrupted. */
static bool try_toll(const problem *p, outcome *result, double log_length) {
    double length = fmax(fmin(exp(log_length), DBL_MAX), DBL_TRUE_MIN), cost = 0;
    for (int32_t first = 0, count; first < p->count; first += count) {
        count = sum_stretch(p, first, length);
        cost += cut_stretch(p, first, count);
    }
    if (wn_should_stop(p->cx)) return false;
    int32_t runs = 0;
    for (int32_t end = p->count; end > 0; end = p->starts[end]) runs++;
    *result = (outcome){log_length, cost - runs, runs, result->cuts};
    result->cuts[runs] = p->count;
    for (int32_t r = runs; r > 0; r--) result->cuts[r - 1] = p->starts[result->cuts[r]];
    return true;
}

/* For evenly spread points the toll is a sixth of a run's weight times its width squared. */
static double guess_log_length(const problem *p, int32_t k) {
    double total = 0;
    for (int64_t r = 0; r < k; r++) {
        int64_t first = r * (p->count - 1) / k, last = (r + 1) * (p->count - 1) / k;
        double weight = 0, width = fmin(p->points[last].value - p->points[first].value, DBL_MAX);
        for (int64_t i = first; i < last; i++) weight += p->points[i].weight;
        total += log(width) + log(weight / 6) / 2;
    }
    return total / k;
}

/* The number of runs goes roughly as the length to the power -2/3. `reach` doubles while passes stay on one
 * side of k, and every third pass bisects, so neither a long plateau nor a sudden step takes many. */
static double next_log_length(const outcome *few, const outcome *many, int32_t k, int pass, double reach) {
    if (isinf(few->log_length)) return many->log_length + reach * 1.5 * log((double)many->runs / k);
    if (isinf(many->log_length)) return few->log_length + reach * 1.5 * log((double)few->runs / k);
    double share = log((double)many->runs / k) / log((double)many->runs / few->runs);
    return many->log_length + (pass % 3 == 2 ? 0.5 : share) * (few->log_length - many->log_length);
}

/* Splicing adds at most the difference of the tolls for each run that it adds or removes. */
static bool may_splice(const outcome *few, const outcome *many, int32_t k) {
    double excess =
        expm1(2 * (few->log_length - many->log_length)) * (double)wn_min(k - few->runs, many->runs - k);
    return excess <= TOLERANCE * fmax(many->error, 1);
}

/* Begins as `many` does and ends as `few` does, changing over where a run of one lies inside the other's. */
static void splice(const outcome *few, const outcome *many, int32_t k, int32_t *cuts) {
    int32_t extra = k - few->runs, r = 0;
    while (many->cuts[r + extra + 1] > few->cuts[r + 1]) r++;
    for (int32_t i = 0; i <= k; i++) cuts[i] = i <= r + extra ? many->cuts[i] : few->cuts[i - extra];
}

void wn_partition(const wn_context *cx, const wn_point *points, int32_t count, int32_t k, int32_t *cuts,
                  void *scratch) {
    int64_t positions = (int64_t)count + 1;
    problem p = {cx, points, count, scratch, NULL, NULL};
    p.queue = (candidate *)(p.prefixes + positions);
    p.starts = (int32_t *)(p.queue + positions);
    outcome few = {INFINITY, 0, 1, p.starts + positions},
            many = {-INFINITY, 0, count, p.starts + 2 * positions};
    outcome latest = {.cuts = p.starts + 3 * positions};
    few.cuts[0] = 0;
    few.cuts[1] = count;
    for (int32_t i = 0; i <= count; i++) many.cuts[i] = i;

    double log_length = guess_log_length(&p, k);
    for (int pass = 0; pass < MOST_PASSES && few.runs < k && !may_splice(&few, &many, k); pass++) {
        if (!try_toll(&p, &latest, log_length)) break;
        outcome *side = latest.runs <= k ? &few : &many, replaced = *side;
        *side = latest;
        latest = replaced;
        log_length = next_log_length(&few, &many, k, pass, ldexp(1, pass));
    }
    if (few.runs < k) {
        splice(&few, &many, k, cuts);
    } else {
        for (int32_t i = 0; i <= k; i++) cuts[i] = few.cuts[i];
    }
}
