// What the simulator's test programs share. Each program holds named cases and runs the one that its first
// argument names; a case that returns has passed, and the program then prints "ok".
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <map>
#include <random>
#include <string>
#include <vector>

inline void expect(bool holds, int line = __builtin_LINE()) {
    if (holds) return;
    std::printf("failed at line %d\n", line);
    std::exit(1);
}

inline void succeed(cudaError_t error, int line = __builtin_LINE()) {
    expect(error == cudaSuccess, line);
}

template <class T> T *fresh(size_t count) {
    T *device = nullptr;
    succeed(cudaMalloc(&device, count * sizeof(T)));
    return device;
}

template <class T> T *upload(const std::vector<T> &values) {
    T *device = fresh<T>(values.size());
    succeed(cudaMemcpy(device, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <class T> std::vector<T> download(const T *device, size_t count) {
    std::vector<T> values(count);
    succeed(cudaGetLastError());
    succeed(cudaMemcpy(values.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
}

template <class T> std::vector<T> random_integers(size_t count, int64_t low, int64_t high) {
    static std::mt19937_64 engine;
    std::vector<T> values(count);
    for (T &value : values) value = static_cast<T>(std::uniform_int_distribution<int64_t>(low, high)(engine));
    return values;
}

inline int run_case(int argc, char **argv, const std::map<std::string, void (*)()> &cases) {
    expect(argc == 2 && cases.count(argv[1]) == 1);
    cases.at(argv[1])();
    std::puts("ok");
    return 0;
}
