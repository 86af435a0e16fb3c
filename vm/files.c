/* wn.load and wn.save. Strings read from a table stay valid because the table is an argument. */
#include "grad.h"

#include <string.h>

static bool is_archive(wn_format format) {
    return format == WN_FORMAT_NPZ || format == WN_FORMAT_SAFETENSORS ||
           format == WN_FORMAT_SAFETENSORS_INDEX;
}

static wn_format format_of(vm_call *call, const char *path) {
    wn_format format = WN_FORMAT_NPY;
    vm_check(call, wn_format_of(call->cx, path, &format));
    return format;
}

static const char *type_at(vm_call *call, int slot) {
    return vm_is_tensor(call, slot) ? "tensor" : lua_typename(call->L, lua_type(call->L, slot));
}

static const char *text_at(vm_call *call, int slot, const char *role) {
    if (lua_type(call->L, slot) != LUA_TSTRING)
        vm_error(call, "%s must be strings, and one is a %s", role, type_at(call, slot));
    size_t length = 0;
    const char *text = lua_tolstring(call->L, slot, &length);
    if (strlen(text) != length) vm_error(call, "%s must not hold a zero byte", role);
    return text;
}

/* A list of strings, or NULL for nil. */
static const char *const *texts_or_null(vm_call *call, int slot, const char *role, int64_t *count) {
    if (!vm_given(call, slot)) return NULL;
    *count = vm_list_length(call, slot);
    const char **texts = vm_scratch(call, (size_t)*count, sizeof *texts);
    for (int64_t i = 0; i < *count; i++) {
        lua_rawgeti(call->L, slot, i + 1);
        texts[i] = text_at(call, lua_gettop(call->L), role);
        lua_pop(call->L, 1);
    }
    return texts;
}

static const wn_column *columns_or_null(vm_call *call, int slot, int64_t *count) {
    if (!vm_given(call, slot)) return NULL;
    *count = vm_list_length(call, slot);
    wn_column *columns = vm_scratch(call, (size_t)*count, sizeof *columns);
    for (int64_t i = 0; i < *count; i++) {
        int type = lua_rawgeti(call->L, slot, i + 1), item = lua_gettop(call->L), whole = 0;
        if (type == LUA_TNUMBER) columns[i].position = lua_tointegerx(call->L, item, &whole);
        if (type == LUA_TSTRING) columns[i].name = text_at(call, item, "columns");
        if (!whole && !columns[i].name)
            vm_error(call, "columns must be names or whole positions, and item %lld is neither",
                     (long long)i + 1);
        lua_pop(call->L, 1);
    }
    return columns;
}

static char character_or_zero(vm_call *call, int slot) {
    if (!vm_given(call, slot)) return 0;
    const char *text = vm_string(call, slot);
    if (strlen(text) != 1) vm_expected(call, slot, "one character");
    return text[0];
}

static int64_t positive_or_zero(vm_call *call, int slot) {
    int64_t value = vm_integer_or(call, slot, 0);
    if (vm_given(call, slot) && value < 1) vm_expected(call, slot, "at least 1");
    return value;
}

static int64_t header_rows(vm_call *call, int slot) {
    if (lua_isboolean(call->L, slot)) return lua_toboolean(call->L, slot) ? 1 : WN_NO_HEADER;
    if (vm_given(call, slot) && (!lua_isnumber(call->L, slot) || vm_integer(call, slot) < 1))
        vm_expected(call, slot, "true, false or a number of rows from 1");
    return vm_integer_or(call, slot, 0);
}

static unsigned flag_at(vm_call *call, int slot, unsigned if_true, unsigned if_false) {
    return !vm_given(call, slot) ? 0 : vm_boolean(call, slot) ? if_true : if_false;
}

static void free_contents(void *contents) {
    wn_contents_free(contents);
}

static void push_loaded(vm_call *call, const wn_tensor *x, bool read_only) {
    vm_result_tensor(call, read_only ? wn_read_only(call->cx, x) : wn_retain(x));
}

