/* Reads an nvprof database, whose tables are CUPTI's records as they came. It holds one process,
 * and Unix times. */
#include <string.h>

#include "base/text.h"
#include "formats/database.h"
#include "formats/foreign.h"
#include "formats/nvprof_names.h"
#include "formats/reader.h"

#define OP_COLUMNS                                                                                 \
    "start! end! deviceId! contextId! streamId! correlationId runtimeCorrelationId graphNodeId "
enum {
    START,
    END,
    DEVICE,
    CONTEXT,
    STREAM,
    CORRELATION,
    RUNTIME_CORRELATION,
    GRAPH_NODE,
    OP_COLUMN_COUNT
};
enum {
    PROCESS = 0
};

struct nvprof {
    struct sink *sink;
    struct functions functions;
    struct map names;   /* by string id */
    struct map devices; /* indexes into `described`, by device id */
    ARRAY(struct gpu) described;
    struct map context_devices;          /* by context id */
    struct map first_contexts;           /* by device id */
    struct map streams;                  /* by stream id */
    struct map stream_kinds, priorities; /* by stream id */
    struct map markers;                  /* indexes into `open_ranges`, by marker id */
    ARRAY(struct range) open_ranges;
    bool saw_startup, knows_streams, knows_events, has_migrations;
};

static void read_string(void *context, const union cell *row)
{
    struct nvprof *nvprof = context;
    if (row[1].text)
        map_put(&nvprof->names, row[0].number, catalog_name(nvprof->sink->catalog, row[1].text));
}

static void read_device(void *context, const union cell *row)
{
    enum {
        ID,
        NAME,
        UUID,
        SMS,
        WARPS,
        MEMORY,
        MAJOR
    };
    struct nvprof *nvprof = context;
    const char *uuid = row[UUID].text;
    map_put(&nvprof->devices, (uint32_t)row[ID].number, nvprof->described.count);
    array_push(&nvprof->described,
               (struct gpu){.name = map_get(&nvprof->names, row[NAME].number),
                            .uuid = uuid && uuid[strspn(uuid, "0")]
                                        ? catalog_name(nvprof->sink->catalog, uuid)
                                        : NONE,
                            .bus_id = NONE,
                            .pcie_max_generation = gpu_pcie_generation(row[MAJOR].number),
                            .sm_count = cell_or(row[SMS], 0),
                            .threads_per_sm = (uint32_t)cell_or(row[WARPS], 0) * 32,
                            .memory_bytes = cell_or(row[MEMORY], 0)});
}

static void read_stream(void *context, const union cell *row)
{
    struct nvprof *nvprof = context;
    uint32_t id = row[0].number;
    map_put(&nvprof->stream_kinds, id, foreign_stream_kind(row[1].number));
    map_put(&nvprof->priorities, id, (uint16_t)cell_or(row[2], 0));
}

static void read_context(void *context, const union cell *row)
{
    struct nvprof *nvprof = context;
    map_put(&nvprof->context_devices, (uint32_t)row[0].number, (uint16_t)row[1].number);
    if (map_get(&nvprof->first_contexts, (uint16_t)row[1].number) == NONE)
        map_put(&nvprof->first_contexts, (uint16_t)row[1].number, row[0].number & INT32_MAX);
    map_put(&nvprof->stream_kinds, (uint32_t)row[2].number, STREAM_LEGACY);
}

static uint32_t gpu_of(const struct nvprof *nvprof, uint32_t device)
{
    struct catalog *catalog = nvprof->sink->catalog;
    uint32_t at = map_get(&nvprof->devices, device);
    const struct gpu *described = at == NONE ? NULL : &nvprof->described.items[at];
    uint32_t gpu = catalog_gpu(catalog, NONE, described ? described->uuid : NONE, (int32_t)device);
    if (described)
        foreign_describe_gpu(&catalog->gpus.items[gpu], described);
    return gpu;
}

static uint32_t lane_of(const struct nvprof *nvprof, uint32_t device, uint32_t context_id)
{
    return catalog_lane(nvprof->sink->catalog, PROCESS, gpu_of(nvprof, device), context_id);
}

static uint32_t stream_of(struct nvprof *nvprof, uint32_t lane, uint32_t id)
{
    struct catalog *catalog = nvprof->sink->catalog;
    size_t count = catalog->streams.count;
    uint32_t stream = catalog_stream(catalog, lane, id);
    if (stream < count || id == NONE)
        return stream;
    uint32_t kind = map_get(&nvprof->stream_kinds, id), priority = map_get(&nvprof->priorities, id);
    catalog->streams.items[stream].kind = kind == NONE ? STREAM_UNKNOWN : kind;
    catalog->streams.items[stream].priority = priority == NONE ? 0 : (int16_t)priority;
    map_put(&nvprof->streams, id, stream);
    return stream;
}

