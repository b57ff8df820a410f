/* Memory is allocated and freed between pieces of work. Freeing waits for the whole lane. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    MIN_RELEASES = 2
};

static bool manages_memory(const struct model *model, uint32_t step)
{
    enum call_kind kind = model_call(model, step)->kind;
    return kind >= CALL_ALLOC && kind <= CALL_UNPIN && step_is_work(model, step) &&
           !(model->graph.steps.items[step].flags & (STEP_CREATES_CONTEXT | STEP_LOADS_CODE));
}

static bool releases(const struct model *model, uint32_t step)
{
    return model_call(model, step)->kind == CALL_FREE ||
           model_call(model, step)->kind == CALL_UNPIN;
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

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances)
        edit_remove_step(editor, instance->step);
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
