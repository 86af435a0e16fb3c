/* Bytes between the host and the device. A copy from pageable memory may wait for the stream, so uploads go
 * through a ring of pinned pages. A page serves one stream, and is written again only after the event behind
 * its last copy. */
#include "entries.cuh"
#include "runtime/faults.cuh"

#include <mutex>

namespace {

/* Only an upload that finds all 256 MiB still in flight waits, for the oldest page. */
constexpr size_t PAGE_BYTES = 4 << 20, PAGE_ALIGNMENT = 256;
constexpr int MAX_PAGES = 64;

struct Page {
    char *bytes;
    cudaEvent_t drained;
};

std::mutex ring_mutex;
Page pages[MAX_PAGES];
int page_count, current;
size_t used;
cudaStream_t page_stream;

/* Puts a new page in the ring at `position`. */
cudaError_t insert_page(int position) {
    Page page = {};
    cudaError_t error = cudaEventCreateWithFlags(&page.drained, cudaEventDisableTiming);
    if (error) return error;
    error = cudaHostAlloc((void **)&page.bytes, PAGE_BYTES, cudaHostAllocDefault);
    if (error) {
        cudaEventDestroy(page.drained);
        return error;
    }
    for (int p = page_count++; p > position; p--) pages[p] = pages[p - 1];
    pages[position] = page;
    return cudaSuccess;
}

cudaError_t turn_page() {
    int next = (current + 1) % page_count;
    if (cudaEventQuery(pages[next].drained) != cudaSuccess) {
        bool grew = page_count < MAX_PAGES && insert_page(current + 1) == cudaSuccess;
        cudaGetLastError();
        if (grew) next = current + 1;
        cudaError_t error = grew ? cudaSuccess : cudaEventSynchronize(pages[next].drained);
        if (error) return error;
    }
    current = next;
    used = 0;
    return cudaSuccess;
}

} // namespace

cudaError_t open_staging() {
    return page_count ? cudaSuccess : insert_page(0);
}

bool entry::upload(wn_context *cx, void *to, const void *from, size_t bytes) {
    std::lock_guard<std::mutex> lock(ring_mutex);
    cudaStream_t stream = stream_of(cx);
    for (size_t done = 0; done < bytes;) {
        if ((used == PAGE_BYTES || stream != page_stream) && !succeeded(cx, turn_page())) return false;
        page_stream = stream;
        size_t piece = wn_min(bytes - done, PAGE_BYTES - used);
        char *staged = pages[current].bytes + used;
        memcpy(staged, (const char *)from + done, piece);
        used += wn_ceil_div(piece, PAGE_ALIGNMENT) * PAGE_ALIGNMENT;
        if (!succeeded(cx,
                       cudaMemcpyAsync((char *)to + done, staged, piece, cudaMemcpyHostToDevice, stream)) ||
            !succeeded(cx, cudaEventRecord(pages[current].drained, stream)))
            return false;
        done += piece;
    }
    return true;
}

bool entry::download(wn_context *cx, void *to, const void *from, size_t bytes) {
    return (bytes == 0 ||
            succeeded(cx, cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream_of(cx)))) &&
           synchronize(cx);
}

bool entry::synchronize(wn_context *cx) {
    return succeeded(cx, cudaStreamSynchronize(stream_of(cx))) && raise_fault(cx);
}
