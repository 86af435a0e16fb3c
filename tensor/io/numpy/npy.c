/* The .npy format: a magic string, a version, a length, a Python dictionary that long, then the elements.
 * The dictionary is parsed as text and never evaluated. */
#include "io/numpy/npy.h"

#include "io/failure.h"
#include "io/format.h"
#include "io/pieces.h"

#include <inttypes.h>

static const char magic[] = "\x93NUMPY";

enum { MAGIC_SIZE = 6, MAX_HEADER_SIZE = 64 << 10, ALIGNMENT = 64 };

typedef struct numpy_type {
    const char *code, *letter, *name;
    wn_stored stored;
} numpy_type;

/* A dtype is written as its first row here. */
static const numpy_type types[] = {
    {"b1", "?", "bool", {WN_BOOL, 1, WN_AS_DTYPE, false}},
    {"u1", "B", "uint8", {WN_UINT8, 1, WN_AS_DTYPE, false}},
    {"i1", "b", "int8", {WN_INT8, 1, WN_AS_DTYPE, false}},
    {"i2", "h", "int16", {WN_INT16, 2, WN_AS_DTYPE, false}},
    {"i4", "i", "int32", {WN_INT32, 4, WN_AS_DTYPE, false}},
    {"i8", "q", "int64", {WN_INT64, 8, WN_AS_DTYPE, false}},
    {"f2", "e", "float16", {WN_FLOAT16, 2, WN_AS_DTYPE, false}},
    {"f4", "f", "float32", {WN_FLOAT32, 4, WN_AS_DTYPE, false}},
    {"f8", "d", "float64", {WN_FLOAT64, 8, WN_AS_DTYPE, false}},
    {"u2", "H", "uint16", {WN_INT32, 2, WN_UNSIGNED, false}},
    {"u4", "I", "uint32", {WN_INT64, 4, WN_UNSIGNED, false}},
    {"u8", "Q", "uint64", {WN_INT64, 8, WN_UNSIGNED, false}},
};

enum { TYPE_COUNT = sizeof types / sizeof *types };

typedef struct description {
    bool raw_is_bfloat16;
    const char *advice; /* ends the error for what is no numeric array */
    wn_stored stored;
    bool fortran_order;
    int ndim;
    int64_t shape[WN_MAX_DIMS];
} description;

static bool fail_syntax(wn_context *cx, wn_span text, const char *expected) {
    while (text.end > text.at && (text.end[-1] == ' ' || text.end[-1] == '\n')) text.end--;
    return wn_fail_file(cx, "damaged header: expected %s at \"%s\"", expected,
                        wn_show_bytes(text.at, wn_span_size(text)).text);
}

static bool take_string(wn_span *text, wn_span *string) {
    wn_span rest = *text;
    wn_span_take_token(&rest, "u");
    if (!wn_span_take(&rest, "'") && !wn_span_take(&rest, "\"")) return false;
    const char *close = memchr(rest.at, rest.at[-1], wn_span_size(rest));
    if (!close) return false;
    *string = (wn_span){rest.at, close};
    text->at = close + 1;
    return true;
}

static const char *kind_of_unsupported(wn_span code) {
    switch (code.at < code.end ? *code.at : 0) {
    case 'O': return "object ";
    case 'S':
    case 'U': return "string ";
    case 'c': return "complex ";
    case 'V': return "structured or raw ";
    case 'M': return "datetime ";
    case 'm': return "timedelta ";
    default: return "";
    }
}

/* NumPy has no bfloat16, so JAX and MLX write it as two raw bytes, which could be anything. */
static bool take_raw_pair(wn_context *cx, description *array, wn_span descr, bool big_endian) {
    array->stored = (wn_stored){WN_BFLOAT16, 2, WN_AS_DTYPE, big_endian};
    return array->raw_is_bfloat16 ||
           wn_fail_file(cx,
                        "the raw dtype '%s' is not supported, unless it is bfloat16: then pass {dtype = "
                        "\"bfloat16\"}%s",
                        wn_show_bytes(descr.at, wn_span_size(descr)).text, array->advice);
}

