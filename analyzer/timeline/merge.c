#include "timeline/merge.h"

#include <string.h>

/* For each entry of the one catalog, its index in the other. */
struct indexes {
    uint32_t *names, *processes, *threads, *gpus, *lanes, *streams, *shapes, *sites;
    bool is_sorting;
};

/* Entries are compared by what they will be in the other catalog. */
struct sorting {
    const struct catalog *from;
    const struct indexes *to;
    int (*compare)(const struct sorting *sorting, uint32_t a, uint32_t b);
};

static uint32_t moved(const uint32_t *indexes, uint32_t index)
{
    return index == NONE ? NONE : indexes[index];
}

static int compare_names(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    return strcmp(sorting->from->names.items[a], sorting->from->names.items[b]);
}

static int compare_threads(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    return COMPARE(sorting->from->threads.items[a].tid, sorting->from->threads.items[b].tid);
}

static int compare_gpus(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    return COMPARE(sorting->from->gpus.items[a].id, sorting->from->gpus.items[b].id);
}

static int compare_lanes(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    const struct lane *lanes = sorting->from->lanes.items;
    int order = COMPARE(sorting->to->gpus[lanes[a].gpu], sorting->to->gpus[lanes[b].gpu]);
    return order ? order : COMPARE(lanes[a].context_id, lanes[b].context_id);
}

static int compare_streams(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    const struct stream *streams = sorting->from->streams.items;
    int order = COMPARE(sorting->to->lanes[streams[a].lane], sorting->to->lanes[streams[b].lane]);
    return order ? order : COMPARE(streams[a].stream_id, streams[b].stream_id);
}

static int compare_shapes(const struct sorting *sorting, uint32_t a, uint32_t b)
{
    return memcmp(&sorting->from->shapes.items[a], &sorting->from->shapes.items[b],
                  sizeof(struct shape));
}

static int compare_entries(const void *a, const void *b, void *context)
{
    const struct sorting *sorting = context;
    return sorting->compare(sorting, *(const uint32_t *)a, *(const uint32_t *)b);
}

/* The order in which to add `count` entries. The caller frees it. */
static uint32_t *order_of(size_t count, struct sorting sorting)
{
    uint32_t *order = indexes_new(count);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    if (sorting.to->is_sorting)
        qsort_r(order, count, sizeof *order, compare_entries, &sorting);
    return order;
}

static void merge_hosts(struct catalog *into, const struct catalog *from, struct indexes *to)
{
    to->processes = indexes_new(from->processes.count);
    for (size_t i = 0; i < from->processes.count; i++) {
        struct process process = from->processes.items[i];
        process.host = moved(to->names, process.host);
        process.name = moved(to->names, process.name);
        to->processes[i] = catalog_add_process(into, process.host, process.pid);
        into->processes.items[to->processes[i]] = process;
    }
    to->threads = indexes_new(from->threads.count);
    uint32_t *order = order_of(from->threads.count, (struct sorting){from, to, compare_threads});
    for (size_t at = 0; at < from->threads.count; at++) {
        uint32_t i = order[at];
        const struct thread *thread = &from->threads.items[i];
        to->threads[i] = catalog_thread(into, to->processes[thread->process], thread->tid);
        into->threads.items[to->threads[i]].name = moved(to->names, thread->name);
    }
    free(order);
}

static void merge_gpus(struct catalog *into, const struct catalog *from, struct indexes *to)
{
    size_t known = into->gpus.count;
    to->gpus = indexes_new(from->gpus.count);
    uint32_t *order = order_of(from->gpus.count, (struct sorting){from, to, compare_gpus});
    for (size_t at = 0; at < from->gpus.count; at++) {
        uint32_t i = order[at];
        struct gpu gpu = from->gpus.items[i];
        uint32_t *names[] = {&gpu.host, &gpu.name, &gpu.uuid, &gpu.bus_id, &gpu.upstream};
        for (size_t n = 0; n < COUNT_OF(names); n++)
            *names[n] = moved(to->names, *names[n]);
        to->gpus[i] = gpu.uuid == NONE ? catalog_add_gpu(into, gpu.host, gpu.id)
                                       : catalog_gpu(into, gpu.host, gpu.uuid, gpu.id);
        gpu.id = into->gpus.items[to->gpus[i]].id;
        if (to->gpus[i] >= known)
            into->gpus.items[to->gpus[i]] = gpu;
    }
    free(order);
    array_each (entry, &from->machine_profile) {
        struct calibration calibration = *entry;
        calibration.gpu = moved(to->gpus, entry->gpu);
        calibration.other_gpu = moved(to->gpus, entry->other_gpu);
        bool is_new = calibration.gpu >= known ||
                      (calibration.other_gpu != NONE && calibration.other_gpu >= known);
        if (is_new)
            array_push(&into->machine_profile, calibration);
    }
}

static void merge_streams(struct catalog *into, const struct catalog *from, struct indexes *to)
{
    to->lanes = indexes_new(from->lanes.count);
    uint32_t *order = order_of(from->lanes.count, (struct sorting){from, to, compare_lanes});
    for (size_t at = 0; at < from->lanes.count; at++) {
        uint32_t i = order[at];
        const struct lane *lane = &from->lanes.items[i];
        to->lanes[i] =
            catalog_lane(into, to->processes[lane->process], to->gpus[lane->gpu], lane->context_id);
    }
    free(order);
    to->streams = indexes_new(from->streams.count);
    order = order_of(from->streams.count, (struct sorting){from, to, compare_streams});
    for (size_t at = 0; at < from->streams.count; at++) {
        uint32_t i = order[at];
        struct stream stream = from->streams.items[i];
        stream.lane = to->lanes[stream.lane];
        stream.name = moved(to->names, stream.name);
        to->streams[i] = catalog_stream(into, stream.lane, stream.stream_id);
        into->streams.items[to->streams[i]] = stream;
    }
    free(order);
}