static struct op op_of(struct nvprof *nvprof, enum op_kind kind, const union cell *row)
{
    uint32_t lane = lane_of(nvprof, row[DEVICE].number, row[CONTEXT].number);
    uint32_t correlation = cell_or(row[RUNTIME_CORRELATION], 0);
    struct op op = foreign_op(kind, row[START].number, row[END].number,
                              stream_of(nvprof, lane, row[STREAM].number),
                              correlation ? correlation : cell_or(row[CORRELATION], 0));
    op.flags = cell_or(row[GRAPH_NODE], 0) ? OP_IN_GRAPH : 0;
    return op;
}

static void read_kernel(void *context, const union cell *row)
{
    enum {
        NAME = OP_COLUMN_COUNT,
        SHAPE
    };
    struct nvprof *nvprof = context;
    struct op op = op_of(nvprof, OP_KERNEL, row);
    op.name = map_get(&nvprof->names, row[NAME].number);
    op.shape = foreign_shape(nvprof->sink->catalog, row + SHAPE);
    nvprof->sink->op(nvprof->sink, &op);
}

#define COPY_COLUMNS OP_COLUMNS "bytes! copyKind! srcKind dstKind srcDeviceId dstDeviceId"

static void read_copy(void *context, const union cell *row)
{
    enum {
        BYTES = OP_COLUMN_COUNT,
        KIND,
        SRC_KIND,
        DST_KIND,
        SRC_DEVICE,
        DST_DEVICE
    };
    struct nvprof *nvprof = context;
    enum op_kind kind = foreign_copy_kind(row[KIND].number);
    if (kind >= OP_MEMSET) {
        foreign_skip_copy(nvprof->sink->catalog);
        return;
    }
    struct op op = op_of(nvprof, kind, row);
    op.bytes = max_ns(row[BYTES].number, 0);
    op.src_memory = foreign_memory_kind(row[SRC_KIND].number);
    op.dst_memory = foreign_memory_kind(row[DST_KIND].number);
    if (kind == OP_PEER && row[SRC_DEVICE].number >= 0 && row[DST_DEVICE].number >= 0) {
        op.src_gpu = op_peer(gpu_of(nvprof, row[SRC_DEVICE].number));
        op.dst_gpu = op_peer(gpu_of(nvprof, row[DST_DEVICE].number));
    }
    nvprof->sink->op(nvprof->sink, &op);
}

static void read_memset(void *context, const union cell *row)
{
    enum {
        BYTES = OP_COLUMN_COUNT,
        KIND
    };
    struct nvprof *nvprof = context;
    struct op op = op_of(nvprof, OP_MEMSET, row);
    op.bytes = max_ns(row[BYTES].number, 0);
    op.dst_memory = foreign_memory_kind(row[KIND].number);
    nvprof->sink->op(nvprof->sink, &op);
}

/* The record names no context, so it goes to the GPU's first. */
static uint32_t migration_stream(struct nvprof *nvprof, uint32_t device)
{
    uint32_t context_id = map_get(&nvprof->first_contexts, device);
    return stream_of(nvprof, lane_of(nvprof, device, context_id == NONE ? 0 : context_id), NONE);
}

static void read_migration(void *context, const union cell *row)
{
    enum {
        KIND = END + 1,
        BYTES,
        SRC,
        DST,
        CAUSE
    };
    enum {
        TO_DEVICE = 1,
        TO_HOST = 2,
        BETWEEN_DEVICES = 8,
        CAUSE_USER = 1
    };
    struct nvprof *nvprof = context;
    int64_t counter = row[KIND].number;
    if (counter != TO_DEVICE && counter != TO_HOST && counter != BETWEEN_DEVICES)
        return;
    enum op_kind kind = counter == TO_DEVICE ? OP_MIGRATE_H2D
                        : counter == TO_HOST ? OP_MIGRATE_D2H
                                             : OP_MIGRATE_PEER;
    uint32_t stream = migration_stream(nvprof, row[counter == TO_HOST ? SRC : DST].number);
    struct op op = foreign_op(kind, row[START].number, row[END].number, stream, 0);
    op.bytes = max_ns(row[BYTES].number, 0);
    op.flags = row[CAUSE].number == CAUSE_USER ? OP_PREFETCH : 0;
    if (kind == OP_MIGRATE_PEER) {
        op.src_gpu = op_peer(gpu_of(nvprof, row[SRC].number));
        op.dst_gpu = op_peer(gpu_of(nvprof, row[DST].number));
    }
    nvprof->has_migrations = true;
    nvprof->sink->op(nvprof->sink, &op);
}

