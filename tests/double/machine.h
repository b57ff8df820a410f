/* A pretend machine with two GPUs, for testing the collector without one. driver.c plays libcuda
 * and a little of the runtime; cupti.c plays libcupti. Work "runs" on the real clock.
 *
 * The environment sets the scene: CUDA_VISIBLE_DEVICES, DOUBLE_DRIVER_VERSION, and DOUBLE_FAULT,
 * which is "old-driver", "subscribed", "drop" or "untimed". */
#ifndef CUTLINE_DOUBLE_MACHINE_H
#define CUTLINE_DOUBLE_MACHINE_H

#include <pthread.h>
#include <stdbool.h>

#include <cupti.h>

#include "schema/spool.h"

#define GPU_COUNT 2

struct CUstream_st {
    CUcontext context;
    uint32_t id;
    int64_t busy_until_ns;
    bool capturing;
    CUstream next;
};

struct CUctx_st {
    uint32_t id, ordinal;
    CUstream legacy, streams;
};

struct CUfunc_st {
    const char *name;
    int64_t duration_ns;
};

/* A kernel, a copy or a memset. */
struct work {
    CUpti_ActivityKind kind;
    CUstream stream;
    uint32_t correlation;
    int64_t start_ns, end_ns;
    const char *name;
    uint64_t bytes;
    uint8_t copy_kind, src_kind, dst_kind;
    uint32_t peer_ordinal;
};

/* How the driver tells CUPTI what happens. */
struct tools {
    void (*callback)(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data);
    void (*work)(const struct work *work);
    void (*stream)(CUstream stream, CUpti_ActivityStreamFlag flag);
    void (*loaded)(int64_t start_ns, int64_t end_ns);
};

extern const struct tools *double_tools;

/* Held through a blocking copy, as the real driver holds a context's lock. A flush needs it. */
extern pthread_mutex_t double_context_lock;

CUstream double_per_thread_stream(CUcontext context);

/* Not every toolkit has the header of these. */
CUresult cuProfilerStart(void);
CUresult cuProfilerStop(void);
CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device);

#endif
