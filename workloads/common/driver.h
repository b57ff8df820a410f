/* The driver calls that the runtime has no equal for. They are looked up at run time, so that a
 * workload starts, and says what is missing, on a machine with no driver. */
#ifndef CUTLINE_DRIVER_H
#define CUTLINE_DRIVER_H

#include <cuda.h>

struct driver {
    CUresult (*context_create)(CUcontext *context, unsigned flags, CUdevice device);
    __typeof__(cuCtxDestroy) *context_destroy;
    __typeof__(cuCtxGetCurrent) *context_get;
    __typeof__(cuCtxSetCurrent) *context_set;
    __typeof__(cuCtxEnablePeerAccess) *enable_peer;
    __typeof__(cuMemcpyPeerAsync) *copy_peer;
    __typeof__(cuModuleLoadData) *module_load;
    __typeof__(cuModuleGetFunction) *module_function;
    __typeof__(cuModuleUnload) *module_unload;
    __typeof__(cuLaunchKernel) *launch;
};

/* Safe on any thread. Exits if there is no driver. */
const struct driver *driver(void);

#endif
