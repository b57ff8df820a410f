/* Large pinned copies run far below what their link can do, with nothing in their way. */
#include "rules/words.h"

enum {
    LARGE_BYTES = 4 << 20
};
#define SLOW_BELOW 0.6

static const struct link *link_of(const struct model *model, uint32_t task)
{
    return &model->links.of_gpu[graph_gpu(&model->graph, task_at(model, task))]
                               [task_direction(task_at(model, task))];
}

/* Both the link's best copies and this one's work, which is net of contention, must be slow. */
static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        const struct task *task = task_at(model, i);
        if (!task_crosses_link(task) || task->host_memory != MEMORY_PINNED ||
            !task_is_own_op(model, i) || model_op(model, i)->bytes < LARGE_BYTES)
            continue;
        double slow_rate = SLOW_BELOW * link_of(model, i)->limit_rate;
        if (link_of(model, i)->pinned_rate.likely < slow_rate &&
            (double)model_op(model, i)->bytes < slow_rate * task->work_ns)
            array_push(found, instance_of_task(model, i, NONE));
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct task *task = edit_task(editor, instance->task);
        double rate = link_of(editor->model, instance->task)->limit_rate;
        if (task && task_crosses_link(task))
            task->work_ns = edit_copy_ns(model_op(editor->model, instance->task)->bytes,
                                         rate * outlook_pick(editor->outlook, 0.75, 1, 1.1));
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    uint32_t task = words_worst(instances)->task;
    const struct gpu *gpu =
        &model->timeline->catalog->gpus.items[graph_gpu(&model->graph, task_at(model, task))];
    bool degraded = gpu->pcie_width && (gpu->pcie_width < gpu->pcie_max_width ||
                                        gpu->pcie_generation < gpu->pcie_max_generation);
    finding->symptom = SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("the link runs below its rate");
    finding->summary =
        text_format("Large pinned copies on GPU %d reached %s with nothing in their way; its link "
                    "should do %s.",
                    gpu->id, text_rate(link_of(model, task)->pinned_rate.likely).text,
                    text_rate(link_of(model, task)->limit_rate).text);
    words_add_copy_lines(model, instances, finding);
    if (degraded)
        finding->fix = text_format("The link runs at PCIe %u x%u, and the GPU supports PCIe %u "
                                   "x%u. Check the slot, the riser "
                                   "and the firmware settings.",
                                   gpu->pcie_generation, gpu->pcie_width, gpu->pcie_max_generation,
                                   gpu->pcie_max_width);
    else
        finding->fix = text_format("A likely cause is host memory on the far NUMA node. Bind the "
                                   "process to the GPU's node "
                                   "(numactl --cpunodebind --membind), record again and compare.");
    finding->assumption = text_format("The trace shows the rate, not its cause; traffic from a "
                                      "process that was not recorded would look the same.");
}

const struct rule slow_link_rule = {
    .cause = "slow-link",
    .needs = LACKS_MEMORY_KINDS | LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
