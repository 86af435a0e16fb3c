/* Every call into OpenBLAS passes one gate, which keeps three promises:
 * - no more calls run at once than OpenBLAS has work buffers, because it hangs or exits if it cannot get one,
 *   and only one in a build without threads, which has no locks;
 * - it uses one thread while any call runs, and has the host's setting back as soon as none does;
 * - no call is running when the process forks, so the child inherits none of its locks. */
#include "cpu/matmul/blas.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    ROW_MAJOR = 101,
    AS_IT_IS = 111,
    TRANSPOSED = 112,
    /* Every build of OpenBLAS has room for 50 buffers, and prints a warning when it needs more. */
    MOST_BUFFERS = 48,
    /* The address space of one, with a margin. Little of it is ever touched. */
    BUFFER_BYTES = 130 << 20,
    /* The address space of its code and its own libraries', with a margin. */
    IMAGE_BYTES = 64 << 20
};

typedef struct library {
    void (*sgemm)(int order, int form_a, int form_b, int m, int n, int k, float alpha, const void *a, int lda,
                  const void *b, int ldb, float beta, void *c, int ldc);
    void (*dgemm)(int order, int form_a, int form_b, int m, int n, int k, double alpha, const void *a,
                  int lda, const void *b, int ldb, double beta, void *c, int ldc);
    /* LAPACK's, which a build may leave out. */
    void (*dpotrf)(const char *triangle, const int *n, double *a, const int *lda, int *info, size_t letters);
    int (*get_threads)(void);
    void (*set_threads)(int count);
    int (*get_parallel)(void); /* 0 in a build without threads */
    /* Not every build exports these two. */
    void *(*take_buffer)(int position);
    void (*return_buffer)(void *buffer);
} library;

static library blas;
static atomic_bool is_ready;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    int running, buffers, host_threads;
    int closers;  /* threads that wait for all calls to end */
    bool is_full; /* there will be no more buffers */
} gate = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* With the lock held. */
static void wait_until_idle(void) {
    gate.closers++;
    while (gate.running > 0) pthread_cond_wait(&gate.changed, &gate.lock);
    gate.closers--;
    pthread_cond_broadcast(&gate.changed);
}

static bool has_room(size_t bytes) {
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}

/* Under a cap on address space, a buffer after the first is added only if all then fit in a quarter of it. */
static bool may_grow(void) {
    struct rlimit cap;
    getrlimit(RLIMIT_AS, &cap);
    return gate.buffers < (blas.get_parallel() ? MOST_BUFFERS : 1) &&
           (gate.buffers == 0 || (rlim_t)(gate.buffers + 1) * BUFFER_BYTES <= cap.rlim_cur / 4);
}

/* With the lock held and no call running. OpenBLAS keeps a buffer for good once it has made it. */
static bool add_buffer(void) {
    if (!may_grow() || !has_room(BUFFER_BYTES)) return false;
    gate.buffers++;
    if (blas.take_buffer && blas.return_buffer) {
        void *held[MOST_BUFFERS];
        int count = gate.buffers;
        for (int i = 0; i < count; i++) held[i] = blas.take_buffer(0);
        for (int i = 0; i < count; i++) blas.return_buffer(held[i]);
    }
    return true;
}

static void enter(void) {
    pthread_mutex_lock(&gate.lock);
    while (gate.closers > 0 || gate.running == gate.buffers) {
        if (gate.closers > 0 || gate.is_full) {
            pthread_cond_wait(&gate.changed, &gate.lock);
        } else {
            wait_until_idle();
            gate.is_full = !add_buffer();
        }
    }
    if (gate.running++ == 0) {
        gate.host_threads = blas.get_threads();
        if (gate.host_threads != 1) blas.set_threads(1);
    }
    pthread_mutex_unlock(&gate.lock);
}

static void leave(void) {
    pthread_mutex_lock(&gate.lock);
    if (--gate.running == 0 && gate.host_threads != 1) blas.set_threads(gate.host_threads);
    pthread_cond_broadcast(&gate.changed);
    pthread_mutex_unlock(&gate.lock);
}

static void before_fork(void) {
    pthread_mutex_lock(&gate.lock);
    wait_until_idle();
}

static void after_fork_in_parent(void) {
    pthread_mutex_unlock(&gate.lock);
}

