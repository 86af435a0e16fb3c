/* Deferred errors. Each launch that holds values to a rule gets the next ticket of its context. A thread that
 * finds a bad value raises the context's device word to that ticket, and if the word held no ticket newer
 * than the last wait, it is the first to fail and describes the fault in mapped host memory. Nothing is ever
 * reset, and the host reads the description only after a wait. */
#ifndef WN_CUDA_RUNTIME_FAULTS_CUH
#define WN_CUDA_RUNTIME_FAULTS_CUH

#include "runtime/runtime.cuh"

using Ticket = unsigned long long;

struct Fault {
    Ticket ticket;
    int64_t value;
    const char *label;
    wn_rule rule;
};

struct Guard {
    wn_rule rule;
    const char *label;
    Ticket ticket, settled;
    Ticket *last_failed;
    Fault *fault;

    __device__ bool admits(int64_t value) const {
        if (wn_rule_allows(&rule, value)) return true;
        if (*(volatile Ticket *)last_failed != ticket && atomicMax(last_failed, ticket) <= settled)
            *fault = {ticket, value, label, rule};
        return false;
    }
};

bool make_guard(wn_context *cx, const wn_rule *rule, Guard *guard);

/* Follows a guarded launch: with WINNOW_CUDA_BLOCKING=1 it waits and raises. */
bool after_guard(wn_context *cx);

/* Follows a wait: false, with the complaint in the context, if a rule was broken since the last one. */
bool raise_fault(wn_context *cx);

#endif
