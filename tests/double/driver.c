#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "machine.h"

#define INIT_NS 2000000
#define CONTEXT_NS 3000000
#define BYTES_PER_NS 10

struct CUevent_st {
    int64_t reached_ns;
};

const struct tools *double_tools;
pthread_mutex_t double_context_lock = PTHREAD_MUTEX_INITIALIZER;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for all streams */
static pthread_mutex_t creation_lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext primary[GPU_COUNT];
static _Atomic uint32_t last_correlation, last_context, last_stream = 6;
static _Thread_local CUcontext current;
static _Thread_local uint32_t correlation;
static _Thread_local unsigned depth;

/* Objects are never freed, so that a test may go on using them. */
static void *new_object(size_t size)
{
    static _Alignas(16) char pool[1 << 20];
    static _Atomic size_t used;
    size_t at = atomic_fetch_add(&used, (size + 15) / 16 * 16);
    if (at + size > sizeof pool)
        abort();
    return pool + at;
}

static void sleep_until(int64_t until_ns)
{
    struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    while (clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL))
        continue;
}

struct api_call {
    CUpti_CallbackDomain domain;
    CUpti_CallbackId id;
    const void *parameters;
    const char *symbol;
};

static void announce(const struct api_call *call, CUpti_ApiCallbackSite site, int result)
{
    CUpti_CallbackData data = {.callbackSite = site,
                               .functionParams = call->parameters,
                               .functionReturnValue = &result,
                               .symbolName = call->symbol,
                               .context = current,
                               .contextUid = current ? current->id : 0,
                               .correlationId = correlation};
    if (double_tools)
        double_tools->callback(call->domain, call->id, &data);
}

/* Nested calls share the outermost one's correlation id. */
static struct api_call enter(struct api_call call)
{
    if (!depth++)
        correlation = ++last_correlation;
    announce(&call, CUPTI_API_ENTER, 0);
    return call;
}

static int leave(const struct api_call *call, int result)
{
    announce(call, CUPTI_API_EXIT, result);
    depth--;
    return result;
}

#define DRIVER_CALL(name, parameters, symbol)                                                      \
    enter((struct api_call){CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_##name,            \
                            parameters, symbol})
#define ENTER(name, ...)                                                                           \
    const name##_params parameters = {__VA_ARGS__};                                                \
    struct api_call call = DRIVER_CALL(name, &parameters, NULL)
#define ENTER_RUNTIME(name)                                                                        \
    cuInit(0);                                                                                     \
    struct api_call call = enter((struct api_call){CUPTI_CB_DOMAIN_RUNTIME_API,                    \
                                                   CUPTI_RUNTIME_TRACE_CBID_##name, NULL, NULL})

static void announce_resource(CUpti_CallbackId id, CUcontext context)
{
    if (double_tools)
        double_tools->callback(CUPTI_CB_DOMAIN_RESOURCE, id,
                               &(CUpti_ResourceData){.context = context});
}

/* The GPU that the process calls `ordinal`, or -1. */
static int physical_gpu(int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    visible = visible ? visible : "0,1";
    return (size_t)ordinal * 2 < strlen(visible) ? visible[ordinal * 2] - '0' : -1;
}

static void initialize(void)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    if (library)
        (__extension__(int (*)(void)) dlsym(library, "InitializeInjection"))();
    sleep_until(spool_now() + INIT_NS);
    if (physical_gpu(0) >= 0)
        announce_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, NULL);
}

CUresult cuInit(unsigned flags)
{
    (void)flags;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize);
    return physical_gpu(0) >= 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = (int)spool_setting("DOUBLE_DRIVER_VERSION", 13000);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : NULL;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; physical_gpu(*count) >= 0;)
        ++*count;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    *value = attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT ? 80 : 0;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, size, "Double %c", 'A' + physical_gpu(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int size, CUdevice device)
{
    snprintf(bus_id, size, "FFFF:A%d:00.0", physical_gpu(device));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    memset(uuid, 0xa0 + physical_gpu(device), sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    (void)device;
    *bytes = (size_t)16 << 30;
    return CUDA_SUCCESS;
}

static CUstream new_stream(CUcontext context, CUpti_ActivityStreamFlag flag)
{
    CUstream stream = new_object(sizeof *stream);
    pthread_mutex_lock(&lock);
    *stream = (struct CUstream_st){context, ++last_stream, .next = context->streams};
    context->streams = stream;
    pthread_mutex_unlock(&lock);
    if (double_tools)
        double_tools->stream(stream, flag);
    return stream;
}

CUstream double_per_thread_stream(CUcontext context)
{
    static _Thread_local CUstream stream;
    if (!stream || stream->context != context)
        stream = new_stream(context, CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT);
    return stream;
}

static CUstream real_stream(CUstream stream)
{
    return stream == CU_STREAM_PER_THREAD ? double_per_thread_stream(current)
           : stream                       ? stream
                                          : current->legacy;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER(cuDevicePrimaryCtxRetain, context, device);
    pthread_mutex_lock(&creation_lock);
    if (!primary[device]) {
        CUcontext made = primary[device] = new_object(sizeof *made);
        *made = (struct CUctx_st){.id = ++last_context, .ordinal = device};
        made->legacy = new_stream(made, CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL);
        sleep_until(spool_now() + CONTEXT_NS);
        announce_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, made);
    }
    *context = primary[device];
    pthread_mutex_unlock(&creation_lock);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER(cuCtxSetCurrent, context);
    current = context;
    return leave(&call, CUDA_SUCCESS);
}

static int64_t busy_until(CUstream first, bool and_the_rest)
{
    int64_t until_ns = 0;
    pthread_mutex_lock(&lock);
    for (CUstream stream = first ? first : current->streams; stream;
         stream = and_the_rest ? stream->next : NULL)
        until_ns = stream->busy_until_ns > until_ns ? stream->busy_until_ns : until_ns;
    pthread_mutex_unlock(&lock);
    return until_ns;
}

