/* The smallest CUDA program, for `cutline doctor` to record: one memset on each GPU. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cuda.h>

static void *library;

static void *find(const char *name)
{
    void *function = dlsym(library, name);
    if (!function) {
        fprintf(stderr, "cutline: the driver has no %s\n", name);
        exit(EXIT_FAILURE);
    }
    return function;
}

#define DRIVER(function) (__extension__(__typeof__(function) *) find(#function))
#define CALL(function, ...) check(#function, DRIVER(function)(__VA_ARGS__))

static void check(const char *name, CUresult result)
{
    const char *text = NULL;
    if (result == CUDA_SUCCESS)
        return;
    DRIVER(cuGetErrorString)(result, &text);
    fprintf(stderr, "cutline: %s failed: %s\n", name, text ? text : "unknown error");
    exit(EXIT_FAILURE);
}

int main(void)
{
    library = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!library)
        return EXIT_FAILURE;
    int count = 0;
    CALL(cuInit, 0);
    CALL(cuDeviceGetCount, &count);
    for (int ordinal = 0; ordinal < count; ordinal++) {
        CUdevice device;
        CUcontext context;
        CUdeviceptr memory;
        CALL(cuDeviceGet, &device, ordinal);
        CALL(cuDevicePrimaryCtxRetain, &context, device);
        CALL(cuCtxSetCurrent, context);
        CALL(cuMemAlloc_v2, &memory, 256);
        CALL(cuMemsetD8_v2, memory, 0, 256);
        CALL(cuStreamSynchronize, NULL);
    }
    return EXIT_SUCCESS;
}