static bool take_dtype(wn_context *cx, wn_span *text, description *array) {
    wn_span descr;
    if (wn_span_take_token(text, "["))
        return wn_fail_file(cx,
                            "a structured dtype is not supported: save each field as an array of its own%s",
                            array->advice);
    if (!take_string(text, &descr)) return fail_syntax(cx, *text, "a dtype");
    wn_span code = descr;
    bool big_endian = wn_span_take(&code, ">");
    if (!big_endian && !wn_span_take(&code, "<") && !wn_span_take(&code, "=")) wn_span_take(&code, "|");
    if (wn_span_is(code, "V2")) return take_raw_pair(cx, array, descr, big_endian);
    for (const numpy_type *type = types; type < types + TYPE_COUNT; type++) {
        if (wn_span_is(code, type->code) || wn_span_is(code, type->letter) || wn_span_is(code, type->name)) {
            array->stored = type->stored;
            array->stored.big_endian = big_endian;
            return true;
        }
    }
    return wn_fail_file(
        cx, "the %sdtype '%s' is not supported: only bool, integers and floats up to 64 bits are%s",
        kind_of_unsupported(code), wn_show_bytes(descr.at, wn_span_size(descr)).text, array->advice);
}

static bool take_order(wn_context *cx, wn_span *text, bool *fortran_order) {
    *fortran_order = wn_span_take_token(text, "True");
    return *fortran_order || wn_span_take(text, "False") || fail_syntax(cx, *text, "True or False");
}

static bool take_size(wn_context *cx, wn_span *text, int64_t *size) {
    if (text->at == text->end || !wn_is_digit(*text->at)) return fail_syntax(cx, *text, "a size");
    for (*size = 0; text->at < text->end && wn_is_digit(*text->at); text->at++) {
        *size = *size * 10 + (*text->at - '0');
        if (*size > WN_MAX_ELEMENTS) return wn_fail_file(cx, "a size is beyond the limit of 2^48 elements");
    }
    wn_span_take(text, "L");
    return true;
}

static bool take_shape(wn_context *cx, wn_span *text, description *array) {
    if (!wn_span_take_token(text, "(")) return fail_syntax(cx, *text, "a shape");
    for (array->ndim = 0; !wn_span_take_token(text, ")");) {
        if (array->ndim == WN_MAX_DIMS)
            return wn_fail_file(cx, "the shape has more than %d dimensions, the limit", WN_MAX_DIMS);
        if (!take_size(cx, text, &array->shape[array->ndim++])) return false;
        if (!wn_span_take_token(text, ",")) return wn_span_take(text, ")") || fail_syntax(cx, *text, "')'");
    }
    return true;
}

enum { DESCR, FORTRAN_ORDER, SHAPE, KEY_COUNT };

static const char *const keys[KEY_COUNT] = {"descr", "fortran_order", "shape"};

static bool take_item(wn_context *cx, wn_span *text, description *array, bool seen[KEY_COUNT]) {
    wn_span start = *text, name;
    if (!take_string(text, &name) || !wn_span_take_token(text, ":")) return fail_syntax(cx, start, "a key");
    int key = 0;
    while (key < KEY_COUNT && !wn_span_is(name, keys[key])) key++;
    if (key == KEY_COUNT || seen[key])
        return fail_syntax(cx, start, "descr, fortran_order and shape once each");
    seen[key] = true;
    if (key == DESCR) return take_dtype(cx, text, array);
    return key == SHAPE ? take_shape(cx, text, array) : take_order(cx, text, &array->fortran_order);
}

static bool parse_header(wn_context *cx, wn_span text, description *array) {
    bool seen[KEY_COUNT] = {false};
    if (!wn_span_take_token(&text, "{")) return fail_syntax(cx, text, "'{'");
    while (!wn_span_take_token(&text, "}")) {
        if (!take_item(cx, &text, array, seen)) return false;
        if (wn_span_take_token(&text, "}")) break;
        if (!wn_span_take(&text, ",")) return fail_syntax(cx, text, "',' or '}'");
    }
    wn_span_skip_space(&text);
    if (text.at != text.end) return fail_syntax(cx, text, "its end");
    for (int key = 0; key < KEY_COUNT; key++) {
        if (!seen[key]) return wn_fail_file(cx, "damaged header: it has no '%s'", keys[key]);
    }
    return true;
}

