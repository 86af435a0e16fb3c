/* Memory, threads, time, the seed and devices. */
#include <time.h>

#include "internal/memory_limit.h"
#include "module.h"

static void set_integer(lua_State *L, const char *name, int64_t value) {
    lua_pushinteger(L, value);
    lua_setfield(L, -2, name);
}

static int memory_of_tensor(vm_call *call) {
    const wn_tensor *x = vm_model(call, 1);
    lua_createtable(call->L, 0, 2);
    set_integer(call->L, "storage", wn_storage_bytes(x));
    set_integer(call->L, "index", wn_index_bytes(x));
    return 1;
}

/* x:memory() gives {storage, index}; wn.memory(device = "cpu") gives {live, peak, cached} */
static int memory(vm_call *call) {
    if (vm_is_tensor(call, 1)) return memory_of_tensor(call);
    wn_memory_use use = wn_memory(call->cx, vm_device_or(call, 1, WN_CPU));
    lua_createtable(call->L, 0, 3);
    set_integer(call->L, "live", use.live);
    set_integer(call->L, "peak", use.peak);
    set_integer(call->L, "cached", use.cached);
    return 1;
}

/* wn.reset_peak_memory() */
static int reset_peak_memory(vm_call *call) {
    wn_reset_peak(call->cx);
    return 0;
}

/* wn.set_memory_limit(bytes) */
static int set_memory_limit(vm_call *call) {
    vm_check(call, wn_set_script_memory_limit(call->cx, vm_integer(call, 1)));
    return 0;
}

/* wn.empty_cache() */
static int empty_cache(vm_call *call) {
    (void)call;
    wn_empty_cache();
    return 0;
}

/* wn.clock() */
static int wall_clock(vm_call *call) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return vm_result_scalar(call, wn_real((double)now.tv_sec + 1e-9 * (double)now.tv_nsec));
}

/* wn.set_num_threads(count) */
static int set_num_threads(vm_call *call) {
    vm_check(call, wn_set_num_threads(call->cx, vm_integer(call, 1)));
    return 0;
}

/* wn.get_num_threads() */
static int get_num_threads(vm_call *call) {
    return vm_result_scalar(call, wn_integer(wn_num_threads(call->cx)));
}

/* wn.isa() */
static int isa(vm_call *call) {
    lua_pushstring(call->L, wn_isa());
    return 1;
}

/* wn.manual_seed(seed) */
static int manual_seed(vm_call *call) {
    wn_manual_seed(call->cx, (uint64_t)vm_any_integer(call, 1));
    return 0;
}

/* wn.cuda.is_available() gives true, or false and the reason */
static int cuda_is_available(vm_call *call) {
    wn_set_label(call->cx, NULL);
    bool is_available = wn_device_available(call->cx, WN_CUDA);
    lua_pushboolean(call->L, is_available);
    if (is_available) return 1;
    lua_pushstring(call->L, wn_last_error(call->cx));
    return 2;
}

/* wn.cuda.synchronize() */
static int cuda_synchronize(vm_call *call) {
    vm_check(call, wn_synchronize(call->cx, WN_CUDA));
    return 0;
}

void vm_open_system(vm_module *module) {
    static const vm_function functions[] = {
        {"memory", "device?", memory, VM_ALSO_METHOD, 0},
        {"reset_peak_memory", "", reset_peak_memory, 0, 0},
        {"set_memory_limit", "bytes", set_memory_limit, 0, 0},
        {"empty_cache", "", empty_cache, 0, 0},
        {"clock", "", wall_clock, 0, 0},
        {"set_num_threads", "count", set_num_threads, 0, 0},
        {"get_num_threads", "", get_num_threads, 0, 0},
        {"isa", "", isa, 0, 0},
        {"manual_seed", "seed", manual_seed, 0, 0},
        {"cuda.is_available", "", cuda_is_available, 0, 0},
        {"cuda.synchronize", "", cuda_synchronize, 0, 0},
        {0},
    };
    vm_register_all(module, functions);
    lua_pushliteral(module->L, WN_VERSION);
    lua_setfield(module->L, module->functions, "version");
}
