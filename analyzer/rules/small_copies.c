/* Many small copies in a row cost more in calls and latency than their bytes do. */
#include <math.h>

#include "base/median.h"
#include "rules/words.h"

enum {
    SMALL_BYTES = 256 << 10,
    MIN_RUN = 8,
    LOOP_GAP_NS = 50000,
    MAX_GAP_NS = 200000
};

/* Pageable memory is staged by one CPU thread, at about this rate. */
static const struct estimate pageable_rate = {5, 10, 16, EVIDENCE_NONE};

/* An instance is a run of one thread's copies: `task` is the first, `other` the last, and `amount`
 * how many. */
static bool continues_run(const struct model *model, const struct instance *run, uint32_t task)
{
    const struct task *last = task_at(model, run->other), *next = task_at(model, task);
    return last->op_kind == next->op_kind && last->host_memory == next->host_memory &&
           graph_lane(&model->graph, last) == graph_lane(&model->graph, next) &&
           next->step - run->step < MAX_INSTANCE_STEPS &&
           model_call(model, next->step)->start_ns - model_call(model, last->step)->end_ns <
               MAX_GAP_NS;
}

static void end_run(struct instance *run, instance_list *found)
{
    if (run->amount >= MIN_RUN)
        array_push(found, *run);
    run->amount = 0;
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    size_t thread_count = model->timeline->catalog->threads.count;
    struct instance *runs = memory_zeroed(thread_count, sizeof *runs);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        const struct task *task = task_at(model, i);
        if (!task_is_own_op(model, i))
            continue;
        struct instance *run = &runs[task_thread(model, i)];
        bool small = (task_crosses_link(task) || task_is(task, OP_D2D)) &&
                     !(task->flags & TASK_IN_GRAPH) && model_op(model, i)->bytes <= SMALL_BYTES;
        if (run->amount > 0 && !(small && continues_run(model, run, i)))
            end_run(run, found);
        if (!small)
            continue;
        if (run->amount == 0)
            *run = instance_of_task(model, i, i);
        run->other = i;
        run->amount++;
        run->span.end_ns = max_ns(run->span.end_ns, model_op(model, i)->end_ns);
    }
    for (size_t i = 0; i < thread_count; i++)
        end_run(&runs[i], found);
    free(runs);
}

static bool is_in_run(const struct model *model, const struct instance *run, uint32_t task)
{
    return task_at(model, task)->kind == TASK_OP &&
           task_thread(model, task) == task_thread(model, run->task);
}

static double merged_rate(const struct editor *editor, const struct task *task)
{
    if (!task_crosses_link(task))
        return estimate_pick(&editor->model->links.device_rate[graph_gpu(&editor->graph, task)],
                             editor->outlook);
    double rate = edit_link_rate(editor, task);
    return task->host_memory == MEMORY_PAGEABLE
               ? fmin(rate, estimate_pick(&pageable_rate, editor->outlook))
               : rate;
}

/* The loop that issued the copies goes with them; longer pauses are other work, and stay. */
static void remove_calls(struct editor *editor, const struct instance *run, uint32_t last_step)
{
    uint32_t thread = task_thread(editor->model, run->task);
    for (uint32_t i = run->step; i <= last_step; i++) {
        struct step *step = edit_step(editor, i);
        if (!step || graph_thread(&editor->graph, step) != thread)
            continue;
        if (i > run->step && step->gap_ns < LOOP_GAP_NS)
            step->gap_ns *= (float)outlook_pick(editor->outlook, 0.1, 0, 0);
        if (i < last_step)
            edit_remove_step(editor, i);
    }
}

static void merge_run(struct editor *editor, const struct instance *run)
{
    uint64_t bytes = 0;
    float work_ns = 0;
    uint32_t last = NONE;
    for (uint32_t i = run->task; i <= run->other; i++) {
        struct task *task = edit_task(editor, i);
        if (!task || !is_in_run(editor->model, run, i))
            continue;
        bytes += model_op(editor->model, i)->bytes;
        work_ns += task->work_ns;
        task->flags |= TASK_REMOVED;
        last = i;
    }
    struct task *merged = edit_task(editor, last);
    if (!merged)
        return;
    merged->flags &= ~TASK_REMOVED;
    merged->work_ns = fminf(work_ns, edit_copy_ns(bytes, merged_rate(editor, merged)));
    edit_resize_task(editor, last, bytes);
    remove_calls(editor, run, task_at(editor->model, last)->step);
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (run, &instances)
        merge_run(editor, run);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    ARRAY(double) sizes = {0};
    uint64_t bytes = 0;
    array_each (run, &instances) {
        for (uint32_t i = run->task; i <= run->other; i++) {
            if (is_in_run(model, run, i)) {
                array_push(&sizes, (double)model_op(model, i)->bytes);
                bytes += model_op(model, i)->bytes;
            }
        }
    }
    finding->instances = sizes.count;
    finding->symptom = SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("many small copies");
    finding->summary =
        text_format("%zu copies with a median size of %s moved %s in %s, which is %s.", sizes.count,
                    text_bytes((uint64_t)median_of(sizes.items, sizes.count)).text,
                    text_bytes(bytes).text, text_duration(finding->stall_ns).text,
                    text_rate((double)bytes / (double)max_ns(1, finding->stall_ns)).text);
    finding->fix = text_format("Keep the pieces next to each other and copy them in one call, or "
                               "pass them all to cudaMemcpyBatchAsync.");
    if (task_crosses_link(task_at(model, words_worst(instances)->task)))
        words_assume_link(model, words_worst(instances)->task, true, finding);
    array_free(&sizes);
}

const struct rule small_copies_rule = {
    .cause = "small-copies",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
