/* Memory is allocated and freed between pieces of work. Freeing waits for the whole lane. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    MIN_RELEASES = 2,
    SLOW_CALL_NS = 30000,
};

static bool manages_memory(const struct model *model, uint32_t step)
{
    enum call_kind kind = model_call(model, step)->kind;
    return api_manages_memory(kind) && step_is_work(model, step) &&
           !(model->graph.steps.items[step].flags & (STEP_CREATES_CONTEXT | STEP_LOADS_CODE));
}

static bool releases(const struct model *model, uint32_t step)
{
    return api_frees(model_call(model, step)->kind);
}

/* Allocations that are never given back are a program still growing, which is not a loop. */
static void match(const struct scene *scene, instance_list *found)
{
    patterns_find_held_work(scene->model, manages_memory, found);
    size_t count = 0;
    array_each (instance, found) {
        count += releases(scene->model, instance->step) && instance->task != NONE;
        instance->task = NONE;
    }
    if (count < MIN_RELEASES)
        found->count = 0;
}

static bool waited_for_lock(const struct model *model, const span_set *locked, uint32_t step)
{
    if (model->graph.steps.items[step].call == NONE ||
        model->graph.steps.items[step].wait == WAIT_OWN)
        return false;
    const struct call *call = model_call(model, step);
    int64_t duration_ns = call->end_ns - call->start_ns;
    return (call->kind == CALL_LAUNCH || call->kind == CALL_COPY_ASYNC) &&
           duration_ns > SLOW_CALL_NS &&
           2 * spans_overlap_ns(&locked[timeline_process(model->timeline, call)], call->start_ns,
                                call->end_ns) >
               duration_ns;
}

/* These calls hold the driver's lock, so other threads' launches and copies stalled behind them. */
static void free_other_threads(struct editor *editor, struct instances instances)
{
    const struct model *model = editor->model;
    size_t process_count = model->timeline->catalog->processes.count;
    span_set *locked = memory_zeroed(process_count, sizeof *locked);
    array_each (instance, &instances)
        array_push(&locked[timeline_process(model->timeline, model_call(model, instance->step))],
                   instance->span);
    for (size_t i = 0; i < process_count; i++)
        spans_normalize(&locked[i]);
    for (uint32_t step = editor->first_step; edit_step(editor, step); step++)
        if (waited_for_lock(model, locked, step))
            edit_drop_contention(editor, step);
    patterns_free_by_process(model, locked);
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances)
        edit_remove_step(editor, instance->step);
    if (editor->outlook != OUTLOOK_POOR)
        free_other_threads(editor, instances);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    int64_t waiting_ns = 0;
    array_each (instance, &instances)
        waiting_ns += model_split_call(model, instance->step).wait_ns;
    char *calls = words_calls(model, instances);
    finding->symptom = words_symptom_of_held_work(model, instances);
    finding->title = text_format("allocating and freeing in the loop");
    finding->summary = text_format("%s held the host for %s between pieces of work", calls,
                                   text_duration(finding->stall_ns).text);
    if (waiting_ns > 0)
        text_append(&finding->summary, "; for %s of that they waited for the GPU to drain",
                    text_duration(waiting_ns).text);
    text_append(&finding->summary, ".");
    finding->fix = text_format("Allocate and pin once, before the loop, with a buffer for each "
                               "piece in flight; or use cudaMallocAsync and cudaFreeAsync.");
    free(calls);
}

const struct rule alloc_in_loop_rule = {
    .cause = "alloc-in-loop",
    .match = match,
    .edit = edit,
    .describe = describe,
};
