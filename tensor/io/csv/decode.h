/* A text file in memory as UTF-8, whatever it was saved in. */
#ifndef WN_IO_CSV_DECODE_H
#define WN_IO_CSV_DECODE_H

#include "io/input.h"
#include "io/text.h"

/* Returns the storage that `text` lies in. The text has no byte-order mark and no zero byte.
 * With a NULL `encoding` it is worked out. */
wn_storage *wn_read_text(wn_context *cx, wn_input *input, const char *encoding, wn_span *text);

#endif
