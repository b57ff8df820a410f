/* Reads a cutline trace. For a narrow window it reads only the blocks of records that the window
 * needs. The outline then gives time 0 and the phases; without one, both ends of the trace do. */
#include <string.h>

#include "formats/layout.h"
#include "formats/reader.h"

enum {
    END_BLOCKS = 8
};

struct block {
    struct span times, keys; /* ends included */
    bool wanted;
};

struct stored {
    struct database *database;
    ARRAY(struct block) blocks[RECORD_TABLE_COUNT];
    struct outline outline;
    bool blocks_are_sound;
    uint64_t unusable;
    /* Of the scan under way: */
    enum record_table table;
    struct sink *sink;
};

/* A sink that works out what a window needs. */
struct probe {
    struct sink sink;
    const struct selection *selection;
    struct span window;
    struct span *ids; /* per process: the correlation ids of the records found */
    bool extending;   /* operations with those ids extend the window, and none add ids */
};

static void read_row(void *context, const union cell *row)
{
    struct stored *stored = context;
    stored->unusable += !layout_emit(stored->table, row, stored->sink);
}

static struct scan start_scan(struct stored *stored, enum record_table table, struct sink *sink)
{
    stored->table = table;
    stored->sink = sink;
    return (struct scan){record_layouts[table].table, record_layouts[table].columns, read_row};
}

static bool read_all(struct stored *stored, struct sink *sink, struct error *err)
{
    for (enum record_table table = 0; table < RECORD_TABLE_COUNT; table++) {
        struct scan scan = start_scan(stored, table, sink);
        if (!database_scan(stored->database, &scan, stored, err))
            return false;
    }
    return true;
}

static bool read_wanted(struct stored *stored, enum record_table table, struct sink *sink,
                        struct error *err)
{
    struct scan scan = start_scan(stored, table, sink);
    const struct block *blocks = stored->blocks[table].items;
    for (int64_t first = 0, end, count = stored->blocks[table].count; first < count;
         first = end + 1) {
        for (end = first; end < count && blocks[end].wanted;)
            end++;
        if (end > first && !database_scan_rows(stored->database, &scan, first * BLOCK_ROWS + 1,
                                               end * BLOCK_ROWS, stored, err))
            return false;
    }
    return true;
}

static void read_block(void *context, const union cell *row)
{
    struct stored *stored = context;
    uint64_t table = (uint64_t)row[0].number % BLOCK_ID_STEP,
             number = (uint64_t)row[0].number / BLOCK_ID_STEP;
    if (table >= RECORD_TABLE_COUNT || number != stored->blocks[table].count) {
        stored->blocks_are_sound = false;
        return;
    }
    array_push(
        &stored->blocks[table],
        (struct block){{row[1].number, row[2].number}, {row[3].number, row[4].number}, false});
}

static void read_outline(void *context, const union cell *row)
{
    struct outline outline = {row[0].number, row[1].number, row[2].number, row[3].number};
    if (0 <= outline.work_start_ns && outline.work_start_ns <= outline.work_end_ns &&
        outline.work_end_ns <= outline.length_ns && outline.length_ns <= MAX_REACH_NS)
        ((struct stored *)context)->outline = outline;
}

static bool meets(struct span a, struct span b)
{
    return a.start_ns <= b.end_ns && b.start_ns <= a.end_ns;
}

static void want(struct stored *stored, enum record_table table, struct span times, span_set *keys)
{
    spans_normalize(keys);
    array_each (block, &stored->blocks[table]) {
        int64_t highest = min_ns(block->keys.end_ns, UINT32_MAX);
        block->wanted |=
            meets(block->times, times) || (block->keys.start_ns <= highest &&
                                           spans_touch(keys, block->keys.start_ns, highest + 1));
    }
    array_free(keys);
}

