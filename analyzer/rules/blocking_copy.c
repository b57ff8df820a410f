/* A synchronous copy keeps its thread from issuing work that could have run beside it. */
#include "rules/patterns.h"
#include "rules/words.h"

static bool is_small(const struct model *model, uint32_t task)
{
    return model_op(model, task)->bytes <= STAGED_COPY_BYTES;
}

static bool is_blocking_copy(const struct model *model, uint32_t step)
{
    enum wait_kind wait = model->graph.steps.items[step].wait;
    bool synchronous = model_call(model, step)->kind == CALL_COPY;
    if (wait != WAIT_OWN && !(wait == WAIT_TASK && synchronous))
        return false;
    uint32_t task = graph_own_task(&model->graph, step);
    return task != NONE && task_crosses_link(task_at(model, task)) &&
           (synchronous || is_small(model, task));
}

static void match(const struct scene *scene, instance_list *found)
{
    patterns_find_held_work(scene->model, is_blocking_copy, found);
    patterns_keep_needless_waits(scene, found);
}

/* Left on the legacy stream, the copy would still fence the others. An upload goes to the stream
 * that uses it next, and a download to the one that produced it. */
static void move_off_legacy_stream(struct editor *editor, const struct instance *instance)
{
    const struct model *model = editor->model;
    const struct task *copy = task_at(model, instance->task);
    uint32_t partner = task_is(copy, OP_H2D) ? instance->other : instance->task - 1;
    if (model->graph.streams.items[copy->stream].kind != STREAM_LEGACY ||
        !edit_task(editor, partner) ||
        task_thread(model, partner) != task_thread(model, instance->task))
        return;
    const struct task *user = edit_task(editor, partner);
    if (graph_lane(&editor->graph, user) == graph_lane(&model->graph, copy) &&
        user->stream != copy->stream)
        edit_move_task(editor, instance->task, user->stream);
}

static void edit_one(struct editor *editor, const struct instance *instance)
{
    const struct model *model = editor->model;
    const struct task *task = edit_task(editor, instance->task);
    if (!task || (task->host_memory == MEMORY_PAGEABLE && !is_small(model, instance->task)))
        return;
    edit_drop_wait(editor, instance->step);
    move_off_legacy_stream(editor, instance);
    /* Frameworks spell a blocking copy as an asynchronous one and a wait. */
    uint32_t next = patterns_next_step(model, instance->step);
    if (next != NONE && model_call(model, next)->kind == CALL_STREAM_SYNC)
        edit_remove_step(editor, next);
}

/* Backwards, so that a run of uploads follows the last of them to its stream. */
static void edit(struct editor *editor, struct instances instances)
{
    for (size_t i = instances.count; i-- > 0;)
        edit_one(editor, &instances.items[i]);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    char *calls = words_calls(model, instances);
    finding->symptom = words_symptom_of_held_work(model, instances);
    if (task_is(task_at(model, worst->task), OP_D2H) && is_small(model, worst->task)) {
        finding->title = text_format("the host waits to read small results");
        finding->summary = text_format(
            "%s took %s, nearly all of it waiting for earlier GPU work; faster copies would save "
            "nothing. After each, the GPU stood idle until the host had issued more.",
            calls, text_duration(finding->stall_ns).text);
        finding->fix = text_format(
            "If the host does not need each value at once, read them less often, or copy them into "
            "pinned memory with cudaMemcpyAsync and look later.");
        words_add_blocker_line(model, worst, model->releaser[worst->task], finding);
    } else {
        finding->title = text_format("blocking copies");
        finding->summary = text_format("%s held the host for %s while it had more work to issue.",
                                       calls, text_duration(finding->stall_ns).text);
        finding->fix = text_format(
            "If the host does not touch the buffer right away, use cudaMemcpyAsync on pinned "
            "memory, in the stream that uses the data.");
        words_add_copy_lines(model, instances, finding);
        words_assume_link(model, worst->task, false, finding);
    }
    free(calls);
}

const struct rule blocking_copy_rule = {
    .cause = "blocking-copy",
    .match = match,
    .edit = edit,
    .describe = describe,
};
