/* Working out how a table is laid out, from its first rows. */
#ifndef WN_IO_CSV_LAYOUT_H
#define WN_IO_CSV_LAYOUT_H

#include "io/csv/record.h"
#include "winnow/files.h"

typedef struct wn_csv_layout {
    char separator;
    bool has_header;
    wn_csv_cursor header, data;
} wn_csv_layout;

/* `usual` is the separator that the file's extension suggests. */
bool wn_csv_find_layout(wn_context *cx, wn_span text, char usual, const wn_load_options *options,
                        wn_csv_layout *layout);

#endif
