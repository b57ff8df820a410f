#include "replay/model.h"

#include "base/parallel.h"
#include "base/search.h"
#include "replay/rebuild.h"

static void measure_links(void *context)
{
    struct model *model = context;
    links_measure(model->timeline, &model->links);
    machine_set_links(&model->machine, &model->graph, &model->links, OUTLOOK_LIKELY);
}

static void build_graph(void *model)
{
    rebuild_index(model);
    rebuild_program(model);
}

static void measure_gpu_side(void *context)
{
    struct model *model = context;
    model->release = memory_zeroed(model->graph.tasks.count, sizeof *model->release);
    rebuild_queues(model);
    rebuild_collectives(model);
    rebuild_work(model);
}

static void measure_host_side(void *model)
{
    rebuild_gaps(model);
}

struct model *model_new(const struct timeline *timeline)
{
    struct model *model = memory_zeroed(1, sizeof *model);
    model->timeline = model->graph.timeline = timeline;
    model->window_clock = span_clock_new(&timeline->window);
    parallel_both(model, build_graph, measure_links);
    parallel_both(model, measure_gpu_side, measure_host_side);
    model->delay_ns = memory_zeroed(model->graph.tasks.count, sizeof *model->delay_ns);
    model->releaser = indexes_new(model->graph.tasks.count);
    rebuild_timing(model);
    rebuild_polls(model);
    rebuild_overheads(model);
    for (size_t i = 0; i < model->overheads.count; i++)
        landmarks_add(&model->overhead_landmarks, model->overheads.items[i].step, i);
    rebuild_faults(model);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    graph_free(&model->graph);
    links_free(&model->links);
    array_free(&model->machine.engines);
    free(model->task_of_op);
    free(model->delay_ns);
    free(model->releaser);
    free(model->release);
    array_free(&model->blockers);
    array_free(&model->blocker_landmarks);
    array_free(&model->last_members);
    array_free(&model->overheads);
    array_free(&model->overhead_landmarks);
    array_free(&model->faults);
    span_clock_free(&model->window_clock);
    array_free(&model->long_ops);
    free(model);
}

int64_t model_ready_ns(const struct model *model, uint32_t op)
{
    uint32_t task = model->task_of_op[op];
    return model->timeline->ops.items[op].start_ns -
           (task == NONE ? 0 : (int64_t)model->delay_ns[task]);
}

struct span model_task_span(const struct model *model, uint32_t task)
{
    if (model->graph.tasks.items[task].kind == TASK_OP)
        return (struct span){model_op(model, task)->start_ns, model_op(model, task)->end_ns};
    int64_t done_ns = model_call(model, model->graph.tasks.items[task].step)->end_ns +
                      (int64_t)model->delay_ns[task];
    return (struct span){done_ns, done_ns};
}

int64_t model_step_start_ns(const struct model *model, uint32_t step)
{
    if (model->graph.steps.items[step].call != NONE)
        return model_call(model, step)->start_ns;
    return model_op(model, graph_first_task(&model->graph, step))->start_ns;
}

int64_t model_step_origin_ns(const struct model *model, uint32_t step)
{
    if (step == 0 || step == model->graph.steps.count)
        return step ? model->timeline->wall_ns : 0;
    int64_t start_ns = model_window_time(model, model_step_start_ns(model, step));
    int64_t previous_ns = model_window_time(model, model_step_start_ns(model, step - 1));
    return max_ns(min_ns(previous_ns, start_ns),
                  start_ns - (int64_t)model->graph.steps.items[step].gap_ns);
}

uint32_t model_blocker(const struct model *model, uint32_t step)
{
    if (model->graph.steps.items[step].wait == WAIT_NONE)
        return NONE;
    size_t at;
    LANDMARKS_FIND(at, &model->blocker_landmarks, &model->blockers, to, step);
    bool found = at < model->blockers.count && model->blockers.items[at].to == step;
    return found ? model->blockers.items[at].from : NONE;
}

uint32_t model_operation_behind(const struct model *model, uint32_t task)
{
    while (task != NONE && model->graph.tasks.items[task].kind != TASK_OP)
        task = model->releaser[task];
    return task;
}

size_t model_find_overhead(const struct model *model, uint32_t step)
{
    size_t at;
    LANDMARKS_FIND(at, &model->overhead_landmarks, &model->overheads, step, step);
    return at;
}

struct overhead model_overhead(const struct model *model, uint32_t step)
{
    if (!(model->graph.steps.items[step].flags & STEP_HAS_OVERHEAD))
        return (struct overhead){.step = step};
    return model->overheads.items[model_find_overhead(model, step)];
}

float model_fault_tracing_ns(const struct model *model, uint32_t task)
{
    const struct fault_stall *stalls = model->faults.items;
    size_t at;
    SEARCH_FIRST(at, model->faults.count, stalls[at].task < task);
    return at < model->faults.count && stalls[at].task == task ? stalls[at].tracing_ns : 0;
}

/* A blocking copy waits for earlier work until its own first operation is ready. */
static void split_wait(const struct model *model, uint32_t index, struct call_split *split)
{
    const struct step *step = &model->graph.steps.items[index];
    uint32_t blocker = model_blocker(model, index);
    if (blocker == NONE)
        return;
    int64_t until_ns = model_task_span(model, blocker).end_ns;
    if (step->wait == WAIT_OWN) {
        uint32_t own = graph_first_task(&model->graph, index);
        blocker = model->releaser[own];
        if (blocker == NONE)
            return;
        until_ns = min_ns(model_task_span(model, blocker).end_ns, model_op(model, own)->start_ns);
    }
    const struct call *call = model_call(model, index);
    split->wait_ns =
        max_ns(0, min_ns(until_ns, call->end_ns) - call->start_ns - (int64_t)step->issue_ns);
    blocker = model_operation_behind(model, blocker);
    if (split->wait_ns && blocker != NONE)
        split->blocker = model->graph.tasks.items[blocker].op;
}

static int64_t take(int64_t *left_ns, float wanted_ns)
{
    int64_t taken_ns = min_ns(*left_ns, (int64_t)wanted_ns);
    *left_ns -= taken_ns;
    return taken_ns;
}

struct call_split model_split_call(const struct model *model, uint32_t step)
{
    const struct call *call = model_call(model, step);
    struct overhead overhead = model_overhead(model, step);
    struct call_split split = {.blocker = NONE};
    split_wait(model, step, &split);
    split.own_ns = call->end_ns - call->start_ns - split.wait_ns;
    split.tracing_ns = take(&split.own_ns, overhead.tracing_ns);
    split.driver_ns = take(&split.own_ns, overhead.driver_ns);
    split.context_ns = take(&split.own_ns, overhead.context_ns);
    split.module_ns = take(&split.own_ns, overhead.module_ns);
    return split;
}
