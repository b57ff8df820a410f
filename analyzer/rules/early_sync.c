/* A thread waits for the GPU while it still has work to issue. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    HABIT = 3,
    FEW_UPLOADS = 7,
    MIN_WAIT_NS = 20000
};

static bool is_explicit_wait(const struct model *model, uint32_t step)
{
    if (model->graph.steps.items[step].wait == WAIT_NONE)
        return false;
    enum call_kind kind = model_call(model, step)->kind;
    return api_synchronizes(kind) || kind == CALL_QUERY;
}

/* A wait or two after which work goes on in streams already used separates passes or stages, such
 * as a warm-up from a timed run. More are a habit, and one before an unused stream is a mistake. */
static void drop_waits_between_passes(const struct model *model, instance_list *found)
{
    size_t blocking = 0;
    uint32_t held = NONE;
    array_each (instance, found) {
        bool waited = instance->span.end_ns - instance->span.start_ns > MIN_WAIT_NS ||
                      model_call(model, instance->step)->kind == CALL_QUERY;
        if (waited && instance->other != held && step_is_work(model, instance->step)) {
            held = instance->other;
            blocking++;
        }
    }
    if (blocking >= HABIT)
        return;
    uint32_t *first_use = indexes_new(model->graph.streams.count);
    for (uint32_t i = (uint32_t)model->graph.tasks.count; i-- > 0;)
        if (task_at(model, i)->kind == TASK_OP && step_is_work(model, task_at(model, i)->step))
            first_use[task_at(model, i)->stream] = i;
    array_keep(instance, found,
               first_use[task_at(model, instance->other)->stream] == instance->other &&
                   step_is_work(model, instance->step));
    free(first_use);
}

static void match(const struct scene *scene, instance_list *found)
{
    patterns_find_held_work(scene->model, is_explicit_wait, found);
    patterns_keep_needless_waits(scene, found);
    drop_waits_between_passes(scene->model, found);
    array_each (instance, found) {
        /* A polling loop is shown from its start, not from its last query. */
        if (model_call(scene->model, instance->step)->kind == CALL_QUERY && instance->task != NONE)
            instance->span.start_ns =
                model_call(scene->model, task_at(scene->model, instance->task)->step)->end_ns;
        instance->task = NONE;
    }
}

/* Small cudaMemcpy calls after the wait would take it over, so neither change pays alone. Counts
 * them up to one past a few: a longer run of copies is another cause. */
static uint32_t uploads_that_would_wait(const struct model *model, const struct instance *wait)
{
    uint32_t step = task_at(model, wait->other)->step, count = 0;
    if (model_call(model, step)->kind != CALL_COPY ||
        model->graph.steps.items[step].wait != WAIT_TASK)
        return 0;
    while (count <= FEW_UPLOADS && wait->other + count < model->graph.tasks.count &&
           task_is(task_at(model, wait->other + count), OP_H2D))
        count++;
    return count;
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        edit_remove_step(editor, instance->step);
        uint32_t uploads = uploads_that_would_wait(editor->model, instance);
        if (uploads > 0 && uploads <= FEW_UPLOADS)
            edit_drop_wait(editor, task_at(editor->model, instance->other)->step);
    }
}

/* Frameworks spell a blocking upload as an asynchronous one and, as the very next call, a wait. */
static size_t count_waits_after_uploads(const struct model *model, struct instances instances)
{
    size_t count = 0;
    array_each (instance, &instances) {
        uint32_t next = graph_first_task(&model->graph, instance->step);
        count += next > 0 && task_is(task_at(model, next - 1), OP_H2D) &&
                 task_at(model, next - 1)->step + 1 == instance->step;
    }
    return count;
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
    if (uploads_that_would_wait(model, worst))
        text_append(&finding->fix,
                    " Make the uploads that follow asynchronous too, or they will wait instead.");
    size_t after_uploads = count_waits_after_uploads(model, instances);
    if (reads_scalar && after_uploads >= HABIT)
        text_append(&finding->fix,
                    " Drop the %zu waits that follow uploads too (PyTorch: non_blocking=True).",
                    after_uploads);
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
