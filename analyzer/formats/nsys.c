/* Reads an SQLite export of Nsight Systems. Its tables and columns vary with the version, and a
 * table without rows may be missing. */
#include <string.h>

#include "formats/foreign.h"
#include "formats/nsys_ids.h"
#include "formats/reader.h"

/* Tables of GPU work and of waits are read with these columns first. */
#define WHERE_COLUMNS "globalPid! deviceId contextId streamId! correlationId "
#define OP_COLUMNS WHERE_COLUMNS "start! end! graphNodeId "
enum {
    PID,
    DEVICE,
    CONTEXT,
    STREAM,
    CORRELATION,
    START,
    END,
    GRAPH_NODE,
    OP_COLUMN_COUNT
};

struct nsys {
    struct sink *sink;
    struct nsys_ids *ids;
    struct functions functions;
    bool saw_startup, knows_streams, knows_events, has_graphs, has_migrations;
};

static uint32_t lane_of(struct nsys *nsys, const union cell *row)
{
    uint32_t process = nsys_process(nsys->ids, row[PID].number);
    return nsys_lane(nsys->ids, process, cell_or(row[DEVICE], 0), cell_or(row[CONTEXT], 0));
}

static struct op op_on(uint32_t stream, enum op_kind kind, const union cell *row)
{
    struct op op =
        foreign_op(kind, row[START].number, row[END].number, stream, cell_or(row[CORRELATION], 0));
    op.flags = cell_or(row[GRAPH_NODE], 0) ? OP_IN_GRAPH : 0;
    return op;
}

static struct op op_of(struct nsys *nsys, enum op_kind kind, const union cell *row)
{
    return op_on(nsys_stream(nsys->ids, lane_of(nsys, row), row[STREAM].number), kind, row);
}

static void read_kernel(void *context, const union cell *row)
{
    enum {
        NAME = OP_COLUMN_COUNT,
        SHAPE
    };
    struct nsys *nsys = context;
    struct op op = op_of(nsys, OP_KERNEL, row);
    op.name = nsys_name(nsys->ids, row[NAME].number);
    op.shape = foreign_shape(nsys->sink->catalog, row + SHAPE);
    nsys->sink->op(nsys->sink, &op);
}

static void read_graph(void *context, const union cell *row)
{
    struct nsys *nsys = context;
    struct op op = op_of(nsys, OP_KERNEL, row);
    op.flags = OP_WHOLE_GRAPH;
    op.name = catalog_name(nsys->sink->catalog, "CUDA graph");
    op.shape = catalog_shape(nsys->sink->catalog, &(struct shape){0});
    nsys->has_graphs = true;
    nsys->sink->op(nsys->sink, &op);
}

/* Nsight Systems numbers them one lower than CUPTI does. */
static enum memory_kind memory_kind_of(union cell cell)
{
    return foreign_memory_kind((uint32_t)cell.number + INT64_C(1));
}

static void read_copy(void *context, const union cell *row)
{
    enum {
        BYTES = OP_COLUMN_COUNT,
        KIND,
        SRC_KIND,
        DST_KIND,
        SRC_DEVICE,
        DST_DEVICE,
        CAUSE
    };
    enum {
        CAUSE_USER = 1
    };
    struct nsys *nsys = context;
    enum op_kind kind = foreign_copy_kind(row[KIND].number);
    if (kind == OP_KIND_COUNT) {
        foreign_skip_copy(nsys->sink->catalog);
        return;
    }
    uint32_t process = nsys_process(nsys->ids, row[PID].number);
    struct op op;
    if (op_kind_is_migration(kind)) {
        uint32_t lane = nsys_any_lane(nsys->ids, process, row[DEVICE].number);
        op = op_on(nsys_stream(nsys->ids, lane, NONE), kind, row);
        op.flags = row[CAUSE].number == CAUSE_USER ? OP_PREFETCH : 0;
        nsys->has_migrations = true;
    } else {
        op = op_of(nsys, kind, row);
    }
    op.bytes = max_ns(row[BYTES].number, 0);
    op.src_memory = memory_kind_of(row[SRC_KIND]);
    op.dst_memory = memory_kind_of(row[DST_KIND]);
    if (op_kind_is_peer(kind) && row[SRC_DEVICE].number >= 0 && row[DST_DEVICE].number >= 0) {
        op.src_gpu = op_peer(nsys_gpu(nsys->ids, process, row[SRC_DEVICE].number));
        op.dst_gpu = op_peer(nsys_gpu(nsys->ids, process, row[DST_DEVICE].number));
    }
    nsys->sink->op(nsys->sink, &op);
}

