#include "device/backend.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/paths.h"

bool backend_load(const struct backend **out, struct error *err)
{
    char *path = paths_private("libcutline-device.so");
    bool installed = access(path, F_OK) == 0;
    void *module = dlopen(path, RTLD_NOW);

    free(path);
    if (!installed)
        return error_set(err, "this cutline was built without the CUDA Toolkit, so it cannot use a "
                              "GPU; install the toolkit and build it again");
    if (!module || !(*out = dlsym(module, "cutline_backend")))
        return error_set(err, "no usable GPU: %s; this needs an NVIDIA GPU and its driver",
                         dlerror());
    if ((*out)->gpu_count() > 0)
        return true;
    return error_set(err, "no usable GPU: %s",
                     (*out)->failure() ? (*out)->failure() : "none found");
}

bool backend_check(const struct backend *backend, struct error *err)
{
    const char *failure = backend->failure();

    return !failure || error_set(err, "CUDA failed: %s", failure);
}
