#include "replay/machine.h"

#include <math.h>

/* With few blocks for each SM, other limits than their number decide what can run beside them. */
#define MIN_PACKED_SHARE 0.9

static void mark_shared_gpus(struct machine *machine, const struct catalog *catalog)
{
    uint32_t *lanes = memory_zeroed(catalog->gpus.count, sizeof *lanes);
    array_each (lane, &catalog->lanes)
        lanes[lane->gpu]++;
    for (size_t i = 0; i < machine->engines.count; i++)
        machine->engines.items[i].shared_by_lanes = lanes[i / ENGINES_PER_GPU] > 1;
    free(lanes);
}

static void join_ring(struct machine *machine, uint32_t *first, uint32_t engine)
{
    if (*first == NONE) {
        *first = engine;
        return;
    }
    machine->engines.items[engine].next_sharing = machine->engines.items[*first].next_sharing;
    machine->engines.items[*first].next_sharing = engine;
}

void machine_set_links(struct machine *machine, const struct graph *graph,
                       const struct links *links, enum outlook outlook)
{
    const struct catalog *catalog = graph->timeline->catalog;
    uint32_t *rings = indexes_new(links->upstreams.count);
    machine->engines.count = 0;
    for (uint32_t i = 0; i < catalog->gpus.count * ENGINES_PER_GPU; i++) {
        array_push(&machine->engines, (struct engine){.both_ways = 1, .next_sharing = i});
        if (i % ENGINES_PER_GPU >= DIRECTION_COUNT)
            continue;
        struct engine *engine = array_last(&machine->engines);
        const struct link *link = &links->of_gpu[i / ENGINES_PER_GPU][i % ENGINES_PER_GPU];
        engine->rate = link->pinned_rate.likely;
        engine->both_ways = estimate_pick(&link->both_ways, outlook);
        if (link->upstream != NONE) {
            engine->upstream_rate = links->upstreams.items[link->upstream].rate;
            join_ring(machine, &rings[link->upstream], i);
        }
    }
    free(rings);
    mark_shared_gpus(machine, catalog);
}

uint32_t machine_engine(const struct machine *machine, const struct graph *graph, uint32_t index)
{
    const struct task *task = &graph->tasks.items[index];
    if (task->kind != TASK_OP || task->flags & (TASK_COLLECTIVE | TASK_GOES_FIRST))
        return NONE;
    uint32_t first = graph_gpu(graph, task) * ENGINES_PER_GPU;
    if (task_runs_on_sms(task)) {
        bool competes =
            task->flags & TASK_FILLS_GPU || machine->engines.items[first].shared_by_lanes;
        return competes ? first + ENGINE_COMPUTE : NONE;
    }
    if (task->op_kind == OP_PEER)
        return first + ENGINE_PEER;
    if (!task_crosses_link(task))
        return NONE;
    /* A staged copy leaves the link mostly free, whatever its span says. */
    if (task_is_staged(graph, index))
        return NONE;
    return first + task_direction(task);
}

double machine_packed_work_ns(const struct graph *graph, const struct task *task)
{
    if (!(task->flags & TASK_RAN_ALONE))
        return task->work_ns;
    const struct catalog *catalog = graph->timeline->catalog;
    const uint32_t *grid = catalog->shapes.items[graph->timeline->ops.items[task->op].shape].grid;
    uint32_t sm_count = catalog->gpus.items[graph_gpu(graph, task)].sm_count;
    double per_sm = (double)grid[0] * grid[1] * grid[2] / sm_count;
    return task->work_ns * fmax(MIN_PACKED_SHARE, per_sm / ceil(per_sm));
}

static uint32_t opposite(uint32_t engine)
{
    return engine % ENGINES_PER_GPU == ENGINE_H2D ? engine + 1 : engine - 1;
}

double machine_speed(const struct machine *machine, const uint32_t *busy, uint32_t index)
{
    if (index % ENGINES_PER_GPU >= DIRECTION_COUNT)
        return 1;
    const struct engine *engines = machine->engines.items;
    double speed = busy[opposite(index)] ? engines[index].both_ways : 1;
    double others = 0;
    for (uint32_t at = engines[index].next_sharing; at != index; at = engines[at].next_sharing)
        others += busy[at] ? engines[at].rate : 0;
    if (others > 0)
        speed *= fmin(1, engines[index].upstream_rate / (engines[index].rate + others));
    return speed;
}

uint32_t machine_next_affected(const struct machine *machine, uint32_t engine, uint32_t at)
{
    if (engine % ENGINES_PER_GPU >= DIRECTION_COUNT || at == opposite(engine))
        return NONE;
    uint32_t next = machine->engines.items[at].next_sharing;
    return next == engine ? opposite(engine) : next;
}
