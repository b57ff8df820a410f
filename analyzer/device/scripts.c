/* A call that is made for real costs what it costs here. Any other takes its recorded time. */
#include "device/scripts.h"

#include <math.h>

#include "base/map.h"
#include "replay/machine.h"

enum {
    MAX_LOOK = 1024, /* through neighbouring calls and actions, which keeps planning linear */
    MAX_HOOK_NS = 500,
};

/* A script being written. */
struct author {
    double pending_ns; /* host time that the next action must let pass first */
    uint32_t lane;
    uint32_t open_graph; /* that its last action launches, or NONE */
    uint32_t graph_stream;
};

struct position {
    uint32_t script, count;
};

struct writer {
    const struct graph *graph;
    const struct timeline *timeline;
    struct plan *plan;
    bool allocate;
    float hook_ns;
    uint32_t script; /* of the current step */
    ARRAY(struct author) authors;
    struct map script_of_thread, first_lanes;
    bool *is_awaited;  /* by task */
    uint8_t *followed; /* by step: a bit for each enum edge_kind that leaves it */
    struct map marks;  /* (step, enum edge_kind) -> positions */
    struct map events; /* awaited task -> event */
    ARRAY(struct position) positions, event_positions;
    struct map idle_events;       /* lane -> the event for records that nothing awaits */
    struct map nodes;             /* (graph, task) -> node */
    struct map last_nodes;        /* (graph, stream) -> node */
    struct map live_blocks;       /* block_key() -> the newest such block */
    ARRAY(uint32_t) older_blocks; /* by block: the live one before it with that key, or NONE */
    size_t next_task;
};

static struct author *author_of(struct writer *writer)
{
    return &writer->authors.items[writer->script];
}

static struct position position_of(const struct writer *writer)
{
    return (struct position){writer->script,
                             writer->plan->scripts.items[writer->script].actions.count};
}

static void emit(struct writer *writer, enum action_kind kind, uint32_t lane, uint32_t stream,
                 uint32_t index)
{
    struct author *author = author_of(writer);

    array_push(&writer->plan->scripts.items[writer->script].actions,
               (struct action){(float)author->pending_ns, kind, lane, {stream}, index});
    author->pending_ns = 0;
    author->open_graph = NONE;
    if (lane != NONE)
        author->lane = lane;
}

static void emit_on_stream(struct writer *writer, enum action_kind kind, uint32_t stream,
                           uint32_t index)
{
    emit(writer, kind, writer->graph->streams.items[stream].lane, stream, index);
}

static void follow(struct writer *writer, struct position position)
{
    if (position.script != writer->script)
        emit(writer, ACTION_FOLLOW, NONE, position.script, position.count);
}

