// The cuBLAS stand-in, on products small enough to work out on paper. Matrices are column-major.
#include "check.cuh"

#include <cublas_v2.h>

static const float ONE = 1, ZERO = 0;

static cublasHandle_t handle() {
    cublasHandle_t made;
    expect(!cublasCreate(&made) && !cublasSetStream(made, nullptr) &&
           !cublasSetMathMode(made, CUBLAS_DEFAULT_MATH));
    return made;
}

// [1 2 3; 4 5 6] [1 0; 0 1; 2 2] = [7 8; 16 17]
static void products() {
    float *a = upload<float>({1, 4, 99, 2, 5, 99, 3, 6}), *b = upload<float>({1, 0, 2, 0, 1, 2}),
          *c = fresh<float>(4);
    expect(!cublasSgemm(handle(), CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 3, &ONE, a, 3, b, 3, &ZERO, c, 2));
    expect(download(c, 4) == std::vector<float>({7, 16, 8, 17}));

    const double alpha = 2, beta = -1;
    double *x = upload<double>({1, 2, 3, 4, 5, 6}), *y = upload<double>({1, 0, 0, 1, 2, 2}),
           *z = upload<double>({1, 2, 3, 4});
    expect(!cublasDgemm(handle(), CUBLAS_OP_T, CUBLAS_OP_T, 2, 2, 3, &alpha, x, 3, y, 2, &beta, z, 2));
    expect(download(z, 4) == std::vector<double>({13, 30, 13, 30}));
}

static void batches() {
    float *a = upload<float>({1, 2, 3, 4}), *b = upload<float>({10, 1}), *c = fresh<float>(2);
    expect(!cublasSgemmStridedBatched(handle(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 2, &ONE, a, 1, 2, b, 2, 0,
                                      &ZERO, c, 1, 1, 2));
    expect(download(c, 2) == std::vector<float>({12, 34}));
}

// Summed in half precision, 2048 + 1 + 1 would stay 2048.
static void halves() {
    __half *a = upload<__half>({2048.f, 1.f, 1.f}), *b = upload<__half>({1.f, 1.f, 1.f}),
           *c = fresh<__half>(1);
    expect(!cublasGemmEx(handle(), CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 3, &ONE, a, CUDA_R_16F, 1, b, CUDA_R_16F,
                         3, &ZERO, c, CUDA_R_16F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
    expect(__half2float(download(c, 1)[0]) == 2050);
}

static cublasStatus_t square(cublasHandle_t with, const float *a, int leading) {
    return cublasSgemm(with, CUBLAS_OP_N, CUBLAS_OP_N, 2, 2, 2, &ONE, a, leading, a, 2, &ZERO,
                       fresh<float>(4), 2);
}

static void arguments() {
    float *a = upload<float>({1, 2, 3, 4});
    cublasHandle_t made = handle();
    expect(square(made, a, 1) == CUBLAS_STATUS_INVALID_VALUE &&
           square(nullptr, a, 2) == CUBLAS_STATUS_NOT_INITIALIZED);
    expect(cublasGemmEx(made, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &ONE, a, CUDA_R_32F, 1, a, CUDA_R_16F, 1,
                        &ZERO, a, CUDA_R_32F, 1, CUBLAS_COMPUTE_32F,
                        CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_NOT_SUPPORTED);
    expect(std::string(cublasGetStatusString(cublasSetWorkspace(made, a + 1, 4))).find("invalid") !=
           std::string::npos);
    expect(!cublasDestroy(made));
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"products", products},
                     {"batches", batches},
                     {"halves", halves},
                     {"arguments", arguments},
                     {"overrun",
                      [] {
                          square(handle(), upload<float>({1, 2, 3, 4}), 3);
                      }},
                     {"fresh_read", [] { square(handle(), fresh<float>(4), 2); }},
                     {"host_pointer", [] { square(handle(), std::vector<float>(4).data(), 2); }}});
}