static void read_memset(void *context, const union cell *row)
{
    enum {
        BYTES = OP_COLUMN_COUNT,
        KIND
    };
    struct nsys *nsys = context;
    struct op op = op_of(nsys, OP_MEMSET, row);
    op.bytes = max_ns(row[BYTES].number, 0);
    op.dst_memory = memory_kind_of(row[KIND]);
    nsys->sink->op(nsys->sink, &op);
}

static void read_call(void *context, const union cell *row)
{
    enum {
        CALL_START,
        CALL_END,
        TID,
        ID,
        NAME,
        CLASS,
        RESULT
    };
    enum {
        CLASS_BACKTRACE = 67 /* a second row for a call that has a stack */
    };
    struct nsys *nsys = context;
    if (row[CLASS].number == CLASS_BACKTRACE)
        return;
    const struct function *function = functions_find(&nsys->functions, row[NAME].number);
    if (!function)
        function = functions_add(&nsys->functions, nsys->sink->catalog, row[NAME].number,
                                 nsys_text(nsys->ids, row[NAME].number));
    const struct call call = {
        .start_ns = row[CALL_START].number,
        .end_ns = row[CALL_END].number,
        .name = function->name,
        .thread = nsys_thread(nsys->ids, row[TID].number),
        .correlation = cell_or(row[ID], 0),
        .flags = function->flags | (cell_or(row[RESULT], 0) ? CALL_FAILED : 0),
    };
    nsys->saw_startup |= foreign_is_early_call(call.correlation);
    nsys->sink->call(nsys->sink, &call);
}

/* A wait or an event record. Its syncType is wrong in several versions; the call's name tells. */
static void emit_wait(struct nsys *nsys, const union cell *row)
{
    enum {
        EVENT = CORRELATION + 1
    };
    uint32_t process = nsys_process(nsys->ids, row[PID].number), stream_id = row[STREAM].number;
    uint32_t lane =
        nsys_named_lane(nsys->ids, process, cell_or(row[DEVICE], 0), cell_or(row[CONTEXT], 0));
    struct call_detail detail = call_detail_for(process, cell_or(row[CORRELATION], 0));
    detail.event = row[EVENT].number;
    if (stream_id != NONE)
        detail.stream = nsys_named_stream(nsys->ids, lane, stream_id);
    else if (detail.event == NONE)
        detail.lane = lane;
    nsys->sink->detail(nsys->sink, &detail);
}

static void read_wait(void *context, const union cell *row)
{
    ((struct nsys *)context)->knows_streams = true;
    emit_wait(context, row);
}

static void read_event(void *context, const union cell *row)
{
    ((struct nsys *)context)->knows_events = true;
    emit_wait(context, row);
}

static void read_allocation(void *context, const union cell *row)
{
    struct nsys *nsys = context;
    struct call_detail detail =
        call_detail_for(nsys_process(nsys->ids, row[0].number), cell_or(row[1], 0));
    detail.bytes = max_ns(row[2].number, 0);
    nsys->sink->detail(nsys->sink, &detail);
}

