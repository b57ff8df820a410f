/* Turns calls into steps and operations into tasks, in the order that they were issued. */
#include "base/heap.h"
#include "base/parallel.h"
#include "base/search.h"
#include "replay/rebuild.h"

enum {
    MAX_PREFETCHES_TRIED = 64
};

struct builder {
    struct history history;
    uint32_t *first_op, *next_op; /* a list for each call */
    min_heap orphans;             /* operations with no call, by when they must have been issued */
    uint32_t *delays_ns;          /* see rebuild_order() */
    min_heap delayed;             /* calls that have begun, by when they issue their work */
    size_t next_started;          /* operation */
    ARRAY(uint32_t) prefetches;   /* calls */
};

/* Migration records carry no correlation id, so a prefetch goes with the latest call for one. */
static uint32_t issuing_call(const struct builder *builder, const struct op *op)
{
    const struct timeline *timeline = builder->history.model->timeline;
    if (op->call != NONE || !(op->flags & OP_PREFETCH))
        return op->call;
    const uint32_t *calls = builder->prefetches.items;
    size_t end;
    SEARCH_FIRST(end, builder->prefetches.count,
                 timeline->calls.items[calls[end]].start_ns <= op->start_ns);
    for (size_t i = end; i-- > 0 && end - i <= MAX_PREFETCHES_TRIED;)
        if (timeline_process(timeline, &timeline->calls.items[calls[i]]) ==
            catalog_lane_of(timeline->catalog, op->stream)->process)
            return calls[i];
    return NONE;
}

static void list_prefetches(struct builder *builder)
{
    const struct timeline *timeline = builder->history.model->timeline;
    for (uint32_t i = 0; i < timeline->calls.count; i++)
        if (timeline->calls.items[i].kind == CALL_PREFETCH &&
            !(timeline->calls.items[i].flags & CALL_NESTED))
            array_push(&builder->prefetches, i);
}

/* An operation with no call was issued before it started, and before the next in its stream. */
static void group_ops_by_call(void *context)
{
    struct builder *builder = context;
    const struct timeline *timeline = builder->history.model->timeline;
    builder->first_op = indexes_new(timeline->calls.count);
    builder->next_op = indexes_new(timeline->ops.count);
    list_prefetches(builder);
    int64_t *next_issue_ns = memory_zeroed(timeline->catalog->streams.count, sizeof(int64_t));
    for (size_t i = 0; i < timeline->catalog->streams.count; i++)
        next_issue_ns[i] = INT64_MAX;
    for (uint32_t i = (uint32_t)timeline->ops.count; i-- > 0;) {
        const struct op *op = &timeline->ops.items[i];
        if (op_kind_is_migration(op->kind) && !(op->flags & OP_PREFETCH))
            continue;
        int64_t *issue_ns = &next_issue_ns[op->stream];
        uint32_t call = issuing_call(builder, op);
        if (call == NONE) {
            *issue_ns = min_ns(*issue_ns, op->start_ns);
            heap_push(&builder->orphans, *issue_ns, i);
        } else {
            *issue_ns = timeline->calls.items[call].start_ns;
            builder->next_op[i] = builder->first_op[call];
            builder->first_op[call] = i;
        }
    }
    free(next_issue_ns);
}

static uint32_t add_task(struct graph *graph, enum task_kind kind, uint32_t subject,
                         uint32_t stream)
{
    graph_add_task(graph, (struct task){.op = subject,
                                        .step = (uint32_t)graph->steps.count - 1,
                                        .stream = stream,
                                        .queue = NO_QUEUE,
                                        .kind = kind});
    return (uint32_t)graph->tasks.count - 1;
}

static void add_op(struct builder *builder, uint32_t index)
{
    struct model *model = builder->history.model;
    const struct op *op = &model->timeline->ops.items[index];
    add_task(&model->graph, TASK_OP, index, op->stream);
    struct task *task = array_last(&model->graph.tasks);
    task->op_kind = op->kind;
    task->flags = op->flags & OP_IN_GRAPH ? TASK_IN_GRAPH : 0;
    task->work_ns = (float)model_length_ns(model, op->start_ns, op->end_ns);
    if (task_crosses_link(task))
        task->host_memory = op_host_memory(op);
    if (op->kind == OP_KERNEL && op->name != NONE && !builder->history.launched[op->name]) {
        builder->history.launched[op->name] = true;
        array_last(&model->graph.steps)->flags |= STEP_FIRST_LAUNCH;
    }
}

