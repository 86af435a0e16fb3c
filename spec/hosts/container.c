/* Prints the thread count and the MiB that stay cached on a machine of 8 cores, whose /proc and /sys are the
 * folders of those names in the current one. */
#include <sched.h>

#include "cases.h"

enum { CORES = 8, BLOCKS = 32, MIB = 1 << 20 };

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
FILE *__real_fopen(const char *path, const char *mode);

FILE *__wrap_fopen(const char *path, const char *mode) {
    return __real_fopen(path + (*path == '/'), mode);
}

int __wrap_sched_getaffinity(pid_t process, size_t size, cpu_set_t *allowed) {
    (void)process;
    CPU_ZERO_S(size, allowed);
    for (int core = 0; core < CORES; core++) CPU_SET_S(core, size, allowed);
    return 0;
}
// NOLINTEND(bugprone-reserved-identifier)

int main(void) {
    wn_context *cx = wn_context_new();
    EXPECT(cx);
    wn_tensor *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++) blocks[i] = wn_empty(cx, WN_CPU, WN_UINT8, 1, SIZES(MIB - 1024));
    for (int i = 0; i < BLOCKS; i++) wn_release(blocks[i]);
    printf("%d %d\n", wn_num_threads(cx), (int)(wn_memory(cx, WN_CPU).cached / MIB));
    wn_context_free(cx);
    return 0;
}