/* Wants the table's blocks that meet the window, or hold an id that the probe has found. */
static void want_found(struct stored *stored, enum record_table table, const struct probe *probe)
{
    span_set keys = {0};
    for (size_t i = 0; table != TABLE_RANGES && i < probe->sink.catalog->processes.count; i++)
        array_push(&keys, (struct span){probe->ids[i].start_ns, probe->ids[i].end_ns + 1});
    want(stored, table, probe->window, &keys);
}

static bool probe_table(struct stored *stored, enum record_table table, struct probe *probe,
                        struct error *err)
{
    want_found(stored, table, probe);
    return read_wanted(stored, table, &probe->sink, err);
}

static void probe_call(struct sink *sink, const struct call *call)
{
    struct probe *probe = (struct probe *)sink;
    struct span *ids = &probe->ids[sink->catalog->threads.items[call->thread].process];
    if (call->correlation && meets(probe->window, (struct span){call->start_ns, call->end_ns}))
        span_widen(ids, call->correlation, call->correlation);
}

static void probe_op(struct sink *sink, const struct op *op)
{
    struct probe *probe = (struct probe *)sink;
    struct span *ids = &probe->ids[catalog_lane_of(sink->catalog, op->stream)->process];
    struct span times = {op->start_ns, op->end_ns}, id = {op->correlation, op->correlation};
    if (probe->extending && (meets(*ids, id) || (!op->correlation && meets(probe->window, times))))
        probe->window.end_ns = max_ns(probe->window.end_ns, op->end_ns);
    else if (!probe->extending && op->correlation && meets(probe->window, times))
        span_widen(ids, op->correlation, op->correlation);
}

static void probe_range(struct sink *sink, const struct range *range)
{
    struct probe *probe = (struct probe *)sink;
    if (selection_names(probe->selection, catalog_text(sink->catalog, range->name)))
        span_widen(&probe->window, range->start_ns, range->end_ns);
}

/* From the range's first instance to the end of the operations issued up to its last. */
static bool find_range(struct stored *stored, struct probe *probe, struct error *err)
{
    const struct catalog *catalog = probe->sink.catalog;
    span_set names = {0};
    for (int64_t name = 0; name < (int64_t)catalog->names.count; name++)
        if (selection_names(probe->selection, catalog_text(catalog, name)))
            spans_append(&names, name, name + 1);
    probe->window = SPAN_NOTHING;
    want(stored, TABLE_RANGES, SPAN_NOTHING, &names);
    bool ok = read_wanted(stored, TABLE_RANGES, &probe->sink, err) &&
              probe_table(stored, TABLE_CALLS, probe, err);
    probe->extending = true;
    ok = ok && probe_table(stored, TABLE_KERNELS, probe, err) &&
         probe_table(stored, TABLE_TRANSFERS, probe, err);
    probe->extending = false;
    return ok;
}

static bool choose_blocks(struct stored *stored, struct catalog *catalog,
                          const struct selection *selection, int64_t zero_ns, struct error *err)
{
    struct probe probe = {
        .sink = {catalog, probe_call, NULL, probe_op, probe_range},
        .selection = selection,
        .window = {INT64_MIN, INT64_MAX},
        .ids = memory_resize(NULL, catalog->processes.count, sizeof *probe.ids),
    };
    for (size_t i = 0; i < catalog->processes.count; i++)
        probe.ids[i] = SPAN_NOTHING;
    bool ok = !selection->range || find_range(stored, &probe, err);
    probe.window.start_ns =
        max_ns(probe.window.start_ns, zero_ns + min_ns(selection->from_ns, MAX_REACH_NS));
    probe.window.end_ns =
        min_ns(probe.window.end_ns, zero_ns + min_ns(selection->to_ns, MAX_REACH_NS));
    ok = ok && probe_table(stored, TABLE_KERNELS, &probe, err) &&
         probe_table(stored, TABLE_TRANSFERS, &probe, err) &&
         probe_table(stored, TABLE_CALLS, &probe, err);
    want_found(stored, TABLE_DETAILS, &probe);
    want_found(stored, TABLE_RANGES, &probe);
    free(probe.ids);
    return ok;
}

