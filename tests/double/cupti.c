/* Behaves as CUPTI 13.0 was seen to: an operation gets its place in a buffer when it is issued, a
 * flush fills in a context's places up to its first unfinished one, and a buffer is withheld until
 * all of its places are. */
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "machine.h"

#if DOUBLE_CUDA_MAJOR >= 13 && CUPTI_API_VERSION >= 130000
#define VERSION 130001
#define KERNEL_BYTES sizeof(CUpti_ActivityKernel10)
#define COPY_BYTES sizeof(CUpti_ActivityMemcpy6)
#else
#define VERSION 20 /* CUDA 12.2 */
#define KERNEL_BYTES sizeof(CUpti_ActivityKernel9)
#define COPY_BYTES sizeof(CUpti_ActivityMemcpy5)
#endif

#define MAX_IDS 1024

union record {
    CUpti_ActivityKind kind;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy5 copy;
    CUpti_ActivityMemcpyPtoP4 peer;
    CUpti_ActivityMemset4 set;
    CUpti_ActivityStream stream;
    CUpti_ActivityOverhead overhead;
    uint8_t bytes[256];
};

struct buffer {
    struct buffer *prev, *next;
    uint8_t *records;
    size_t size_bytes, used_bytes, unfinished;
};

struct pending {
    struct pending *prev, *next;
    struct buffer *buffer;
    uint8_t *place;
    struct work work;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, flush_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *buffers;
static struct pending *pending;
static CUpti_BuffersCallbackRequestFunc request_buffer;
static CUpti_BuffersCallbackCompleteFunc complete_buffer;
static _Atomic CUpti_CallbackFunc subscriber;
static _Atomic bool kinds[MAX_IDS], callbacks[CUPTI_CB_DOMAIN_SIZE][MAX_IDS];
static _Atomic size_t dropped;

static bool has_fault(const char *name)
{
    const char *fault = getenv("DOUBLE_FAULT");
    return fault && strcmp(fault, name) == 0;
}

static size_t size_of(CUpti_ActivityKind kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return KERNEL_BYTES;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return COPY_BYTES;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CUpti_ActivityMemcpyPtoP4);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CUpti_ActivityMemset4);
    case CUPTI_ACTIVITY_KIND_STREAM:
        return sizeof(CUpti_ActivityStream);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return sizeof(CUpti_ActivityOverhead);
    default:
        return 0;
    }
}

/* Unseen by the thread sanitizer, like the real library's writes. The kind goes in last. */
__attribute__((no_sanitize("thread"))) static void store(volatile uint8_t *place,
                                                         const union record *record)
{
    for (size_t i = size_of(record->kind); i-- > 0;)
        place[i] = record->bytes[i];
}

/* With the lock held. */
static uint8_t *reserve(CUpti_ActivityKind kind)
{
    struct buffer *buffer = buffers ? buffers->prev : NULL;
    if (!buffer || buffer->used_bytes + size_of(kind) > buffer->size_bytes) {
        buffer = calloc(1, sizeof *buffer);
        request_buffer(&buffer->records, &buffer->size_bytes, &(size_t){0});
        DL_APPEND(buffers, buffer);
    }
    buffer->used_bytes += size_of(kind);
    return buffer->records + buffer->used_bytes - size_of(kind);
}

static void add_now(const union record *record)
{
    pthread_mutex_lock(&lock);
    if (kinds[record->kind])
        store(reserve(record->kind), record);
    pthread_mutex_unlock(&lock);
}

#define COMMON_FIELDS                                                                              \
    .kind = work->kind, .start = timed ? work->start_ns : 0, .end = timed ? work->end_ns : 0,      \
    .deviceId = work->stream->context->ordinal, .contextId = work->stream->context->id,            \
    .streamId = work->stream->id, .correlationId = work->correlation,                              \
    .channelID = work->stream->id % 8, .channelType = CUPTI_CHANNEL_TYPE_COMPUTE
#define COPY_FIELDS                                                                                \
    COMMON_FIELDS, .bytes = work->bytes, .copyKind = work->copy_kind, .srcKind = work->src_kind,   \
                   .dstKind = work->dst_kind

