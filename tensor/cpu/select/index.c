/* The entries that read integers and hold them to a rule. Whatever the threads do, the value reported is the
 * first bad one in row-major order. */
#include "cpu/backend.h"
#include "cpu/iterator/kernels/maps.h"
#include "cpu/iterator/lines.h"
#include "cpu/ranges.h"

typedef struct integer_job {
    wn_iterator values;
    const wn_rule *rule;
    const wn_map *out; /* NULL to check only */
    _Atomic int64_t first_breach;
} integer_job;

static void note_breach(integer_job *job, int64_t position) {
    int64_t known = atomic_load(&job->first_breach);
    while (position < known && !atomic_compare_exchange_weak(&job->first_breach, &known, position)) continue;
}

/* Whether the rule is no stricter than the map's limit, so that one pass checks both. */
static bool allows_positions(const integer_job *job) {
    return job->rule->low <= -job->out->limit && job->rule->high >= job->out->limit;
}

static void read_range(void *argument, int64_t first, int64_t end) {
    integer_job *job = argument;
    const wn_map_kernels *maps = wn_maps();
    wn_tile tile;
    int64_t positions[WN_TILE];
    for (; first < end; first += WN_TILE) {
        int64_t count = wn_min(WN_TILE, end - first);
        const int64_t *values = wn_iterator_read(&job->values, first, count, WN_INT64, &tile);
        bool are_valid = job->out && maps->from_positions(positions, values, count, job->out->limit);
        int64_t breach =
            are_valid && allows_positions(job) ? count : maps->find_breach(values, count, job->rule);
        if (breach < count) note_breach(job, first + breach);
        if (!job->out) continue;
        for (int64_t i = breach; i < count; i++)
            positions[i] = wn_rule_allows(job->rule, values[i]) ? positions[i] : 0;
        maps->encode(job->out, first, positions, count);
    }
}

static bool read_integers(wn_context *cx, const wn_map *out, const wn_array *values, const wn_rule *rule) {
    integer_job job;
    wn_iterator_open(&job.values, values);
    job.rule = rule;
    job.out = out;
    atomic_init(&job.first_breach, INT64_MAX);
    if (!wn_over_ranges(cx, job.values.length, sizeof(int64_t), WN_TILE, read_range, &job)) return false;
    int64_t breach = atomic_load(&job.first_breach), value;
    if (breach == INT64_MAX) return true;
    wn_iterator_fetch(&job.values, breach, 1, WN_INT64, &value);
    rule->complain(cx, rule, value);
    return false;
}

bool wn_cpu_check(wn_context *cx, const wn_array *values, const wn_rule *rule) {
    return read_integers(cx, NULL, values, rule);
}

bool wn_cpu_pack_index(wn_context *cx, const wn_map *out, const wn_array *index, const wn_rule *rule) {
    bool ok = read_integers(cx, out, index, rule);
    *out->spoiled = !ok;
    return ok;
}