/* The first and the last blocks of each table, and whichever hold the earliest and latest time. */
static void want_ends(struct stored *stored, struct span extent)
{
    for (enum record_table table = 0; table < RECORD_TABLE_COUNT; table++)
        for (size_t i = 0, count = stored->blocks[table].count; i < count; i++) {
            struct block *block = &stored->blocks[table].items[i];
            block->wanted |= i < END_BLOCKS || i + END_BLOCKS >= count ||
                             block->times.start_ns <= extent.start_ns ||
                             block->times.end_ns >= extent.end_ns;
        }
}

static bool read_window(struct stored *stored, struct sink *sink, const struct selection *selection,
                        int64_t zero_ns, struct error *err)
{
    static const struct scan scans[] = {
        {"_blocks", "id! start_ns! end_ns! lowest_key! highest_key!", read_block},
        {"_outline", "zero_ns! length_ns! work_start_ns! work_end_ns!", read_outline},
    };
    stored->blocks_are_sound = true;
    if (!database_scan_all(stored->database, scans, COUNT_OF(scans), stored, err))
        return false;
    struct span extent = {zero_ns, zero_ns};
    for (enum record_table table = 0; table < RECORD_TABLE_COUNT; table++)
        array_each (block, &stored->blocks[table])
            extent.end_ns = max_ns(extent.end_ns, block->times.end_ns);
    /* With garbled times, only the timeline can tell where the trace starts. */
    if (!stored->blocks_are_sound || !span_is_timed(extent) ||
        extent.end_ns - extent.start_ns > MAX_REACH_NS)
        return read_all(stored, sink, err);
    bool ok = choose_blocks(stored, sink->catalog, selection, zero_ns, err);
    if (stored->outline.length_ns && stored->outline.zero_ns == zero_ns)
        sink->catalog->outline = stored->outline;
    else
        want_ends(stored, extent);
    /* The error for a range that is not there names some that are. */
    if (stored->blocks[TABLE_RANGES].count)
        stored->blocks[TABLE_RANGES].items[0].wanted = true;
    stored->unusable = 0;
    for (enum record_table table = 0; ok && table < RECORD_TABLE_COUNT; table++)
        ok = read_wanted(stored, table, sink, err);
    return ok;
}

static bool read_stored(struct source *source, struct sink *sink, struct error *err)
{
    int64_t version = database_number(source->database, "PRAGMA user_version");
    if (version > STORE_VERSION)
        return error_set(err,
                         "it was written by a newer cutline (schema %lld; this one reads up to "
                         "%d); upgrade cutline",
                         (long long)version, STORE_VERSION);
    struct stored stored = {.database = source->database};
    struct run_state state;
    if (!catalog_read(stored.database, sink->catalog, &state, err))
        return false;
    if (source->catalog_only)
        return true;
    bool ok = source->selection && selection_narrows(source->selection)
                  ? read_window(&stored, sink, source->selection, state.zero_ns, err)
                  : read_all(&stored, sink, err);
    for (enum record_table table = 0; table < RECORD_TABLE_COUNT; table++)
        array_free(&stored.blocks[table]);
    if (stored.unusable)
        catalog_note(sink->catalog, NOTE_SKIPPED, NONE, stored.unusable,
                     "they refer to things that the file does not hold");
    if (!state.finished)
        catalog_note(sink->catalog, NOTE_INCOMPLETE, NONE, 0,
                     "cutline record did not finish writing this file");
    return ok;
}

/* Goes by the file's header, so it needs nothing unpacked. */
static bool is_stored(const struct source *source)
{
    enum {
        APPLICATION_ID_AT = 68
    };
    uint32_t id;
    memcpy(&id, source->head + APPLICATION_ID_AT, sizeof id);
    return source_is_sqlite(source) && be32toh(id) == STORE_APPLICATION_ID;
}

const struct reader stored_reader = {is_stored, read_stored};
