#include "driver.h"

#include "workload.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>

static struct driver calls;

static void look_up(void *library, const char *name, void *function_pointer)
{
    void *address = library ? dlsym(library, name) : NULL;

    if (!address)
        workload_fail(EXIT_NO_GPU, "no usable GPU: %s", dlerror());
    memcpy(function_pointer, &address, sizeof address);
}

static void load(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);

    look_up(library, "cuCtxCreate_v2", &calls.context_create);
    look_up(library, "cuCtxDestroy_v2", &calls.context_destroy);
    look_up(library, "cuCtxGetCurrent", &calls.context_get);
    look_up(library, "cuCtxSetCurrent", &calls.context_set);
    look_up(library, "cuCtxEnablePeerAccess", &calls.enable_peer);
    look_up(library, "cuMemcpyPeerAsync", &calls.copy_peer);
    look_up(library, "cuModuleLoadData", &calls.module_load);
    look_up(library, "cuModuleGetFunction", &calls.module_function);
    look_up(library, "cuModuleUnload", &calls.module_unload);
    look_up(library, "cuLaunchKernel", &calls.launch);
}

const struct driver *driver(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load);
    return &calls;
}
