/* Streams share a few in-order hardware queues, so work can wait behind another stream's. Where a
 * trace names no queue, the driver's usual mapping is assumed. Either is kept only for the lanes
 * whose recorded order bears it out. */
#include "replay/rebuild.h"

enum {
    DEFAULT_QUEUES = 8,
    MAX_QUEUES = 32,
    COPY_QUEUES = 4,
    QUEUES_PER_ENGINE = 64,
    ENGINES_WITH_QUEUES = 3,
    MAX_OUT_OF_ORDER_PERCENT = 1,
};

static uint8_t likely_queue(const struct model *model, const struct task *task)
{
    const struct catalog *catalog = model->timeline->catalog;
    const struct op *op = &model->timeline->ops.items[task->op];
    const struct stream *stream = &catalog->streams.items[op->stream];
    bool kernel = op->kind == OP_KERNEL;
    if ((!kernel && !task_crosses_link(task)) || op->flags & OP_IN_GRAPH)
        return NO_QUEUE;
    unsigned first = (kernel ? 0 : 1 + task_direction(task)) * QUEUES_PER_ENGINE;
    if (op->channel != NO_CHANNEL)
        return (uint8_t)(first + op->channel % QUEUES_PER_ENGINE);
    if (stream->kind == STREAM_LEGACY || stream->kind == STREAM_UNKNOWN || stream->priority)
        return NO_QUEUE;
    uint32_t queues =
        catalog->processes.items[catalog_lane_of(catalog, op->stream)->process].max_queues;
    if (!queues || queues > MAX_QUEUES)
        queues = kernel ? DEFAULT_QUEUES : COPY_QUEUES;
    return (uint8_t)(first + stream->stream_id % queues);
}

struct tally {
    uint64_t followed, overtook; /* another stream's task in the same queue */
};

static struct tally *tally_of(struct tally *tallies, const struct graph *graph,
                              const struct task *task)
{
    return &tallies[graph_lane(graph, task) * ENGINES_WITH_QUEUES +
                    task->queue / QUEUES_PER_ENGINE];
}

void rebuild_queues(struct model *model)
{
    struct graph *graph = &model->graph;
    size_t lane_count = model->timeline->catalog->lanes.count;
    struct tally *tallies = memory_zeroed(lane_count * ENGINES_WITH_QUEUES, sizeof *tallies);
    uint32_t *tails = indexes_new(lane_count * NO_QUEUE);
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        struct task *task = &graph->tasks.items[i];
        if (task->kind != TASK_OP || (task->queue = likely_queue(model, task)) == NO_QUEUE)
            continue;
        uint32_t *tail = &tails[graph_lane(graph, task) * NO_QUEUE + task->queue];
        if (*tail != NONE && graph->tasks.items[*tail].stream != task->stream) {
            if (model_op(model, i)->start_ns + SKEW_NS < model_op(model, *tail)->start_ns) {
                tally_of(tallies, graph, task)->overtook++;
                task->queue = NO_QUEUE;
                continue;
            }
            tally_of(tallies, graph, task)->followed++;
        }
        *tail = i;
    }
    array_each (task, &graph->tasks) {
        if (task->queue == NO_QUEUE)
            continue;
        const struct tally *tally = tally_of(tallies, graph, task);
        if (tally->overtook * 100 > tally->followed * MAX_OUT_OF_ORDER_PERCENT)
            task->queue = NO_QUEUE;
    }
    free(tallies);
    free(tails);
}
