/* A context's stream is kept in its account, which its storage holds on to. Each stream that it takes follows
 * the one before, so whatever is queued on the latest comes after all of the context's work. */
#include "winnow/stream.h"

#include "core/account.h"
#include "ops/device.h"
#include "ops/stream.h"

/* CUDA's names for the default streams. */
enum { LEGACY_STREAM = 1, PER_THREAD_STREAM = 2 };

static void *canonical(void *stream) {
    return (uintptr_t)stream == LEGACY_STREAM ? NULL : stream;
}

static bool check_stream(wn_context *cx, void *stream) {
    return (uintptr_t)stream != PER_THREAD_STREAM ||
           wn_fail(
               cx, WN_ERROR_ARGUMENT,
               "cudaStreamPerThread cannot be used, since any thread may release a tensor; create a stream");
}

static bool order(wn_context *cx, const wn_backend *backend, void *later, void *earlier) {
    return later == earlier || backend->order(cx, later, earlier);
}

void *wn_stream(const wn_context *cx) {
    return cx->account->stream;
}

bool wn_set_stream(wn_context *cx, void *stream) {
    stream = canonical(stream);
    if (stream == wn_stream(cx)) return true;
    const wn_backend *backend = check_stream(cx, stream) ? wn_backend_for(cx, WN_CUDA) : NULL;
    if (!backend || !order(cx, backend, stream, wn_stream(cx))) return false;
    cx->account->stream = stream;
    return true;
}

void wn_leave_stream(wn_context *cx) {
    if (!wn_set_stream(cx, NULL)) cx->account->stream = NULL;
}

static bool hand_over(wn_context *cx, const wn_loan *loan, bool to_host) {
    void *ours = loan->account->stream, *hosts = loan->stream;
    return order(cx, loan->backend, to_host ? hosts : ours, to_host ? ours : hosts);
}

bool wn_loan_begin(wn_context *cx, wn_loan *loan, wn_lender lender, const wn_backend *backend, void *stream) {
    *loan = (wn_loan){backend, cx->account, canonical(stream)};
    if (!backend->is_host && !check_stream(cx, stream)) return false;
    if (!hand_over(cx, loan, lender == WN_CONTEXT_LENDS)) return false;
    wn_account_retain(cx->account);
    return true;
}

/* These have a context of their own, which leaves deferred errors to theirs. They fail only on a device that
 * is lost, or on a stream that is capturing. */

void wn_loan_end(const wn_loan *loan, wn_lender lender) {
    hand_over(&(wn_context){.account = loan->account}, loan, lender == WN_HOST_LENDS);
    wn_account_release(loan->account);
}

void wn_loan_end_by_waiting(const wn_loan *loan) {
    loan->backend->synchronize(&(wn_context){.account = loan->account});
    wn_account_release(loan->account);
}
