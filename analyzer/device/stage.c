#include "device/stage.h"

#include <string.h>

enum {
    COPY_ALIGNMENT = 256
};

static void enter(const struct stage *stage, uint32_t lane)
{
    stage->backend->context_enter(stage->contexts[lane]);
}

static void open_lanes(struct stage *stage)
{
    const struct plan *plan = stage->plan;
    const struct backend *backend = stage->backend;

    for (uint32_t lane = 0; lane < plan->lanes.count && !backend->failure(); lane++) {
        uint64_t bytes = plan->pool_bytes.items[POOL_FIRST_LANE + lane];

        if (plan->lanes.items[lane].gpu < 0)
            continue;
        stage->contexts[lane] = backend->context_new(plan->lanes.items[lane].gpu);
        if (bytes)
            stage->pools[POOL_FIRST_LANE + lane] = backend->allocate(bytes, false);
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
    const uint64_t *bytes = stage->plan->pool_bytes.items;

    if (bytes[POOL_PINNED])
        stage->pools[POOL_PINNED] = stage->backend->allocate(bytes[POOL_PINNED], true);
    /* Written, so that its pages exist. */
    stage->pools[POOL_PAGEABLE] =
        memset(memory_resize(NULL, bytes[POOL_PAGEABLE], 1), 1, bytes[POOL_PAGEABLE]);
}

static void open_streams_and_events(struct stage *stage)
{
    const struct plan *plan = stage->plan;

    for (size_t i = 0; i < plan->streams.count; i++) {
        const struct plan_stream *stream = &plan->streams.items[i];

        if (stream->lane == NONE || stream->kind == STREAM_LEGACY)
            continue;
        enter(stage, stream->lane);
        stage->streams[i] =
            stage->backend->stream_new(stream->kind == STREAM_BLOCKING, stream->priority);
    }
    for (size_t i = 0; i < plan->event_lanes.count; i++) {
        enter(stage, plan->event_lanes.items[i]);
        stage->events[i] = stage->backend->event_new();
    }
}

/* The next stretch of a pool, starting over when too little is left. */
static char *take(const struct stage *stage, uint64_t *offsets, uint32_t pool, uint64_t bytes)
{
    if (offsets[pool] + bytes > stage->plan->pool_bytes.items[pool])
        offsets[pool] = 0;

    char *start = stage->pools[pool] + offsets[pool];
    offsets[pool] += (bytes + COPY_ALIGNMENT - 1) / COPY_ALIGNMENT * COPY_ALIGNMENT;
    return start;
}

static struct backend_op bind(const struct stage *stage, uint64_t *offsets,
                              const struct plan_op *op)
{
    if (op->kind == OP_KERNEL)
        return (struct backend_op){BACKEND_KERNEL, .duration_ns = (uint64_t)op->duration_ns,
                                   .blocks = op->blocks, .threads = op->threads,
                                   .idle_share = op->idle_share};

    bool within = op->kind != OP_MEMSET && op->from_pool == op->to_pool;
    char *destination = take(stage, offsets, op->to_pool, within ? 2 * op->bytes : op->bytes);

    if (op->kind == OP_MEMSET)
        return (struct backend_op){BACKEND_MEMSET, .destination = destination, .bytes = op->bytes};
    return (struct backend_op){BACKEND_COPY, .destination = destination, .bytes = op->bytes,
                               .source = within ? destination + op->bytes
                                                : take(stage, offsets, op->from_pool, op->bytes)};
}

static void bind_ops(struct stage *stage)
{
    const struct plan *plan = stage->plan;
    uint64_t *offsets = memory_zeroed(plan->pool_bytes.count, sizeof *offsets);

    for (size_t i = 0; i < plan->ops.count; i++)
        stage->ops[i] = bind(stage, offsets, &plan->ops.items[i]);
    free(offsets);
}

static void build_graphs(struct stage *stage)
{
    for (size_t i = 0; i < stage->plan->graphs.count && !stage->backend->failure(); i++) {
        const struct plan_graph *graph = &stage->plan->graphs.items[i];
        struct backend_op *ops = memory_zeroed(graph->ops.count, sizeof *ops);

        for (size_t node = 0; node < graph->ops.count; node++)
            ops[node] = stage->ops[graph->ops.items[node]];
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
        .spare_contexts = memory_zeroed(plan->spare_contexts, sizeof *stage->spare_contexts),
        .streams = memory_zeroed(plan->streams.count, sizeof *stage->streams),
        .events = memory_zeroed(plan->event_lanes.count, sizeof *stage->events),
        .graphs = memory_zeroed(plan->graphs.count, sizeof *stage->graphs),
        .ops = memory_zeroed(plan->ops.count, sizeof *stage->ops),
        .pools = memory_zeroed(plan->pool_bytes.count, sizeof *stage->pools),
        .blocks = memory_zeroed(plan->blocks.count, sizeof *stage->blocks),
    };
    open_lanes(stage);
    open_host_pools(stage);
    if (!backend_check(backend, err))
        return false;
    open_streams_and_events(stage);
    bind_ops(stage);
    build_graphs(stage);
    return backend_check(backend, err);
}

static void free_spare_contexts(struct stage *stage)
{
    for (size_t i = 0; i < stage->plan->spare_contexts; i++) {
        stage->backend->context_free(stage->spare_contexts[i]);
        stage->spare_contexts[i] = NULL;
    }
}

void stage_reset(struct stage *stage)
{
    const struct plan *plan = stage->plan;

    free_spare_contexts(stage);
    for (size_t i = 0; i < plan->blocks.count; i++) {
        if (stage->blocks[i]) {
            enter(stage, plan->blocks.items[i].lane);
            stage->backend->release(stage->blocks[i], plan->blocks.items[i].pinned);
            stage->blocks[i] = NULL;
        }
    }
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
    free_spare_contexts(stage);
    for (size_t lane = 0; lane < stage->plan->lanes.count; lane++)
        stage->backend->context_free(stage->contexts[lane]);
    free(stage->pools[POOL_PAGEABLE]);
    free(stage->contexts);
    free(stage->spare_contexts);
    free(stage->streams);
    free(stage->events);
    free(stage->graphs);
    free(stage->ops);
    free(stage->pools);
    free(stage->blocks);
}
