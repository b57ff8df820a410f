/* Unified memory moves on demand, a few pages for each fault, while a kernel or the host waits. */
#include <math.h>

#include "base/map.h"
#include "base/search.h"
#include "rules/words.h"

enum {
    SAME_BURST_NS = 1000000
};

/* An instance is the faults within one kernel (`task`), or within the gap before `step`. Its
 * `amount` is their bytes and `other` their GPU. */
struct follower {
    const struct model *model;
    uint32_t *kernel_of_gpu;   /* the task that ends last of those started */
    uint32_t *instance_of_gpu; /* the latest */
};

/* The process's first call after a moment, if no call of it was in progress then. */
static uint32_t step_after(const struct model *model, const struct op *fault)
{
    const struct graph *graph = &model->graph;
    uint32_t process = catalog_lane_of(model->timeline->catalog, fault->stream)->process;
    size_t at;
    SEARCH_FIRST(at, graph->steps.count,
                 model_step_start_ns(model, (uint32_t)at) < fault->start_ns);
    for (size_t i = at; i < graph->steps.count && i < at + 16; i++)
        if (graph->steps.items[i].call != NONE &&
            timeline_process(model->timeline, model_call(model, (uint32_t)i)) == process &&
            model_call(model, (uint32_t)i)->start_ns - (int64_t)graph->steps.items[i].gap_ns <=
                fault->start_ns)
            return (uint32_t)i;
    return NONE;
}

static void add_fault(struct follower *follower, const struct op *fault, instance_list *found)
{
    const struct model *model = follower->model;
    uint32_t gpu = timeline_gpu(model->timeline, fault), kernel = follower->kernel_of_gpu[gpu];
    if (kernel != NONE &&
        (model_op(model, kernel)->end_ns <= fault->start_ns || !task_is_own_op(model, kernel)))
        kernel = NONE;
    uint32_t step = kernel != NONE ? task_at(model, kernel)->step : step_after(model, fault);
    if (step == NONE)
        return;
    uint32_t *latest = &follower->instance_of_gpu[gpu];
    if (*latest >= found->count || found->items[*latest].step != step ||
        found->items[*latest].task != kernel ||
        (kernel == NONE && fault->start_ns - found->items[*latest].span.end_ns > SAME_BURST_NS)) {
        *latest = (uint32_t)found->count;
        array_push(found,
                   (struct instance){{fault->start_ns, fault->end_ns}, step, kernel, gpu, 0});
    }
    found->items[*latest].span.end_ns = max_ns(found->items[*latest].span.end_ns, fault->end_ns);
    found->items[*latest].amount += (float)fault->bytes;
}

static uint64_t launch_key(const struct op *op)
{
    return map_key(op->name, op->shape);
}

/* Where the same kernel also ran without faults, the difference is the stall, whether or not every
 * fault left a record. */
static void compare_with_clean_runs(const struct model *model, instance_list *found)
{
    bool *faulted = memory_zeroed(model->graph.tasks.count, sizeof *faulted);
    struct map slowest_clean = {0};
    array_each (instance, found)
        if (instance->task != NONE)
            faulted[instance->task] = true;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        if (faulted[i] || !task_is(task_at(model, i), OP_KERNEL) || !task_is_own_op(model, i))
            continue;
        uint32_t known = map_get(&slowest_clean, launch_key(model_op(model, i)));
        if (known == NONE || task_at(model, i)->work_ns > task_at(model, known)->work_ns)
            map_put(&slowest_clean, launch_key(model_op(model, i)), i);
    }
    array_each (instance, found) {
        const struct op *op = instance->task == NONE ? NULL : model_op(model, instance->task);
        uint32_t clean = op ? map_get(&slowest_clean, launch_key(op)) : NONE;
        if (clean != NONE && op->end_ns - op->start_ns > (int64_t)task_at(model, clean)->work_ns)
            instance->span =
                (struct span){op->start_ns, op->end_ns - (int64_t)task_at(model, clean)->work_ns};
    }
    map_free(&slowest_clean);
    free(faulted);
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    size_t gpu_count = model->timeline->catalog->gpus.count;
    struct follower follower = {model, indexes_new(gpu_count), indexes_new(gpu_count)};
    for (uint32_t i = 0; i < model->timeline->ops.count; i++) {
        const struct op *op = &model->timeline->ops.items[i];
        if (op->kind == OP_KERNEL) {
            uint32_t *kernel = &follower.kernel_of_gpu[timeline_gpu(model->timeline, op)];
            if (*kernel == NONE || op->end_ns > model_op(model, *kernel)->end_ns)
                *kernel = model->task_of_op[i];
        } else if (model->task_of_op[i] == NONE) {
            add_fault(&follower, op, found);
        }
    }
    free(follower.kernel_of_gpu);
    free(follower.instance_of_gpu);
    if (found->count)
        compare_with_clean_runs(model, found);
}

/* From the first fault to the last, the kernel also did some of its work; how much is unknown. */
static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        const struct link *link = &editor->model->links.of_gpu[instance->other][DIRECTION_H2D];
        double rate = estimate_pick(&link->pinned_rate, editor->outlook) *
                      outlook_pick(editor->outlook, 0.5, 0.75, 1);
        double stall_ns = (double)(instance->span.end_ns - instance->span.start_ns) *
                          outlook_pick(editor->outlook, 0.6, 1, 1);
        double saved_ns = fmax(0, stall_ns - instance->amount / rate);
        struct task *kernel = edit_task(editor, instance->task);
        if (kernel)
            kernel->work_ns = (float)fmax(0, kernel->work_ns - saved_ns);
        else if (instance->task == NONE)
            edit_shorten_gap(editor, instance->step,
                             saved_ns * outlook_pick(editor->outlook, 0, 0.7, 1));
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    (void)model;
    double bytes = 0;
    size_t kernels = 0;
    array_each (instance, &instances) {
        bytes += instance->amount;
        kernels += instance->task != NONE;
    }
    finding->symptom = SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("unified memory moves on demand");
    finding->summary =
        text_format("Page faults moved %s in %s, which is %s; %zu kernel%s stalled on them.",
                    text_bytes((uint64_t)bytes).text, text_duration(finding->stall_ns).text,
                    text_rate(bytes / (double)max_ns(1, finding->stall_ns)).text, kernels,
                    text_plural(kernels));
    finding->fix = text_format("Call cudaMemPrefetchAsync on the buffers before the kernel, and "
                               "again before the host reads them.");
    finding->assumption =
        text_format("The trace cannot tell how much work was done between faults.");
}

const struct rule page_migration_rule = {
    .cause = "page-migration",
    .needs = LACKS_MIGRATIONS,
    .match = match,
    .edit = edit,
    .describe = describe,
};