static void read_nvtx(void *context, const union cell *row)
{
    enum {
        RANGE_START,
        RANGE_END,
        TID,
        TEXT,
        TEXT_ID
    };
    struct nsys *nsys = context;
    if (row[RANGE_END].number == NULL_VALUE) /* a mark, a domain, or a range that never ended */
        return;
    const struct range range = {
        .start_ns = row[RANGE_START].number,
        .end_ns = row[RANGE_END].number,
        .name = row[TEXT].text ? catalog_name(nsys->sink->catalog, row[TEXT].text)
                               : nsys_name(nsys->ids, row[TEXT_ID].number),
        .thread = nsys_thread(nsys->ids, row[TID].number),
        .kind = RANGE_USER,
    };
    nsys->sink->range(nsys->sink, &range);
}

static void read_overhead(void *context, const union cell *row)
{
    enum {
        RANGE_START,
        RANGE_END,
        TID,
        NAME
    };
    struct nsys *nsys = context;
    const char *name = nsys_text(nsys->ids, row[NAME].number);
    struct range range = {.start_ns = row[RANGE_START].number, .end_ns = row[RANGE_END].number};
    nsys->saw_startup |= strstr(name, "on cuInit finished") != NULL;
    /* Launchers such as mpirun have overhead too, but are no part of the trace. */
    if (!foreign_overhead_kind(name, &range.kind) || !nsys_has_process(nsys->ids, row[TID].number))
        return;
    range.name = nsys_name(nsys->ids, row[NAME].number);
    range.thread = nsys_thread(nsys->ids, row[TID].number);
    nsys->sink->range(nsys->sink, &range);
}

static void say_what_is_missing(const struct nsys *nsys)
{
    struct catalog *catalog = nsys->sink->catalog;
    foreign_say_lacks(catalog, &nsys->functions, nsys->knows_streams, nsys->knows_events);
    if (!nsys->saw_startup)
        catalog->lacks |= LACKS_STARTUP;
    if (!nsys->has_migrations && (nsys->functions.has_managed || catalog->lacks & LACKS_STARTUP))
        catalog->lacks |= LACKS_MIGRATIONS;
    if (nsys->has_graphs)
        catalog_note(catalog, NOTE_INFO, NONE, 0,
                     "CUDA graphs were recorded whole; to see their kernels and copies, record "
                     "with nsys profile --cuda-graph-trace=node");
}

static bool read_export(struct source *source, struct sink *sink, struct error *err)
{
    /* Work comes before waits, because it says best which context a stream belongs to. */
    static const struct scan scans[] = {
        {ACTIVITY "RUNTIME", "start! end! globalTid! correlationId nameId! eventClass returnValue",
         read_call},
        {ACTIVITY "KERNEL", OP_COLUMNS "demangledName|mangledName|shortName! " SHAPE_COLUMNS,
         read_kernel},
        {ACTIVITY "GRAPH_TRACE", OP_COLUMNS, read_graph},
        {ACTIVITY "MEMSET", OP_COLUMNS "bytes! memKind", read_memset},
        {ACTIVITY "MEMCPY",
         OP_COLUMNS "bytes! copyKind! srcKind dstKind srcDeviceId dstDeviceId migrationCause",
         read_copy},
        {ACTIVITY "CUDA_EVENT", WHERE_COLUMNS "eventId", read_event},
        {ACTIVITY "SYNCHRONIZATION", WHERE_COLUMNS "eventId", read_wait},
        {"CUDA_GPU_MEMORY_USAGE_EVENTS", "globalPid correlationId bytes", read_allocation},
        {"NVTX_EVENTS", "start! end globalTid $text textId", read_nvtx},
        {"PROFILER_OVERHEAD", "start end globalTid nameId", read_overhead},
        {ACTIVITY "OVERHEAD", "start end globalTid nameId", read_overhead},
    };
    struct nsys nsys = {.sink = sink};
    bool ok = nsys_ids_read(source->database, sink->catalog, &nsys.ids, err) &&
              database_scan_all(source->database, scans, COUNT_OF(scans), &nsys, err);
    say_what_is_missing(&nsys);
    functions_free(&nsys.functions);
    nsys_ids_free(nsys.ids);
    return ok;
}

static bool is_export(const struct source *source)
{
    return source->database && database_has_table(source->database, "StringIds");
}

const struct reader nsys_reader = {is_export, read_export};
