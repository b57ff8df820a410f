#include "render/perfetto.h"

#include "base/heap.h"
#include "render/events.h"
#include "render/json.h"
#include "render/route.h"
#include "timeline/labels.h"

enum {
    CACHED_NAMES = 4096
};

/* A name as JSON. There may be a million, so a later one can take its place. */
struct cached_name {
    uint32_t name;
    char *literal;
};

struct export
{
    const struct timeline *timeline;
    const struct catalog *catalog;
    struct events *events;
    uint32_t *process_groups, *lane_groups; /* 0 until needed, so that nothing empty is listed */
    struct events_row **thread_rows, **stream_rows;
    uint32_t *call_tracks; /* the tid that each call went to */
    struct cached_name *names, *kernel_names;
    char **shapes;   /* as JSON, made when first needed */
    char **op_kinds; /* as JSON */
};

static char *take_literal(char *text)
{
    char *literal = json_literal(text);
    free(text);
    return literal;
}

static void put_text(struct export *export, const char *key, const char *text)
{
    if (!text)
        return;
    char *literal = json_literal(text);
    events_argument(export->events, key, literal);
    free(literal);
}

static const char *name_literal(struct export *export, uint32_t name, bool is_kernel)
{
    if (name == NONE)
        return "\"unnamed\"";
    struct cached_name *cached =
        &(is_kernel ? export->kernel_names : export->names)[name % CACHED_NAMES];
    if (!cached->literal || cached->name != name) {
        free(cached->literal);
        cached->name = name;
        cached->literal = is_kernel ? take_literal(label_kernel(export->catalog, name, false))
                                    : json_literal(catalog_text(export->catalog, name));
    }
    return cached->literal;
}

static void free_names(struct cached_name *names)
{
    for (size_t i = 0; i < CACHED_NAMES; i++)
        free(names[i].literal);
    free(names);
}

static uint32_t process_group(struct export *export, uint32_t process)
{
    uint32_t *group = &export->process_groups[process];
    if (!*group) {
        char *name = label_process(export->catalog, process);
        const char *program =
            catalog_text(export->catalog, export->catalog->processes.items[process].name);
        if (*program)
            text_append(&name, " (%s)", program);
        *group = events_group(export->events, name);
    }
    return *group;
}

static uint32_t lane_group(struct export *export, uint32_t lane)
{
    uint32_t *group = &export->lane_groups[lane];
    if (!*group)
        *group = events_group(export->events, label_lane(export->catalog, lane));
    return *group;
}

static struct events_row *thread_row(struct export *export, uint32_t thread)
{
    struct events_row **row = &export->thread_rows[thread];
    if (!*row)
        *row = events_row(export->events,
                          process_group(export, export->catalog->threads.items[thread].process),
                          label_thread(export->catalog, thread), true);
    return *row;
}

static struct events_row *stream_row(struct export *export, uint32_t stream)
{
    struct events_row **row = &export->stream_rows[stream];
    if (!*row)
        *row = events_row(export->events,
                          lane_group(export, export->catalog->streams.items[stream].lane),
                          label_stream(export->catalog, stream), false);
    return *row;
}

static void put_marker(struct export *export, char *text, int64_t at_ns)
{
    char *literal = take_literal(text);
    events_marker(export->events, literal, at_ns);
    free(literal);
}

static void put_notes(struct export *export)
{
    const struct catalog *catalog = export->catalog;
    int64_t start_ns = export->timeline->window.items[0].start_ns;
    if (catalog->origin != ORIGIN_RECORDED)
        put_marker(export,
                   text_format("%s trace, not a recording",
                               catalog->origin == ORIGIN_PREDICTED ? "Predicted" : "Synthetic"),
                   start_ns);
    array_each (note, &catalog->notes)
        put_marker(export,
                   text_format("%s: %s",
                               note->kind == NOTE_INCOMPLETE || note->kind == NOTE_LOST
                                   ? "Incomplete"
                                   : "Note",
                               catalog_text(catalog, note->text)),
                   max_ns(note->start_ns, start_ns));
}

static void put_finding(struct export *export, uint32_t group, const struct finding *finding,
                        size_t number)
{
    span_set spans = {0};
    array_each (mark, &finding->marks)
        array_push(&spans, (struct span){mark->start_ns, mark->end_ns});
    if (!spans.count)
        array_push(&spans, finding->worst);
    spans_normalize(&spans);
    struct events_row *row =
        events_row(export->events, group, text_format("%zu. %s", number, finding->cause), false);
    char *title = json_literal(finding->title), *price = document_price_text(finding);
    array_each (span, &spans) {
        events_slice(export->events, row, "finding", title, *span);
        put_text(export, "symptom", finding->symptom);
        put_text(export, "cause", finding->cause);
        put_text(export, "saving", price);
        put_text(export, "summary", finding->summary);
        put_text(export, "place", finding->place);
        put_text(export, "fix", finding->fix);
    }
    free(title);
    free(price);
    array_free(&spans);
}

