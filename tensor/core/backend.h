/* What a device must provide. Shape logic, checks and messages are written once, above this table.
 *
 * Unless an entry says otherwise:
 * - operands are checked, on the backend's device and not empty; their layouts are arbitrary, maps included;
 * - no two positions of `out` share an element, and an input either is `out` element for element or does not
 * overlap it;
 * - "dense" means row-major with no gaps or terms, at any offset;
 * - an entry returns false with the reason in the context, and then has not written to a tensor that it was
 * to update: it takes all its memory first, and on a device one launch does the writing;
 * - results do not depend on the number of threads. */
#ifndef WN_CORE_BACKEND_H
#define WN_CORE_BACKEND_H

#include "core/layout.h"
#include "core/reduction.h"
#include "winnow/write.h"

WN_BEGIN_DECLARATIONS

/* A plug-in must match exactly: raise this with any change to the table or to a type that crosses it. */
enum { WN_BACKEND_VERSION = 4 };

/* What integers must satisfy: low <= value <= high, and value != 0 if `refuse_zero`. A plain value, so that
 * a device can hand it back long after the call, with the first value that it found to break it. */
typedef struct wn_rule {
    int64_t low, high;
    bool refuse_zero;
    int64_t detail; /* for the message, such as a dimension */
    /* Records the failure. The caller first sets the label that was current when the rule was given. */
    void (*complain)(wn_context *cx, const struct wn_rule *rule, int64_t value);
} wn_rule;

WN_SHARED bool wn_rule_allows(const wn_rule *rule, int64_t value) {
    return value >= rule->low && value <= rule->high && (value != 0 || !rule->refuse_zero);
}

/* Picks among an operand's first `dims` dimensions, taken as one in row-major order: the result's row k is
 * the operand's row map[k], so [leading..., rest...] becomes [map.length, rest...]. */
typedef struct wn_selection {
    wn_map map;
    int dims;
} wn_selection;

/* Defined in core/sequence.h: ranges and counter-based random numbers. */
typedef struct wn_sequence wn_sequence;

/* Defined in core/norm.h and core/attention.h. */
typedef struct wn_norm wn_norm;
typedef struct wn_attention wn_attention;

typedef enum wn_segment_op { WN_SEGMENT_SOFTMAX, WN_SEGMENT_LOG_SOFTMAX, WN_SEGMENT_CUMSUM } wn_segment_op;

