#include "convert.h"

#include "output.h"

#define CUPTI_12_4 22

/* What kernels, copies and memsets have in common, under the same names. */
#define COMMON_FIELDS(record)                                                                      \
    .start_ns = (int64_t)(record)->start, .end_ns = (int64_t)(record)->end,                        \
    .ordinal = (record)->deviceId, .context = (record)->contextId, .stream = (record)->streamId,   \
    .correlation = (record)->correlationId,                                                        \
    .channel = (record)->channelType == CUPTI_CHANNEL_TYPE_INVALID ? 0 : (record)->channelID + 1,  \
    .flags = (record)->graphId ? SPOOL_OP_IN_GRAPH : 0

static uint8_t memory_kind(unsigned kind)
{
    static const uint8_t kinds[] = {
        [CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE] = SPOOL_PAGEABLE,
        [CUPTI_ACTIVITY_MEMORY_KIND_PINNED] = SPOOL_PINNED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE] = SPOOL_DEVICE_MEMORY,
        [CUPTI_ACTIVITY_MEMORY_KIND_ARRAY] = SPOOL_ARRAY,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED] = SPOOL_MANAGED,
        [CUPTI_ACTIVITY_MEMORY_KIND_DEVICE_STATIC] = SPOOL_DEVICE_MEMORY,
        [CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC] = SPOOL_MANAGED,
    };
    return kind < COUNT_OF(kinds) ? kinds[kind] : SPOOL_MEMORY_UNKNOWN;
}

static uint8_t copy_kind(unsigned kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOD:
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOA:
        return SPOOL_H2D;
    case CUPTI_ACTIVITY_MEMCPY_KIND_DTOH:
    case CUPTI_ACTIVITY_MEMCPY_KIND_ATOH:
        return SPOOL_D2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_HTOH:
        return SPOOL_H2H;
    case CUPTI_ACTIVITY_MEMCPY_KIND_PTOP:
        return SPOOL_PEER;
    default:
        return SPOOL_D2D;
    }
}

static struct spool_op from_kernel(const CUpti_ActivityKernel9 *kernel)
{
    return (struct spool_op){
        COMMON_FIELDS(kernel),
        .kind = SPOOL_KERNEL,
        .name = output_name(kernel->name),
        .kernel = {{kernel->gridX, kernel->gridY, kernel->gridZ},
                   {kernel->blockX, kernel->blockY, kernel->blockZ},
                   kernel->staticSharedMemory + kernel->dynamicSharedMemory,
                   kernel->registersPerThread},
    };
}

static struct spool_op from_copy(const CUpti_ActivityMemcpy5 *copy)
{
    return (struct spool_op){
        COMMON_FIELDS(copy),
        .kind = copy_kind(copy->copyKind),
        .src_memory = memory_kind(copy->srcKind),
        .dst_memory = memory_kind(copy->dstKind),
        .copy = {copy->bytes, UINT32_MAX, UINT32_MAX},
    };
}

static struct spool_op from_peer_copy(const CUpti_ActivityMemcpyPtoP4 *copy)
{
    return (struct spool_op){
        COMMON_FIELDS(copy),
        .kind = copy_kind(copy->copyKind),
        .src_memory = memory_kind(copy->srcKind),
        .dst_memory = memory_kind(copy->dstKind),
        .copy = {copy->bytes, copy->srcDeviceId, copy->dstDeviceId},
    };
}

static struct spool_op from_memset(const CUpti_ActivityMemset4 *set)
{
    return (struct spool_op){
        COMMON_FIELDS(set),
        .kind = SPOOL_MEMSET,
        .dst_memory = memory_kind(set->memoryKind),
        .copy = {set->bytes, UINT32_MAX, UINT32_MAX},
    };
}

static struct spool_op from_migration(const CUpti_ActivityUnifiedMemoryCounter2 *counter)
{
    CUpti_ActivityUnifiedMemoryCounterKind kind = counter->counterKind;
    return (struct spool_op){
        .kind = kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                    ? SPOOL_MIGRATE_H2D
                : kind == CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH
                    ? SPOOL_MIGRATE_D2H
                    : SPOOL_MIGRATE_PEER,
        .flags = counter->flags == CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER
                     ? SPOOL_OP_PREFETCH
                     : 0,
        .src_memory = SPOOL_MANAGED,
        .dst_memory = SPOOL_MANAGED,
        .start_ns = (int64_t)counter->start,
        .end_ns = (int64_t)counter->end,
        .copy = {counter->value, counter->srcId, counter->dstId},
    };
}

