/* The host's side of deferred errors. Freeing pinned memory would wait for the device, so ledgers are made in
 * batches and handed from context to context; tickets go on counting, which voids a former owner's faults.
 * The last work on a spare ledger is on the default stream, to which a context returns before it goes. */
#include "runtime/faults.cuh"

#include "entries.cuh"
#include "runtime/streams.cuh"

#include <mutex>
#include <stdlib.h>

namespace {

constexpr int BATCH = 64;

struct Ledger {
    Ticket issued, settled;
    Ticket *last_failed;
    Fault *fault, *fault_on_device;
    Ledger *next_spare;
};

std::mutex spare_mutex;
Ledger *spare;
bool is_blocking;

/* The ledgers themselves are not pinned, so that a context can still be freed after a reset of the device. */
cudaError_t add_spares() {
    Ticket *words = (Ticket *)entry::allocate(BATCH * sizeof(Ticket), nullptr);
    if (!words) return cudaErrorMemoryAllocation;
    Ledger *ledgers = (Ledger *)calloc(BATCH, sizeof(Ledger));
    Fault *faults = nullptr, *mapped = nullptr;
    cudaError_t error =
        ledgers ? cudaMemsetAsync(words, 0, BATCH * sizeof(Ticket), nullptr) : cudaErrorMemoryAllocation;
    if (!error) error = cudaHostAlloc((void **)&faults, BATCH * sizeof(Fault), cudaHostAllocMapped);
    if (!error) error = cudaHostGetDevicePointer((void **)&mapped, faults, 0);
    if (error) {
        if (faults) cudaFreeHost(faults);
        free(ledgers);
        entry::release(words, 0, nullptr);
        return error;
    }
    for (int i = 0; i < BATCH; i++) {
        faults[i] = {};
        ledgers[i] = {0, 0, words + i, faults + i, mapped + i, spare};
        spare = ledgers + i;
    }
    return cudaSuccess;
}

Ledger *ledger_of(wn_context *cx) {
    return (Ledger *)*engine.slot(cx);
}

bool assign_ledger(wn_context *cx) {
    std::lock_guard<std::mutex> lock(spare_mutex);
    if (!is_usable(cx, nullptr) || (!spare && !succeeded(cx, add_spares()))) return false;
    if (!succeeded(cx, order_streams(stream_of(cx), nullptr))) return false;
    *engine.slot(cx) = spare;
    spare = spare->next_spare;
    return true;
}

} // namespace

cudaError_t open_faults() {
    const char *blocking = getenv("WINNOW_CUDA_BLOCKING");
    is_blocking = blocking && *blocking && strcmp(blocking, "0") != 0;
    return spare ? cudaSuccess : add_spares();
}

void entry::forget(wn_context *cx) {
    Ledger *ledger = ledger_of(cx);
    if (!ledger) return;
    *engine.slot(cx) = nullptr;
    ledger->settled = ledger->issued;
    std::lock_guard<std::mutex> lock(spare_mutex);
    ledger->next_spare = spare;
    spare = ledger;
}

bool make_guard(wn_context *cx, const wn_rule *rule, Guard *guard) {
    if (!ledger_of(cx) && !assign_ledger(cx)) return false;
    Ledger *ledger = ledger_of(cx);
    Ticket ticket = ++ledger->issued;
    *guard = {*rule, engine.label(cx), ticket, ledger->settled, ledger->last_failed, ledger->fault_on_device};
    return true;
}

bool after_guard(wn_context *cx) {
    return !is_blocking || entry::synchronize(cx);
}

bool raise_fault(wn_context *cx) {
    Ledger *ledger = ledger_of(cx);
    if (!ledger) return true;
    Fault fault = *ledger->fault;
    bool is_new = fault.ticket > ledger->settled;
    ledger->settled = ledger->issued;
    if (!is_new) return true;
    const char *label = engine.label(cx);
    engine.set_label(cx, fault.label);
    fault.rule.complain(cx, &fault.rule, fault.value);
    engine.set_label(cx, label);
    return false;
}
