#include "replay/predicted.h"

#include "base/search.h"
#include "replay/simulate.h"
#include "timeline/merge.h"

struct emitter {
    const struct model *model;
    const struct graph *graph;
    struct sink *sink;
    struct schedule schedule;
    int64_t total_ns;
    uint32_t *streams; /* the sink's, by the graph's */
};

typedef ARRAY(uint32_t) step_list;

static void describe_run(struct emitter *emitter)
{
    const struct catalog *recorded = emitter->model->timeline->catalog;
    struct catalog *catalog = emitter->sink->catalog;
    catalog_merge(catalog, recorded);
    catalog->origin = ORIGIN_PREDICTED;
    catalog->epoch_ns = 0;
    catalog->run_id = NONE;
    /* Their spans are in recorded time. */
    array_each (note, &catalog->notes)
        note->start_ns = note->end_ns = 0;
    uint32_t next_id = 0;
    array_each (stream, &catalog->streams)
        if (stream->stream_id != NONE && stream->stream_id >= next_id)
            next_id = stream->stream_id + 1;
    for (uint32_t i = 0; i < emitter->graph->streams.count; i++) {
        const struct graph_stream *stream = &emitter->graph->streams.items[i];
        emitter->streams[i] =
            i < recorded->streams.count ? i : catalog_stream(catalog, stream->lane, next_id++);
        catalog->streams.items[emitter->streams[i]].kind = stream->kind;
    }
}

static void emit_op(const struct emitter *emitter, uint32_t index)
{
    const struct task *task = &emitter->graph->tasks.items[index];
    struct op op = emitter->model->timeline->ops.items[task->op];
    op.start_ns = emitter->schedule.tasks[index].start_ns;
    op.end_ns = emitter->schedule.tasks[index].end_ns;
    op.stream = emitter->streams[task->stream];
    op.correlation = emitter->graph->steps.items[task->step].call == NONE ? 0 : task->step + 1;
    op.flags = (op.flags & ~OP_BACKGROUND) | (task->flags & TASK_IN_GRAPH ? OP_IN_GRAPH : 0);
    op.channel = task->queue == NO_QUEUE ? NO_CHANNEL : op.channel;
    if (op.kind != OP_KERNEL)
        op.bytes = graph_task_bytes(emitter->graph, index);
    if (op.kind != task->op_kind)
        op.src_memory = op.dst_memory = MEMORY_DEVICE;
    op.kind = task->op_kind;
    if (op.kind == OP_H2D)
        op.src_memory = task->host_memory;
    else if (op.kind == OP_D2H)
        op.dst_memory = task->host_memory;
    emitter->sink->op(emitter->sink, &op);
}

static struct call_detail detail_of(const struct emitter *emitter, uint32_t step)
{
    const struct timeline *timeline = emitter->model->timeline;
    const struct call_detail *recorded =
        timeline_detail(timeline, emitter->graph->steps.items[step].call);
    struct call_detail detail =
        call_detail_for(timeline_process(timeline, model_call(emitter->model, step)), step + 1);
    if (recorded) {
        detail.site = recorded->site;
        detail.bytes = recorded->bytes;
    }
    return detail;
}

/* An event is named by the task that records it. */
static void emit_marker(const struct emitter *emitter, uint32_t index)
{
    const struct task *task = &emitter->graph->tasks.items[index];
    struct call_detail detail = detail_of(emitter, task->step);
    detail.stream = emitter->streams[task->stream];
    detail.event = task->kind == TASK_RECORD ? index : task->awaited;
    emitter->sink->detail(emitter->sink, &detail);
}

static void emit_call(const struct emitter *emitter, uint32_t index)
{
    const struct step *step = &emitter->graph->steps.items[index];
    struct call call = *model_call(emitter->model, index);
    call.start_ns = emitter->schedule.steps[index].start_ns;
    call.end_ns = emitter->schedule.steps[index].end_ns;
    call.correlation = index + 1;
    call.flags &= ~CALL_HAS_DETAIL;
    emitter->sink->call(emitter->sink, &call);
    struct call_detail detail = detail_of(emitter, index);
    detail.stream = step->wait == WAIT_STREAM ? emitter->streams[step->target] : NONE;
    detail.event = step->wait == WAIT_EVENT ? step->target : NONE;
    detail.lane = step->wait == WAIT_LANE ? step->target : NONE;
    if ((detail.stream & detail.event & detail.lane & detail.site) != NONE || detail.bytes)
        emitter->sink->detail(emitter->sink, &detail);
}

/* A moment on a thread keeps its place between the calls on either side of it. */
static int64_t predicted_time(const struct emitter *emitter, const step_list *steps, int64_t at_ns)
{
    const struct model *model = emitter->model;
    size_t next;
    SEARCH_FIRST(next, steps->count, model_call(model, steps->items[next])->start_ns < at_ns);
    struct span was = {0, model->timeline->wall_ns}, now = {0, emitter->total_ns};
    if (next > 0) {
        was.start_ns = model_window_time(model, model_call(model, steps->items[next - 1])->end_ns);
        now.start_ns = emitter->schedule.steps[steps->items[next - 1]].end_ns;
    }
    if (next < steps->count) {
        was.end_ns = model_window_time(model, model_call(model, steps->items[next])->start_ns);
        now.end_ns = emitter->schedule.steps[steps->items[next]].start_ns;
    }
    int64_t into_ns = model_window_time(model, at_ns) - was.start_ns;
    if (into_ns <= 0 || was.end_ns <= was.start_ns)
        return now.start_ns;
    return now.start_ns + (int64_t)((double)into_ns / (double)(was.end_ns - was.start_ns) *
                                    (double)(now.end_ns - now.start_ns));
}

static void emit_ranges(const struct emitter *emitter)
{
    const struct timeline *timeline = emitter->model->timeline;
    step_list *steps = memory_zeroed(timeline->catalog->threads.count, sizeof *steps);
    for (uint32_t i = 0; i < emitter->graph->steps.count && timeline->ranges.count; i++)
        if (emitter->graph->steps.items[i].call != NONE)
            array_push(&steps[model_call(emitter->model, i)->thread], i);
    array_each (recorded, &timeline->ranges) {
        struct range range = *recorded;
        if (range.kind != RANGE_USER && range.kind != RANGE_OPERATOR)
            continue;
        range.start_ns = predicted_time(emitter, &steps[range.thread], recorded->start_ns);
        range.end_ns = predicted_time(emitter, &steps[range.thread], recorded->end_ns);
        emitter->sink->range(emitter->sink, &range);
    }
    for (size_t i = 0; i < timeline->catalog->threads.count; i++)
        array_free(&steps[i]);
    free(steps);
}

void predicted_emit(const struct editor *editor, struct sink *sink)
{
    const struct graph *graph = &editor->graph;
    struct emitter emitter = {.model = editor->model, .graph = graph, .sink = sink};
    emitter.total_ns = simulate(graph, &editor->machine, &emitter.schedule);
    emitter.streams = indexes_new(graph->streams.count);
    describe_run(&emitter);
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        if (graph->steps.items[step].call != NONE &&
            !(graph->steps.items[step].flags & STEP_REMOVED))
            emit_call(&emitter, step);
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++)
            if (!(graph->tasks.items[task].flags & TASK_REMOVED))
                (graph->tasks.items[task].kind == TASK_OP ? emit_op : emit_marker)(&emitter, task);
    }
    emit_ranges(&emitter);
    schedule_free(&emitter.schedule);
    free(emitter.streams);
}
