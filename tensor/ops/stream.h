/* Memory that a context and its host both use on a device. A loan orders the two when it ends. */
#ifndef WN_OPS_STREAM_H
#define WN_OPS_STREAM_H

#include "core/backend.h"
#include "core/context.h"

typedef struct wn_loan {
    const wn_backend *backend;
    wn_account *account; /* retained, for the stream that its context has by the end */
    void *stream;        /* the host's */
} wn_loan;

typedef enum wn_lender { WN_HOST_LENDS, WN_CONTEXT_LENDS } wn_lender;

/* The borrower's later work follows what the lender has queued. */
bool wn_loan_begin(wn_context *cx, wn_loan *loan, wn_lender lender, const wn_backend *backend, void *stream);

/* The lender's later work follows what the borrower has queued. Any thread may call it. */
void wn_loan_end(const wn_loan *loan, wn_lender lender);

/* Ends a loan by the host, which may use its memory on any stream, with a wait for the context's. */
void wn_loan_end_by_waiting(const wn_loan *loan);

/* For a context that is about to go: its tensors may outlive both it and the host's stream. */
void wn_leave_stream(wn_context *cx);

#endif