static void fill_in(uint8_t *place, const struct work *work, bool timed)
{
    union record record = {.bytes = {0}};
    if (work->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        record.kernel =
            (CUpti_ActivityKernel9){COMMON_FIELDS, .name = work->name, .gridX = 2,  .gridY = 1,
                                    .gridZ = 1,    .blockX = 64,       .blockY = 1, .blockZ = 1};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        record.copy = (CUpti_ActivityMemcpy5){COPY_FIELDS};
    else if (work->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        record.peer = (CUpti_ActivityMemcpyPtoP4){COPY_FIELDS, .dstDeviceId = work->peer_ordinal,
                                                  .srcDeviceId = work->stream->context->ordinal};
    else
        record.set = (CUpti_ActivityMemset4){COMMON_FIELDS, .bytes = work->bytes};
    store(place, &record);
}

static void on_work(const struct work *work)
{
    pthread_mutex_lock(&lock);
    if (kinds[work->kind] && work->bytes && has_fault("drop")) {
        dropped++;
    } else if (kinds[work->kind]) {
        struct pending *entry = malloc(sizeof *entry);
        uint8_t *place = reserve(work->kind);
        *entry = (struct pending){.buffer = buffers->prev, .place = place, .work = *work};
        entry->buffer->unfinished++;
        DL_APPEND(pending, entry);
    }
    pthread_mutex_unlock(&lock);
}

static void on_stream(CUstream stream, CUpti_ActivityStreamFlag flag)
{
    add_now(&(union record){
        .stream = {CUPTI_ACTIVITY_KIND_STREAM, stream->context->id, stream->id, .flag = flag}});
}

static void on_loaded(int64_t start_ns, int64_t end_ns)
{
    add_now(&(union record){.overhead = {CUPTI_ACTIVITY_KIND_OVERHEAD,
                                         CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER,
                                         CUPTI_ACTIVITY_OBJECT_THREAD,
                                         {.pt = {getpid(), gettid()}},
                                         start_ns,
                                         end_ns}});
}

static void on_callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void *data)
{
    CUpti_CallbackFunc function = subscriber;
    if (function && callbacks[domain][id])
        function(NULL, domain, id, data);
}

/* NOLINTBEGIN(clang-analyzer-*): it cannot follow the lists */
static struct buffer *take_finished_buffers(bool forced)
{
    struct buffer *finished = NULL, *buffer, *next_buffer;
    struct pending *entry, *next_entry;
    bool held[GPU_COUNT] = {false};
    int64_t now_ns = spool_now();
    DL_FOREACH_SAFE(pending, entry, next_entry)
    {
        bool ended = entry->work.end_ns <= now_ns;
        bool *is_held = &held[entry->work.stream->context->ordinal];
        *is_held |= !ended;
        if (*is_held && !forced)
            continue;
        fill_in(entry->place, &entry->work, ended && !(entry->work.bytes && has_fault("untimed")));
        entry->buffer->unfinished--;
        DL_DELETE(pending, entry);
        free(entry);
    }
    DL_FOREACH_SAFE(buffers, buffer, next_buffer)
    {
        if (buffer->unfinished)
            continue;
        DL_DELETE(buffers, buffer);
        DL_APPEND(finished, buffer);
    }
    return finished;
}
/* NOLINTEND(clang-analyzer-*) */

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    pthread_mutex_lock(&flush_lock);
    pthread_mutex_lock(&double_context_lock);
    pthread_mutex_lock(&lock);
    struct buffer *finished = take_finished_buffers(flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    CUpti_BuffersCallbackCompleteFunc complete = complete_buffer;
    pthread_mutex_unlock(&lock);
    pthread_mutex_unlock(&double_context_lock);
    for (struct buffer *next; finished; finished = next) {
        next = finished->next;
        complete(NULL, 0, finished->records, finished->size_bytes, finished->used_bytes);
        free(finished);
    }
    pthread_mutex_unlock(&flush_lock);
    return CUPTI_SUCCESS;
}

__attribute__((no_sanitize("thread"))) CUptiResult
cuptiActivityGetNextRecord(uint8_t *buffer, size_t size_bytes, CUpti_Activity **record)
{
    uint8_t *next = *record ? (uint8_t *)*record + size_of((*record)->kind) : buffer;
    if (next >= buffer + size_bytes)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    if (!size_of(((CUpti_Activity *)next)->kind))
        return CUPTI_ERROR_INVALID_KIND;
    *record = (CUpti_Activity *)next;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle *handle, CUpti_CallbackFunc function, void *data)
{
    static const struct tools tools = {on_callback, on_work, on_stream, on_loaded};
    (void)data;
    if (has_fault("old-driver"))
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (subscriber || has_fault("subscribed"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    double_tools = &tools;
    subscriber = function;
    *handle = NULL;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle handle)
{
    (void)handle;
    subscriber = (CUpti_CallbackFunc)0;
    for (size_t domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; domain++)
        for (size_t id = 0; id < MAX_IDS; id++)
            callbacks[domain][id] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle handle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    (void)handle;
    callbacks[domain][id] = enable;
    return CUPTI_SUCCESS;
}

#define DRIVER(name) [CUPTI_DRIVER_TRACE_CBID_##name] = #name
#define RUNTIME(name) [CUPTI_RUNTIME_TRACE_CBID_##name] = #name

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name)
{
    static const char *const driver[MAX_IDS] = {
        DRIVER(cuDevicePrimaryCtxRetain),
        DRIVER(cuCtxSetCurrent),
        DRIVER(cuStreamCreate),
        DRIVER(cuMemAlloc_v2),
        DRIVER(cuMemFree_v2),
        DRIVER(cuMemsetD8_v2),
        DRIVER(cuMemcpyHtoDAsync_v2),
        DRIVER(cuMemcpyPeerAsync),
        DRIVER(cuMemcpyDtoH_v2),
        DRIVER(cuLaunchKernel),
        DRIVER(cuEventCreate),
        DRIVER(cuEventRecord),
        DRIVER(cuStreamWaitEvent),
        DRIVER(cuStreamQuery),
        DRIVER(cuStreamSynchronize),
        DRIVER(cuCtxSynchronize),
        DRIVER(cuStreamBeginCapture_v2),
        DRIVER(cuStreamEndCapture),
        DRIVER(cuProfilerStart),
        DRIVER(cuProfilerStop),
    };
    static const char *const runtime[MAX_IDS] = {
        RUNTIME(cudaSetDevice_v3020),
        RUNTIME(cudaLaunchKernel_v7000),
        RUNTIME(cudaDeviceSynchronize_v3020),
    };
    *name = id >= MAX_IDS ? NULL : domain == CUPTI_CB_DOMAIN_DRIVER_API ? driver[id] : runtime[id];
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete)
{
    pthread_mutex_lock(&lock);
    request_buffer = request;
    complete_buffer = complete;
    pthread_mutex_unlock(&lock);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind)
{
    kinds[kind] = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind)
{
    kinds[kind] = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext context, uint32_t stream, size_t *count)
{
    (void)context, (void)stream;
    *count = atomic_exchange(&dropped, 0);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t *id)
{
    *id = context->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t *id)
{
    *id = context->ordinal;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext context, CUstream stream, uint8_t per_thread, uint32_t *id)
{
    *id = (stream ? stream : per_thread ? double_per_thread_stream(context) : context->legacy)->id;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetVersion(uint32_t *version)
{
    *version = VERSION;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **text)
{
    *text = result == CUPTI_ERROR_NOT_INITIALIZED ? "CUPTI_ERROR_NOT_INITIALIZED" : NULL;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig *counters,
                                           uint32_t count)
{
    (void)counters, (void)count;
    return CUPTI_ERROR_UM_PROFILING_NOT_SUPPORTED;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock)
{
    (void)clock;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivitySetAttribute(CUpti_ActivityAttribute attribute, size_t *size, void *value)
{
    (void)attribute, (void)size, (void)value;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type)
{
    (void)type;
    return CUPTI_SUCCESS;
}
