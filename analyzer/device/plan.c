/* Lays a graph out on this machine, and decides whether it fits. */
#include "device/plan.h"

#include "base/text.h"
#include "device/scripts.h"

/* Copies cycle through a pool this large, so that caches help them no more than they helped the
 * program. The pageable pool stays small and warm instead: scripts.c paces those copies. */
#define POOL_BYTES (UINT64_C(256) << 20)
/* Roughly what a context takes on a large GPU. */
#define CONTEXT_BYTES (UINT64_C(600) << 20)

enum {
    MAX_SCRIPTS = 4096,
    /* Unused streams are made too, up to this many, since they shift the others' hardware queues.
     */
    MAX_UNUSED_STREAMS = 256,
};

static void place_lanes(const struct graph *graph, int gpus, struct plan *plan)
{
    const struct catalog *catalog = graph->timeline->catalog;
    int *places = memory_zeroed(catalog->gpus.count, sizeof *places); /* counted from 1 */
    int used = 0;

    for (size_t lane = 0; lane < catalog->lanes.count; lane++)
        array_push(&plan->lanes, (struct plan_lane){.gpu = -1, .opener = NONE});
    array_each (task, &graph->tasks) {
        uint32_t lane = graph_lane(graph, task);

        if (!(task->flags & TASK_REMOVED)) {
            plan->lanes.items[lane].gpu = 0;
            places[catalog->lanes.items[lane].gpu] = 1;
        }
    }
    for (size_t gpu = 0; gpu < catalog->gpus.count; gpu++)
        if (places[gpu])
            places[gpu] = ++used;
    for (size_t lane = 0; lane < plan->lanes.count; lane++)
        if (plan->lanes.items[lane].gpu == 0)
            plan->lanes.items[lane].gpu = (places[catalog->lanes.items[lane].gpu] - 1) % gpus;
    if (used > gpus)
        text_append(&plan->changes,
                    "The trace uses %d GPUs and this machine has %d, so they take turns: the "
                    "measured time cannot be compared with the others.\n",
                    used, gpus);
    free(places);
}

static void place_streams(const struct graph *graph, struct plan *plan)
{
    const struct catalog *catalog = graph->timeline->catalog;

    for (size_t i = 0; i < graph->streams.count; i++) {
        const struct graph_stream *stream = &graph->streams.items[i];
        bool wanted = i < MAX_UNUSED_STREAMS && plan->lanes.items[stream->lane].gpu >= 0;
        int32_t priority = i < catalog->streams.count ? catalog->streams.items[i].priority : 0;

        array_push(&plan->streams,
                   (struct plan_stream){wanted ? stream->lane : NONE, stream->kind, priority});
    }
    array_each (task, &graph->tasks)
        if (!(task->flags & TASK_REMOVED))
            plan->streams.items[task->stream].lane = graph_lane(graph, task);
}

static void add_peer(struct plan *plan, uint32_t lane, uint32_t peer)
{
    array_each (known, &plan->lanes.items[lane].peers)
        if (*known == peer)
            return;
    array_push(&plan->lanes.items[lane].peers, peer);
}

static void use_pool(struct plan *plan, uint32_t pool, uint64_t bytes, uint64_t least_bytes)
{
    uint64_t *size = &plan->pool_bytes.items[pool];

    if (pool != POOL_PAGEABLE && *size < POOL_BYTES)
        *size = bytes < POOL_BYTES - *size ? *size + bytes : POOL_BYTES;
    if (*size < least_bytes)
        *size = least_bytes;
}

static void size_pools(struct plan *plan)
{
    for (size_t pool = 0; pool < POOL_FIRST_LANE + plan->lanes.count; pool++)
        array_push(&plan->pool_bytes, 0);
    array_each (op, &plan->ops) {
        if (op->kind == OP_KERNEL)
            continue;
        /* Absurd sizes must not wrap around on their way to being refused. */
        uint64_t bytes = op->bytes < UINT64_C(1) << 50 ? op->bytes : UINT64_C(1) << 50;
        bool within = op->kind != OP_MEMSET && op->from_pool == op->to_pool;

        use_pool(plan, op->to_pool, bytes, within ? 2 * bytes : bytes);
        if (op->from_pool == op->to_pool)
            continue;
        use_pool(plan, op->from_pool, bytes, bytes);
        if (op->from_pool >= POOL_FIRST_LANE && op->to_pool >= POOL_FIRST_LANE) {
            add_peer(plan, op->from_pool - POOL_FIRST_LANE, op->to_pool - POOL_FIRST_LANE);
            add_peer(plan, op->to_pool - POOL_FIRST_LANE, op->from_pool - POOL_FIRST_LANE);
        }
    }
}

/* A lane lasts from pass to pass if its graphs, inherited blocks or peers need it beforehand. One
 * must last in any case, to own the pinned pool. */
static void keep_lanes_open(struct plan *plan)
{
    struct plan_lane *first = NULL;
    bool one_lasts = false;

    array_each (graph, &plan->graphs)
        plan->lanes.items[graph->lane].opener = NONE;
    array_each (block, &plan->blocks)
        if (block->inherited)
            plan->lanes.items[block->lane].opener = NONE;
    array_each (lane, &plan->lanes) {
        if (lane->gpu < 0)
            continue;
        if (lane->peers.count)
            lane->opener = NONE;
        one_lasts |= lane->opener == NONE;
        first = first ? first : lane;
    }
    if (first && !one_lasts)
        first->opener = NONE;
}