static char *segment_label(const struct catalog *catalog, const struct path_segment *segment)
{
    if (segment->stream == NONE)
        return segment->thread == NONE ? text_format("host")
                                       : label_thread(catalog, segment->thread);
    char *label = label_lane(catalog, catalog->streams.items[segment->stream].lane);
    char *stream = label_stream(catalog, segment->stream);
    text_append(&label, " %s", stream);
    free(stream);
    return label;
}

static void put_diagnosis(struct export *export, const struct diagnosis *diagnosis)
{
    uint32_t group = events_group(export->events, text_format("Diagnosis"));
    for (size_t i = 0; i < diagnosis->findings.count; i++)
        put_finding(export, group, &diagnosis->findings.items[i], i + 1);
    struct events_row *row = events_row(export->events, group, text_format("critical path"), false);
    array_each (segment, &diagnosis->path.segments) {
        char *literal = take_literal(segment_label(export->catalog, segment));
        events_slice(export->events, row, "path", literal,
                     (struct span){segment->start_ns, segment->end_ns});
        free(literal);
    }
}

static void put_range(struct export *export, const struct range *range)
{
    static const char *const categories[] = {
        [RANGE_USER] = "range",       [RANGE_OPERATOR] = "operator",
        [RANGE_TRACING] = "profiler", [RANGE_MODULE_LOAD] = "module_load",
        [RANGE_JIT] = "jit",          [RANGE_QUEUE_FULL] = "queue_full",
    };
    events_slice(export->events, thread_row(export, range->thread), categories[range->kind],
                 name_literal(export, range->name, false),
                 (struct span){range->start_ns, range->end_ns});
}

static void put_call(struct export *export, uint32_t index, char **sites)
{
    const struct call *call = &export->timeline->calls.items[index];
    export->call_tracks[index] = events_slice(export->events, thread_row(export, call->thread),
                                              "call", name_literal(export, call->name, false),
                                              (struct span){call->start_ns, call->end_ns})
                                     .tid;
    if (call->flags & CALL_UNFINISHED)
        events_argument(export->events, "unfinished", "true");
    const struct call_detail *detail = timeline_detail(export->timeline, index);
    if (detail && detail->bytes)
        events_integer(export->events, "bytes", detail->bytes);
    if (detail && detail->site != NONE) {
        if (!sites[detail->site])
            sites[detail->site] = take_literal(label_site(export->catalog, detail->site));
        events_argument(export->events, "site", sites[detail->site]);
    }
}

static void free_all(char **texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(texts[i]);
    free(texts);
}

/* Calls and ranges share their thread's track, so they go out in one order. */
static void put_host(struct export *export)
{
    const struct timeline *timeline = export->timeline;
    char **sites = memory_zeroed(export->catalog->sites.count, sizeof *sites);
    size_t next = 0;
    for (uint32_t i = 0; i < timeline->calls.count; i++) {
        const struct call *call = &timeline->calls.items[i];
        for (; next < timeline->ranges.count; next++) {
            const struct range *range = &timeline->ranges.items[next];
            if (range->start_ns > call->start_ns ||
                (range->start_ns == call->start_ns && range->end_ns < call->end_ns))
                break;
            put_range(export, range);
        }
        put_call(export, i, sites);
    }
    for (; next < timeline->ranges.count; next++)
        put_range(export, &timeline->ranges.items[next]);
    free_all(sites, export->catalog->sites.count);
}

static void put_shape(struct export *export, uint32_t index)
{
    const struct shape *shape = index == NONE ? NULL : &export->catalog->shapes.items[index];
    if (!shape || !shape->grid[0])
        return;
    if (!export->shapes[index])
        export->shapes[index] = text_format("\"<<<(%u,%u,%u), (%u,%u,%u), %u>>>\"", shape->grid[0],
                                            shape->grid[1], shape->grid[2], shape->block[0],
                                            shape->block[1], shape->block[2], shape->shared_bytes);
    events_argument(export->events, "launch", export->shapes[index]);
}

static void put_op(struct export *export, const struct op *op)
{
    struct events *events = export->events;
    bool is_kernel = op->kind == OP_KERNEL;
    struct track_id track =
        events_slice(events, stream_row(export, op->stream),
                     is_kernel               ? "kernel"
                     : op->kind == OP_MEMSET ? "memset"
                                             : "copy",
                     is_kernel ? name_literal(export, op->name, true) : export->op_kinds[op->kind],
                     (struct span){op->start_ns, op->end_ns});
    if (is_kernel)
        put_shape(export, op->shape);
    else if (op->bytes)
        events_integer(events, "bytes", op->bytes);
    enum memory_kind memory = op_crosses_host_link(op) ? op_host_memory(op) : 0;
    if (memory == MEMORY_PAGEABLE || memory == MEMORY_PINNED)
        events_argument(events, "memory", memory == MEMORY_PINNED ? "\"pinned\"" : "\"pageable\"");
    if (op->flags & OP_UNFINISHED)
        events_argument(events, "unfinished", "true");

    /* Perfetto rejects an arrow that points back in time, as it may where two clocks disagree. */
    const struct call *call = op->call == NONE ? NULL : &export->timeline->calls.items[op->call];
    if (call && call->start_ns <= op->start_ns) {
        struct track_id from = {process_group(export, timeline_process(export->timeline, call)),
                                export->call_tracks[op->call]};
        events_arrow(events, from, call->start_ns, track, op->start_ns);
    }
}