typedef struct wn_backend {
    wn_device device;
    int ordinal; /* which of the machine's devices of that kind, as its runtime counts them */

    /* Whether the host may touch this memory, calls finish before they return, and errors come at once.
     * Otherwise a broken rule is reported by the next entry that waits, and makes no bad access meanwhile. */
    bool is_host;

    /* Aligned to 64 bytes; NULL when out of memory, with no message. `release` may come from any thread.
     * Both are in the order of a stream, which the host's backend ignores. */
    void *(*allocate)(size_t bytes, void *stream);
    void (*release)(void *memory, size_t bytes, void *stream);
    int64_t (*cached_bytes)(void);
    void (*empty_cache)(void);

    /* `upload` does not wait for the device, yet the host's bytes may change as soon as it returns. */
    bool (*upload)(wn_context *cx, void *to, const void *from, size_t bytes);
    bool (*download)(wn_context *cx, void *to, const void *from, size_t bytes);
    bool (*synchronize)(wn_context *cx);

    /* Work that is queued on one stream from now on follows what has been queued on the other. */
    bool (*order)(wn_context *cx, void *later, void *earlier);

    /* Frees what the backend keeps for a context, which is about to go. */
    void (*forget)(wn_context *cx);

    /* out = in, of one shape, cast as core/convert.h says. Between equal dtypes the bits are kept. */
    bool (*copy)(wn_context *cx, const wn_array *out, const wn_array *in);

    /* out = op(inputs...), of one shape; `op` is a row of core/op_list.h. Inputs are cast to `compute` (a
     * wn_compute_dtype), and the result from that, or from bool, to out's dtype. */
    bool (*apply)(wn_context *cx, wn_op op, wn_dtype compute, const wn_array *out, const wn_array *inputs);

    /* Element k of the dense `out` becomes element k of the sequence. */
    bool (*generate)(wn_context *cx, const wn_array *out, const wn_sequence *sequence);

    /* Holds every integer of `values` to the rule. */
    bool (*check)(wn_context *cx, const wn_array *values, const wn_rule *rule);

    /* Fills a packed map with wn_from_position(value, out->limit) of each integer of `index`, in row-major
     * order. A value that breaks the rule is reported, and packed as 0. The limit is at least 1. */
    bool (*pack_index)(wn_context *cx, const wn_map *out, const wn_array *index, const wn_rule *rule);

    /* Fills a bitmap and its ranks: a bit is set where `mask`, of any dtype, is not zero. The number of them
     * is held to `rule` unless that is NULL. It waits only if `count` is not NULL, to put the number there.
     */
    bool (*pack_mask)(wn_context *cx, const wn_map *out, const wn_array *mask, const wn_rule *rule,
                      int64_t *count);

    /* Fills a packed map with the layout's addresses in row-major order, only the selected rows' if `rows` is
     * not NULL; and with the entries of `through` at those addresses instead, if that is not NULL. */
    bool (*locate)(wn_context *cx, const wn_map *out, const wn_layout *layout, const wn_selection *rows,
                   const wn_map *through);

    /* Whether two positions of the layout have one address. All addresses are in [0, span). Waits. */
    bool (*find_repeat)(wn_context *cx, const wn_layout *layout, int64_t span, bool *found);

    /* The dense `out`, [rows->map.length, rest...] of in's dtype, takes the rows that a bitmap selects, as
     * many as fit; zeros fill what is left over. */
    bool (*compress)(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);

    /* The inverse: the rows of `out` that a bitmap selects take those of `in`, [n, rest...] of the same
     * dtype. Unless the bitmap is spoiled, n is at least the number of set bits; rows->map.length is not
     * used. */
    bool (*decompress)(wn_context *cx, const wn_array *out, const wn_array *in, const wn_selection *rows);

    /* `out` is int64 [bitmap->length, ndim], dense or the transpose of dense. Its rows take the coordinates
     * in `shape`, from 1, of the set bits, as many as fit; `fill` goes in what is left over. */
    bool (*coordinates)(wn_context *cx, const wn_array *out, const wn_map *bitmap, const int64_t *shape,
                        int64_t fill);

    /* The dense bool `out` is [lengths' elements, maxlen], or [maxlen, lengths' elements] if `time_major`.
     * Each length, an integer, is held to the rule. */
    bool (*sequence_mask)(wn_context *cx, const wn_array *out, const wn_array *lengths, bool time_major,
                          const wn_rule *rule);

    /* Combines `in` into `out`, of one shape and dtype, where positions of `out` may share an element. `how`
     * may carry WN_WITHOUT_SELF. The last replacement in row-major order wins. Sums, means and products are
     * as accurate as `reduce` makes them, with scratch in proportion to `in`; bool sums are "or". */
    bool (*scatter)(wn_context *cx, wn_combine how, const wn_array *out, const wn_array *in);

    /* Reduces the dimensions whose bits are set in `dims`, perhaps none, into the dense `out`, which has an
     * element for each position of the others, in any shape. A float sum is accurate however long it is. */
    bool (*reduce)(wn_context *cx, wn_reduction how, double correction, const wn_array *out,
                   const wn_array *in, uint32_t dims);

    /* Row s of the dense `out` is the reduction of in's rows [ends[s - 1], ends[s]), or
     * wn_value_of_empty_segment. Positions are rows of `in`. `ends` is dense int64; a backend that defers
     * errors clamps it to in's rows. */
    bool (*reduce_segments)(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in,
                            const wn_array *ends);

    /* The running reduction, a row of WN_COMBINERS, along `dim` into the dense `out` of in's shape. It is
     * accumulated in int64, or in double if `out` is of floats. */
    bool (*scan)(wn_context *cx, wn_reduction how, const wn_array *out, const wn_array *in, int dim);

    /* Softmax, or its logarithm, of floats along `dim` into the dense `out` of the same shape and dtype.
     * Where the bool `mask` (NULL, or of that shape; not with `logarithm`) is false, positions do not count
     * and give 0. */
    bool (*softmax)(wn_context *cx, const wn_array *out, const wn_array *in, const wn_array *mask, int dim,
                    bool logarithm);

    /* A stable sort along in's last dimension, with NaN largest and -0.0 equal to 0.0. The dense `values` and
     * int64 `positions` (from 1) are [in's other dimensions..., k] and take the first k. `values` may be
     * NULL. On the host, an ascending sort whose results have a last stride of 0 gives only the k-th. */
    bool (*sort)(wn_context *cx, const wn_array *values, const wn_array *positions, const wn_array *in,
                 bool descending);

    /* The dense int64 `out` takes, for each value, 1 + the number of `boundaries` below it, or not above it
     * if `right`. Boundaries are a dense ascending vector, and values are cast to its dtype. NaN is largest.
     * With the leading dimensions of `values`, each row has its own. The host takes any layout and dtype. */
    bool (*search)(wn_context *cx, const wn_array *out, const wn_array *values, const wn_array *boundaries,
                   bool right);

    /* The dense out[batch..., m, n] = a[batch..., m, k] times b[batch..., k, n], of one integer dtype or of
     * floats, which may differ. Mapped operands are read in bounded panels. */
    bool (*gemm)(wn_context *cx, const wn_array *out, const wn_array *a, const wn_array *b);

    /* Softmax or running sums, as above, along the first dimension and within each segment. `ends` is as for
     * reduce_segments. The dense `out` has in's shape, and its dtype if that is a float, or else int64. */
    bool (*within_segments)(wn_context *cx, wn_segment_op op, const wn_array *out, const wn_array *in,
                            const wn_array *ends);

    /* Each does a forward or a backward pass, as its argument describes. */
    bool (*normalize)(wn_context *cx, const wn_norm *call);
    bool (*attend)(wn_context *cx, const wn_attention *call);
} wn_backend;

/* The engine exports nothing private, so a plug-in reaches it through these. */
typedef struct wn_services {
    int version;
    bool (*fail)(wn_context *cx, wn_status status, const char *format, ...);
    const char *(*label)(const wn_context *cx);
    void (*set_label)(wn_context *cx, const char *label);
    /* One pointer per context for the plug-in's own use, NULL at first. */
    void **(*slot)(wn_context *cx);
    /* The stream on which a context works. */
    void *(*stream)(const wn_context *cx);
    /* Device memory counted against the context; NULL, with a message, when there is none. */
    wn_storage *(*scratch)(wn_context *cx, size_t bytes, void **memory);
    void (*release)(wn_storage *storage);
} wn_services;

/* The one symbol of a plug-in, `wn_plugin_open`. It returns NULL and writes why if it cannot serve. */
typedef const wn_backend *wn_plugin_entry(const wn_services *services, char *reason, size_t reason_size);

WN_END_DECLARATIONS

#endif