static void merge_code(struct catalog *into, const struct catalog *from, struct indexes *to)
{
    to->shapes = indexes_new(from->shapes.count);
    uint32_t *order = order_of(from->shapes.count, (struct sorting){from, to, compare_shapes});
    for (size_t at = 0; at < from->shapes.count; at++) {
        uint32_t i = order[at];
        to->shapes[i] = catalog_shape(into, &from->shapes.items[i]);
    }
    free(order);
    to->sites = indexes_new(from->sites.count);
    for (size_t i = 0; i < from->sites.count; i++) {
        struct site site = from->sites.items[i];
        site.function = moved(to->names, site.function);
        site.file = moved(to->names, site.file);
        to->sites[i] = catalog_site(into, &site);
    }
}

static void merge_notes(struct catalog *into, const struct catalog *from, const struct indexes *to,
                        int64_t shift_ns)
{
    array_each (note, &from->notes) {
        uint32_t process = moved(to->processes, note->process);
        if (note->start_ns || note->end_ns)
            array_push(&into->notes,
                       (struct note){note->kind, moved(to->names, note->text), process, note->count,
                                     note->start_ns + shift_ns, note->end_ns + shift_ns});
        else
            catalog_note(into, note->kind, process, note->count, catalog_text(from, note->text));
    }
}

static struct indexes merge(struct catalog *into, const struct catalog *from, int64_t shift_ns,
                            bool is_sorting)
{
    bool is_first = into->names.count == 0;
    struct indexes to = {.names = indexes_new(from->names.count), .is_sorting = is_sorting};
    uint32_t *order = order_of(from->names.count, (struct sorting){from, &to, compare_names});
    for (size_t at = 0; at < from->names.count; at++) {
        uint32_t i = order[at];
        to.names[i] = catalog_name(into, from->names.items[i]);
    }
    free(order);
    merge_hosts(into, from, &to);
    merge_gpus(into, from, &to);
    merge_streams(into, from, &to);
    merge_code(into, from, &to);
    merge_notes(into, from, &to, shift_ns);
    into->lacks |= from->lacks;
    if (is_first) {
        into->tool = moved(to.names, from->tool);
        into->run_id = moved(to.names, from->run_id);
        into->origin = from->origin;
        into->epoch_ns = from->epoch_ns;
    }
    return to;
}

static void free_indexes(struct indexes *to)
{
    uint32_t *all[] = {to->names, to->processes, to->threads, to->gpus,
                       to->lanes, to->streams,   to->shapes,  to->sites};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        free(all[i]);
}

void catalog_merge(struct catalog *into, const struct catalog *from)
{
    struct indexes to = merge(into, from, 0, false);
    free_indexes(&to);
}

static void emit_op(struct op op, const struct indexes *to, int64_t shift_ns, struct sink *sink)
{
    op.start_ns += shift_ns;
    op.end_ns += shift_ns;
    op.stream = to->streams[op.stream];
    if (op.kind == OP_KERNEL) {
        op.name = moved(to->names, op.name);
        op.shape = moved(to->shapes, op.shape);
    }
    op.src_gpu = op.src_gpu == NO_PEER ? NO_PEER : op_peer(to->gpus[op.src_gpu]);
    op.dst_gpu = op.dst_gpu == NO_PEER ? NO_PEER : op_peer(to->gpus[op.dst_gpu]);
    sink->op(sink, &op);
}

static void emit(const struct timeline *timeline, int64_t shift_ns, bool is_sorting,
                 struct sink *sink)
{
    struct indexes to = merge(sink->catalog, timeline->catalog, shift_ns, is_sorting);
    array_each (call, &timeline->calls)
        sink->call(sink, &(struct call){call->start_ns + shift_ns, call->end_ns + shift_ns,
                                        moved(to.names, call->name), to.threads[call->thread],
                                        call->correlation, call->flags, call->kind});
    array_each (op, &timeline->ops)
        emit_op(*op, &to, shift_ns, sink);
    array_each (range, &timeline->ranges)
        sink->range(sink, &(struct range){range->start_ns + shift_ns, range->end_ns + shift_ns,
                                          moved(to.names, range->name), to.threads[range->thread],
                                          range->kind});
    array_each (entry, &timeline->details) {
        struct call_detail detail = *entry;
        detail.process = to.processes[detail.process];
        detail.stream = moved(to.streams, detail.stream);
        detail.lane = moved(to.lanes, detail.lane);
        detail.site = moved(to.sites, detail.site);
        sink->detail(sink, &detail);
    }
    free_indexes(&to);
}

void timeline_emit(const struct timeline *timeline, int64_t shift_ns, struct sink *sink)
{
    emit(timeline, shift_ns, false, sink);
}

/* Emits the timeline into itself: each record lands where it was. */
void timeline_renumber(struct timeline *timeline)
{
    const struct timeline old = *timeline;
    timeline->calls.count = timeline->details.count = 0;
    timeline->ops.count = timeline->ranges.count = 0;
    timeline->catalog = timeline_sink(timeline)->catalog = catalog_new();
    emit(&old, 0, true, timeline_sink(timeline));
    catalog_free(old.catalog);
}