static int push_archive(vm_call *call, const wn_contents *contents, bool with_metadata, bool read_only) {
    lua_State *L = call->L;
    lua_createtable(L, 0, (int)contents->tensor_count);
    for (int64_t i = 0; i < contents->tensor_count; i++) {
        push_loaded(call, contents->tensors[i].tensor, read_only);
        lua_setfield(L, -2, contents->tensors[i].name);
    }
    if (!with_metadata) return 1;
    lua_createtable(L, 0, (int)contents->metadata_count);
    for (int64_t i = 0; i < contents->metadata_count; i++) {
        lua_pushstring(L, contents->metadata[i].value);
        lua_setfield(L, -2, contents->metadata[i].key);
    }
    return 2;
}

static int push_tensor(vm_call *call, const wn_contents *contents, bool read_only) {
    push_loaded(call, contents->tensors[0].tensor, read_only);
    if (!contents->columns) return 1;
    lua_newtable(call->L);
    for (int64_t i = 0; i < contents->column_count; i++) {
        lua_pushstring(call->L, contents->columns[i]);
        lua_rawseti(call->L, -2, i + 1);
    }
    return 2;
}

// wn.load(path, {mmap, device, names, columns, dtype, separator, decimal, skip, header, rows, encoding,
// missing, keep_empty_rows, quotes, comments, read_only})
static int load(vm_call *call) {
    enum {
        PATH = 1,
        MMAP,
        DEVICE,
        NAMES,
        COLUMNS,
        DTYPE,
        SEPARATOR,
        DECIMAL,
        SKIP,
        HEADER,
        ROWS,
        ENCODING,
        MISSING,
        KEEP_EMPTY_ROWS,
        QUOTES,
        COMMENTS,
        READ_ONLY
    };
    const char *path = vm_string(call, PATH);
    wn_format format = format_of(call, path);
    wn_dtype dtype = vm_dtype_or(call, DTYPE, WN_FLOAT64);
    wn_load_options options = {
        .device = vm_device_or(call, DEVICE, WN_CPU),
        .mmap = vm_boolean_or(call, MMAP, false),
        .dtype = vm_given(call, DTYPE) ? &dtype : NULL,
        .separator = character_or_zero(call, SEPARATOR),
        .decimal = character_or_zero(call, DECIMAL),
        .skip = vm_integer_or(call, SKIP, 0),
        .header = header_rows(call, HEADER),
        .rows = positive_or_zero(call, ROWS),
        .encoding = vm_given(call, ENCODING) ? vm_string(call, ENCODING) : NULL,
    };
    options.names = texts_or_null(call, NAMES, "names", &options.name_count);
    options.columns = columns_or_null(call, COLUMNS, &options.column_count);
    options.missing = texts_or_null(call, MISSING, "missing values", &options.missing_count);
    bool read_only = vm_boolean_or(call, READ_ONLY, false);
    unsigned flags = flag_at(call, KEEP_EMPTY_ROWS, WN_KEEP_EMPTY_ROWS, 0);
    flags |= flag_at(call, QUOTES, WN_QUOTES, WN_NO_QUOTES);
    flags |= flag_at(call, COMMENTS, WN_COMMENTS, WN_NO_COMMENTS);
    wn_contents *contents = wn_load_contents_with(call->cx, path, &options, flags);
    if (!contents) vm_raise(call);
    vm_defer(call, free_contents, contents);
    if (is_archive(format)) return push_archive(call, contents, format != WN_FORMAT_NPZ, read_only);
    return push_tensor(call, contents, read_only);
}

static size_t count_pairs(lua_State *L, int slot) {
    size_t count = 0;
    for (lua_pushnil(L); lua_next(L, slot); lua_pop(L, 1)) count++;
    return count;
}

static wn_tensor *constant_at(vm_call *call, int slot) {
    wn_tensor *x = vm_tensor(call, slot);
    vm_refuse_tracked(call, slot, x);
    return x;
}