static void add_edge_if_obeyed(struct model *model, uint32_t from, uint32_t to)
{
    if (model->graph.tasks.items[from].stream != model->graph.tasks.items[to].stream &&
        model_op(model, from)->end_ns <= model_op(model, to)->start_ns)
        array_push(&model->graph.task_edges, (struct edge){from, to, EDGE_EVENT});
}

/* Where a trace does not say what a stream waited for, the usual pattern is tried against it: the
 * thread's next operation follows the one before the thread's latest event record. */
static void add_implied_edges(struct builder *builder, struct thread_history *thread, uint32_t task)
{
    struct model *model = builder->history.model;
    const struct task *tasks = model->graph.tasks.items;
    if (thread->awaited_task != NONE)
        add_edge_if_obeyed(model, thread->awaited_task, task);
    bool staged_peer_copy = task && tasks[task - 1].step == tasks[task].step &&
                            task_is(&tasks[task - 1], OP_D2H) && task_is(&tasks[task], OP_H2D);
    if (staged_peer_copy)
        add_edge_if_obeyed(model, task - 1, task);
    /* A prefetch is recorded apart from the stream that it was issued to. */
    thread->awaited_task = op_kind_is_migration(tasks[task].op_kind) ? task : NONE;
}

static void add_event_task(struct builder *builder, const struct call *call,
                           const struct call_detail *detail)
{
    struct history *history = &builder->history;
    struct thread_history *thread = &history->threads[call->thread];
    bool known = detail && detail->stream != NONE && detail->event != NONE;
    uint64_t key = known ? map_key(detail->process, detail->event) : 0;
    if (call->kind == CALL_EVENT_RECORD) {
        thread->recorded_task = thread->last_op_task;
        if (known)
            map_put(&history->events, key,
                    add_task(&history->model->graph, TASK_RECORD, NONE, detail->stream));
        return;
    }
    uint32_t record = known ? map_get(&history->events, key) : NONE;
    if (record != NONE)
        add_task(&history->model->graph, TASK_AWAIT, record, detail->stream);
    else if (!known)
        thread->awaited_task = thread->recorded_task;
}

static void remember_tasks(struct history *history, uint32_t first_task, uint32_t thread)
{
    struct model *model = history->model;
    for (uint32_t i = first_task; i < model->graph.tasks.count; i++) {
        const struct task *task = &model->graph.tasks.items[i];
        struct stream_history *stream = &history->streams[task->stream];
        stream->tail = i;
        if (task->kind != TASK_OP)
            continue;
        struct lane_history *lane = &history->lanes[graph_lane(&model->graph, task)];
        model->task_of_op[task->op] = i;
        stream->end_ns = max_ns(stream->end_ns, model_op(model, i)->end_ns);
        if (stream->end_ns > lane->end_ns) {
            lane->end_ns = stream->end_ns;
            lane->last_task = i;
        }
        lane->last_thread = thread;
        lane->waited_for = false;
        lane->outstanding++;
        if (thread != NONE)
            history->threads[thread].last_op_task = i;
    }
}

static void count_started(struct builder *builder, int64_t now_ns)
{
    const struct timeline *timeline = builder->history.model->timeline;
    for (; builder->next_started < timeline->ops.count; builder->next_started++) {
        const struct op *op = &timeline->ops.items[builder->next_started];
        if (op->start_ns >= now_ns)
            break;
        struct lane_history *lane = &builder->history.lanes[timeline_lane(timeline, op)];
        lane->outstanding -= lane->outstanding && !op_kind_is_migration(op->kind);
    }
}

