/* Declares the layers and tensor functions of lua/winnow/composed/. */
#include "composed.h"
#include "internal/labels.h"

#define LAYERS "winnow.composed.layers"
#define LOSSES "winnow.composed.losses"

static const vm_composed functions[] = {
    {LAYERS, "linear", "input, weight, bias?", 0},
    {LAYERS, "dropout", "input, p?: number, training?: boolean, inplace?: boolean", 0},
    {LAYERS, "one_hot", "input: Source, num_classes?: integer", 0},
    {LOSSES, "nll_loss", "input, target: Source, weight?, *ignore_index: integer, *reduction: mean|sum|none",
     0},
    {LOSSES, "cross_entropy",
     "input, target: Source, weight?, *ignore_index: integer, *reduction: mean|sum|none, "
     "*label_smoothing: number",
     0},
    {0},
};

/* private.check_labels(labels, classes) */
static int check_labels(vm_call *call) {
    vm_check(call, wn_check_labels(call->cx, vm_tensor(call, 1), vm_integer(call, 2)));
    return 0;
}

void vm_open_layers(vm_module *module) {
    vm_register(module, &(vm_function){"private.check_labels", "labels, classes", check_labels, 0, 0});
    vm_register_composed(module, functions);
}
