/* Class labels. Unlike positions, they never count from the end. */
#include "internal/labels.h"

#include "view/operand.h"

#include <inttypes.h>

static void complain_of_label(wn_context *cx, const wn_rule *rule, int64_t value) {
    if (value < 1) {
        wn_fail(cx, WN_ERROR_INDEX, "label %" PRId64 " is out of range (labels start at 1)", value);
    } else {
        wn_fail(cx, WN_ERROR_INDEX, "label %" PRId64 " is out of range for %" PRId64 " classes", value,
                rule->high);
    }
}

bool wn_check_labels(wn_context *cx, const wn_tensor *labels, int64_t classes) {
    wn_rule rule = {.low = 1, .high = classes, .complain = complain_of_label};
    return wn_check_integers(cx, labels, "labels") && wn_check_values(cx, labels, &rule);
}
