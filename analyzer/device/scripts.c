/* A call that is made for real costs what it costs here. Any other takes its recorded time. */
#include "device/scripts.h"

#include <math.h>

#include "device/writer.h"
#include "replay/machine.h"

enum {
    MAX_HOOK_NS = 500,
};

static void append(struct writer *writer, struct action action)
{
    struct author *author = author_of(writer);

    action.delay_ns = (float)author->pending_ns;
    array_push(&writer->plan->scripts.items[writer->script].actions, action);
    author->pending_ns = 0;
    author->open_graph = NONE;
}

void writer_follow(struct writer *writer, struct position position)
{
    if (position.script != writer->script)
        append(writer, (struct action){
                           .kind = ACTION_FOLLOW, NONE, .script = position.script, position.count});
}

/* Only another thread can get to a lane before its opener has made it. */
static void use_lane(struct writer *writer, uint32_t lane)
{
    uint64_t key = map_key(writer->script, lane);

    writer->first_steps[lane] = 0;
    if (writer->plan->lanes.items[lane].opener == NONE ||
        map_get(&writer->followed_openers, key) != NONE)
        return;
    map_put(&writer->followed_openers, key, 0);
    writer_follow(writer, writer->opened[lane]);
}

void writer_emit(struct writer *writer, enum action_kind kind, uint32_t lane, uint32_t stream,
                 uint32_t index)
{
    if (lane != NONE) {
        use_lane(writer, lane);
        author_of(writer)->lane = lane;
    }
    append(writer, (struct action){.kind = kind, lane, .stream = stream, index});
}

void writer_emit_on_stream(struct writer *writer, enum action_kind kind, uint32_t stream,
                           uint32_t index)
{
    writer_emit(writer, kind, writer->graph->streams.items[stream].lane, stream, index);
}

/* Until it issues something, a thread is taken to be in the lane of its first task. */
static void choose_script(struct writer *writer, uint32_t thread)
{
    writer->script = map_get(&writer->script_of_thread, thread);
    if (writer->script != NONE)
        return;

    uint32_t lane = map_get(&writer->first_lanes, thread);
    if (lane == NONE)
        for (lane = 0; !has_work(writer, lane);)
            lane++;
    writer->script = writer->authors.count;
    map_put(&writer->script_of_thread, thread, writer->script);
    array_push(&writer->authors, (struct author){.lane = lane, .open_graph = NONE});
    array_push(&writer->plan->scripts, (struct script){0});
}

/* A launch that waited for room in the queue will do so again by itself. */
static bool waits_for_task(const struct graph *graph, uint32_t index)
{
    const struct step *step = &graph->steps.items[index];

    if (step->flags & STEP_REMOVED || step->target == NONE)
        return false;
    return step->wait == WAIT_EVENT ||
           (step->wait == WAIT_TASK && graph_own_task(graph, index) == NONE);
}

/* Made asynchronously, a pageable copy still holds its thread, unless it is a small upload. */
static bool waits_by_itself(const struct graph *graph, const struct task *copy)
{
    return task_is(copy, OP_H2D) ? task_is_staged(graph, copy - graph->tasks.items)
                                 : copy->host_memory == MEMORY_PAGEABLE;
}

/* Returns whether the step makes a call that waits. */
static bool write_wait(struct writer *writer, uint32_t index, const struct task *last)
{
    const struct step *step = &writer->graph->steps.items[index];
    uint32_t event;

    if (step->wait == WAIT_OWN && last && !waits_by_itself(writer->graph, last))
        writer_emit_on_stream(writer, ACTION_WAIT_STREAM, last->stream, NONE);
    else if (step->wait == WAIT_STREAM && writer->plan->streams.items[step->target].lane != NONE)
        writer_emit_on_stream(writer, ACTION_WAIT_STREAM, step->target, NONE);
    else if (waits_for_task(writer->graph, index) &&
             (event = writer_reach_event(writer, step->target)) != NONE)
        writer_emit(writer, ACTION_WAIT_EVENT, writer->plan->event_lanes.items[event], NONE, event);
    else if (step->wait == WAIT_LANE && has_work(writer, step->target))
        writer_emit(writer, ACTION_WAIT_LANE, step->target, NONE, NONE);
    else
        return false;
    return true;
}

