/* Turns tasks into operations, graphs and the events between them. */
#include "device/writer.h"
#include "replay/machine.h"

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
    writer_emit_on_stream(writer, ACTION_RECORD, stream, event);
    writer->event_positions.items[event] = position_of(writer);
}

uint32_t writer_reach_event(struct writer *writer, uint32_t task)
{
    uint32_t event = map_get(&writer->events, task);

    if (event < writer->event_positions.count)
        writer_follow(writer, writer->event_positions.items[event]);
    return event;
}

static void await(struct writer *writer, uint32_t task, uint32_t stream)
{
    uint32_t event = writer_reach_event(writer, task);

    if (event != NONE)
        writer_emit_on_stream(writer, ACTION_AWAIT, stream, event);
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
        writer_emit_on_stream(writer, ACTION_GRAPH, author->graph_stream, plan->graphs.count);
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

bool edge_needs_event(const struct graph *graph, const struct edge *edge)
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
        if (edge_needs_event(graph, &graph->task_edges.items[i]))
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
            writer_emit_on_stream(writer, ACTION_ISSUE, stream, op);
            if (task->flags & TASK_GOES_FIRST)
                move_ahead(&writer->plan->scripts.items[writer->script]);
        }
    }
    if (task->kind == TASK_RECORD || writer->is_awaited[index])
        record(writer, index, stream);
}

const struct task *write_tasks(struct writer *writer, uint32_t step)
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
