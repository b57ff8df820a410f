/* Ties unified memory's page faults to the kernel or the host code that took them. */
#include <math.h>

#include "base/search.h"
#include "replay/rebuild.h"

enum {
    NEAR_STEPS = 16
};

/* Recording slows the handling of faults. On an H100, kernels ran 3 to 5 us longer for each record,
 * which was 65 to 85% of their stall. */
#define RECORD_NS 3500
#define TRACING_SHARE 0.7F

struct follower {
    struct model *model;
    uint32_t *kernel_of_gpu; /* the task that ends last of those started */
    uint32_t *stall_of_gpu;  /* the latest */
};

/* The launches of one kernel with one shape. */
struct launches {
    struct fault_stall shortest_faulted;
    float fastest_clean_ns, slowest_clean_ns;
};

static bool is_own_kernel(const struct model *model, uint32_t index)
{
    const struct task *task = &model->graph.tasks.items[index];
    return task_is(task, OP_KERNEL) && model->graph.steps.items[task->step].call != NONE &&
           !(model_op(model, index)->flags & (OP_BACKGROUND | OP_UNFINISHED));
}

/* The process's first call after a moment, if no call of it was in progress then. */
static uint32_t step_after(const struct model *model, const struct op *fault)
{
    const struct graph *graph = &model->graph;
    uint32_t process = catalog_lane_of(model->timeline->catalog, fault->stream)->process;
    size_t at;
    SEARCH_FIRST(at, graph->steps.count,
                 model_step_start_ns(model, (uint32_t)at) < fault->start_ns);
    for (size_t i = at; i < graph->steps.count && i < at + NEAR_STEPS; i++)
        if (graph->steps.items[i].call != NONE &&
            timeline_process(model->timeline, model_call(model, (uint32_t)i)) == process &&
            model_call(model, (uint32_t)i)->start_ns - (int64_t)graph->steps.items[i].gap_ns <=
                fault->start_ns)
            return (uint32_t)i;
    return NONE;
}

static void add_fault(struct follower *follower, const struct op *fault)
{
    struct model *model = follower->model;
    uint32_t gpu = timeline_gpu(model->timeline, fault), kernel = follower->kernel_of_gpu[gpu];
    if (kernel != NONE &&
        (model_op(model, kernel)->end_ns <= fault->start_ns || !is_own_kernel(model, kernel)))
        kernel = NONE;
    uint32_t step =
        kernel != NONE ? model->graph.tasks.items[kernel].step : step_after(model, fault);
    if (step == NONE)
        return;
    uint32_t *latest = &follower->stall_of_gpu[gpu];
    struct fault_stall *stall =
        *latest < model->faults.count ? &model->faults.items[*latest] : NULL;
    if (!stall || stall->step != step || stall->task != kernel ||
        (kernel == NONE && fault->start_ns - stall->span.end_ns > SAME_BURST_NS)) {
        *latest = (uint32_t)model->faults.count;
        array_push(&model->faults,
                   (struct fault_stall){{fault->start_ns, fault->end_ns}, step, kernel, gpu, 0, 0});
        stall = array_last(&model->faults);
    }
    stall->span.end_ns = max_ns(stall->span.end_ns, fault->end_ns);
    stall->bytes += (float)fault->bytes;
    stall->tracing_ns += kernel == NONE ? 0 : RECORD_NS;
}

static void follow_faults(struct model *model)
{
    size_t gpu_count = model->timeline->catalog->gpus.count;
    struct follower follower = {model, indexes_new(gpu_count), indexes_new(gpu_count)};
    for (uint32_t i = 0; i < model->timeline->ops.count; i++) {
        const struct op *op = &model->timeline->ops.items[i];
        if (op->kind == OP_KERNEL) {
            uint32_t *kernel = &follower.kernel_of_gpu[timeline_gpu(model->timeline, op)];
            if (*kernel == NONE || op->end_ns > model_op(model, *kernel)->end_ns)
                *kernel = model->task_of_op[i];
        } else if (model->task_of_op[i] == NONE) {
            add_fault(&follower, op);
        }
    }
    free(follower.kernel_of_gpu);
    free(follower.stall_of_gpu);
}

struct comparison {
    struct model *model;
    bool *faulted;      /* by task */
    struct map kind_of; /* by name and shape, for the kernels that faulted */
    ARRAY(struct launches) kinds;
};

