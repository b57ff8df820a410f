#include "device/stage.h"

#include <string.h>

enum {
    COPY_ALIGNMENT = 256,
    /* The driver packs small allocations into chunks of this size. A pool takes whole ones, or the
     * program's allocations would get its leftovers for free. */
    CHUNK_BYTES = 2 << 20,
};

static void enter(const struct stage *stage, uint32_t lane)
{
    stage->backend->context_enter(stage->contexts[lane]);
}

static uint64_t round_up(uint64_t bytes, uint64_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static void allocate_pool(struct stage *stage, uint32_t pool)
{
    uint64_t bytes = stage->plan->pool_bytes.items[pool];

    if (bytes)
        stage->pools[pool] =
            stage->backend->allocate(round_up(bytes, CHUNK_BYTES), pool == POOL_PINNED);
}

static void open_lane(struct stage *stage, uint32_t lane)
{
    const struct plan *plan = stage->plan;
    const struct backend *backend = stage->backend;

    stage->contexts[lane] = backend->context_new(plan->lanes.items[lane].gpu);
    allocate_pool(stage, POOL_FIRST_LANE + lane);
    for (size_t i = 0; i < plan->streams.count; i++) {
        const struct plan_stream *stream = &plan->streams.items[i];

        if (stream->lane == lane && stream->kind != STREAM_LEGACY)
            stage->streams[i] =
                backend->stream_new(stream->kind == STREAM_BLOCKING, stream->priority);
    }
    for (size_t i = 0; i < plan->event_lanes.count; i++)
        if (plan->event_lanes.items[i] == lane)
            stage->events[i] = backend->event_new();
}

static void open_lasting_lanes(struct stage *stage)
{
    const struct plan *plan = stage->plan;
    const struct backend *backend = stage->backend;

    for (uint32_t lane = 0; lane < plan->lanes.count && !backend->failure(); lane++) {
        if (plan->lanes.items[lane].gpu < 0 || plan->lanes.items[lane].opener != NONE)
            continue;
        open_lane(stage, lane);
        /* The first launch in a context loads the kernel. */
        backend->issue(&(struct backend_op){BACKEND_KERNEL, .blocks = 1, .threads = 1}, NULL);
    }
    for (uint32_t lane = 0; lane < plan->lanes.count; lane++) {
        array_each (peer, &plan->lanes.items[lane].peers) {
            enter(stage, lane);
            backend->context_connect(stage->contexts[*peer]);
        }
    }
}

static void open_host_pools(struct stage *stage)
{
    uint64_t bytes = stage->plan->pool_bytes.items[POOL_PAGEABLE];

    allocate_pool(stage, POOL_PINNED);
    /* Written, so that its pages exist. */
    stage->pools[POOL_PAGEABLE] = memset(memory_resize(NULL, bytes, 1), 1, bytes);
}

/* The next stretch of a pool, starting over when too little is left. */
static uint64_t take(const struct plan *plan, uint64_t *offsets, uint32_t pool, uint64_t bytes)
{
    uint64_t start = offsets[pool] + bytes > plan->pool_bytes.items[pool] ? 0 : offsets[pool];

    offsets[pool] = start + round_up(bytes, COPY_ALIGNMENT);
    return start;
}

static struct placement place(const struct plan *plan, uint64_t *offsets, const struct plan_op *op)
{
    bool within = op->kind != OP_MEMSET && op->from_pool == op->to_pool;
    uint64_t to = take(plan, offsets, op->to_pool, within ? 2 * op->bytes : op->bytes);

    if (op->from_pool == op->to_pool)
        return (struct placement){to + op->bytes, to};
    return (struct placement){take(plan, offsets, op->from_pool, op->bytes), to};
}

static void place_ops(struct stage *stage)
{
    const struct plan *plan = stage->plan;
    uint64_t *offsets = memory_zeroed(plan->pool_bytes.count, sizeof *offsets);

    for (size_t i = 0; i < plan->ops.count; i++)
        if (plan->ops.items[i].kind != OP_KERNEL)
            stage->placements[i] = place(plan, offsets, &plan->ops.items[i]);
    free(offsets);
}

struct backend_op stage_op(const struct stage *stage, uint32_t index)
{
    const struct plan_op *op = &stage->plan->ops.items[index];
    struct placement at = stage->placements[index];

    if (op->kind == OP_KERNEL)
        return (struct backend_op){BACKEND_KERNEL, .duration_ns = (uint64_t)op->duration_ns,
                                   .blocks = op->blocks, .threads = op->threads,
                                   .idle_share = op->idle_share};
    return (struct backend_op){op->kind == OP_MEMSET ? BACKEND_MEMSET : BACKEND_COPY,
                               .destination = stage->pools[op->to_pool] + at.to,
                               .source = stage->pools[op->from_pool] + at.from, .bytes = op->bytes};
}

static void build_graphs(struct stage *stage)
{
    for (size_t i = 0; i < stage->plan->graphs.count && !stage->backend->failure(); i++) {
        const struct plan_graph *graph = &stage->plan->graphs.items[i];
        struct backend_op *ops = memory_zeroed(graph->ops.count, sizeof *ops);

        for (size_t node = 0; node < graph->ops.count; node++)
            ops[node] = stage_op(stage, graph->ops.items[node]);
        enter(stage, graph->lane);
        stage->graphs[i] = stage->backend->graph_new(ops, graph->ops.count, graph->edges.items,
                                                     graph->edges.count / 2);
        free(ops);
    }
}

bool stage_open(struct stage *stage, const struct backend *backend, const struct plan *plan,
                struct error *err)
{
    *stage = (struct stage){
        .backend = backend,
        .plan = plan,
        .contexts = memory_zeroed(plan->lanes.count, sizeof *stage->contexts),
        .spare_contexts = memory_zeroed(plan->new_contexts, sizeof *stage->spare_contexts),
        .streams = memory_zeroed(plan->streams.count, sizeof *stage->streams),
        .events = memory_zeroed(plan->event_lanes.count, sizeof *stage->events),
        .graphs = memory_zeroed(plan->graphs.count, sizeof *stage->graphs),
        .placements = memory_zeroed(plan->ops.count, sizeof *stage->placements),
        .pools = memory_zeroed(plan->pool_bytes.count, sizeof *stage->pools),
        .blocks = memory_zeroed(plan->blocks.count, sizeof *stage->blocks),
    };
    open_lasting_lanes(stage);
    open_host_pools(stage);
    if (!backend_check(backend, err))
        return false;
    place_ops(stage);
    build_graphs(stage);
    return backend_check(backend, err);
}

void stage_new_context(struct stage *stage, const struct action *action)
{
    const struct plan_lane *lane = &stage->plan->lanes.items[action->lane];

    if (lane->opener == action->index)
        open_lane(stage, action->lane);
    else
        stage->spare_contexts[action->index] = stage->backend->context_new(lane->gpu);
}

static void free_context(const struct stage *stage, struct backend_context **context)
{
    stage->backend->context_free(*context);
    *context = NULL;
}

static void free_new_contexts(struct stage *stage)
{
    for (size_t i = 0; i < stage->plan->new_contexts; i++)
        free_context(stage, &stage->spare_contexts[i]);
    for (size_t lane = 0; lane < stage->plan->lanes.count; lane++)
        if (stage->plan->lanes.items[lane].opener != NONE)
            free_context(stage, &stage->contexts[lane]);
}

void stage_reset(struct stage *stage)
{
    const struct plan *plan = stage->plan;

    for (size_t i = 0; i < plan->blocks.count; i++) {
        if (stage->blocks[i]) {
            enter(stage, plan->blocks.items[i].lane);
            stage->backend->release(stage->blocks[i], plan->blocks.items[i].pinned);
            stage->blocks[i] = NULL;
        }
    }
    free_new_contexts(stage);
    for (size_t i = 0; i < plan->blocks.count; i++) {
        const struct plan_block *block = &plan->blocks.items[i];

        if (block->inherited) {
            enter(stage, block->lane);
            stage->blocks[i] = stage->backend->allocate(block->bytes, block->pinned);
        }
    }
    stage_drain(stage);
}

void stage_drain(const struct stage *stage)
{
    for (uint32_t lane = 0; lane < stage->plan->lanes.count; lane++) {
        if (stage->contexts[lane]) {
            enter(stage, lane);
            stage->backend->context_wait();
        }
    }
}

void stage_close(struct stage *stage)
{
    free_new_contexts(stage);
    for (size_t lane = 0; lane < stage->plan->lanes.count; lane++)
        stage->backend->context_free(stage->contexts[lane]);
    free(stage->pools[POOL_PAGEABLE]);
    free(stage->contexts);
    free(stage->spare_contexts);
    free(stage->streams);
    free(stage->events);
    free(stage->graphs);
    free(stage->placements);
    free(stage->pools);
    free(stage->blocks);
}