static bool read_header_size(wn_context *cx, wn_source *source, const char *advice, int64_t *size) {
    uint8_t start[MAGIC_SIZE + 2], length[4];
    if (*advice && source->end < (int64_t)sizeof start)
        return wn_fail_file(cx, "not .npy data: it is too short%s", advice);
    if (!wn_source_read(cx, source, start, sizeof start, "the header")) return false;
    if (memcmp(start, magic, MAGIC_SIZE) != 0)
        return wn_fail_file(cx, "not .npy data: it starts with \"%s\"%s%s",
                            wn_show_bytes((char *)start, sizeof start).text,
                            memcmp(start, "PK", 2) == 0 ? ", as an .npz file does" : "", advice);
    int major = start[MAGIC_SIZE], minor = start[MAGIC_SIZE + 1], width = major == 1 ? 2 : 4;
    if (major < 1 || major > 3 || minor != 0)
        return wn_fail_file(cx, ".npy version %d.%d is not supported: only 1.0, 2.0 and 3.0 are", major,
                            minor);
    if (!wn_source_read(cx, source, length, width, "the header")) return false;
    *size = (int64_t)wn_little_endian(length, width);
    return *size <= MAX_HEADER_SIZE ||
           wn_fail_file(cx, "the header of %" PRId64 " bytes is beyond the limit of 64 KiB", *size);
}

static bool read_header(wn_context *cx, wn_source *source, description *array) {
    int64_t size = 0;
    if (!read_header_size(cx, source, array->advice, &size)) return false;
    WN_OWNED_LIST wn_list header = {0};
    char *text = wn_list_extend(cx, &header, size, 1);
    return text && wn_source_read(cx, source, text, size, "the header") &&
           parse_header(cx, (wn_span){text, text + size}, array);
}

wn_tensor *wn_npy_read(wn_context *cx, wn_source *source, const wn_load_options *options) {
    bool is_member = !source->mappable;
    description array = {.raw_is_bfloat16 = options->dtype != NULL,
                         .advice = is_member ? "; {names = {...}} loads the others" : ""};
    if (!read_header(cx, source, &array)) return NULL;
    if (options->dtype && !is_member && array.stored.dtype != WN_BFLOAT16) {
        return wn_fail_null(cx, WN_ERROR_ARGUMENT,
                            "it holds %s, not raw bfloat16: leave out dtype, and convert with to(dtype)",
                            wn_dtype_name(array.stored.dtype));
    }
    WN_OWNED wn_tensor *x = wn_read_elements(cx, source, array.stored, array.ndim, array.shape, options);
    if (!x || !array.fortran_order) return wn_retain(x);
    wn_layout layout;
    wn_layout_copy(&layout, wn_layout_of(x));
    int64_t stride = 1;
    for (int d = 0; d < layout.ndim; d++) {
        layout.strides[d] = stride;
        stride *= wn_max(layout.shape[d], 1);
    }
    return wn_tensor_view(cx, x, &layout, false);
}

bool wn_read_npy(wn_context *cx, wn_input *input, const wn_request *request, wn_loaded *loaded) {
    wn_source source = wn_input_source(input, 0, input->size);
    return wn_add_tensor(cx, loaded, "", wn_npy_read(cx, &source, request->options));
}

bool wn_npy_describe(wn_context *cx, const wn_tensor *x, wn_npy_header *header) {
    enum { PREFIX_SIZE = MAGIC_SIZE + 4 };
    const numpy_type *type = types;
    while (type < types + TYPE_COUNT && type->stored.dtype != wn_dtype_of(x)) type++;
    if (type == types + TYPE_COUNT)
        return wn_fail(cx, WN_ERROR_ARGUMENT,
                       "NumPy has no bfloat16: save x:to(\"float32\"), or use .safetensors");
    wn_shape_text shape = wn_show_shape(x);
    char *text = header->bytes + PREFIX_SIZE;
    int length = snprintf(text, sizeof header->bytes - PREFIX_SIZE,
                          "{'descr': '%c%s', 'fortran_order': False, 'shape': (%.*s%s), }",
                          type->stored.width == 1 ? '|' : '<', type->code, (int)strlen(shape.text) - 2,
                          shape.text + 1, wn_ndim(x) == 1 ? "," : "");
    header->size = (size_t)wn_ceil_div(PREFIX_SIZE + length + 1, ALIGNMENT) * ALIGNMENT;
    size_t padded = header->size - PREFIX_SIZE;
    memset(text + length, ' ', padded - (size_t)length);
    text[padded - 1] = '\n';
    uint8_t version_and_length[] = {1, 0, (uint8_t)padded, (uint8_t)(padded >> 8)};
    memcpy(header->bytes, magic, MAGIC_SIZE);
    memcpy(header->bytes + MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return true;
}

bool wn_write_npy(wn_context *cx, wn_output *output, const wn_contents *contents,
                  const wn_save_options *options) {
    (void)options;
    const wn_tensor *x = contents->tensors[0].tensor;
    wn_npy_header header = {.size = 0};
    return wn_npy_describe(cx, x, &header) && wn_output_write(cx, output, header.bytes, header.size) &&
           wn_write_elements(cx, output, x);
}
