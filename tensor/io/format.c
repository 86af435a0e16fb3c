/* What the readers of several formats share. */
#include "io/format.h"

#include "io/failure.h"

#include <inttypes.h>

/* Enough names to show how a file spells them. */
enum { NAMES_SHOWN = 5 };

bool wn_add_tensor(wn_context *cx, wn_loaded *loaded, const char *name, wn_tensor *tensor) {
    wn_named_tensor *slot = tensor ? wn_list_extend(cx, &loaded->tensors, 1, sizeof *slot) : NULL;
    if (slot) {
        *slot = (wn_named_tensor){name, tensor};
    } else {
        wn_release(tensor);
    }
    return slot != NULL;
}

void wn_loaded_free(wn_loaded *loaded) {
    const wn_named_tensor *tensors = loaded->tensors.items;
    for (int64_t i = 0; i < loaded->tensors.count; i++) wn_release(tensors[i].tensor);
    wn_list_free(&loaded->tensors);
    wn_list_free(&loaded->metadata);
    wn_list_free(&loaded->columns);
    wn_free_texts(&loaded->texts);
}

static wn_listed *item_at(const wn_list *list, size_t item_size, int64_t i) {
    return (wn_listed *)((char *)list->items + (size_t)i * item_size);
}

static bool fail_unknown_name(wn_context *cx, const wn_list *list, size_t item_size, const char *name) {
    char known[NAMES_SHOWN * (sizeof(wn_excerpt) + 4)] = "";
    size_t length = 0;
    for (int64_t i = 0; i < wn_min(list->count, NAMES_SHOWN); i++) {
        length += (size_t)snprintf(known + length, sizeof known - length, "%s'%s'", i ? ", " : ": ",
                                   wn_show_text(item_at(list, item_size, i)->name).text);
    }
    return wn_fail_file(cx, "no tensor is named '%s'; the file holds %" PRId64 "%s%s",
                        wn_show_text(name).text, list->count, known,
                        list->count > NAMES_SHOWN ? ", ..." : "");
}

bool wn_mark_wanted(wn_context *cx, wn_list *sorted, size_t item_size, const wn_load_options *options) {
    for (int64_t i = 0; i < sorted->count; i++) item_at(sorted, item_size, i)->wanted = !options->names;
    for (int64_t i = 0; options->names && i < options->name_count; i++) {
        wn_listed *item = wn_find_by_name(sorted, item_size, options->names[i]);
        if (!item) return fail_unknown_name(cx, sorted, item_size, options->names[i]);
        item->wanted = true;
    }
    return true;
}

bool wn_check_tensor_count(wn_context *cx, uint64_t count) {
    return count <= WN_MAX_FILE_TENSORS ||
           wn_fail_file(cx, "more than 1,000,000 tensors, the limit for a file");
}
