/* Records to rows, and back. */
#include "formats/layout.h"

#define OP_COLUMNS "start! duration! correlation! stream! flags! channel! "

const struct record_layout record_layouts[RECORD_TABLE_COUNT] = {
    [TABLE_CALLS] = {"_calls", "start! duration! correlation! thread! name! flags!", 6, 2},
    [TABLE_KERNELS] = {"_kernels", OP_COLUMNS "name! shape!", 8, 2},
    [TABLE_TRANSFERS] = {"_transfers",
                         OP_COLUMNS "kind! bytes! src_memory! dst_memory! src_gpu! dst_gpu!", 12,
                         2},
    [TABLE_RANGES] = {"_ranges", "start! duration! name! thread! kind!", 5, 2},
    [TABLE_DETAILS] = {"_details", "correlation! process! stream! lane! event! site! bytes!", 7, 0},
};

enum {
    START,
    DURATION,
    CORRELATION
};
enum {
    CALL_THREAD = CORRELATION + 1,
    CALL_NAME,
    CALL_FLAGS
};
enum {
    OP_STREAM = CORRELATION + 1,
    OP_FLAGS,
    OP_CHANNEL,
    KERNEL_NAME,
    KERNEL_SHAPE
};
enum {
    TRANSFER_KIND = OP_CHANNEL + 1,
    BYTES,
    SRC_MEMORY,
    DST_MEMORY,
    SRC_GPU,
    DST_GPU
};
enum {
    RANGE_NAME = DURATION + 1,
    RANGE_THREAD,
    RANGE_KIND
};
enum {
    DETAIL_CORRELATION,
    PROCESS,
    STREAM,
    LANE,
    EVENT,
    SITE,
    DETAIL_BYTES
};

static int64_t unless(int64_t value, int64_t unknown)
{
    return value == unknown ? NULL_VALUE : value;
}

/* Garbled times wrap here and unwrap in end_of(), so the timeline still gets to count them. */
static void put_times(int64_t *row, int64_t start_ns, int64_t end_ns)
{
    row[START] = start_ns;
    row[DURATION] = (int64_t)((uint64_t)end_ns - (uint64_t)start_ns);
}

static int64_t end_of(const union cell *row)
{
    return (int64_t)((uint64_t)row[START].number + (uint64_t)row[DURATION].number);
}

enum record_table layout_call(const struct call *call, int64_t *row)
{
    put_times(row, call->start_ns, call->end_ns);
    row[CORRELATION] = call->correlation;
    row[CALL_THREAD] = call->thread;
    row[CALL_NAME] = unless(call->name, NONE);
    row[CALL_FLAGS] = call->flags & ~(CALL_NESTED | CALL_HAS_DETAIL);
    return TABLE_CALLS;
}

enum record_table layout_detail(const struct call_detail *detail, int64_t *row)
{
    row[DETAIL_CORRELATION] = detail->correlation;
    row[PROCESS] = detail->process;
    row[STREAM] = unless(detail->stream, NONE);
    row[LANE] = unless(detail->lane, NONE);
    row[EVENT] = unless(detail->event, NONE);
    row[SITE] = unless(detail->site, NONE);
    row[DETAIL_BYTES] = (int64_t)detail->bytes;
    return TABLE_DETAILS;
}

enum record_table layout_op(const struct op *op, int64_t *row)
{
    put_times(row, op->start_ns, op->end_ns);
    row[CORRELATION] = op->correlation;
    row[OP_STREAM] = op->stream;
    row[OP_FLAGS] = op->flags & ~OP_BACKGROUND;
    row[OP_CHANNEL] = unless(op->channel, NO_CHANNEL);
    if (op->kind == OP_KERNEL) {
        row[KERNEL_NAME] = unless(op->name, NONE);
        row[KERNEL_SHAPE] = unless(op->shape, NONE);
        return TABLE_KERNELS;
    }
    row[TRANSFER_KIND] = op->kind;
    row[BYTES] = (int64_t)op->bytes;
    row[SRC_MEMORY] = op->src_memory;
    row[DST_MEMORY] = op->dst_memory;
    row[SRC_GPU] = unless(op->src_gpu, NO_PEER);
    row[DST_GPU] = unless(op->dst_gpu, NO_PEER);
    return TABLE_TRANSFERS;
}

enum record_table layout_range(const struct range *range, int64_t *row)
{
    put_times(row, range->start_ns, range->end_ns);
    row[RANGE_NAME] = unless(range->name, NONE);
    row[RANGE_THREAD] = range->thread;
    row[RANGE_KIND] = range->kind;
    return TABLE_RANGES;
}

static bool is_below(union cell cell, size_t count)
{
    return (uint64_t)cell.number < count;
}

static bool is_null_or_below(union cell cell, size_t count)
{
    return cell.number == NULL_VALUE || is_below(cell, count);
}

static bool emit_call(const union cell *row, struct sink *sink)
{
    if (!is_below(row[CALL_THREAD], sink->catalog->threads.count) ||
        !is_null_or_below(row[CALL_NAME], sink->catalog->names.count))
        return false;
    sink->call(sink, &(struct call){.start_ns = row[START].number,
                                    .end_ns = end_of(row),
                                    .name = row[CALL_NAME].number,
                                    .thread = row[CALL_THREAD].number,
                                    .correlation = row[CORRELATION].number,
                                    .flags = row[CALL_FLAGS].number});
    return true;
}

