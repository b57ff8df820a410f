#include "report/caveats.h"

#include "base/map.h"
#include "timeline/labels.h"

enum {
    NAMED_PROCESSES = 4,
    SCREEN_NOTES = 5, /* of each kind */
    SCREEN_ROWS = 8,
};

/* "rank 1, rank 2 and 5 more": a list of processes that stays short for people. */
struct roll {
    char *text;
    size_t count;
};

/* Equal notes from many processes are told once. */
struct topic {
    struct note note;
    struct roll processes;
};

static void roll_add(struct roll *roll, const struct catalog *catalog, uint32_t process)
{
    if (++roll->count > NAMED_PROCESSES)
        return;
    char *label = label_process(catalog, process);
    text_append(&roll->text, "%s%s", roll->text ? ", " : "", label);
    free(label);
}

static void roll_finish(struct roll *roll)
{
    if (roll->count > NAMED_PROCESSES)
        text_append(&roll->text, " and %zu more", roll->count - NAMED_PROCESSES);
}

static void add_origin(struct document *document, const struct catalog *catalog)
{
    if (catalog->origin == ORIGIN_PREDICTED)
        document_add(document, BLOCK_WARNING,
                     "This run is predicted: a replay made it, and it never took place.");
    if (catalog->origin == ORIGIN_SYNTHETIC)
        document_add(document, BLOCK_WARNING,
                     "This run is synthetic: it was generated, and never took place.");
}

static void add_unrecorded(struct document *document, const struct catalog *catalog)
{
    struct roll roll = {0};
    for (uint32_t process = 0; process < catalog->processes.count; process++)
        if (catalog->processes.items[process].unrecorded)
            roll_add(&roll, catalog, process);
    roll_finish(&roll);
    bool is_explained = false;
    array_each (note, &catalog->notes)
        is_explained |= note->process != NONE && catalog->processes.items[note->process].unrecorded;
    if (roll.count)
        document_add(document, BLOCK_WARNING, "%zu of %zu processes delivered no records: %s.%s",
                     roll.count, catalog->processes.count, roll.text,
                     is_explained ? ""
                                  : " An unrecorded process may have been forked, or killed before "
                                    "it flushed; any GPU work of its own is missing here.");
    free(roll.text);
}

static void add_topic(struct document *document, const struct catalog *catalog, struct topic *topic)
{
    const struct note *note = &topic->note;
    unsigned long long count = note->count;
    const char *were = count == 1 ? " was" : "s were";
    char *text = NULL;
    if (note->kind == NOTE_INCOMPLETE)
        text = text_format("The trace is incomplete");
    else if (note->kind == NOTE_INFO)
        text = text_format("Note");
    else if (count)
        text = text_format("%llu record%s %s", count, were,
                           note->kind == NOTE_LOST ? "lost" : "skipped");
    else
        text = text_format("Records are missing");
    if (note->end_ns > note->start_ns)
        text_append(&text, " from %s to %s", text_duration(note->start_ns).text,
                    text_duration(note->end_ns).text);
    roll_finish(&topic->processes);
    if (topic->processes.count && catalog->processes.count > 1)
        text_append(&text, " (%s)", topic->processes.text);
    document_add(document, note->kind == NOTE_INFO ? BLOCK_PARAGRAPH : BLOCK_WARNING, "%s: %s.",
                 text, catalog_text(catalog, note->text));
    free(text);
}

static void add_notes(struct document *document, const struct catalog *catalog, enum note_kind kind,
                      size_t limit)
{
    ARRAY(struct topic) topics = {0};
    struct map by_text = {0};
    array_each (note, &catalog->notes) {
        if (note->kind != kind)
            continue;
        /* Each span is told apart. */
        bool has_span = note->end_ns > note->start_ns;
        uint32_t index = has_span ? NONE : map_get(&by_text, note->text);
        if (index >= topics.count) {
            index = (uint32_t)topics.count;
            array_push(&topics, (struct topic){.note = *note});
            if (!has_span)
                map_put(&by_text, note->text, index);
        } else {
            topics.items[index].note.count += note->count;
        }
        if (note->process != NONE)
            roll_add(&topics.items[index].processes, catalog, note->process);
    }
    for (size_t i = 0; i < topics.count; i++) {
        if (i < limit)
            add_topic(document, catalog, &topics.items[i]);
        free(topics.items[i].processes.text);
    }
    if (topics.count > limit)
        document_add(document, kind == NOTE_INFO ? BLOCK_PARAGRAPH : BLOCK_WARNING,
                     "There are %zu more like these; the JSON report has them all.",
                     topics.count - limit);
    array_free(&topics);
    map_free(&by_text);
}