bool convert_op(const CUpti_Activity *record, struct spool_op *op)
{
    switch (record->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        *op = from_kernel((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        *op = from_copy((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        *op = from_peer_copy((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        *op = from_memset((const void *)record);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        *op = from_migration((const void *)record);
        break;
    default:
        return false;
    }
    op->head = spool_head(SPOOL_OP, sizeof *op);
    if (!op->start_ns || !op->end_ns)
        op->flags |= SPOOL_OP_UNFINISHED;
    return true;
}

bool convert_stream(const CUpti_Activity *record)
{
    static const uint32_t kinds[] = {
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT] = SPOOL_STREAM_BLOCKING,
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING] = SPOOL_STREAM_NON_BLOCKING,
        [CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL] = SPOOL_STREAM_LEGACY,
    };
    if (record->kind != CUPTI_ACTIVITY_KIND_STREAM)
        return false;
    const CUpti_ActivityStream *stream = (const void *)record;
    unsigned flag = stream->flag & CUPTI_ACTIVITY_STREAM_CREATE_MASK;
    struct spool_stream out = {
        .context = stream->contextId,
        .stream = stream->streamId,
        .priority = (int32_t)stream->priority,
        .kind = flag < COUNT_OF(kinds) ? kinds[flag] : SPOOL_STREAM_UNKNOWN,
    };
    output_record(SPOOL_STREAM, &out, sizeof out, NULL);
    return true;
}

static void spool_overhead(const CUpti_ActivityOverhead *overhead, uint32_t ignored_tid)
{
    static const struct {
        CUpti_ActivityOverheadKind from;
        enum spool_overhead_kind kind;
        const char *name;
    } kinds[] = {
        {CUPTI_ACTIVITY_OVERHEAD_UNKNOWN, SPOOL_TRACING, "CUPTI"},
        {CUPTI_ACTIVITY_OVERHEAD_DRIVER_COMPILER, SPOOL_JIT, "JIT compilation"},
#if CUPTI_API_VERSION >= CUPTI_12_4
        {CUPTI_ACTIVITY_OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING, SPOOL_MODULE_LOAD,
         "module loading"},
        {CUPTI_ACTIVITY_OVERHEAD_LAZY_FUNCTION_LOADING, SPOOL_MODULE_LOAD, "lazy function loading"},
        {CUPTI_ACTIVITY_OVERHEAD_COMMAND_BUFFER_FULL, SPOOL_QUEUE_FULL, "command buffer full"},
#endif
    };
    size_t row = COUNT_OF(kinds) - 1;
    while (row && kinds[row].from != overhead->overheadKind)
        row--;
    bool on_thread = overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD;
    uint32_t tid = on_thread ? overhead->objectId.pt.threadId : 0;
    if (overhead->start && (!on_thread || tid != ignored_tid))
        output_overhead(kinds[row].kind, kinds[row].name, tid, (int64_t)overhead->start,
                        (int64_t)overhead->end);
}

static void spool_jit(const CUpti_ActivityJit *jit)
{
    uint32_t tid = 0;
#if CUPTI_API_VERSION >= CUPTI_12_4
    if (cupti.version >= CUPTI_12_4)
        tid = ((const CUpti_ActivityJit2 *)jit)->threadId;
#endif
    bool compiled = jit->jitOperationType == CUPTI_ACTIVITY_JIT_OPERATION_COMPILE;
    if (jit->start)
        output_overhead(SPOOL_JIT, compiled ? "JIT compile" : "JIT cache", tid, (int64_t)jit->start,
                        (int64_t)jit->end);
}

void convert_overhead(const CUpti_Activity *record, uint32_t ignored_tid)
{
    if (record->kind == CUPTI_ACTIVITY_KIND_OVERHEAD)
        spool_overhead((const void *)record, ignored_tid);
    else if (record->kind == CUPTI_ACTIVITY_KIND_JIT)
        spool_jit((const void *)record);
}
