/* Working out how a table is laid out, from its first rows. */
#ifndef WN_IO_CSV_LAYOUT_H
#define WN_IO_CSV_LAYOUT_H

#include "io/csv/record.h"
#include "io/format.h"

typedef struct wn_csv_layout {
    wn_csv_dialect dialect; /* of the data */
    bool has_header;
    bool lacks_first_name; /* R's write.table gives the row names none */
    wn_csv_cursor header, data;
} wn_csv_layout;

/* `usual` is the separator that the file's extension suggests. */
bool wn_csv_find_layout(wn_context *cx, wn_span text, char usual, const wn_request *request,
                        wn_csv_layout *layout);

#endif