#define CALL_COLUMNS "start! end! cbid! processId threadId! correlationId! returnValue"

static void emit_call(struct nvprof *nvprof, bool is_driver, const union cell *row)
{
    enum {
        CBID = END + 1,
        PID,
        TID,
        ID,
        RESULT
    };
    struct catalog *catalog = nvprof->sink->catalog;
    uint32_t cbid = row[CBID].number;
    const struct function *function = functions_find(&nvprof->functions, map_key(is_driver, cbid));
    if (!function) {
        const char *known = nvprof_call_name(is_driver, cbid);
        char *name = known ? text_format("%s", known)
                           : text_format("%sCall%u", is_driver ? "cu" : "cuda", cbid);
        function = functions_add(&nvprof->functions, catalog, map_key(is_driver, cbid), name);
        free(name);
    }
    const struct call call = {
        .start_ns = row[START].number,
        .end_ns = row[END].number,
        .name = function->name,
        .thread = catalog_thread(catalog, PROCESS, (uint32_t)row[TID].number),
        .correlation = row[ID].number,
        .flags = function->flags | (cell_or(row[RESULT], 0) ? CALL_FAILED : 0),
    };
    catalog->processes.items[PROCESS].pid = cell_or(row[PID], 0);
    nvprof->saw_startup |= foreign_is_early_call(call.correlation);
    nvprof->sink->call(nvprof->sink, &call);
}

static void read_runtime_call(void *context, const union cell *row)
{
    emit_call(context, false, row);
}

static void read_driver_call(void *context, const union cell *row)
{
    emit_call(context, true, row);
}

static void emit_wait(struct nvprof *nvprof, const union cell *row)
{
    enum {
        ID,
        CONTEXT_ID,
        STREAM_ID,
        EVENT
    };
    struct call_detail detail = call_detail_for(PROCESS, row[ID].number);
    uint32_t stream_id = row[STREAM_ID].number, context_id = row[CONTEXT_ID].number;
    uint32_t device = map_get(&nvprof->context_devices, context_id);
    uint32_t lane = device == NONE ? NONE : lane_of(nvprof, device, context_id);
    detail.event = row[EVENT].number;
    detail.stream = map_get(&nvprof->streams, stream_id);
    if (stream_id != NONE && detail.stream == NONE && lane != NONE)
        detail.stream = stream_of(nvprof, lane, stream_id);
    if (stream_id == NONE && detail.event == NONE)
        detail.lane = lane;
    nvprof->sink->detail(nvprof->sink, &detail);
}

static void read_wait(void *context, const union cell *row)
{
    ((struct nvprof *)context)->knows_streams = true;
    emit_wait(context, row);
}

static void read_event(void *context, const union cell *row)
{
    ((struct nvprof *)context)->knows_events = true;
    emit_wait(context, row);
}

/* A thread's object id is its pid and then its tid, little-endian; here in hexadecimal. */
static uint32_t thread_of(const struct nvprof *nvprof, union cell kind, union cell id)
{
    enum {
        OBJECT_THREAD = 2
    };
    char digits[9] = "";
    if (kind.number == OBJECT_THREAD && id.text && strlen(id.text) >= 16)
        memcpy(digits, id.text + 8, 8);
    return catalog_thread(nvprof->sink->catalog, PROCESS,
                          __builtin_bswap32(strtoul(digits, NULL, 16)));
}

static void read_marker(void *context, const union cell *row)
{
    enum {
        TIME,
        FLAGS,
        ID,
        NAME,
        OBJECT_KIND,
        OBJECT_ID
    };
    enum {
        OPENS = 2,
        CLOSES = 4
    };
    struct nvprof *nvprof = context;
    int64_t flags = cell_or(row[FLAGS], 0);
    if (!(flags & (OPENS | CLOSES)))
        return;
    /* Either half may come first, when they were written by different threads. */
    uint32_t at = map_get(&nvprof->markers, row[ID].number);
    if (at == NONE) {
        at = nvprof->open_ranges.count;
        map_put(&nvprof->markers, row[ID].number, at);
        array_push(&nvprof->open_ranges, (struct range){.kind = RANGE_USER});
    }
    struct range *range = &nvprof->open_ranges.items[at];
    if (flags & OPENS) {
        range->start_ns = row[TIME].number;
        range->name = map_get(&nvprof->names, row[NAME].number);
        range->thread = thread_of(nvprof, row[OBJECT_KIND], row[OBJECT_ID]);
    } else {
        range->end_ns = row[TIME].number;
    }
    if (range->start_ns && range->end_ns) {
        nvprof->sink->range(nvprof->sink, range);
        range->start_ns = range->end_ns = 0;
    }
}

