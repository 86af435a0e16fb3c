/* A cgroup's limit binds all the groups below it, so each is read from the process's own group up to the
 * root. That also serves a container whose own group is mounted as the root. A file that is absent sets no
 * limit. */
#include "core/machine.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What one group's folder allows, or 0 for no limit. */
typedef int64_t limit_reader(const char *folder, bool is_v2);

/* The file's first or second number. "max" and -1, which both mean no limit, give 0. */
static int64_t number_in(const char *folder, const char *name, bool second) {
    char path[PATH_MAX], text[64] = "", *rest;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= (int)sizeof path) return 0;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    int64_t number = strtoll(fgets(text, sizeof text, file) ? text : "", &rest, 10);
    fclose(file);
    if (second) number = strtoll(rest, NULL, 10);
    return number > 0 ? number : 0;
}

static int64_t cpu_quota(const char *folder, bool is_v2) {
    int64_t quota = number_in(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", false);
    int64_t period = quota ? number_in(folder, is_v2 ? "cpu.max" : "cpu.cfs_period_us", is_v2) : 0;
    return period ? (quota - 1) / period + 1 : 0;
}

static int64_t memory_limit(const char *folder, bool is_v2) {
    return number_in(folder, is_v2 ? "memory.max" : "memory.limit_in_bytes", false);
}

static bool is_listed(const char *controller, char *list) {
    for (char *name; (name = strsep(&list, ","));) {
        if (strcmp(name, controller) == 0) return true;
    }
    return false;
}

/* A line is "ID:CONTROLLERS:GROUP". Version 2 names no controller, and version 1 has a tree for each. */
static int64_t limited_by_line(int64_t most, char *line, const char *controller, limit_reader *limit_in) {
    strsep(&line, ":");
    char *controllers = strsep(&line, ":"), *group = strsep(&line, "\n");
    if (!group) return most;
    bool is_v2 = *controllers == '\0';
    if (!is_v2 && !is_listed(controller, controllers)) return most;
    for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
        *end = '\0';
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "/sys/fs/cgroup/%s%s", is_v2 ? "" : controller, group);
        int64_t limit = limit_in(folder, is_v2);
        if (limit && limit < most) most = limit;
    }
    return most;
}

static int64_t limited(int64_t most, const char *controller, limit_reader *limit_in) {
    FILE *groups = fopen("/proc/self/cgroup", "re");
    if (!groups) return most;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, groups)) most = limited_by_line(most, line, controller, limit_in);
    fclose(groups);
    return most;
}

int64_t wn_usable_cores(void) {
    cpu_set_t allowed;
    long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return cores > 1 ? limited(cores, "cpu", cpu_quota) : 1;
}

int64_t wn_usable_memory(void) {
    return limited((int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE), "memory", memory_limit);
}