/* A small cudaMemcpy returns before its upload runs, yet costs more than an asynchronous call. */
static bool returns_early(const struct graph *graph, const struct step *step)
{
    return step->wait != WAIT_OWN && graph->timeline->calls.items[step->call].kind == CALL_COPY &&
           !(step->flags & (STEP_CREATES_CONTEXT | STEP_STARTS_DRIVER));
}

/* Such uploads, and staged copies, whose pace depends on what of the program's data is in the CPU's
 * caches, are made for real and then held to the recorded pace. Returns whether the step is one. */
static bool write_paced_copy(struct writer *writer, uint32_t index)
{
    const struct graph *graph = writer->graph;
    const struct step *step = &graph->steps.items[index];

    if (graph_first_task(graph, index + 1) != writer->next_task + 1)
        return false;

    const struct task *task = &graph->tasks.items[writer->next_task];
    if (!task_crosses_link(task) || task->flags & TASK_REMOVED)
        return false;

    bool staged = step->wait == WAIT_OWN && task_is_staged(graph, writer->next_task);
    if (!staged && !returns_early(graph, step))
        return false;
    if (step->wait == WAIT_NONE)
        writer_emit(writer, ACTION_PAUSE, NONE, NONE, NONE);
    else
        writer_emit_on_stream(writer, ACTION_WAIT_STREAM, task->stream, NONE);
    write_tasks(writer, index);
    author_of(writer)->pending_ns = step->issue_ns + (staged ? task->work_ns : 0) + step->return_ns;
    writer_emit(writer, ACTION_HOLD, NONE, NONE, NONE);
    return true;
}

static void write_call(struct writer *writer, uint32_t index)
{
    const struct step *step = &writer->graph->steps.items[index];
    bool real = write_new_context(writer, index);
    bool initializes =
        !real && step->flags & (STEP_LOADS_CODE | STEP_STARTS_DRIVER | STEP_CREATES_CONTEXT);

    if (initializes)
        author_of(writer)->pending_ns += step->issue_ns;

    const struct task *last = write_tasks(writer, index);
    enum call_kind kind = writer->timeline->calls.items[step->call].kind;

    if (!last && !real && !initializes && write_memory_call(writer, step))
        return;
    bool waits = write_wait(writer, index, last);
    real |= last || (waits && (api_synchronizes(kind) || kind == CALL_QUERY));
    if (initializes || !real)
        author_of(writer)->pending_ns += (initializes ? 0 : step->issue_ns) + step->return_ns;
}

/* Notes where the script stands, if another follows the step by this kind of edge. */
static void mark_position(struct writer *writer, uint32_t step, enum edge_kind kind)
{
    if (!(writer->followed[step] & 1u << kind))
        return;
    if (author_of(writer)->pending_ns > 0)
        writer_emit(writer, ACTION_PAUSE, NONE, NONE, NONE);
    map_put(&writer->marks, map_key(step, kind), writer->positions.count);
    array_push(&writer->positions, position_of(writer));
}

static void write_step(struct writer *writer, uint32_t index)
{
    const struct graph *graph = writer->graph;
    const struct step *step = &graph->steps.items[index];

    choose_script(writer, graph_thread(graph, step));
    for (size_t i = edges_find(&graph->hand_offs, index);
         i < graph->hand_offs.count && graph->hand_offs.items[i].to == index; i++) {
        const struct edge *edge = &graph->hand_offs.items[i];
        uint32_t mark = map_get(&writer->marks, map_key(edge->from, edge->kind));

        if (mark < writer->positions.count)
            writer_follow(writer, writer->positions.items[mark]);
    }
    author_of(writer)->pending_ns += fmaxf(0, step->gap_ns - writer->hook_ns);
    if (step->call == NONE)
        writer_emit(writer, ACTION_UNTIL, NONE, NONE, NONE);
    mark_position(writer, index, EDGE_TOGETHER);
    if (step->call == NONE || step->flags & STEP_REMOVED)
        write_tasks(writer, index);
    else if (!write_paced_copy(writer, index))
        write_call(writer, index);
    mark_position(writer, index, EDGE_HAND_OFF);
}