static void read_overhead(void *context, const union cell *row)
{
    enum {
        KIND = END + 1,
        OBJECT_KIND,
        OBJECT_ID
    };
    /* CUPTI's kinds, shifted right by 16 bits. */
    static const char *const names[] = {"Driver JIT compiler",    "CUPTI buffer flush",
                                        "CUPTI instrumentation",  "CUPTI resource management",
                                        "Runtime module loading", "Lazy function loading",
                                        "Command buffer full"};
    struct nvprof *nvprof = context;
    uint64_t kind = (uint64_t)row[KIND].number >> 16;
    struct range range = {.start_ns = row[START].number, .end_ns = row[END].number};
    if (row[KIND].number == 0 || kind >= COUNT_OF(names) ||
        !foreign_overhead_kind(names[kind], &range.kind))
        return;
    range.name = catalog_name(nvprof->sink->catalog, names[kind]);
    range.thread = thread_of(nvprof, row[OBJECT_KIND], row[OBJECT_ID]);
    nvprof->sink->range(nvprof->sink, &range);
}

static bool read_database(struct source *source, struct sink *sink, struct error *err)
{
    static const struct scan scans[] = {
        {"StringTable", "_id_! $value!", read_string},
        {ACTIVITY "DEVICE",
         "id name #uuid numMultiprocessors maxWarpsPerMultiprocessor globalMemorySize "
         "computeCapabilityMajor",
         read_device},
        {ACTIVITY "STREAM", "streamId flag priority", read_stream},
        {ACTIVITY "CONTEXT", "contextId deviceId nullStreamId", read_context},
        {ACTIVITY "RUNTIME", CALL_COLUMNS, read_runtime_call},
        {ACTIVITY "DRIVER", CALL_COLUMNS, read_driver_call},
        {ACTIVITY "CONCURRENT_KERNEL", OP_COLUMNS "name! " SHAPE_COLUMNS, read_kernel},
        {ACTIVITY "KERNEL", OP_COLUMNS "name! " SHAPE_COLUMNS, read_kernel},
        {ACTIVITY "MEMCPY", COPY_COLUMNS, read_copy},
        {ACTIVITY "MEMCPY2", COPY_COLUMNS, read_copy},
        {ACTIVITY "MEMSET", OP_COLUMNS "bytes! memoryKind", read_memset},
        {ACTIVITY "UNIFIED_MEMORY_COUNTER", "start end counterKind value srcId dstId flags",
         read_migration},
        {ACTIVITY "CUDA_EVENT", "correlationId contextId streamId eventId", read_event},
        {ACTIVITY "SYNCHRONIZATION", "correlationId contextId streamId cudaEventId", read_wait},
        {ACTIVITY "MARKER", "timestamp flags id name objectKind #objectId", read_marker},
        {ACTIVITY "OVERHEAD", "start end overheadKind objectKind #objectId", read_overhead},
    };
    struct catalog *catalog = sink->catalog;
    struct nvprof nvprof = {.sink = sink};
    catalog->tool = catalog_name(catalog, "nvprof");
    catalog->epoch_ns = UNIX_EPOCH_NS;
    catalog_add_process(catalog, NONE, 0);
    bool ok = database_scan_all(source->database, scans, COUNT_OF(scans), &nvprof, err);

    if (!nvprof.saw_startup)
        catalog->lacks |= LACKS_STARTUP;
    if (!nvprof.has_migrations && nvprof.functions.has_managed)
        catalog->lacks |= LACKS_MIGRATIONS;
    foreign_say_lacks(catalog, &nvprof.functions, nvprof.knows_streams, nvprof.knows_events);

    struct map *maps[] = {&nvprof.names,          &nvprof.devices, &nvprof.context_devices,
                          &nvprof.first_contexts, &nvprof.streams, &nvprof.stream_kinds,
                          &nvprof.priorities,     &nvprof.markers};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    array_free(&nvprof.described);
    array_free(&nvprof.open_ranges);
    functions_free(&nvprof.functions);
    return ok;
}

static bool is_nvprof(const struct source *source)
{
    return source->database && database_has_table(source->database, "StringTable");
}

const struct reader nvprof_reader = {is_nvprof, read_database};
