/* Products by cuBLAS, which is loaded on first use because it is large and many programs never multiply.
 * It is column-major, so it computes the transposed product, b' times a'. */
#include "common/addressing.cuh"
#include "matmul/product.cuh"

#include <cublas_v2.h>
#include <dlfcn.h>
#include <mutex>
#include <stdio.h>

namespace {

/* The header overloads this name for C++, so its type is spelled out. */
using Gemm = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void *,
                            const void *, cudaDataType, int, long long, const void *, cudaDataType, int,
                            long long, const void *, void *, cudaDataType, int, long long, int,
                            cublasComputeType_t, cublasGemmAlgo_t);

struct Library {
    decltype(cublasCreate_v2) *create;
    decltype(cublasSetMathMode) *set_math_mode;
    decltype(cublasSetStream_v2) *set_stream;
    decltype(cublasGetStatusString) *describe;
    Gemm *gemm;
};

template <class Function> bool find(void *module, const char *name, Function **function) {
    *function = (Function *)dlsym(module, name);
    return *function != nullptr;
}

Library load_library() {
    char name[32];
    snprintf(name, sizeof name, "libcublas.so.%d", CUBLAS_VER_MAJOR);
    void *module = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    Library found = {};
    bool is_whole = module && find(module, "cublasCreate_v2", &found.create) &&
                    find(module, "cublasSetMathMode", &found.set_math_mode) &&
                    find(module, "cublasSetStream_v2", &found.set_stream) &&
                    find(module, "cublasGetStatusString", &found.describe) &&
                    find(module, "cublasGemmStridedBatchedEx", &found.gemm);
    return is_whole ? found : Library();
}

const Library &library() {
    static const Library loaded = load_library();
    return loaded;
}

/* A handle has one stream at a time, so calls take turns. */
std::mutex handle_mutex;
cublasHandle_t handle;

cublasStatus_t open_handle() {
    if (handle) return CUBLAS_STATUS_SUCCESS;
    cublasHandle_t made = nullptr;
    cublasStatus_t status = library().create(&made);
    if (status) return status;
    handle = made;
    /* The default mode never rounds float32 to TF32; the flag keeps partial sums of 16-bit products in
     * float32. */
    return library().set_math_mode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

struct Matrices {
    cublasOperation_t operation;
    int64_t leading, apart, count;
};

bool as_matrices(const wn_array &array, Matrices *matrices) {
    const wn_layout &layout = array.layout;
    if (!array.data || layout.term_count > 0) return false;
    int row = layout.ndim - 2, column = row + 1;
    wn_layout batch;
    wn_layout_begin(&batch, &layout);
    for (int d = 0; d < row; d++) wn_layout_append(&batch, &layout, d);
    wn_layout_coalesce(&batch);
    bool is_row_major = layout.strides[column] == 1 || layout.shape[column] == 1;
    int inner = is_row_major ? column : row, outer = is_row_major ? row : column;
    int64_t leading = layout.shape[outer] == 1 ? layout.shape[inner] : layout.strides[outer];
    *matrices = {is_row_major ? CUBLAS_OP_N : CUBLAS_OP_T, leading,
                 batch.shape[0] == 1 ? 0 : batch.strides[0], batch.shape[0]};
    return (layout.strides[inner] == 1 || layout.shape[inner] == 1) && leading >= layout.shape[inner] &&
           batch.ndim == 1 && matrices->apart >= 0 &&
           wn_max(wn_max(leading, layout.shape[outer]), matrices->count) <= INT32_MAX;
}

cudaDataType data_type(wn_dtype dtype) {
    if (dtype == WN_FLOAT16) return CUDA_R_16F;
    return dtype == WN_BFLOAT16 ? CUDA_R_16BF : dtype == WN_FLOAT32 ? CUDA_R_32F : CUDA_R_64F;
}

cublasStatus_t call_gemm(const Product &product) {
    static const float FLOATS[] = {1, 0};
    static const double DOUBLES[] = {1, 0};
    Matrices out, a, b;
    as_matrices(product.out, &out);
    as_matrices(product.a, &a);
    as_matrices(product.b, &b);
    cudaDataType type = data_type(product.out.dtype);
    bool is_double = type == CUDA_R_64F;
    const void *one = is_double ? (const void *)&DOUBLES[0] : &FLOATS[0],
               *zero = is_double ? (const void *)&DOUBLES[1] : &FLOATS[1];
    return library().gemm(handle, b.operation, a.operation, product.columns(), product.rows(),
                          product.depth(), one, first_element(product.b), type, b.leading, b.apart,
                          first_element(product.a), type, a.leading, a.apart, zero,
                          first_element(product.out), type, out.leading, out.apart, out.count,
                          is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

} // namespace

bool blas_is_available() {
    return library().gemm != nullptr;
}

bool blas_can_read(const wn_array &matrices) {
    Matrices unused;
    return as_matrices(matrices, &unused);
}

bool multiply_by_blas(wn_context *cx, const Product &product) {
    std::lock_guard<std::mutex> lock(handle_mutex);
    cublasStatus_t status = open_handle();
    if (!status) status = library().set_stream(handle, stream_of(cx));
    if (!status) status = call_gemm(product);
    if (!status) return true;
    cudaGetLastError();
    return engine.fail(cx, status == CUBLAS_STATUS_ALLOC_FAILED ? WN_ERROR_MEMORY : WN_ERROR_DEVICE,
                       "cuBLAS failed: %s", library().describe(status));
}
