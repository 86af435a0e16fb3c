/* Matrix products in a host that has threads, forks, and uses OpenBLAS itself. Prints what fails. */
#include "winnow.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 192, HOST_THREADS = 3, FORKS = 5 };

static atomic_bool finished;

static void expect(bool holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "failed: %s\n", what);
    _exit(1);
}

static wn_tensor *ones(wn_context *cx, int64_t side) {
    wn_tensor *x = wn_empty(cx, WN_CPU, WN_FLOAT32, 2, (const int64_t[]){side, side});
    expect(wn_fill(cx, x, wn_integer(1)), "making a matrix");
    return x;
}

/* False if the product fails; a wrong one ends the program. */
static bool square_ones(wn_context *cx) {
    wn_tensor *x = ones(cx, SIDE), *square = wn_matmul(cx, x, x);
    bool made = square != NULL;
    for (int i = 0; made && i < SIDE * SIDE; i++)
        expect(((float *)wn_data(square))[i] == SIDE, "the product's values");
    wn_release(square);
    wn_release(x);
    return made;
}

static void *keep_multiplying(void *unused) {
    wn_context *cx = wn_context_new();
    do {
        expect(square_ones(cx), "a product on a host's thread");
    } while (!atomic_load(&finished));
    wn_context_free(cx);
    return unused;
}

static void fork_among_threads(wn_context *cx) {
    pthread_t threads[HOST_THREADS];
    for (int t = 0; t < HOST_THREADS; t++)
        expect(pthread_create(&threads[t], NULL, keep_multiplying, NULL) == 0, "a thread");
    for (int i = 0; i < FORKS; i++) {
        expect(square_ones(cx), "a product before a fork");
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            _exit(square_ones(cx) ? 0 : 1);
        }
        int status = 1;
        expect(waitpid(child, &status, 0) == child && status == 0, "a product in a child");
    }
    atomic_store(&finished, true);
    for (int t = 0; t < HOST_THREADS; t++) pthread_join(threads[t], NULL);
}

static void keep_host_setting(wn_context *cx) {
    void *blas = dlopen("libopenblas.so.0", RTLD_NOW);
    expect(blas != NULL, "loading OpenBLAS");
    void (*set_threads)(int) = (void (*)(int))dlsym(blas, "openblas_set_num_threads");
    int (*get_threads)(void) = (int (*)(void))dlsym(blas, "openblas_get_num_threads");
    set_threads(3);
    expect(square_ones(cx) && get_threads() == 3, "the host's thread count");
}

static void *interrupt_soon(void *cx) {
    usleep(50000);
    wn_interrupt(cx);
    return NULL;
}

/* The sum is so long that only an interrupt ends it. */
static void interrupt_product(wn_context *cx) {
    wn_tensor *one = ones(cx, 1);
    wn_tensor *wide = wn_expand(cx, one, 2, (const int64_t[]){64, INT64_C(1) << 40});
    wn_tensor *tall = wn_transpose(cx, wide, 1, 2);
    pthread_t thread;
    expect(pthread_create(&thread, NULL, interrupt_soon, cx) == 0, "a thread");
    expect(!wn_matmul(cx, wide, tall) && wn_last_status(cx) == WN_ERROR_INTERRUPTED, "an interrupt");
    pthread_join(thread, NULL);
    wn_clear_interrupt(cx);
    expect(square_ones(cx), "a product after an interrupt");
    wn_release(tall);
    wn_release(wide);
    wn_release(one);
}

static void leave_address_space(rlim_t megabytes) {
    char pages[32] = "";
    struct rlimit limit;
    FILE *sizes = fopen("/proc/self/statm", "r");
    expect(sizes && fgets(pages, sizeof pages, sizes) && fclose(sizes) == 0, "reading the process's size");
    getrlimit(RLIMIT_AS, &limit);
    limit.rlim_cur = strtoul(pages, NULL, 10) * sysconf(_SC_PAGESIZE) + (megabytes << 20);
    expect(setrlimit(RLIMIT_AS, &limit) == 0, "limiting memory");
}

/* How much room OpenBLAS needs depends on its version. The least that works holds one thread's buffer. */
static void run_short_of_memory(wn_context *cx) {
    enum { TOO_LITTLE = 100, PLENTY = 300, STEP = 4 };
    rlim_t megabytes = TOO_LITTLE;
    for (leave_address_space(megabytes); !square_ones(cx); leave_address_space(megabytes += STEP)) {
        expect(wn_last_status(cx) == WN_ERROR_MEMORY, "an error with no room for a buffer");
        expect(megabytes < PLENTY, "a product with plenty of room");
    }
    expect(megabytes > TOO_LITTLE, "no product without room for a buffer");
    for (int i = 0; i < 20; i++) expect(square_ones(cx), "a product with room for one buffer");
}

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(wn_context *cx);
    } cases[] = {{"fork", fork_among_threads},
                 {"setting", keep_host_setting},
                 {"interrupt", interrupt_product},
                 {"memory", run_short_of_memory}};
    alarm(120);
    wn_context *cx = wn_context_new();
    expect(count == 2 && cx && wn_set_num_threads(cx, 3), "starting");
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(cases[i].name, words[1]) != 0) continue;
        cases[i].run(cx);
        puts("ok");
    }
    wn_context_free(cx);
    return 0;
}