static void add_call(struct builder *builder, uint32_t index)
{
    struct model *model = builder->history.model;
    const struct call *call = &model->timeline->calls.items[index];
    uint32_t first_task = (uint32_t)model->graph.tasks.count;
    array_push(&model->graph.steps, (struct step){.call = index, .target = NONE});
    for (uint32_t op = builder->first_op[index]; op != NONE; op = builder->next_op[op]) {
        add_op(builder, op);
        add_implied_edges(builder, &builder->history.threads[call->thread],
                          (uint32_t)model->graph.tasks.count - 1);
    }
    if ((call->kind == CALL_EVENT_RECORD || call->kind == CALL_STREAM_WAIT) &&
        !(call->flags & CALL_FAILED))
        add_event_task(builder, call, timeline_detail(model->timeline, index));
    count_started(builder, call->start_ns);
    rebuild_wait(&builder->history, first_task);
    remember_tasks(&builder->history, first_task, call->thread);
}

static void add_orphans_until(struct builder *builder, int64_t now_ns)
{
    struct graph *graph = &builder->history.model->graph;
    while (builder->orphans.count && builder->orphans.items[0].key <= now_ns) {
        array_push(&graph->steps, (struct step){.call = NONE, .target = NONE});
        add_op(builder, heap_pop(&builder->orphans).value);
        remember_tasks(&builder->history, (uint32_t)graph->tasks.count - 1, NONE);
    }
}

static void add_delayed_until(struct builder *builder, int64_t now_ns)
{
    while (builder->delayed.count && builder->delayed.items[0].key <= now_ns)
        add_call(builder, heap_pop(&builder->delayed).value);
}

static void add_calls(struct builder *builder)
{
    const struct timeline *timeline = builder->history.model->timeline;
    for (uint32_t i = 0; i < timeline->calls.count; i++) {
        const struct call *call = &timeline->calls.items[i];
        if (call->flags & CALL_NESTED)
            continue;
        add_delayed_until(builder, call->start_ns);
        add_orphans_until(builder, call->start_ns);
        uint32_t delay_ns = builder->delays_ns ? builder->delays_ns[i] : 0;
        if (delay_ns == 0)
            add_call(builder, i);
        else
            heap_push(&builder->delayed, call->start_ns + delay_ns, i);
    }
    add_delayed_until(builder, INT64_MAX);
    add_orphans_until(builder, INT64_MAX);
}

static void start_history(struct history *history, struct model *model)
{
    const struct catalog *catalog = model->timeline->catalog;
    *history = (struct history){
        .model = model,
        .threads = memory_zeroed(catalog->threads.count, sizeof *history->threads),
        .streams = memory_zeroed(catalog->streams.count, sizeof *history->streams),
        .lanes = memory_zeroed(catalog->lanes.count, sizeof *history->lanes),
        .first_lane = indexes_new(catalog->processes.count),
        .launched = memory_zeroed(catalog->names.count, sizeof *history->launched),
    };
    for (size_t i = 0; i < catalog->threads.count; i++)
        history->threads[i] = (struct thread_history){NONE, NONE, NONE, NONE};
    for (size_t i = 0; i < catalog->streams.count; i++)
        history->streams[i].tail = NONE;
    for (uint32_t i = 0; i < catalog->lanes.count; i++) {
        uint32_t *first = &history->first_lane[catalog->lanes.items[i].process];
        history->lanes[i] =
            (struct lane_history){.last_task = NONE, .next = *first, .waited_for = true};
        *first = i;
    }
}

static void end_history(struct history *history)
{
    free(history->threads);
    free(history->streams);
    free(history->lanes);
    free(history->first_lane);
    free(history->launched);
    map_free(&history->events);
}

static void order_calls(void *context)
{
    struct builder *builder = context;
    builder->delays_ns = rebuild_order(builder->history.model->timeline);
}

void rebuild_program(struct model *model)
{
    const struct timeline *timeline = model->timeline;
    struct builder builder = {0};
    start_history(&builder.history, model);
    model->task_of_op = indexes_new(timeline->ops.count);
    array_each (stream, &timeline->catalog->streams)
        array_push(&model->graph.streams, (struct graph_stream){stream->lane, stream->kind});
    parallel_both(&builder, group_ops_by_call, order_calls);
    array_reserve(&model->graph.steps, timeline->calls.count + builder.orphans.count);
    array_reserve(&model->graph.tasks, timeline->ops.count + timeline->details.count);
    add_calls(&builder);
    end_history(&builder.history);
    free(builder.first_op);
    free(builder.next_op);
    free(builder.delays_ns);
    array_free(&builder.orphans);
    array_free(&builder.delayed);
    array_free(&builder.prefetches);
}
