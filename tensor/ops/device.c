/* The one place that names backends. The CUDA plug-in is loaded once and never unloaded. Opening its device
 * is tried at each use until it works, since a card may be full for a moment. */
#include "ops/device.h"

#include "core/storage.h"
#include "cpu/backend.h"
#include "cpu/isa.h"
#include "winnow/stream.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PLUGIN_FILE "winnow_cuda.so"

static pthread_once_t cuda_once = PTHREAD_ONCE_INIT;
static const wn_backend *_Atomic cuda_backend;
static wn_plugin_entry *open_plugin;
static char cuda_reason[WN_MESSAGE_SIZE / 2];

/* The folder of the program or library that holds this code, found early since a host may change directory.
 */
static char own_folder[PATH_MAX];

__attribute__((constructor)) static void find_own_folder(void) {
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(own_folder, &info, (void **)&object, RTLD_DL_LINKMAP)) return;
    if (!realpath(object->l_name[0] ? object->l_name : "/proc/self/exe", own_folder)) own_folder[0] = '\0';
    char *slash = strrchr(own_folder, '/');
    if (slash) *slash = '\0';
}

static const char *label_of(const wn_context *cx) {
    return cx->label;
}

static void **slot_of(wn_context *cx) {
    return &cx->plugin_slot;
}

static wn_storage *scratch(wn_context *cx, size_t bytes, void **memory) {
    wn_storage *storage = wn_storage_new(cx, cuda_backend, bytes);
    *memory = storage ? storage->data : NULL;
    return storage;
}

static const wn_services services = {.version = WN_BACKEND_VERSION,
                                     .fail = wn_fail,
                                     .label = label_of,
                                     .set_label = wn_set_label,
                                     .slot = slot_of,
                                     .stream = wn_stream,
                                     .scratch = scratch,
                                     .release = wn_storage_release};

/* Beside us in a build tree; from lib/, bin/ and lib/lua/5.4/ in an installed one. */
static bool find_plugin(char *path, size_t size) {
    static const char *const positions[] = {"", "/winnow", "/../lib/winnow", "/../../winnow"};
    for (size_t i = 0; own_folder[0] && i < sizeof positions / sizeof *positions; i++) {
        snprintf(path, size, "%s%s/" PLUGIN_FILE, own_folder, positions[i]);
        if (access(path, F_OK) == 0) return true;
    }
    return false;
}

static void load_cuda(void) {
    char path[PATH_MAX + 64];
    if (!find_plugin(path, sizeof path)) {
        snprintf(cuda_reason, sizeof cuda_reason,
                 "there is no " PLUGIN_FILE ", which make builds where it finds nvcc");
        return;
    }
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
    open_plugin = plugin ? (wn_plugin_entry *)dlsym(plugin, "wn_plugin_open") : NULL;
    if (!open_plugin) snprintf(cuda_reason, sizeof cuda_reason, "its plug-in does not load: %s", dlerror());
}

static const wn_backend *open_cuda(wn_context *cx) {
    pthread_once(&cuda_once, load_cuda);
    char reason[sizeof cuda_reason];
    const wn_backend *backend = open_plugin ? open_plugin(&services, reason, sizeof reason) : NULL;
    if (!backend)
        return wn_fail_null(cx, WN_ERROR_DEVICE, "CUDA is not available: %s",
                            open_plugin ? reason : cuda_reason);
    cuda_backend = backend;
    return backend;
}

const wn_backend *wn_backend_in_use(wn_device device) {
    return device == WN_CPU ? &wn_cpu_backend : device == WN_CUDA ? cuda_backend : NULL;
}

const wn_backend *wn_backend_for(wn_context *cx, wn_device device) {
    if (device == WN_CPU) return &wn_cpu_backend;
    if (device != WN_CUDA) return wn_fail_null(cx, WN_ERROR_ARGUMENT, "%d is not a device", (int)device);
    return cuda_backend ? cuda_backend : open_cuda(cx);
}

bool wn_check_backend_settings(wn_context *cx) {
    return wn_check_isa(cx);
}

bool wn_device_available(wn_context *cx, wn_device device) {
    return wn_backend_for(cx, device) != NULL;
}

bool wn_synchronize(wn_context *cx, wn_device device) {
    if ((unsigned)device >= WN_DEVICE_COUNT) return wn_device_available(cx, device);
    const wn_backend *backend = wn_backend_in_use(device);
    return !backend || backend->synchronize(cx);
}