static void enqueue(struct work work, CUstream stream, int64_t duration_ns)
{
    work.stream = real_stream(stream);
    if (work.stream->capturing)
        return;
    work.correlation = correlation;
    work.start_ns = spool_now();
    pthread_mutex_lock(&lock);
    if (work.stream->busy_until_ns > work.start_ns)
        work.start_ns = work.stream->busy_until_ns;
    work.stream->busy_until_ns = work.end_ns = work.start_ns + duration_ns;
    pthread_mutex_unlock(&lock);
    if (double_tools)
        double_tools->work(&work);
}

static void enqueue_copy(CUstream stream, size_t bytes, uint8_t kind, uint8_t from, uint8_t to)
{
    struct work work = {kind == CUPTI_ACTIVITY_MEMCPY_KIND_PTOP ? CUPTI_ACTIVITY_KIND_MEMCPY2
                                                                : CUPTI_ACTIVITY_KIND_MEMCPY,
                        .bytes = bytes,
                        .copy_kind = kind,
                        .src_kind = from,
                        .dst_kind = to,
                        .peer_ordinal = !current->ordinal};
    enqueue(work, stream, (int64_t)bytes / BYTES_PER_NS + 1);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER(cuStreamCreate, stream, flags);
    *stream = new_stream(current, flags ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                        : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
    ENTER(cuMemAlloc_v2, address, bytes);
    *address = (uintptr_t)new_object(1);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
    ENTER(cuMemFree_v2, address);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t bytes)
{
    ENTER(cuMemsetD8_v2, address, value, bytes);
    enqueue((struct work){CUPTI_ACTIVITY_KIND_MEMSET, .bytes = bytes}, NULL, 1000);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyHtoDAsync_v2, to, from, bytes, stream);
    enqueue_copy(stream, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_HTOD, CUPTI_ACTIVITY_MEMORY_KIND_PINNED,
                 CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                           CUcontext from_context, size_t bytes, CUstream stream)
{
    ENTER(cuMemcpyPeerAsync, to, to_context, from, from_context, bytes, stream);
    enqueue_copy(stream, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                 CUPTI_ACTIVITY_MEMORY_KIND_DEVICE);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
    ENTER(cuMemcpyDtoH_v2, to, from, bytes);
    pthread_mutex_lock(&double_context_lock);
    sleep_until(busy_until(NULL, true));
    enqueue_copy(NULL, bytes, CUPTI_ACTIVITY_MEMCPY_KIND_DTOH, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                 CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE);
    sleep_until(busy_until(NULL, true));
    pthread_mutex_unlock(&double_context_lock);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra)
{
    static atomic_flag loaded = ATOMIC_FLAG_INIT;
    const cuLaunchKernel_params parameters = {function, grid_x,    grid_y,  grid_z,
                                              block_x,  block_y,   block_z, shared_bytes,
                                              stream,   arguments, extra};
    struct api_call call = DRIVER_CALL(cuLaunchKernel, &parameters, function->name);
    int64_t now_ns = spool_now();
    if (!atomic_flag_test_and_set(&loaded) && double_tools)
        double_tools->loaded(now_ns - 1, now_ns);
    enqueue((struct work){CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, .name = function->name}, stream,
            function->duration_ns);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    static struct CUevent_st only; /* handles get reused */
    ENTER(cuEventCreate, event, flags);
    *event = &only;
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER(cuEventRecord, event, stream);
    event->reached_ns = busy_until(real_stream(stream), false);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER(cuStreamWaitEvent, stream, event, flags);
    if (event->reached_ns > busy_until(real_stream(stream), false))
        real_stream(stream)->busy_until_ns = event->reached_ns;
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER(cuStreamQuery, stream);
    bool busy = busy_until(real_stream(stream), false) > spool_now();
    return leave(&call, busy ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER(cuStreamSynchronize, stream);
    sleep_until(busy_until(real_stream(stream), false));
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuCtxSynchronize(void)
{
    struct api_call call = DRIVER_CALL(cuCtxSynchronize, NULL, NULL);
    sleep_until(busy_until(NULL, true));
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER(cuStreamBeginCapture_v2, stream, mode);
    stream->capturing = true;
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER(cuStreamEndCapture, stream, graph);
    stream->capturing = false;
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    *status = real_stream(stream)->capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE;
    return CUDA_SUCCESS;
}

CUresult cuProfilerStart(void)
{
    struct api_call call = DRIVER_CALL(cuProfilerStart, NULL, NULL);
    return leave(&call, CUDA_SUCCESS);
}

CUresult cuProfilerStop(void)
{
    struct api_call call = DRIVER_CALL(cuProfilerStop, NULL, NULL);
    return leave(&call, CUDA_SUCCESS);
}

cudaError_t cudaSetDevice(int device)
{
    if (cuInit(0) != CUDA_SUCCESS)
        return cudaErrorNoDevice;
    ENTER_RUNTIME(cudaSetDevice_v3020);
    CUcontext context;
    cuDevicePrimaryCtxRetain(&context, device);
    cuCtxSetCurrent(context);
    return leave(&call, cudaSuccess);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream)
{
    ENTER_RUNTIME(cudaLaunchKernel_v7000);
    return leave(&call, cuLaunchKernel((CUfunction)function, grid.x, grid.y, grid.z, block.x,
                                       block.y, block.z, shared_bytes, stream, arguments, NULL));
}

cudaError_t cudaDeviceSynchronize(void)
{
    ENTER_RUNTIME(cudaDeviceSynchronize_v3020);
    return leave(&call, cuCtxSynchronize());
}
