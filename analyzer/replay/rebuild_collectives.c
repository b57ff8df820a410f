/* A collective kernel's span is waiting plus transfer. Records name no communicator, so kernels of
 * one name on one host are taken as one collective when they all ran at the same moment. */
#include "replay/rebuild.h"
#include "timeline/collective.h"

struct meeting {
    ARRAY(uint32_t) tasks;
    int64_t last_start_ns, first_end_ns;
};

static void close_meeting(struct model *model, struct meeting *meeting)
{
    struct graph *graph = &model->graph;
    if (meeting->tasks.count > 1) {
        array_each (task, &meeting->tasks) {
            graph->tasks.items[*task].work_ns = (float)model_length_ns(
                model, meeting->last_start_ns, model_op(model, *task)->end_ns);
            array_push(&graph->members, (struct member){*task, graph->collective_count});
        }
        array_push(&model->last_members, *array_last(&meeting->tasks));
        graph->collective_count++;
    }
    meeting->tasks.count = 0;
}

static bool can_join(const struct model *model, const struct meeting *meeting, const struct op *op)
{
    if (op->start_ns > meeting->first_end_ns)
        return false;
    array_each (task, &meeting->tasks)
        if (timeline_lane(model->timeline, model_op(model, *task)) ==
            timeline_lane(model->timeline, op))
            return false;
    return true;
}

static void attend(struct model *model, struct meeting *meeting, uint32_t index)
{
    const struct op *op = &model->timeline->ops.items[index];
    if (!can_join(model, meeting, op))
        close_meeting(model, meeting);
    meeting->first_end_ns =
        meeting->tasks.count ? min_ns(meeting->first_end_ns, op->end_ns) : op->end_ns;
    meeting->last_start_ns = op->start_ns;
    array_push(&meeting->tasks, model->task_of_op[index]);
    model->graph.tasks.items[model->task_of_op[index]].flags |= TASK_COLLECTIVE;
}

static int compare_members(const void *left, const void *right)
{
    return COMPARE(((const struct member *)left)->task, ((const struct member *)right)->task);
}

void rebuild_collectives(struct model *model)
{
    enum {
        UNSEEN,
        ORDINARY,
        COLLECTIVE
    };
    const struct timeline *timeline = model->timeline;
    const struct catalog *catalog = timeline->catalog;
    uint8_t *sorts = memory_zeroed(catalog->names.count, sizeof *sorts);
    struct map meeting_of = {0};
    ARRAY(struct meeting) meetings = {0};
    for (uint32_t i = 0; i < timeline->ops.count; i++) {
        const struct op *op = &timeline->ops.items[i];
        if (op->kind != OP_KERNEL || op->name == NONE)
            continue;
        if (sorts[op->name] == UNSEEN)
            sorts[op->name] =
                kernel_is_collective(catalog_text(catalog, op->name)) ? COLLECTIVE : ORDINARY;
        if (sorts[op->name] != COLLECTIVE)
            continue;
        uint64_t key = map_key(catalog->gpus.items[timeline_gpu(timeline, op)].host, op->name);
        uint32_t at = map_get(&meeting_of, key);
        if (at == NONE || at >= meetings.count) {
            map_put(&meeting_of, key, at = (uint32_t)meetings.count);
            array_push(&meetings, (struct meeting){0});
        }
        attend(model, &meetings.items[at], i);
    }
    array_each (meeting, &meetings) {
        close_meeting(model, meeting);
        array_free(&meeting->tasks);
    }
    array_sort(&model->graph.members, compare_members);
    array_free(&meetings);
    map_free(&meeting_of);
    free(sorts);
}