static void mark_waits(struct writer *writer)
{
    const struct graph *graph = writer->graph;

    writer->is_awaited = memory_zeroed(graph->tasks.count, sizeof(bool));
    writer->followed = memory_zeroed(graph->steps.count, sizeof *writer->followed);
    array_each (task, &graph->tasks)
        if (task->kind == TASK_AWAIT && task->awaited != NONE && !(task->flags & TASK_REMOVED))
            writer->is_awaited[task->awaited] = true;
    for (uint32_t step = 0; step < graph->steps.count; step++)
        if (waits_for_task(graph, step))
            writer->is_awaited[graph->steps.items[step].target] = true;
    array_each (edge, &graph->task_edges)
        writer->is_awaited[edge->from] |= edge_needs_event(graph, edge);
    array_each (edge, &graph->hand_offs)
        writer->followed[edge->from] |= 1u << edge->kind;
}

/* Part of what a profiler adds to each call falls outside the call's record, and so into the gaps.
 * A program alone gets from one call to the next in no time, so the shortest gap shows that part.
 */
static float profiler_hook_ns(const struct timeline *timeline)
{
    const struct call *calls = timeline->calls.items;
    int64_t shortest_ns = MAX_HOOK_NS;

    for (size_t i = 1; i < timeline->calls.count; i++)
        if (calls[i].thread == calls[i - 1].thread && calls[i].start_ns >= calls[i - 1].end_ns)
            shortest_ns = min_ns(shortest_ns, calls[i].start_ns - calls[i - 1].end_ns);
    return timeline->catalog->origin == ORIGIN_RECORDED ? (float)shortest_ns : 0;
}

static void find_first_uses(struct writer *writer)
{
    const struct graph *graph = writer->graph;

    writer->first_steps = memory_zeroed(writer->plan->lanes.count, sizeof *writer->first_steps);
    writer->opened = memory_zeroed(writer->plan->lanes.count, sizeof *writer->opened);
    for (size_t i = graph->tasks.count; i-- > 0;) {
        const struct task *task = &graph->tasks.items[i];

        if (task->flags & TASK_REMOVED)
            continue;
        writer->first_steps[graph_lane(graph, task)] = task->step;
        map_put(&writer->first_lanes, graph_thread(graph, &graph->steps.items[task->step]),
                graph_lane(graph, task));
    }
}

static void free_writer(struct writer *writer)
{
    struct map *maps[] = {
        &writer->script_of_thread, &writer->first_lanes, &writer->marks,
        &writer->events,           &writer->idle_events, &writer->nodes,
        &writer->last_nodes,       &writer->live_blocks, &writer->followed_openers};

    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(writer->is_awaited);
    free(writer->followed);
    free(writer->first_steps);
    free(writer->opened);
    array_free(&writer->authors);
    array_free(&writer->positions);
    array_free(&writer->event_positions);
    array_free(&writer->older_blocks);
}

void scripts_write(const struct graph *graph, bool allocate, struct plan *plan)
{
    struct writer writer = {graph, graph->timeline, plan, .allocate = allocate,
                            .hook_ns = profiler_hook_ns(graph->timeline)};

    mark_waits(&writer);
    find_first_uses(&writer);
    for (uint32_t step = 0; step < graph->steps.count; step++)
        write_step(&writer, step);
    for (writer.script = 0; writer.script < writer.authors.count; writer.script++)
        if (author_of(&writer)->pending_ns > 0)
            writer_emit(&writer, ACTION_PAUSE, NONE, NONE, NONE);
    free_writer(&writer);
}
