/* Declares the layers and tensor functions of lua/winnow/composed/. */
#include "composed.h"
#include "frame.h"
#include "internal/accumulate.h"
#include "internal/labels.h"
#include "key.h"

#define LAYERS "winnow.composed.layers"
#define LOSSES "winnow.composed.losses"
#define NUMBERS "winnow.composed.numbers"
#define SETS "winnow.composed.sets"
#define SHAPES "winnow.composed.shapes"
#define STATISTICS "winnow.composed.statistics"
#define WRITES "winnow.composed.writes"

static const vm_composed functions[] = {
    {LAYERS, "linear", "input, weight, bias?, *int8: boolean", 0},
    {LAYERS, "dropout", "input, p?: number, training?: boolean, inplace?: boolean", VM_LAZY},
    {LAYERS, "one_hot", "input: Source, num_classes?: integer", 0},
    {LOSSES, "nll_loss", "input, target: Source, weight?, *ignore_index: integer, *reduction: mean|sum|none",
     0},
    {LOSSES, "cross_entropy",
     "input, target: Source, weight?, *ignore_index: integer, *reduction: mean|sum|none, "
     "*label_smoothing: number",
     0},
    {"winnow.composed.convolution", "conv1d",
     "input, weight, bias?, stride?: any, padding?: any, dilation?: any, groups?: integer", 0},
    {"winnow.composed.dense_attention", "scaled_dot_product_attention",
     "query, key, value, attn_mask?, dropout_p?: number, is_causal?: boolean, *scale: number, *enable_gqa: "
     "boolean",
     VM_ALSO_METHOD},
    {"winnow.composed.einsum", "einsum", "equation: string, operands...: Tensor[]", 0},

    {SHAPES, "movedim", "input, source: Dims, destination: Dims", 0},
    {SHAPES, "unflatten", "input, dim: integer, sizes...: Dims", 0},
    {SHAPES, "meshgrid", "tensors...: Tensor[], *indexing: ij|xy", 0},
    {SHAPES, "roll", "input, shifts: Dims, dims?: Dims", 0},
    {SHAPES, "tile", "input, dims...: Dims", 0},
    {SHAPES, "pad", "input, pad: Dims, mode?: constant|reflect|replicate|circular, value?: Operand", 0},

    {WRITES, "index_put", "input, indices: Tensor[], values: any, accumulate?: boolean", 0},
    {WRITES, "index_put_", "input, indices: Tensor[], values: any, accumulate?: boolean", 0},

    {NUMBERS, "finfo", "dtype?: Dtype", 0},
    {NUMBERS, "iinfo", "dtype: Dtype", 0},
    {NUMBERS, "nan_to_num", "input, nan?: number, posinf?: number, neginf?: number", VM_LAZY},
    {NUMBERS, "nan_to_num_", "input, nan?: number, posinf?: number, neginf?: number", 0},
    {NUMBERS, "outer", "input, vec2", 0},
    {NUMBERS, "diff", "input, n?: integer, dim?: integer, prepend?, append?", 0},

    {STATISTICS, "nansum", "input, dim?: Dims, keepdim?: boolean, *dtype: Dtype", VM_LAZY},
    {STATISTICS, "nanmean", "input, dim?: Dims, keepdim?: boolean, *dtype: Dtype", VM_LAZY},
    {STATISTICS, "median", "input, dim?: integer, keepdim?: boolean", 0},
    {STATISTICS, "quantile",
     "input, q: Source, dim?: integer, keepdim?: boolean, *interpolation: "
     "linear|lower|higher|midpoint|nearest",
     0},
    {STATISTICS, "norm", "input, p?: any, dim?: Dims, keepdim?: boolean, *dtype: Dtype", VM_LAZY},
    {STATISTICS, "cdist",
     "x1, x2, p?: number, compute_mode?: "
     "use_mm_for_euclid_dist_if_necessary|use_mm_for_euclid_dist|donot_use_mm_for_euclid_dist",
     VM_ALSO_METHOD},

    {SETS, "unique",
     "input, sorted?: boolean, return_inverse?: boolean, return_counts?: boolean, dim?: integer", 0},
    {SETS, "unique_consecutive", "input, return_inverse?: boolean, return_counts?: boolean, dim?: integer",
     0},
    {SETS, "isin", "elements: any, test_elements: any, *assume_unique: boolean, *invert: boolean",
     VM_ALSO_METHOD},
    {SETS, "multinomial", "input, num_samples: integer, replacement?: boolean", 0},
    {0},
};

/* private.check_labels(labels, classes) */
static int check_labels(vm_call *call) {
    vm_check(call, wn_check_labels(call->cx, vm_tensor(call, 1), vm_integer(call, 2)));
    return 0;
}

/* private.accumulate(x, key, values) */
static int accumulate(vm_call *call) {
    wn_tensor *x = vm_tensor(call, 1);
    wn_key entries[WN_MAX_KEYS];
    int count = vm_key(call, 2, x, entries);
    vm_check(call, wn_accumulate(call->cx, x, count, entries, vm_source(call, 3, x)));
    return 0;
}

void vm_open_layers(vm_module *module) {
    vm_register(module, &(vm_function){"private.accumulate", "x, key, values", accumulate, 0, 0});
    vm_register(module, &(vm_function){"private.check_labels", "labels, classes", check_labels, 0, 0});
    vm_register_composed(module, functions);
}
