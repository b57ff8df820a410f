/* A thread waits for the GPU while it still has work to issue. */
#include "rules/patterns.h"
#include "rules/words.h"

static bool is_explicit_wait(const struct model *model, uint32_t step)
{
    if (model->graph.steps.items[step].wait == WAIT_NONE)
        return false;
    enum call_kind kind = model_call(model, step)->kind;
    return kind == CALL_STREAM_SYNC || kind == CALL_EVENT_SYNC || kind == CALL_DEVICE_SYNC ||
           kind == CALL_QUERY;
}

static void match(const struct scene *scene, instance_list *found)
{
    patterns_find_held_work(scene->model, is_explicit_wait, found);
    patterns_keep_needless_waits(scene, found);
    array_each (instance, found) {
        /* A polling loop is shown from its start, not from its last query. */
        if (model_call(scene->model, instance->step)->kind == CALL_QUERY && instance->task != NONE)
            instance->span.start_ns =
                model_call(scene->model, task_at(scene->model, instance->task)->step)->end_ns;
        instance->task = NONE;
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances)
        edit_remove_step(editor, instance->step);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    uint32_t blocker = model_operation_behind(model, model_blocker(model, worst->step));
    bool reads_scalar = blocker != NONE && task_is(task_at(model, blocker), OP_D2H) &&
                        model_op(model, blocker)->bytes <= STAGED_COPY_BYTES;
    char *calls = words_calls(model, instances);
    finding->symptom = words_symptom_of_held_work(model, instances);
    finding->title = text_format("the host waits too early");
    finding->summary = text_format(
        "%s held the host for %s while it had more work to issue, so that work could not overlap "
        "what came before.",
        calls, text_duration(finding->stall_ns).text);
    words_add_blocker_line(model, worst, blocker, finding);
    finding->fix = text_format(
        "%s",
        reads_scalar
            ? "The host reads a small result each time (PyTorch: .item(), .cpu(), print). If it "
              "does not need each value at once, keep them on the GPU and read them less often."
            : "If the host does not read the results here, issue everything first and wait "
              "once at the end. Order work between streams with cudaStreamWaitEvent.");
    if (task_crosses_link(task_at(model, worst->other)))
        words_assume_link(model, worst->other, false, finding);
    free(calls);
}

const struct rule early_sync_rule = {
    .cause = "early-sync",
    .match = match,
    .edit = edit,
    .describe = describe,
};
