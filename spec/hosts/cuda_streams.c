/* A host with streams of its own, which shares memory with winnow as a deep-learning framework would. It runs
 * the case that its argument names and prints what it saw. The simulator aborts if an order is missing. */
#include "winnow.h"

#include "io/dlpack_abi.h"

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 8, SELECTED = 3 };

static const float VALUES[SIZE] = {10, 20, 30, 40, 50, 60, 70, 80};
static const bool MASK[SIZE] = {false, true, false, false, true, false, false, true};
static const int64_t SHAPE[] = {SIZE};

static wn_context *cx;

#define NEED(holds) need((holds), __LINE__)

static void need(bool holds, int line) {
    if (holds) return;
    printf("failed at line %d: %s\n", line, wn_last_error(cx));
    exit(EXIT_FAILURE);
}

static cudaStream_t new_stream(unsigned flags) {
    cudaStream_t stream;
    NEED(!cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

/* Memory of the host's, filled and later freed in the order of one stream. */
typedef struct lent {
    dl_managed managed;
    cudaStream_t stream;
} lent;

static void take_back(void *owner) {
    lent *memory = owner;
    NEED(!cudaFreeAsync(memory->managed.tensor.data, memory->stream));
    free(memory);
}

static void delete_lent(dl_managed *managed) {
    take_back(managed);
}

static lent *lend(cudaStream_t stream, const void *values, size_t bytes) {
    lent *memory = calloc(1, sizeof *memory);
    NEED(memory && !cudaMallocAsync(&memory->managed.tensor.data, bytes, stream));
    NEED(!cudaMemcpyAsync(memory->managed.tensor.data, values, bytes, cudaMemcpyHostToDevice, stream));
    memory->stream = stream;
    return memory;
}

static wn_buffer values_on(cudaStream_t stream) {
    lent *memory = lend(stream, VALUES, sizeof VALUES);
    return (wn_buffer){
        memory->managed.tensor.data, WN_CUDA, WN_FLOAT32, 1, SHAPE, NULL, false, take_back, memory};
}

static dl_managed *mask_on(cudaStream_t stream) {
    dl_managed *managed = &lend(stream, MASK, sizeof MASK)->managed;
    managed->major = DL_MAJOR_VERSION;
    managed->deleter = delete_lent;
    managed->tensor = (dl_tensor){.data = managed->tensor.data,
                                  .device_type = DL_CUDA,
                                  .ndim = 1,
                                  .code = DL_BOOL,
                                  .bits = 8,
                                  .lanes = 1,
                                  .shape = (int64_t *)SHAPE};
    return managed;
}

/* Reads the export on `stream`, gives it up, and only then waits. */
static void print_export(dl_managed *result, cudaStream_t stream) {
    float *copy = NULL, seen[SELECTED];
    NEED(result && !cudaMallocAsync((void **)&copy, sizeof seen, stream));
    NEED(!cudaMemcpyAsync(copy, result->tensor.data, sizeof seen, cudaMemcpyDeviceToDevice, stream));
    result->deleter(result);
    fputs("the host reads\n", stderr);
    NEED(!cudaMemcpyAsync(seen, copy, sizeof seen, cudaMemcpyDeviceToHost, stream) &&
         !cudaStreamSynchronize(stream));
    printf("%g %g %g\n", seen[0], seen[1], seen[2]);
}

/* The host says that it works on `declared`. */
static void select_between(cudaStream_t hosts, cudaStream_t declared, cudaStream_t ours) {
    NEED(wn_set_stream(cx, ours) && wn_stream(cx) == ours);
    wn_buffer buffer = values_on(hosts);
    wn_tensor *x = wn_wrap_async(cx, &buffer, declared),
              *mask = wn_from_dlpack_async(cx, mask_on(hosts), declared);
    wn_tensor *selected = wn_masked_select(cx, x, mask, SELECTED);
    wn_release(x);
    wn_release(mask);
    dl_managed *result = wn_to_dlpack_async(cx, selected, false, declared);
    wn_release(selected);
    print_export(result, hosts);
}

static void one_stream(void) {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    select_between(stream, stream, stream);
}

static void two_streams(void) {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    select_between(stream, stream, new_stream(cudaStreamNonBlocking));
}

static void default_stream(void) {
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    select_between(stream, stream, NULL);
}

/* A host's mistake, which shows that the other cases could fail. */
static void wrong_stream(void) {
    cudaStream_t ours = new_stream(cudaStreamNonBlocking);
    select_between(new_stream(cudaStreamNonBlocking), ours, ours);
}

static double total(wn_tensor *x) {
    wn_tensor *here = wn_to_device(cx, x, WN_CPU);
    NEED(here != NULL);
    double sum = 0;
    for (int64_t i = 0; i < wn_numel(here); i++) sum += ((const float *)wn_data(here))[i];
    wn_release(here);
    return sum;
}

static wn_tensor *uploaded(void) {
    wn_buffer buffer = {
        .data = (void *)VALUES, .dtype = WN_FLOAT32, .ndim = 1, .shape = SHAPE, .read_only = true};
    wn_tensor *here = wn_wrap(cx, &buffer), *there = wn_to_device(cx, here, WN_CUDA);
    wn_release(here);
    NEED(there != NULL);
    return there;
}

/* Each stream is destroyed as soon as it is replaced, and the last tensor outlives the context. */
static void switching(void) {
    cudaStream_t lenders = new_stream(cudaStreamNonBlocking);
    wn_buffer buffer = values_on(lenders);
    wn_tensor *weights = wn_wrap_async(cx, &buffer, lenders), *x = uploaded();
    for (int round = 0; round < 3; round++) {
        cudaStream_t before = wn_stream(cx);
        NEED(wn_set_stream(cx, new_stream(cudaStreamNonBlocking)) && (!before || !cudaStreamDestroy(before)));
        wn_tensor *fresh = uploaded();
        NEED(wn_copy(cx, fresh, x) && wn_copy(cx, x, weights));
        wn_release(x);
        x = fresh;
    }
    wn_release(weights);
    wn_tensor *product = wn_matmul(cx, x, x), *last = wn_clone(cx, x);
    printf("%g\n", total(product));
    NEED(wn_copy(cx, last, x));
    cudaStream_t stream = wn_stream(cx);
    wn_context_free(cx);
    cx = wn_context_new();
    NEED(!cudaStreamDestroy(stream));
    wn_release(product), wn_release(last), wn_release(x);
}

/* wn_wrap's host may free on any stream, so its release follows a wait for the context's. */
static void waiting(void) {
    cudaStream_t hosts = new_stream(cudaStreamNonBlocking);
    wn_buffer buffer = values_on(hosts);
    NEED(!cudaStreamSynchronize(hosts) && wn_set_stream(cx, new_stream(cudaStreamNonBlocking)));
    wn_tensor *x = wn_wrap(cx, &buffer), *copy = wn_clone(cx, x);
    wn_release(x);
    dl_managed *result = wn_to_dlpack(cx, copy, false);
    print_export(result, hosts);
    wn_release(copy);
}

static void try_while_capturing(cudaStream_t stream) {
    wn_tensor *x = uploaded(), *dropped = uploaded();
    cudaGraph_t graph;
    NEED(!cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    wn_release(dropped);
    wn_tensor *copy = wn_clone(cx, x);
    if (copy) printf("%g\n", total(copy));
    if (!copy) puts(wn_last_error(cx));
    wn_release(copy);
    NEED(!cudaStreamEndCapture(stream, &graph));
    printf("%g\n", total(x));
    wn_release(x);
}

static void capture_beside(void) {
    try_while_capturing(new_stream(cudaStreamNonBlocking));
}

static void capture_blocking(void) {
    try_while_capturing(new_stream(cudaStreamDefault));
}

static void capture_ours(void) {
    NEED(wn_set_stream(cx, new_stream(cudaStreamNonBlocking)));
    try_while_capturing(wn_stream(cx));
}

static void special_streams(void) {
    NEED(wn_set_stream(cx, cudaStreamLegacy) && wn_stream(cx) == NULL);
    wn_buffer buffer = values_on(NULL);
    wn_tensor *x = uploaded();
    NEED(!wn_wrap_async(cx, &buffer, cudaStreamPerThread) &&
         !wn_to_dlpack_async(cx, x, false, cudaStreamPerThread));
    NEED(!wn_set_stream(cx, cudaStreamPerThread));
    puts(wn_last_error(cx));
    wn_release(x);
}

#define CASE(name)                                                                                           \
    { #name, name }

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(one_stream),   CASE(two_streams),    CASE(default_stream), CASE(wrong_stream),
                 CASE(switching),    CASE(waiting),        CASE(capture_beside), CASE(capture_blocking),
                 CASE(capture_ours), CASE(special_streams)};
    cx = wn_context_new();
    for (size_t i = 0; count == 2 && i < sizeof cases / sizeof *cases; i++)
        if (strcmp(words[1], cases[i].name) == 0) cases[i].run();
    wn_context_free(cx);
    return EXIT_SUCCESS;
}