/* The most that a script holds at once on a GPU, or on the host if `gpu` is -1. */
static double script_peak_bytes(const struct plan *plan, const struct script *script, int gpu)
{
    double held = 0, peak = 0, inherited = 0;

    array_each (action, &script->actions) {
        if (action->kind == ACTION_NEW_CONTEXT && plan->lanes.items[action->lane].gpu == gpu &&
            plan->lanes.items[action->lane].opener != action->index)
            held += CONTEXT_BYTES;
        if (action->kind == ACTION_ALLOCATE || action->kind == ACTION_RELEASE) {
            const struct plan_block *block = &plan->blocks.items[action->index];

            if (gpu != (block->pinned ? -1 : plan->lanes.items[block->lane].gpu))
                continue;
            held += action->kind == ACTION_ALLOCATE ? (double)block->bytes : -(double)block->bytes;
            inherited += block->inherited ? (double)block->bytes : 0;
        }
        peak = held > peak ? held : peak;
    }
    return inherited + peak;
}

static double needed_bytes(const struct plan *plan, int gpu)
{
    const uint64_t *pools = plan->pool_bytes.items;
    double bytes = gpu < 0 ? (double)(pools[POOL_PAGEABLE] + pools[POOL_PINNED]) : 0;

    for (size_t lane = 0; gpu >= 0 && lane < plan->lanes.count; lane++)
        if (plan->lanes.items[lane].gpu == gpu)
            bytes += (double)(CONTEXT_BYTES + pools[POOL_FIRST_LANE + lane]);
    array_each (script, &plan->scripts)
        bytes += script_peak_bytes(plan, script, gpu);
    return bytes;
}

static bool fits(const struct plan *plan, const struct capacity *capacity, struct error *err)
{
    for (int gpu = -1; gpu < capacity->gpus; gpu++) {
        uint64_t available = gpu < 0 ? capacity->host_bytes : capacity->gpu_bytes[gpu];
        double needed = needed_bytes(plan, gpu);

        if (needed > (double)available)
            return error_set(err,
                             "its copies and contexts need %s of %s memory, and %s is available; "
                             "select less of it with --gpu-id or --range",
                             text_bytes(needed < 1e19 ? (uint64_t)needed : UINT64_MAX).text,
                             gpu < 0 ? "host" : "GPU", text_bytes(available).text);
    }
    return true;
}

static void note_approximations(const struct graph *graph, struct plan *plan)
{
    const struct catalog *catalog = graph->timeline->catalog;
    bool collectives = false, migrations = false, unknown_memory = false, processes = false;
    uint32_t process = NONE;

    array_each (task, &graph->tasks) {
        if (task->kind != TASK_OP || task->flags & TASK_REMOVED)
            continue;
        uint32_t own = catalog->lanes.items[graph_lane(graph, task)].process;

        processes |= process != NONE && own != process;
        process = own;
        collectives |= (task->flags & TASK_COLLECTIVE) != 0;
        unknown_memory |= task_crosses_link(task) && task->host_memory == MEMORY_UNKNOWN;
    }
    array_each (op, &graph->timeline->ops)
        migrations |= op_kind_is_migration(op->kind);
    if (processes)
        text_append(&plan->changes,
                    "Its processes run as threads of one, with their own contexts.\n");
    if (collectives)
        text_append(&plan->changes, "Collectives take their transfer time, without moving data or "
                                    "waiting for other ranks.\n");
    if (migrations)
        text_append(&plan->changes, "Page faults take their recorded time, and prefetches run as "
                                    "pinned copies.\n");
    if (unknown_memory)
        text_append(&plan->changes, "Host memory of unknown kind is taken to be pinned.\n");
}

static bool draft(const struct graph *graph, const struct capacity *capacity, bool allocate,
                  struct plan *plan, struct error *err)
{
    bool has_work = false;

    *plan = (struct plan){.tail_ns = graph->tail_ns};
    place_lanes(graph, capacity->gpus, plan);
    array_each (lane, &plan->lanes)
        has_work |= lane->gpu >= 0;
    if (!has_work)
        return error_set(err, "there is no GPU work to run");
    place_streams(graph, plan);
    scripts_write(graph, allocate, plan);
    if (plan->scripts.count > MAX_SCRIPTS)
        return error_set(err, "it has %zu threads, and at most %d can run; select less of it",
                         plan->scripts.count, MAX_SCRIPTS);
    size_pools(plan);
    keep_lanes_open(plan);
    note_approximations(graph, plan);
    return fits(plan, capacity, err);
}

bool plan_make(const struct graph *graph, const struct capacity *capacity, struct plan *plan,
               struct error *err)
{
    struct error first_error;

    *plan = (struct plan){0};
    if (graph->timeline->catalog->lacks & LACKS_COPY_SIZES)
        return error_set(err, "the trace does not give the sizes of its copies");
    if (draft(graph, capacity, true, plan, &first_error))
        return true;
    plan_free(plan);
    if (!draft(graph, capacity, false, plan, err))
        return false;
    text_append(&plan->changes, "Its allocations do not fit here, so they only take their recorded "
                                "time.\n");
    return true;
}

void plan_free(struct plan *plan)
{
    array_each (script, &plan->scripts)
        array_free(&script->actions);
    array_each (lane, &plan->lanes)
        array_free(&lane->peers);
    array_each (graph, &plan->graphs) {
        array_free(&graph->ops);
        array_free(&graph->edges);
    }
    array_free(&plan->scripts);
    array_free(&plan->lanes);
    array_free(&plan->streams);
    array_free(&plan->ops);
    array_free(&plan->graphs);
    array_free(&plan->event_lanes);
    array_free(&plan->blocks);
    array_free(&plan->pool_bytes);
    free(plan->changes);
    plan->changes = NULL;
}
