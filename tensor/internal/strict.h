/* The part of strict mode that the Lua binding drives, since only it knows lines. Not public. */
#ifndef WN_INTERNAL_STRICT_H
#define WN_INTERNAL_STRICT_H

#include "winnow/types.h"

/* Says that PyTorch would have copied this new view, which a line, numbered from 1, made. */
WN_API void wn_mark_would_be_copy(wn_tensor *view, int64_t line);

/* That number, for such a view or a view of one; else 0. */
WN_API int64_t wn_would_be_copy_line(const wn_tensor *x);

/* *line is that number if x is such a view, or a view of one, and its elements have been overwritten; else 0.
 */
WN_API bool wn_find_stale_line(wn_context *cx, const wn_tensor *x, int64_t *line);

#endif