static char *site_text(const struct timeline *timeline, uint32_t call)
{
    const struct call_detail *detail = call == NONE ? NULL : timeline_detail(timeline, call);
    return detail && detail->site != NONE ? label_site(timeline->catalog, detail->site) : NULL;
}

static void add_stuck_calls(struct document *document, const struct timeline *timeline, size_t rows)
{
    static const struct column columns[] = {
        {"process", "process", UNIT_TEXT},  {"tid", "thread", UNIT_COUNT},
        {"call", "stuck in", UNIT_TEXT},    {"duration_ns", "for", UNIT_NS},
        {"site", "called from", UNIT_TEXT},
    };
    const struct catalog *catalog = timeline->catalog;
    struct table *table = document_add_table(document, "stuck_calls", "Calls that never returned",
                                             columns, COUNT_OF(columns));
    table->shown_rows = rows;
    for (uint32_t i = 0; i < timeline->calls.count; i++) {
        const struct call *call = &timeline->calls.items[i];
        if ((call->flags & (CALL_UNFINISHED | CALL_NESTED)) != CALL_UNFINISHED)
            continue;
        table_take_text(table, label_process(catalog, timeline_process(timeline, call)));
        table_integer(table, catalog->threads.items[call->thread].tid);
        table_text(table, catalog_text(catalog, call->name));
        table_integer(table, call->end_ns - call->start_ns);
        table_take_text(table, site_text(timeline, i));
    }
}

static void add_unfinished_ops(struct document *document, const struct timeline *timeline,
                               size_t rows)
{
    static const struct column columns[] = {
        {"label", "lane", UNIT_TEXT},       {"stream", "stream", UNIT_COUNT},
        {"name", "operation", UNIT_TEXT},   {"duration_ns", "for", UNIT_NS},
        {"site", "issued from", UNIT_TEXT},
    };
    const struct catalog *catalog = timeline->catalog;
    struct table *table = document_add_table(document, "unfinished", "GPU work that never ended",
                                             columns, COUNT_OF(columns));
    table->shown_rows = rows;
    array_each (op, &timeline->ops) {
        if (!(op->flags & OP_UNFINISHED))
            continue;
        uint32_t stream_id = catalog->streams.items[op->stream].stream_id;
        table_take_text(table, label_lane(catalog, timeline_lane(timeline, op)));
        table_integer_if(table, stream_id != NONE, stream_id);
        table_take_text(table, label_op(timeline, op));
        table_integer(table, op->end_ns - op->start_ns);
        table_take_text(table, site_text(timeline, op->call));
    }
}

void caveats_add(struct document *document, const struct timeline *timeline, enum extent extent)
{
    const struct catalog *catalog = timeline->catalog;
    bool brief = extent <= EXTENT_SCREEN;
    size_t limit = brief ? SCREEN_NOTES : SIZE_MAX;
    add_origin(document, catalog);
    add_notes(document, catalog, NOTE_INCOMPLETE, limit);
    add_notes(document, catalog, NOTE_LOST, limit);
    add_notes(document, catalog, NOTE_SKIPPED, limit);
    add_unrecorded(document, catalog);
    add_notes(document, catalog, NOTE_INFO, limit);
    if (!catalog_is_complete(catalog)) {
        add_stuck_calls(document, timeline, brief ? SCREEN_ROWS : 0);
        add_unfinished_ops(document, timeline, brief ? SCREEN_ROWS : 0);
    }
}