struct counter {
    double rate;
    int64_t copies;
    int64_t at_ns;
    bool changed; /* since its last sample */
};

static void put_sample(struct export *export, struct counter *counters, size_t index)
{
    static const char *const names[ROUTE_COUNT] = {"H2D", "D2H", "peer"};
    if (counters[index].changed)
        events_counter(export->events, lane_group(export, (uint32_t)(index / ROUTE_COUNT)),
                       names[index % ROUTE_COUNT], counters[index].at_ns,
                       counters[index].copies ? counters[index].rate : 0);
}

/* A copy starts, with a `change` of 1 in the number running, or ends, with -1. */
static void count_copy(struct export *export, struct counter *counters, const struct op *op,
                       int change)
{
    size_t index = (size_t)timeline_lane(export->timeline, op) * ROUTE_COUNT + route_of(op);
    struct counter *counter = &counters[index];
    int64_t at_ns = change > 0 ? op->start_ns : op->end_ns;
    if (counter->at_ns != at_ns)
        put_sample(export, counters, index);
    double rate = (double)op->bytes / (double)(op->end_ns - op->start_ns);
    *counter = (struct counter){(counter->copies ? counter->rate : 0) + change * rate,
                                counter->copies + change, at_ns, true};
}

/* A counter for each lane and route, with one sample for each moment at which it changes. */
static void put_counters(struct export *export)
{
    const struct timeline *timeline = export->timeline;
    const struct op *ops = timeline->ops.items;
    size_t count = export->catalog->lanes.count * ROUTE_COUNT;
    struct counter *counters = memory_zeroed(count, sizeof *counters);
    min_heap running = {0}; /* by end */
    array_each (op, &timeline->ops) {
        if (route_of(op) == ROUTE_NONE || op->end_ns <= op->start_ns ||
            !timeline_shows(timeline, op))
            continue;
        while (running.count && running.items[0].key <= op->start_ns)
            count_copy(export, counters, &ops[heap_pop(&running).value], -1);
        count_copy(export, counters, op, 1);
        heap_push(&running, op->end_ns, (uint32_t)(op - ops));
    }
    while (running.count)
        count_copy(export, counters, &ops[heap_pop(&running).value], -1);
    for (size_t index = 0; index < count; index++)
        put_sample(export, counters, index);
    free(counters);
    array_free(&running);
}

void perfetto_write(const struct timeline *timeline, const struct diagnosis *diagnosis, gzFile file)
{
    const struct catalog *catalog = timeline->catalog;
    struct export export = {
        .timeline = timeline,
        .catalog = catalog,
        .events = events_open(file),
        .process_groups = memory_zeroed(catalog->processes.count, sizeof(uint32_t)),
        .lane_groups = memory_zeroed(catalog->lanes.count, sizeof(uint32_t)),
        .thread_rows = memory_zeroed(catalog->threads.count, sizeof(struct events_row *)),
        .stream_rows = memory_zeroed(catalog->streams.count, sizeof(struct events_row *)),
        .call_tracks = memory_zeroed(timeline->calls.count, sizeof(uint32_t)),
        .names = memory_zeroed(CACHED_NAMES, sizeof(struct cached_name)),
        .kernel_names = memory_zeroed(CACHED_NAMES, sizeof(struct cached_name)),
        .shapes = memory_zeroed(catalog->shapes.count, sizeof(char *)),
        .op_kinds = memory_zeroed(OP_KIND_COUNT, sizeof(char *)),
    };
    for (int kind = 0; kind < OP_KIND_COUNT; kind++)
        export.op_kinds[kind] = json_literal(label_op_kind(kind));
    put_notes(&export);
    put_diagnosis(&export, diagnosis);
    put_host(&export);
    array_each (op, &timeline->ops)
        if (timeline_shows(timeline, op))
            put_op(&export, op);
    put_counters(&export);
    events_close(export.events);
    free(export.process_groups);
    free(export.lane_groups);
    free(export.thread_rows);
    free(export.stream_rows);
    free(export.call_tracks);
    free_names(export.names);
    free_names(export.kernel_names);
    free_all(export.shapes, catalog->shapes.count);
    free_all(export.op_kinds, OP_KIND_COUNT);
}
