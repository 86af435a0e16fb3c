/* Stands in for OpenBLAS at its most awkward. Like Debian's serial build it has no locks, so it ends the
 * program when two calls overlap. Like 0.3.29 it maps a buffer as it loads, and where that would hang it ends
 * too. */
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { AS_IT_IS = 111, BUFFER_BYTES = 128 << 20 };

/* As large as the real one's code. */
char image[40 << 20];

static void give_up(const char *why) {
    fprintf(stderr, "OpenBLAS: %s\n", why);
    _exit(1);
}

__attribute__((constructor)) static void take_buffer(void) {
    if (mmap(NULL, BUFFER_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        give_up("loaded with no room for a buffer");
}

int openblas_get_parallel(void) {
    return 0;
}

int openblas_get_num_threads(void) {
    return 1;
}

void openblas_set_num_threads(int count) {
    (void)count;
}

void cblas_dgemm(void) {
    give_up("only float32 is expected");
}

void cblas_sgemm(int order, int form_a, int form_b, int m, int n, int k, float alpha, const float *a, int lda,
                 const float *b, int ldb, float beta, float *c, int ldc) {
    static atomic_int running;
    (void)order;
    if (atomic_fetch_add(&running, 1) > 0) give_up("two calls at once");
    usleep(1000); /* lets another thread in, even on one core */
    for (int i = 0; i < m; i++) {
        for (int j = 0; j < n; j++) {
            float sum = 0;
            for (int p = 0; p < k; p++) {
                sum += a[form_a == AS_IT_IS ? i * lda + p : p * lda + i] *
                       b[form_b == AS_IT_IS ? p * ldb + j : j * ldb + p];
            }
            c[i * ldc + j] = alpha * sum + (beta != 0 ? beta * c[i * ldc + j] : 0);
        }
    }
    atomic_fetch_sub(&running, 1);
}
