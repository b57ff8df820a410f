/* Ready work sat in a copy engine or a hardware queue behind work that happened to be issued first.
 */
#include "rules/words.h"
#include "timeline/labels.h"

enum {
    MUCH_LARGER = 8,
    MIN_WAIT_NS = 50000
};

/* Copies of like size that take turns on a link are no fault; one stuck behind a far larger is. */
static bool behind_larger_copy(const struct model *model, uint32_t task, uint32_t ahead)
{
    return model->release[task] == RELEASE_ENGINE && task_crosses_link(task_at(model, task)) &&
           model_op(model, ahead)->bytes >= MUCH_LARGER * model_op(model, task)->bytes;
}

/* The head of the queue was waiting for a copy or an event. One that only waited for its own
 * stream's kernel shows that streams outnumber queues, which no order of issue changes. */
static bool behind_unready_work(const struct model *model, uint32_t task, uint32_t ahead)
{
    if (model->release[task] != RELEASE_QUEUE)
        return false;
    uint32_t awaited = model->releaser[ahead];
    if (model->release[ahead] == RELEASE_QUEUE || awaited == NONE)
        return model->release[ahead] == RELEASE_QUEUE;
    const struct task *head = task_at(model, ahead), *cause = task_at(model, awaited);
    return cause->kind != TASK_OP || cause->op_kind != head->op_kind;
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        uint32_t ahead = model->releaser[i];
        if (model->release[i] < RELEASE_QUEUE || model->delay_ns[i] < MIN_WAIT_NS ||
            !task_is_own_op(model, i) ||
            task_at(model, ahead)->stream == task_at(model, i)->stream ||
            graph_lane(&model->graph, task_at(model, ahead)) !=
                graph_lane(&model->graph, task_at(model, i)))
            continue;
        bool small = behind_larger_copy(model, i, ahead);
        if (!small && !behind_unready_work(model, i, ahead))
            continue;
        int64_t start_ns = model_op(model, i)->start_ns;
        struct span wait = {start_ns - (int64_t)model->delay_ns[i], start_ns};
        array_push(found, (struct instance){wait, task_at(model, i)->step, i, i, small});
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct task *task = edit_task(editor, instance->task);
        if (!task)
            continue;
        task->queue = NO_QUEUE;
        task->flags |= instance->amount > 0 ? TASK_GOES_FIRST : 0;
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    char *stuck = label_op(model->timeline, model_op(model, worst->task));
    char *ahead = label_op(model->timeline, model_op(model, model->releaser[worst->task]));
    finding->symptom = words_symptom_of_held_work(model, instances);
    finding->title = text_format("ready work queued behind other work");
    finding->summary = text_format(
        "%zu operation%s waited for %s, although ready, behind other streams' work in a %s.",
        instances.count, text_plural(instances.count), text_duration(finding->stall_ns).text,
        worst->amount > 0 ? "copy engine" : "hardware queue");
    array_push(&finding->evidence,
               text_format("%s waited %s behind %s.", stuck,
                           text_duration(worst->span.end_ns - worst->span.start_ns).text, ahead));
    finding->fix = text_format(
        "%s", worst->amount > 0
                  ? "Issue the small copy before the large one, or split the large one and issue "
                    "the pieces in between."
                  : "Issue work in the order that it becomes ready, or give the streams more "
                    "queues with CUDA_DEVICE_MAX_CONNECTIONS=32.");
    free(stuck);
    free(ahead);
}

const struct rule issue_order_rule = {
    .cause = "issue-order",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