static bool has_work(const struct writer *writer, uint32_t lane)
{
    return lane < writer->plan->lanes.count && writer->plan->lanes.items[lane].gpu >= 0;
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

static void record(struct writer *writer, uint32_t task, uint32_t stream)
{
    uint32_t lane = writer->graph->streams.items[stream].lane;
    bool awaited = writer->is_awaited[task];
    uint32_t event = awaited ? NONE : map_get(&writer->idle_events, lane);

    if (event == NONE) {
        event = writer->plan->event_lanes.count;
        array_push(&writer->plan->event_lanes, lane);
        array_push(&writer->event_positions, (struct position){0});
        map_put(awaited ? &writer->events : &writer->idle_events, awaited ? task : lane, event);
    }
    emit_on_stream(writer, ACTION_RECORD, stream, event);
    writer->event_positions.items[event] = position_of(writer);
}

/* The event recorded for a task, or NONE. Waiting for one that another thread has yet to record
 * would wait for nothing, so the script first waits for that thread. */
static uint32_t reach_event(struct writer *writer, uint32_t task)
{
    uint32_t event = map_get(&writer->events, task);

    if (event < writer->event_positions.count)
        follow(writer, writer->event_positions.items[event]);
    return event;
}

static void await(struct writer *writer, uint32_t task, uint32_t stream)
{
    uint32_t event = reach_event(writer, task);

    if (event != NONE)
        emit_on_stream(writer, ACTION_AWAIT, stream, event);
}

/* The pool of a lane on the catalog's GPU; the task's own lane if that will do, or if none does. */
static uint32_t pool_on_gpu(const struct writer *writer, uint32_t own_lane, uint32_t gpu)
{
    const struct lane *lanes = writer->timeline->catalog->lanes.items;

    for (uint32_t lane = 0; lanes[own_lane].gpu != gpu && lane < writer->plan->lanes.count; lane++)
        if (lanes[lane].gpu == gpu && has_work(writer, lane))
            return POOL_FIRST_LANE + lane;
    return POOL_FIRST_LANE + own_lane;
}

static struct plan_op kernel_for(const struct writer *writer, const struct task *task)
{
    const struct op *op = &writer->timeline->ops.items[task->op];
    struct plan_op kernel = {OP_KERNEL, .duration_ns = task->work_ns, .blocks = 1, .threads = 1};

    if (task->flags & TASK_FILLS_GPU) {
        kernel.blocks = 0;
        if (task->work_ns > 0)
            kernel.idle_share =
                1 - (float)machine_packed_work_ns(writer->graph, task) / task->work_ns;
    } else if (op->shape != NONE) {
        const struct shape *shape = &writer->timeline->catalog->shapes.items[op->shape];
        double blocks = (double)shape->grid[0] * shape->grid[1] * shape->grid[2];

        kernel.blocks = blocks < 1 ? 1 : blocks > INT32_MAX ? INT32_MAX : (uint32_t)blocks;
        kernel.threads = shape->block[0] * shape->block[1] * shape->block[2];
    }
    return kernel;
}

/* A peer copy that an edit made out of an upload comes from the GPU whose work it follows. */
static uint32_t source_gpu(const struct graph *graph, uint32_t task)
{
    const struct op *op = &graph->timeline->ops.items[graph->tasks.items[task].op];
    const edge_list *edges = &graph->task_edges;
    uint32_t gpu = op->src_gpu;

    for (size_t i = edges_find(edges, task); i < edges->count && edges->items[i].to == task; i++)
        if (op->kind == OP_H2D && edges->items[i].kind == EDGE_KEEP_ORDER)
            gpu = graph_gpu(graph, &graph->tasks.items[edges->items[i].from]);
    return gpu;
}

static struct plan_op transfer_for(const struct writer *writer, uint32_t index)
{
    const struct task *task = &writer->graph->tasks.items[index];
    const struct op *op = &writer->timeline->ops.items[task->op];
    uint32_t lane = graph_lane(writer->graph, task);
    uint32_t host = task->host_memory == MEMORY_PAGEABLE ? POOL_PAGEABLE : POOL_PINNED;
    uint64_t bytes = graph_task_bytes(writer->graph, index);
    struct plan_op transfer = {task->op_kind, .bytes = bytes ? bytes : 1,
                               .from_pool = POOL_FIRST_LANE + lane,
                               .to_pool = POOL_FIRST_LANE + lane};

    if (op_kind_is_upload(task->op_kind) || task->op_kind == OP_H2H)
        transfer.from_pool = host;
    if (op_kind_is_download(task->op_kind) || task->op_kind == OP_H2H)
        transfer.to_pool = host;
    if (op_kind_is_peer(task->op_kind)) {
        transfer.from_pool = pool_on_gpu(writer, lane, source_gpu(writer->graph, index));
        transfer.to_pool = pool_on_gpu(writer, lane, op->dst_gpu);
    }
    return transfer;
}

/* The nodes of one launch are one graph, and so are launches that an edit folded into it. */
static bool joins_open_graph(struct writer *writer, const struct task *task, bool starts_step)
{
    const struct author *author = author_of(writer);

    if (!(task->flags & TASK_IN_GRAPH) || author->open_graph == NONE ||
        author->lane != graph_lane(writer->graph, task))
        return false;
    bool folded = !(writer->timeline->ops.items[task->op].flags & OP_IN_GRAPH);
    return !starts_step || (folded && task->stream == author->graph_stream);
}

static void add_graph_edge(struct plan_graph *graph, uint32_t from, uint32_t to)
{
    if (from == NONE)
        return;
    /* CUDA refuses an edge twice. Those into `to` are the last ones added. */
    for (size_t i = graph->edges.count; i > 0 && graph->edges.items[i - 1] == to; i -= 2)
        if (graph->edges.items[i - 2] == from)
            return;
    array_push(&graph->edges, from);
    array_push(&graph->edges, to);
}

static void add_node(struct writer *writer, uint32_t index, uint32_t op, bool starts_step)
{
    const struct task *task = &writer->graph->tasks.items[index];
    struct author *author = author_of(writer);
    const edge_list *edges = &writer->graph->task_edges;
    struct plan *plan = writer->plan;

    if (!joins_open_graph(writer, task, starts_step)) {
        if (starts_step || author->lane != graph_lane(writer->graph, task))
            author->graph_stream = task->stream;
        emit_on_stream(writer, ACTION_GRAPH, author->graph_stream, plan->graphs.count);
        author->open_graph = plan->graphs.count;
        array_push(&plan->graphs, (struct plan_graph){.lane = author->lane});
    }

    uint32_t id = author->open_graph;
    struct plan_graph *graph = &plan->graphs.items[id];
    uint32_t node = graph->ops.count;

    array_push(&graph->ops, op);
    add_graph_edge(graph, map_get(&writer->last_nodes, map_key(id, task->stream)), node);
    for (size_t i = edges_find(edges, index); i < edges->count && edges->items[i].to == index; i++)
        add_graph_edge(graph, map_get(&writer->nodes, map_key(id, edges->items[i].from)), node);
    map_put(&writer->last_nodes, map_key(id, task->stream), node);
    map_put(&writer->nodes, map_key(id, index), node);
}

/* Streams and graphs keep their own order. */
static bool needs_event(const struct graph *graph, const struct edge *edge)
{
    const struct task *from = &graph->tasks.items[edge->from], *to = &graph->tasks.items[edge->to];

    return from->stream != to->stream &&
           !(from->flags & to->flags & TASK_IN_GRAPH && from->step == to->step);
}

/* Moves the script's last op ahead of those just issued to other streams. Delays stay in place. */
static void move_ahead(struct script *script)
{
    struct action *at = array_last(&script->actions), moved = *at;

    for (int passed = 0; passed < MAX_LOOK && at > script->actions.items &&
                         at[-1].kind == ACTION_ISSUE && at[-1].stream != moved.stream;
         passed++, at--) {
        float delay_ns = at->delay_ns;

        *at = at[-1];
        at->delay_ns = delay_ns;
    }
    moved.delay_ns = at->delay_ns;
    *at = moved;
}

static void write_task(struct writer *writer, uint32_t index, bool starts_step)
{
    const struct graph *graph = writer->graph;
    const struct task *task = &graph->tasks.items[index];
    uint32_t stream = task->stream;

    for (size_t i = edges_find(&graph->task_edges, index);
         i < graph->task_edges.count && graph->task_edges.items[i].to == index; i++)
        if (needs_event(graph, &graph->task_edges.items[i]))
            await(writer, graph->task_edges.items[i].from, stream);

    if (task->kind == TASK_AWAIT) {
        await(writer, task->awaited, stream);
    } else if (task->kind == TASK_OP) {
        uint32_t op = writer->plan->ops.count;

        array_push(&writer->plan->ops, task->op_kind == OP_KERNEL ? kernel_for(writer, task)
                                                                  : transfer_for(writer, index));
        if (task->flags & TASK_IN_GRAPH) {
            add_node(writer, index, op, starts_step);
            stream = author_of(writer)->graph_stream;
        } else {
            emit_on_stream(writer, ACTION_ISSUE, stream, op);
            if (task->flags & TASK_GOES_FIRST)
                move_ahead(&writer->plan->scripts.items[writer->script]);
        }
    }
    if (task->kind == TASK_RECORD || writer->is_awaited[index])
        record(writer, index, stream);
}

/* Returns the last task written, or NULL. */
static const struct task *write_tasks(struct writer *writer, uint32_t step)
{
    const struct graph *graph = writer->graph;
    const struct task *last = NULL;

    for (; writer->next_task < graph->tasks.count &&
           graph->tasks.items[writer->next_task].step == step;
         writer->next_task++) {
        if (graph->tasks.items[writer->next_task].flags & TASK_REMOVED)
            continue;
        write_task(writer, writer->next_task, !last);
        last = &graph->tasks.items[writer->next_task];
    }
    return last;
}

/* A launch that waited for room in the queue will do so again by itself. */
static bool waits_for_task(const struct graph *graph, uint32_t index)
{
    const struct step *step = &graph->steps.items[index];

    if (step->flags & STEP_REMOVED || step->target == NONE)
        return false;
    return step->wait == WAIT_EVENT ||
           (step->wait == WAIT_TASK &&
            graph_first_task(graph, index) == graph_first_task(graph, index + 1));
}

/* Returns whether the step makes a call that waits. */
static bool write_wait(struct writer *writer, uint32_t index, const struct task *last)
{
    const struct step *step = &writer->graph->steps.items[index];
    uint32_t event;

    /* A pageable copy waits by itself, for as long as the driver sees fit. */
    if (step->wait == WAIT_OWN && last && last->host_memory != MEMORY_PAGEABLE)
        emit_on_stream(writer, ACTION_WAIT_STREAM, last->stream, NONE);
    else if (step->wait == WAIT_STREAM && writer->plan->streams.items[step->target].lane != NONE)
        emit_on_stream(writer, ACTION_WAIT_STREAM, step->target, NONE);
    else if (waits_for_task(writer->graph, index) &&
             (event = reach_event(writer, step->target)) != NONE)
        emit(writer, ACTION_WAIT_EVENT, writer->plan->event_lanes.items[event], NONE, event);
    else if (step->wait == WAIT_LANE && has_work(writer, step->target))
        emit(writer, ACTION_WAIT_LANE, step->target, NONE, NONE);
    else
        return false;
    return true;
}

static uint32_t lane_of_step(struct writer *writer, const struct step *step)
{
    const struct call_detail *detail = timeline_detail(writer->timeline, step->call);

    if (step->wait == WAIT_LANE && has_work(writer, step->target))
        return step->target;
    return detail && has_work(writer, detail->lane) ? detail->lane : author_of(writer)->lane;
}

/* A trace holds no addresses, so a free takes its thread's newest block of that size. */
static uint64_t block_key(const struct writer *writer, const struct plan_block *block)
{
    return (block->bytes * 2 + block->pinned) * 1048583 + writer->script;
}

static void write_block(struct writer *writer, struct plan_block block, bool frees)
{
    uint64_t key = block_key(writer, &block);
    uint32_t newest = map_get(&writer->live_blocks, key);
    /* The map cannot hold NONE, so it holds each index plus one, and 0 for no block. */
    uint32_t index = newest == NONE ? NONE : newest - 1;

    if (frees && index < writer->older_blocks.count) {
        map_put(&writer->live_blocks, key, writer->older_blocks.items[index] + 1);
    } else {
        block.inherited = frees;
        array_push(&writer->older_blocks, index);
        index = writer->plan->blocks.count;
        array_push(&writer->plan->blocks, block);
        if (!frees)
            map_put(&writer->live_blocks, key, index + 1);
    }
    emit(writer, frees ? ACTION_RELEASE : ACTION_ALLOCATE, writer->plan->blocks.items[index].lane,
         NONE, index);
}

/* An edit that shrinks an allocation, or makes a context beforehand, only shortens the step. */
static bool is_cut_short(const struct step *step, const struct call *call)
{
    return step->wait == WAIT_NONE &&
           step->issue_ns + step->return_ns < (float)(call->end_ns - call->start_ns) / 4;
}

/* The step's flag is also on calls that were only stalled by another thread's new context. */
static bool creates_context(const struct timeline *timeline, const struct step *step)
{
    const struct call *outer = &timeline->calls.items[step->call];
    size_t end = (size_t)min_ns((int64_t)timeline->calls.count, step->call + (int64_t)MAX_LOOK);

    if (!(step->flags & STEP_CREATES_CONTEXT) || is_cut_short(step, outer))
        return false;
    for (const struct call *call = outer;
         call < timeline->calls.items + end && call->start_ns < outer->end_ns; call++)
        if (call->thread == outer->thread && call->kind == CALL_CONTEXT &&
            call->end_ns - call->start_ns > (outer->end_ns - outer->start_ns) / 2)
            return true;
    return false;
}

/* Returns whether the step allocates or frees for real. */
static bool write_memory_call(struct writer *writer, const struct step *step)
{
    const struct call *call = &writer->timeline->calls.items[step->call];
    bool frees = api_frees(call->kind);
    bool pinned = call->kind == CALL_PIN || call->kind == CALL_UNPIN;

    if (!writer->allocate || call->flags & CALL_FAILED ||
        !(frees || pinned || call->kind == CALL_ALLOC))
        return false;

    const struct call_detail *detail = timeline_detail(writer->timeline, step->call);
    if (!detail || detail->bytes == 0 || (!frees && is_cut_short(step, call)))
        return false;
    write_block(writer,
                (struct plan_block){detail->bytes, lane_of_step(writer, step), pinned, false},
                frees);
    return true;
}

/* The CPU stages a large pageable copy, at a pace that depends on what of the program's data is in
 * its caches. The copy is made from warm memory, and then held to the recorded pace as host gaps
 * are. Returns whether the step is such a copy. */
static bool write_staged_copy(struct writer *writer, uint32_t index)
{
    const struct graph *graph = writer->graph;
    const struct step *step = &graph->steps.items[index];

    if (step->wait != WAIT_OWN || graph_first_task(graph, index + 1) != writer->next_task + 1)
        return false;

    const struct task *task = &graph->tasks.items[writer->next_task];
    if (!task_crosses_link(task) || task->host_memory != MEMORY_PAGEABLE ||
        task->flags & TASK_REMOVED ||
        graph_task_bytes(graph, writer->next_task) <= STAGED_COPY_BYTES)
        return false;
    emit_on_stream(writer, ACTION_WAIT_STREAM, task->stream, NONE);
    write_tasks(writer, index);
    author_of(writer)->pending_ns = step->issue_ns + task->work_ns + step->return_ns;
    emit(writer, ACTION_HOLD, NONE, NONE, NONE);
    return true;
}

static void write_call(struct writer *writer, uint32_t index)
{
    const struct step *step = &writer->graph->steps.items[index];
    bool real = creates_context(writer->timeline, step);
    bool initializes =
        !real && step->flags & (STEP_LOADS_CODE | STEP_STARTS_DRIVER | STEP_CREATES_CONTEXT);

    if (real)
        emit(writer, ACTION_NEW_CONTEXT, lane_of_step(writer, step), NONE,
             writer->plan->spare_contexts++);
    if (initializes)
        author_of(writer)->pending_ns += step->issue_ns;

    const struct task *last = write_tasks(writer, index);
    enum call_kind kind = writer->timeline->calls.items[step->call].kind;

    if (!last && !real && !initializes && write_memory_call(writer, step))
        return;
    bool waits = write_wait(writer, index, last);
    real |= last || (waits && kind >= CALL_STREAM_SYNC && kind <= CALL_QUERY);
    if (initializes || !real)
        author_of(writer)->pending_ns += (initializes ? 0 : step->issue_ns) + step->return_ns;
}

/* Notes where the script stands, if another follows the step by this kind of edge. */
static void mark_position(struct writer *writer, uint32_t step, enum edge_kind kind)
{
    if (!(writer->followed[step] & 1u << kind))
        return;
    if (author_of(writer)->pending_ns > 0)
        emit(writer, ACTION_PAUSE, NONE, NONE, NONE);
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
            follow(writer, writer->positions.items[mark]);
    }
    author_of(writer)->pending_ns += fmaxf(0, step->gap_ns - writer->hook_ns);
    if (step->call == NONE)
        emit(writer, ACTION_UNTIL, NONE, NONE, NONE);
    mark_position(writer, index, EDGE_TOGETHER);
    if (step->call == NONE || step->flags & STEP_REMOVED)
        write_tasks(writer, index);
    else if (!write_staged_copy(writer, index))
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
        writer->is_awaited[edge->from] |= needs_event(graph, edge);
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

void scripts_write(const struct graph *graph, bool allocate, struct plan *plan)
{
    struct writer writer = {graph, graph->timeline, plan, .allocate = allocate,
                            .hook_ns = profiler_hook_ns(graph->timeline)};

    mark_waits(&writer);
    for (size_t i = graph->tasks.count; i-- > 0;) {
        const struct task *task = &graph->tasks.items[i];

        if (!(task->flags & TASK_REMOVED))
            map_put(&writer.first_lanes, graph_thread(graph, &graph->steps.items[task->step]),
                    graph_lane(graph, task));
    }
    for (uint32_t step = 0; step < graph->steps.count; step++)
        write_step(&writer, step);
    for (writer.script = 0; writer.script < writer.authors.count; writer.script++)
        if (author_of(&writer)->pending_ns > 0)
            emit(&writer, ACTION_PAUSE, NONE, NONE, NONE);

    struct map *maps[] = {&writer.script_of_thread, &writer.first_lanes, &writer.marks,
                          &writer.events,           &writer.idle_events, &writer.nodes,
                          &writer.last_nodes,       &writer.live_blocks};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    free(writer.is_awaited);
    free(writer.followed);
    array_free(&writer.authors);
    array_free(&writer.positions);
    array_free(&writer.event_positions);
    array_free(&writer.older_blocks);
}
