/* Lazy expressions through the C API, and as a host gets them from a script. */
#include "cases.h"

#include <lauxlib.h>
#include <lualib.h>
#include <winnow_lua.h>

#define REFUSED(call) EXPECT(!(call) && failed_with(cx, WN_ERROR_ARGUMENT, "clone it first"))

static void reads_the_buffer_when_it_is_evaluated(void) {
    wn_context *cx = wn_context_new();
    float data[] = {1, 2, 3};
    atomic_int releases = 0;
    wn_buffer buffer = counted_floats(data, SIZES(3), &releases);
    wn_tensor *x = wn_wrap(cx, &buffer), *lazy = wn_lazy(cx, x);
    wn_tensor *squares = wn_apply(cx, wn_op_find("mul"), 2, (const wn_tensor *[]){lazy, x});
    wn_release(x);
    wn_release(lazy);
    EXPECT(wn_is_lazy(squares) && !wn_data(squares) && !wn_strides(squares) && !wn_is_contiguous(squares));
    data[0] = 4;
    EXPECT(total_of(cx, squares) == 29 && releases == 0);
    wn_release(squares);
    EXPECT(releases == 1);
    wn_context_free(cx);
}

static void is_refused_where_elements_must_be_stored(void) {
    wn_context *cx = wn_context_new();
    float data[] = {1, 2, 3};
    atomic_int releases = 0;
    wn_buffer buffer = counted_floats(data, SIZES(3), &releases);
    wn_tensor *x = wn_wrap(cx, &buffer), *e = wn_lazy(cx, x), *count;
    wn_tensor *ids = wn_to_dtype(cx, x, WN_INT64), *lazy_ids = wn_lazy(cx, ids),
              *mask = wn_to_dtype(cx, e, WN_BOOL);
    wn_scalar value;
    bool answer;
    REFUSED(wn_get(cx, e, SIZES(1), &value));
    REFUSED(wn_matmul(cx, e, x));
    REFUSED(wn_matmul(cx, x, e));
    REFUSED(wn_cumsum(cx, e, 1, NULL));
    REFUSED(wn_softmax(cx, e, 1));
    REFUSED(wn_masked_softmax(cx, x, mask, 1));
    REFUSED(wn_take(cx, e, ids));
    REFUSED(wn_take(cx, x, lazy_ids));
    REFUSED(wn_index_select(cx, x, 1, lazy_ids));
    REFUSED(wn_index(cx, x, 1, &(wn_key){.kind = WN_KEY_TENSOR, .tensor = lazy_ids}));
    REFUSED(wn_masked_select_bound(cx, e, mask, 2, &count));
    REFUSED(wn_sequence_mask(cx, lazy_ids, 3, false));
    REFUSED(wn_cat(cx, 2, (const wn_tensor *[]){x, e}, 1));
    REFUSED(wn_cluster(cx, e, 2, WN_ABSENT));
    REFUSED(wn_shares_memory(cx, e, x, &answer));
    REFUSED(wn_to_dlpack(cx, e, false));
    REFUSED(wn_save(cx, "missing/x.npy", e, NULL));
    EXPECT(!wn_fill(cx, e, wn_real(0)) && failed_with(cx, WN_ERROR_READ_ONLY, "expression"));
    EXPECT(!wn_lazy(cx, NULL) && failed_with(cx, WN_ERROR_ARGUMENT, "NULL"));
    wn_tensor *number = wn_number(cx, wn_real(1)), *all[] = {x, e, ids, lazy_ids, mask, number};
    EXPECT(!wn_lazy(cx, number) && failed_with(cx, WN_ERROR_ARGUMENT, "not a number"));
    for (size_t i = 0; i < sizeof all / sizeof(wn_tensor *); i++) wn_release(all[i]);
    wn_context_free(cx);
}

static void reaches_a_host_evaluated(void) {
    lua_State *L = luaL_newstate();
    luaL_openlibs(L);
    wn_context *cx = wn_lua_open(L);
    lua_setglobal(L, "wn");
    EXPECT(luaL_dostring(L, "local e = wn.arange(4):lazy() return e[e:gt(2)], e // (e - 1)") == LUA_OK);
    wn_tensor *x = wn_lua_test(L, -2);
    EXPECT(x && !wn_is_lazy(x) && wn_numel(x) == 2 && ((int64_t *)wn_data(x))[1] == 4 && lua_gettop(L) == 2);
    EXPECT(!wn_fill(cx, x, wn_real(0)) && failed_with(cx, WN_ERROR_READ_ONLY, "read-only"));
    EXPECT(!wn_lua_test(L, -1) && failed_with(cx, WN_ERROR_ARGUMENT, "division by zero"));
    lua_close(L);
}

int main(int count, char **words) {
    static const host_case cases[] = {
        {"reads the buffer when it is evaluated", reads_the_buffer_when_it_is_evaluated},
        {"is refused where elements must be stored", is_refused_where_elements_must_be_stored},
        {"reaches a host evaluated", reaches_a_host_evaluated},
        {0}};
    return run_cases(cases, count, words);
}