static struct op op_of(const union cell *row)
{
    return (struct op){.start_ns = row[START].number,
                       .end_ns = end_of(row),
                       .stream = row[OP_STREAM].number,
                       .correlation = row[CORRELATION].number,
                       .flags = row[OP_FLAGS].number,
                       .channel = row[OP_CHANNEL].number,
                       .src_gpu = NO_PEER,
                       .dst_gpu = NO_PEER};
}

static bool emit_kernel(const union cell *row, struct sink *sink)
{
    if (!is_below(row[OP_STREAM], sink->catalog->streams.count) ||
        !is_null_or_below(row[KERNEL_NAME], sink->catalog->names.count) ||
        !is_null_or_below(row[KERNEL_SHAPE], sink->catalog->shapes.count))
        return false;
    struct op op = op_of(row);
    op.name = row[KERNEL_NAME].number;
    op.shape = row[KERNEL_SHAPE].number;
    sink->op(sink, &op);
    return true;
}

static bool emit_transfer(const union cell *row, struct sink *sink)
{
    if (!is_below(row[OP_STREAM], sink->catalog->streams.count) ||
        !is_below(row[TRANSFER_KIND], OP_KIND_COUNT) || row[TRANSFER_KIND].number == OP_KERNEL ||
        !is_below(row[SRC_MEMORY], MEMORY_KIND_COUNT) ||
        !is_below(row[DST_MEMORY], MEMORY_KIND_COUNT) ||
        !is_null_or_below(row[SRC_GPU], sink->catalog->gpus.count) ||
        !is_null_or_below(row[DST_GPU], sink->catalog->gpus.count))
        return false;
    struct op op = op_of(row);
    op.kind = row[TRANSFER_KIND].number;
    op.bytes = row[BYTES].number;
    op.src_memory = row[SRC_MEMORY].number;
    op.dst_memory = row[DST_MEMORY].number;
    op.src_gpu = row[SRC_GPU].number;
    op.dst_gpu = row[DST_GPU].number;
    sink->op(sink, &op);
    return true;
}

static bool emit_range(const union cell *row, struct sink *sink)
{
    if (!is_below(row[RANGE_THREAD], sink->catalog->threads.count) ||
        !is_null_or_below(row[RANGE_NAME], sink->catalog->names.count) ||
        !is_below(row[RANGE_KIND], RANGE_QUEUE_FULL + 1))
        return false;
    sink->range(sink, &(struct range){row[START].number, end_of(row), row[RANGE_NAME].number,
                                      row[RANGE_THREAD].number, row[RANGE_KIND].number});
    return true;
}

static bool emit_detail(const union cell *row, struct sink *sink)
{
    if (!is_below(row[PROCESS], sink->catalog->processes.count) ||
        !is_null_or_below(row[STREAM], sink->catalog->streams.count) ||
        !is_null_or_below(row[LANE], sink->catalog->lanes.count) ||
        !is_null_or_below(row[SITE], sink->catalog->sites.count))
        return false;
    sink->detail(sink, &(struct call_detail){.correlation = row[DETAIL_CORRELATION].number,
                                             .process = row[PROCESS].number,
                                             .stream = row[STREAM].number,
                                             .lane = row[LANE].number,
                                             .event = row[EVENT].number,
                                             .site = row[SITE].number,
                                             .bytes = row[DETAIL_BYTES].number});
    return true;
}

bool layout_emit(enum record_table table, const union cell *row, struct sink *sink)
{
    static bool (*const emitters[])(const union cell *, struct sink *) = {
        emit_call, emit_kernel, emit_transfer, emit_range, emit_detail};
    return emitters[table](row, sink);
}

int layout_prepare_insert(sqlite3 *connection, const char *table, size_t columns, size_t rows,
                          bool new_ids, sqlite3_stmt **statement)
{
    sqlite3_str *sql = sqlite3_str_new(connection);
    /* OR FAIL spares each statement a journal of its own. */
    sqlite3_str_appendf(sql, "%s INTO %s VALUES ", new_ids ? "INSERT OR FAIL" : "REPLACE", table);
    for (size_t row = 0; row < rows; row++) {
        sqlite3_str_appendf(sql, "%s(%s?", row ? "," : "", new_ids ? "NULL," : "");
        for (size_t column = 1; column < columns; column++)
            sqlite3_str_appendall(sql, ",?");
        sqlite3_str_appendall(sql, ")");
    }
    char *text = sqlite3_str_finish(sql);
    int status = text ? sqlite3_prepare_v2(connection, text, -1, statement, NULL) : SQLITE_NOMEM;
    sqlite3_free(text);
    return status;
}

int layout_insert(sqlite3_stmt *statement, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] == NULL_VALUE)
            sqlite3_bind_null(statement, (int)i + 1);
        else
            sqlite3_bind_int64(statement, (int)i + 1, values[i]);
    }
    sqlite3_step(statement);
    return sqlite3_reset(statement);
}
