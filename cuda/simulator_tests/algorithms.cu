// Unmodified CUB algorithms, each compared with the standard library at sizes that span several tiles.
#include "check.cuh"

#include <algorithm>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>
#include <numeric>

template <class Call> static void with_scratch(Call call) {
    size_t bytes = 0;
    succeed(call(nullptr, bytes));
    succeed(call(fresh<char>(bytes), bytes));
}

static __global__ void scan_and_total(const int *values, int *prefixes, int *total) {
    __shared__ cub::BlockScan<int, 96>::TempStorage scan;
    __shared__ cub::BlockReduce<int, 96>::TempStorage reduce;
    cub::BlockScan<int, 96>(scan).InclusiveSum(values[threadIdx.x], prefixes[threadIdx.x]);
    int sum = cub::BlockReduce<int, 96>(reduce).Sum(values[threadIdx.x]);
    if (threadIdx.x == 0) *total = sum;
}

static void block() {
    auto values = random_integers<int>(96, -1000, 1000);
    int *prefixes = fresh<int>(96), *total = fresh<int>(1);
    scan_and_total<<<1, 96>>>(upload(values), prefixes, total);
    std::partial_sum(values.begin(), values.end(), values.begin());
    expect(download(prefixes, 96) == values && download(total, 1)[0] == values.back());
}

static void scan() {
    const int count = 100003;
    auto values = random_integers<int64_t>(count, -(1LL << 40), 1LL << 40);
    int64_t *in = upload(values), *out = fresh<int64_t>(count);
    with_scratch(
        [&](void *at, size_t &size) { return cub::DeviceScan::InclusiveSum(at, size, in, out, count); });
    std::partial_sum(values.begin(), values.end(), values.begin());
    expect(download(out, count) == values);
}

static void flagged() {
    const int count = 70001;
    auto values = random_integers<float>(count, -9999, 9999);
    auto mask = random_integers<uint8_t>(count, 0, 1);
    std::vector<float> kept;
    for (int i = 0; i < count; i++)
        if (mask[i]) kept.push_back(values[i]);
    float *in = upload(values), *out = fresh<float>(kept.size());
    uint8_t *flags = upload(mask);
    int *length = fresh<int>(1);
    with_scratch([&](void *at, size_t &size) {
        return cub::DeviceSelect::Flagged(at, size, in, flags, out, length, count);
    });
    expect(download(out, kept.size()) == kept && download(length, 1)[0] == static_cast<int>(kept.size()));
}

static void radix_sort() {
    for (int count : {100, 20011}) {
        auto keys = random_integers<float>(count, -500, 500);
        std::vector<int> order(count);
        std::iota(order.begin(), order.end(), 0);
        float *in = upload(keys), *out = fresh<float>(count);
        int *positions = upload(order), *sorted = fresh<int>(count);
        with_scratch([&](void *at, size_t &size) {
            return cub::DeviceRadixSort::SortPairs(at, size, in, out, positions, sorted, count);
        });
        std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return keys[a] < keys[b]; });
        expect(download(sorted, count) == order);
    }
}

struct Ascending {
    __device__ bool operator()(int a, int b) const {
        return a < b;
    }
};

static void merge_sort() {
    const int count = 12007;
    auto keys = random_integers<int>(count, -99999, 99999);
    int *device = upload(keys);
    with_scratch([&](void *at, size_t &size) {
        return cub::DeviceMergeSort::SortKeys(at, size, device, count, Ascending());
    });
    std::sort(keys.begin(), keys.end());
    expect(download(device, count) == keys);
}

// More than 500 segments, so that CUB partitions them by size and runs its kernel for each size.
template <class Sort> static void sort_segments(int segments, Sort sort) {
    auto edges = random_integers<int>(segments + 1, 0, 40);
    edges[0] = 0, edges[2] = 7000, edges[3] = 200;
    std::partial_sum(edges.begin(), edges.end(), edges.begin());
    const int count = edges.back();
    auto keys = random_integers<int>(count, -99999, 99999);
    int *in = upload(keys), *out = fresh<int>(count), *starts = upload(edges);
    with_scratch(
        [&](void *at, size_t &size) { return sort(at, size, in, out, count, segments, starts, starts + 1); });
    for (int i = 0; i < segments; i++) std::sort(keys.begin() + edges[i], keys.begin() + edges[i + 1]);
    expect(download(out, count) == keys);
}

static void segmented_sort() {
    for (int segments : {5, 600})
        sort_segments(segments, [](auto &&...args) { return cub::DeviceSegmentedSort::SortKeys(args...); });
}

static void segmented_radix_sort() {
    sort_segments(5, [](auto &&...args) { return cub::DeviceSegmentedRadixSort::SortKeys(args...); });
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"block", block},
                     {"scan", scan},
                     {"flagged", flagged},
                     {"radix_sort", radix_sort},
                     {"merge_sort", merge_sort},
                     {"segmented_sort", segmented_sort},
                     {"segmented_radix_sort", segmented_radix_sort}});
}