static uint64_t launch_key(const struct model *model, uint32_t task)
{
    return map_key(model_op(model, task)->name, model_op(model, task)->shape);
}

static struct launches *launches_like(const struct comparison *comparison, uint32_t task)
{
    if (task == NONE || !is_own_kernel(comparison->model, task))
        return NULL;
    uint32_t at = map_get(&comparison->kind_of, launch_key(comparison->model, task));
    return at < comparison->kinds.count ? &comparison->kinds.items[at] : NULL;
}

static float work_ns(const struct model *model, uint32_t task)
{
    return model->graph.tasks.items[task].work_ns;
}

static void note_faulted(struct comparison *comparison, const struct fault_stall *stall)
{
    const struct model *model = comparison->model;
    struct launches *kind = launches_like(comparison, stall->task);
    comparison->faulted[stall->task] = true;
    if (!kind) {
        map_put(&comparison->kind_of, launch_key(model, stall->task),
                (uint32_t)comparison->kinds.count);
        array_push(&comparison->kinds, (struct launches){*stall, INFINITY, 0});
    } else if (work_ns(model, stall->task) < work_ns(model, kind->shortest_faulted.task)) {
        kind->shortest_faulted = *stall;
    }
}

/* Fault records are dropped in bursts. A launch with none lost them if it took as long as those
 * that faulted, while another was far quicker. */
static void note_without_records(struct model *model, struct launches *kind, uint32_t task)
{
    struct fault_stall stall = kind->shortest_faulted;
    float faulted_ns = work_ns(model, stall.task);
    if (kind->fastest_clean_ns > faulted_ns / 2 || work_ns(model, task) < 0.75F * faulted_ns) {
        kind->slowest_clean_ns = fmaxf(kind->slowest_clean_ns, work_ns(model, task));
        return;
    }
    stall.span = model_task_span(model, task);
    stall.step = model->graph.tasks.items[task].step;
    stall.task = task;
    stall.gpu = timeline_gpu(model->timeline, model_op(model, task));
    array_push(&model->faults, stall);
}

static void measure_clean_launches(struct comparison *comparison)
{
    struct model *model = comparison->model;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        struct launches *kind = comparison->faulted[i] ? NULL : launches_like(comparison, i);
        if (kind)
            kind->fastest_clean_ns = fminf(kind->fastest_clean_ns, work_ns(model, i));
    }
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        struct launches *kind = comparison->faulted[i] ? NULL : launches_like(comparison, i);
        if (kind)
            note_without_records(model, kind, i);
    }
}

/* Where the same kernel also ran without faults, the difference is the stall, whether or not every
 * fault left a record. */
static void settle_stall(const struct comparison *comparison, struct fault_stall *stall)
{
    const struct model *model = comparison->model;
    const struct launches *kind = launches_like(comparison, stall->task);
    if (!kind)
        return;
    struct span span = model_task_span(model, stall->task);
    span.end_ns -= (int64_t)kind->slowest_clean_ns;
    if (kind->slowest_clean_ns > 0 && span.end_ns > span.start_ns) {
        stall->span = span;
        stall->tracing_ns = INFINITY;
    }
    float share = model->timeline->catalog->origin == ORIGIN_RECORDED ? TRACING_SHARE : 0;
    stall->tracing_ns =
        fminf(stall->tracing_ns,
              share * (float)model_length_ns(model, stall->span.start_ns, stall->span.end_ns));
}

static int compare_stalls(const void *left, const void *right)
{
    const struct fault_stall *a = left, *b = right;
    return a->task != b->task ? COMPARE(a->task, b->task)
                              : COMPARE(a->span.start_ns, b->span.start_ns);
}

void rebuild_faults(struct model *model)
{
    follow_faults(model);
    if (!model->faults.count)
        return;
    struct comparison comparison = {
        .model = model, .faulted = memory_zeroed(model->graph.tasks.count, sizeof(bool))};
    array_each (stall, &model->faults)
        if (stall->task != NONE)
            note_faulted(&comparison, stall);
    measure_clean_launches(&comparison);
    array_each (stall, &model->faults)
        settle_stall(&comparison, stall);
    array_sort(&model->faults, compare_stalls);
    free(comparison.faulted);
    map_free(&comparison.kind_of);
    array_free(&comparison.kinds);
}