static void after_fork_in_child(void) {
    gate.closers = 0;
    pthread_cond_init(&gate.changed, NULL);
    pthread_mutex_unlock(&gate.lock);
}

static void watch_forks(void) {
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* As it loads, OpenBLAS starts a spinning thread for each other processor that the loading thread may use. */
static void *open_without_threads(const char *name) {
    cpu_set_t allowed, one;
    int current = sched_getcpu();
    CPU_ZERO(&one);
    if (current >= 0) CPU_SET(current, &one);
    bool pinned =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 && sched_setaffinity(0, sizeof one, &one) == 0;
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (pinned) sched_setaffinity(0, sizeof allowed, &allowed);
    return handle;
}

static bool find(void *handle, const char *name, void *function) {
    void *address = dlsym(handle, name);
    *(void **)function = address;
    return address != NULL;
}

static bool open_library(wn_context *cx, library *found) {
    const char *name = getenv("WINNOW_OPENBLAS");
    if (!name || !*name) name = "libopenblas.so.0";
    void *handle = dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD);
    if (!handle) {
        /* Version 0.3.29 takes a buffer for itself as it loads, and retries for ever if there is no room. */
        if (!has_room(IMAGE_BYTES + BUFFER_BYTES)) return wn_fail_memory(cx, IMAGE_BYTES + BUFFER_BYTES);
        handle = open_without_threads(name);
    }
    if (!handle || !find(handle, "cblas_sgemm", &found->sgemm) ||
        !find(handle, "cblas_dgemm", &found->dgemm) ||
        !find(handle, "openblas_get_parallel", &found->get_parallel) ||
        !find(handle, "openblas_get_num_threads", &found->get_threads) ||
        !find(handle, "openblas_set_num_threads", &found->set_threads)) {
        return wn_fail(cx, WN_ERROR_DEVICE,
                       "cannot load OpenBLAS: %s (install libopenblas0, or set WINNOW_OPENBLAS to its path)",
                       dlerror());
    }
    find(handle, "dpotrf_", &found->dpotrf);
    find(handle, "blas_memory_alloc", &found->take_buffer);
    find(handle, "blas_memory_free", &found->return_buffer);
    return true;
}

bool wn_blas_load(wn_context *cx) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (atomic_load(&is_ready)) return true;
    library found;
    if (!open_library(cx, &found)) return false;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&gate.lock);
    if (gate.buffers == 0) {
        blas = found;
        atomic_store(&is_ready, add_buffer());
    }
    pthread_mutex_unlock(&gate.lock);
    return atomic_load(&is_ready) || wn_fail_memory(cx, BUFFER_BYTES);
}

/* A panel with so many columns, as BLAS describes it. */
typedef struct blas_form {
    int form, step;
} blas_form;

static blas_form form_of(const wn_panel *panel, int64_t columns) {
    if (panel->column_step == 1 && panel->row_step >= columns)
        return (blas_form){AS_IT_IS, (int)panel->row_step};
    return (blas_form){TRANSPOSED, (int)panel->column_step};
}

void wn_blas_multiply(const wn_product *p) {
    blas_form a = form_of(&p->a, p->k), b = form_of(&p->b, p->n);
    enter();
    if (p->dtype == WN_FLOAT32) {
        blas.sgemm(ROW_MAJOR, a.form, b.form, (int)p->m, (int)p->n, (int)p->k, 1, p->a.data, a.step,
                   p->b.data, b.step, p->accumulate, p->c, (int)p->c_step);
    } else {
        blas.dgemm(ROW_MAJOR, a.form, b.form, (int)p->m, (int)p->n, (int)p->k, 1, p->a.data, a.step,
                   p->b.data, b.step, p->accumulate, p->c, (int)p->c_step);
    }
    leave();
}

bool wn_blas_cholesky(wn_context *cx, double *matrix, int n, bool *is_definite) {
    if (!wn_blas_load(cx)) return false;
    if (!blas.dpotrf) return wn_fail(cx, WN_ERROR_DEVICE, "this OpenBLAS was built without LAPACK");
    int info = 0;
    enter();
    blas.dpotrf("L", &n, matrix, &n, &info, 1); /* by columns, so the lower triangle is our upper one */
    leave();
    *is_definite = info == 0;
    return true;
}