static void read_named_tensors(vm_call *call, int slot, wn_contents *contents) {
    lua_State *L = call->L;
    wn_named_tensor *tensors = vm_scratch(call, count_pairs(L, slot), sizeof *tensors);
    contents->tensors = tensors;
    for (lua_pushnil(L); lua_next(L, slot); lua_pop(L, 1)) {
        int value = lua_gettop(L);
        const char *name = text_at(call, value - 1, "the tensors' names");
        if (!vm_is_tensor(call, value))
            vm_error(call, "'%s' must be a tensor, not a %s%s", name, type_at(call, value),
                     lua_istable(call->L, value) ? "; save nested tables as wn.tree.flatten(t)" : "");
        tensors[contents->tensor_count++] = (wn_named_tensor){name, constant_at(call, value)};
    }
}

static void read_metadata(vm_call *call, int slot, wn_contents *contents) {
    lua_State *L = call->L;
    if (!lua_istable(L, slot)) vm_expected(call, slot, "a table of string to string");
    wn_metadata *pairs = vm_scratch(call, count_pairs(L, slot), sizeof *pairs);
    contents->metadata = pairs;
    for (lua_pushnil(L); lua_next(L, slot); lua_pop(L, 1)) {
        wn_metadata *pair = &pairs[contents->metadata_count++];
        pair->key = text_at(call, lua_gettop(L) - 1, "metadata keys");
        pair->value = text_at(call, lua_gettop(L), "metadata values");
    }
}

// wn.save(path, value, {metadata, compress, columns, separator, decimal, min, max, scale})
static int save(vm_call *call) {
    enum { PATH = 1, VALUE, METADATA, COMPRESS, COLUMNS, SEPARATOR, DECIMAL, MIN, MAX, SCALE };
    if (lua_type(call->L, PATH) != LUA_TSTRING && lua_type(call->L, VALUE) == LUA_TSTRING)
        vm_error(call, "the path comes first: wn.save(path, value)");
    const char *path = vm_string(call, PATH);
    double min = vm_real_or(call, MIN, 0), max = vm_real_or(call, MAX, 0);
    wn_save_options options = {
        .compress = vm_boolean_or(call, COMPRESS, false),
        .separator = character_or_zero(call, SEPARATOR),
        .decimal = character_or_zero(call, DECIMAL),
        .min = vm_given(call, MIN) ? &min : NULL,
        .max = vm_given(call, MAX) ? &max : NULL,
        .scale = positive_or_zero(call, SCALE),
    };
    wn_named_tensor only = {"", NULL};
    wn_contents contents = {0};
    if (is_archive(format_of(call, path))) {
        if (!lua_istable(call->L, VALUE))
            vm_expected(call, VALUE, "a table of name to tensor for this format");
        read_named_tensors(call, VALUE, &contents);
    } else {
        if (!vm_is_tensor(call, VALUE))
            vm_expected(call, VALUE, "one tensor (.npz and .safetensors hold tables of them)");
        only.tensor = constant_at(call, VALUE);
        contents = (wn_contents){.tensors = &only, .tensor_count = 1};
    }
    if (vm_given(call, METADATA)) read_metadata(call, METADATA, &contents);
    contents.columns = texts_or_null(call, COLUMNS, "columns", &contents.column_count);
    vm_check(call, wn_save_contents(call->cx, path, &contents, &options));
    return 0;
}

void vm_open_files(vm_module *module) {
    static const vm_function functions[] = {
        {"load",
         "path, *mmap, *device, *names, *columns, *dtype, *separator, *decimal, *skip, *header, *rows, "
         "*encoding, *missing, *keep_empty_rows, *quotes, *comments, *read_only",
         load, 0, 0},
        {"save", "path, value{}, *metadata, *compress, *columns, *separator, *decimal, *min, *max, *scale",
         save, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
}
