/* Reads the recorded times against the wiring: what released each task and step, what is left as
 * its own cost, and which dependencies the trace shows although no rule predicts them.
 *
 * A delay with no explanation is left out of the graph, so that it shows as an error of the
 * replay. Storing it with the task would make every replay match and every prediction wrong. */
#include "replay/rebuild.h"

enum {
    LATE_NS = 12000,         /* a start this long after being ready asks for a reason */
    MAX_LATENCY_NS = 150000, /* longer delays stay out of the means */
    MAX_SWITCH_NS = 1000000,
    USUAL_SWITCH_NS = 140000,
    USUAL_LATENCY_NS = 3000,
    LAUNCH_TRAVEL_NS = 6000, /* at most, from a call's end to its start on an idle GPU */
    USUAL_NODE_LATENCY_NS = 100,
    USUAL_ISSUE_NS = 4000, /* of a call whose time was mostly waiting */
    MAX_LOOKED_AT = 64,
};

struct mean {
    int64_t sum_ns, count;
    /* Delays that may have had another cause only bound it, so all count as their shortest. */
    int64_t bound_ns, bound_count;
};

struct timing {
    struct model *model;
    struct wiring *wiring;
    struct mean latencies[LATENCY_CLASSES][LATENCY_OP_CLASSES];
    struct mean switches;
    edge_list inferred;
};

/* What released a task, and when. */
struct trigger {
    uint32_t task;
    enum release reason;
    int64_t at_ns;
};

/* A stream that ran straight through the legacy stream's fence is not a blocking stream. */
static void doubt_fence(struct model *model, uint32_t task, uint32_t other)
{
    const struct task *tasks = model->graph.tasks.items;
    struct graph_stream *streams = model->graph.streams.items;
    if (graph_thread(&model->graph, &model->graph.steps.items[tasks[task].step]) !=
        graph_thread(&model->graph, &model->graph.steps.items[tasks[other].step]))
        return;
    bool legacy = streams[tasks[task].stream].kind == STREAM_LEGACY;
    streams[tasks[legacy ? other : task].stream].kind = STREAM_NON_BLOCKING;
}

/* The last dependency to be met, and apart from it the task ahead in the hardware queue. */
static struct trigger last_dependency(struct timing *timing, uint32_t task, int64_t start_ns,
                                      struct trigger *queue)
{
    struct trigger last = {NONE, RELEASE_ISSUE, INT64_MIN};
    const dependency_list *found = wiring_task(timing->wiring, task);
    array_each (need, found) {
        struct span span = model_task_span(timing->model, need->task);
        if (need->reason == RELEASE_QUEUE)
            *queue = (struct trigger){need->task, RELEASE_QUEUE, span.start_ns};
        else if (need->reason == RELEASE_FENCE && span.end_ns - PROMPT_NS > start_ns)
            doubt_fence(timing->model, task, need->task);
        else if (span.end_ns > last.at_ns)
            last = (struct trigger){need->task, need->reason, span.end_ns};
    }
    return last;
}

/* What held the task's engine last before it got its turn, possibly another process's work. */
static struct trigger engine_holder(const struct model *model, uint32_t task, int64_t since_ns)
{
    struct trigger holder = {NONE, RELEASE_ENGINE, since_ns};
    uint32_t engine = machine_engine(&model->machine, &model->graph, task);
    const struct op *ops = model->timeline->ops.items, *op = model_op(model, task);
    for (size_t i = (size_t)(op - ops), seen = 0;
         engine != NONE && i-- > 0 && seen++ < MAX_LOOKED_AT;) {
        uint32_t other = model->task_of_op[i];
        int64_t until_ns = min_ns(ops[i].end_ns, op->start_ns);
        if (until_ns > holder.at_ns && other != NONE &&
            machine_engine(&model->machine, &model->graph, other) == engine)
            holder = (struct trigger){other, RELEASE_ENGINE, until_ns};
        if (holder.at_ns + LATE_NS > op->start_ns)
            break;
    }
    return holder;
}

static struct trigger infer_dependency(struct timing *timing, uint32_t index, struct trigger known)
{
    struct model *model = timing->model;
    const struct task *task = &model->graph.tasks.items[index];
    const struct op *op = model_op(model, index);
    bool first_launch = model->graph.steps.items[task->step].flags & STEP_FIRST_LAUNCH;
    int64_t prompt_ns = first_launch ? MAX_LATENCY_NS : PROMPT_NS;
    uint32_t process = catalog_lane_of(model->timeline->catalog, op->stream)->process;
    uint32_t other =
        rebuild_last_ended(model, process, index,
                           max_ns(known.at_ns + LATE_NS, op->start_ns - prompt_ns), op->start_ns);
    if (other == NONE)
        return known;
    uint32_t engine = machine_engine(&model->machine, &model->graph, index);
    if (engine != NONE && engine == machine_engine(&model->machine, &model->graph, other))
        return (struct trigger){other, RELEASE_ENGINE, model_op(model, other)->end_ns};
    bool loads = first_launch && op->start_ns - known.at_ns > MAX_LATENCY_NS &&
                 !(model->timeline->catalog->lacks & (LACKS_STARTUP | LACKS_WAITS)) &&
                 graph_lane(&model->graph, task) ==
                     graph_lane(&model->graph, &model->graph.tasks.items[other]);
    array_push(&timing->inferred, (struct edge){other, index, loads ? EDGE_CODE_LOAD : EDGE_EVENT});
    return (struct trigger){other, RELEASE_EVENT, model_op(model, other)->end_ns};
}

static struct trigger explain_late_start(struct timing *timing, uint32_t task, struct trigger known)
{
    int64_t start_ns = model_op(timing->model, task)->start_ns;
    if (start_ns - known.at_ns <= LATE_NS)
        return known;
    struct trigger holder = engine_holder(timing->model, task, known.at_ns);
    if (holder.task != NONE)
        known = holder;
    return start_ns - known.at_ns <= LATE_NS ? known : infer_dependency(timing, task, known);
}

static void add_sample(struct mean *mean, int64_t value_ns, int64_t limit_ns)
{
    if (value_ns > limit_ns)
        return;
    mean->sum_ns += max_ns(0, value_ns);
    mean->count++;
}

static void add_bound(struct mean *mean, int64_t value_ns)
{
    if (mean->bound_count++ == 0 || value_ns < mean->bound_ns)
        mean->bound_ns = max_ns(0, value_ns);
}

/* An operation that starts this soon after its call may have waited only for its own launch. */
static bool was_on_its_way(const struct model *model, uint32_t task)
{
    uint32_t step = model->graph.tasks.items[task].step;
    return model->graph.steps.items[step].call != NONE &&
           model->graph.steps.items[step].wait == WAIT_NONE &&
           model_op(model, task)->start_ns - model_call(model, step)->end_ns < LAUNCH_TRAVEL_NS;
}

static void sample_latency(struct timing *timing, uint32_t task, struct trigger trigger)
{
    struct model *model = timing->model;
    const struct task *tasks = model->graph.tasks.items;
    int64_t delay_ns = model_op(model, task)->start_ns - trigger.at_ns;
    enum latency_class from = LATENCY_ISSUE;
    if (trigger.reason == RELEASE_QUEUE)
        from = LATENCY_QUEUE;
    else if (trigger.reason == RELEASE_ENGINE)
        from = LATENCY_ENGINE;
    else if (trigger.task != NONE)
        from = latency_class_of(&tasks[trigger.task]);
    struct mean *mean = &timing->latencies[from][latency_class_of(&tasks[task])];
    if (model->release[task] == RELEASE_ENGINE)
        add_sample(&timing->switches, delay_ns, MAX_SWITCH_NS);
    else if (from != LATENCY_ISSUE && was_on_its_way(model, task))
        add_bound(mean, delay_ns);
    else
        add_sample(mean, delay_ns, MAX_LATENCY_NS);
}

/* When a call handed over its operations. One that then waits shows that only by when its first
 * operation started, unless something else held that back. */
static int64_t issue_time(const struct model *model, uint32_t index, struct trigger dependency)
{
    const struct task *task = &model->graph.tasks.items[index];
    const struct step *step = &model->graph.steps.items[task->step];
    int64_t start_ns = model_op(model, index)->start_ns;
    bool held = dependency.at_ns > start_ns - MAX_LATENCY_NS;
    if (step->call == NONE)
        return held ? dependency.at_ns : start_ns;
    const struct call *call = model_call(model, task->step);
    int64_t issue_ns = min_ns(call->end_ns, start_ns);
    if (step->wait == WAIT_TASK)
        return issue_ns;
    /* A context switch came before the start, so a long call had issued it by then. */
    if (model->release[index] == RELEASE_ENGINE && start_ns - USUAL_SWITCH_NS > call->start_ns)
        issue_ns = min_ns(issue_ns, start_ns - USUAL_SWITCH_NS);
    if (index && model->graph.tasks.items[index - 1].step == task->step)
        return call->start_ns + (int64_t)step->issue_ns;
    if (step->wait == WAIT_OWN && call->end_ns - call->start_ns > PROMPT_NS &&
        (dependency.at_ns > call->start_ns ||
         engine_holder(model, index, call->start_ns).task != NONE))
        issue_ns = min_ns(issue_ns, call->start_ns + USUAL_ISSUE_NS);
    return max_ns(issue_ns, call->start_ns);
}

static void set_issue_time(struct model *model, uint32_t index, int64_t issue_ns)
{
    uint32_t which = model->graph.tasks.items[index].step;
    struct step *step = &model->graph.steps.items[which];
    if (step->call == NONE && issue_ns == model_op(model, index)->start_ns)
        step->gap_ns = (float)model_window_time(model, issue_ns);
    else if (step->call != NONE && step->wait != WAIT_TASK)
        step->issue_ns =
            (float)model_length_ns(model, model_call(model, which)->start_ns, issue_ns);
}

/* Some work leaves no record: the CPU fills a staging buffer before a pageable copy's record
 * begins, and pages are mapped after a prefetch's ends. Any other delay is latency. */
static void account_for_delay(struct timing *timing, uint32_t index, struct trigger trigger)
{
    struct model *model = timing->model;
    struct task *tasks = model->graph.tasks.items, *owner = NULL;
    const struct step *step = &model->graph.steps.items[tasks[index].step];
    int64_t start_ns = model_op(model, index)->start_ns;
    if (step->wait == WAIT_OWN && tasks[index].host_memory == MEMORY_PAGEABLE)
        owner = &tasks[index];
    else if (trigger.task != NONE && op_kind_is_migration(tasks[trigger.task].op_kind))
        owner = &tasks[trigger.task];
    if (owner && start_ns - trigger.at_ns > PROMPT_NS)
        owner->work_ns += (float)model_length_ns(model, trigger.at_ns, start_ns);
    else if (step->call != NONE || trigger.task != NONE)
        sample_latency(timing, index, trigger);
}

static void time_op(struct timing *timing, uint32_t index)
{
    struct model *model = timing->model;
    struct task *task = &model->graph.tasks.items[index];
    const struct op *op = model_op(model, index);
    struct trigger queue = {NONE, RELEASE_QUEUE, INT64_MIN};
    struct trigger trigger = last_dependency(timing, index, op->start_ns, &queue);
    if (trigger.at_ns > op->start_ns) {
        float after_ns = (float)model_length_ns(model, trigger.at_ns, op->end_ns);
        task->work_ns = after_ns < task->work_ns ? after_ns : task->work_ns;
    }
    int64_t issue_ns = issue_time(model, index, trigger);
    set_issue_time(model, index, issue_ns);
    if (issue_ns > trigger.at_ns)
        trigger = (struct trigger){NONE, RELEASE_ISSUE, issue_ns};
    int64_t ready_ns = trigger.at_ns;
    trigger = explain_late_start(timing, index, queue.at_ns > trigger.at_ns ? queue : trigger);
    if (trigger.reason == RELEASE_EVENT)
        ready_ns = trigger.at_ns;
    account_for_delay(timing, index, trigger);
    if (task->flags & TASK_FILLS_GPU && trigger.reason != RELEASE_ENGINE &&
        task->work_ns >= (float)(op->end_ns - op->start_ns - 1) &&
        model->timeline->catalog->gpus.items[graph_gpu(&model->graph, task)].sm_count)
        task->flags |= TASK_RAN_ALONE;
    model->delay_ns[index] = (float)max_ns(0, op->start_ns - ready_ns);
    model->releaser[index] = trigger.task;
    model->release[index] = trigger.reason;
}

static void time_marker(struct timing *timing, uint32_t index)
{
    struct model *model = timing->model;
    uint32_t step = model->graph.tasks.items[index].step;
    const struct call *call = model_call(model, step);
    struct trigger queue;
    struct trigger trigger = last_dependency(timing, index, INT64_MAX, &queue);
    if (model->graph.steps.items[step].wait == WAIT_NONE)
        model->graph.steps.items[step].issue_ns =
            (float)model_length_ns(model, call->start_ns, call->end_ns);
    if (trigger.at_ns <= call->end_ns)
        return;
    model->delay_ns[index] = (float)(trigger.at_ns - call->end_ns);
    model->releaser[index] = trigger.task;
    model->release[index] = trigger.reason;
}

/* A wait is kept only for work that really ended before the call returned. */
static struct trigger last_awaited(struct timing *timing, uint32_t index)
{
    struct step *step = &timing->model->graph.steps.items[index];
    const struct call *call = model_call(timing->model, index);
    struct trigger last = {NONE, RELEASE_ISSUE, INT64_MIN};
    bool refuted = false;
    const dependency_list *found = wiring_step(timing->wiring, index);
    array_each (need, found) {
        int64_t end_ns = model_task_span(timing->model, need->task).end_ns;
        if (step->wait != WAIT_OWN && end_ns > call->end_ns + SKEW_NS)
            refuted = true;
        else if (end_ns > last.at_ns)
            last = (struct trigger){need->task, need->reason, end_ns};
    }
    if (refuted) {
        step->wait = last.task == NONE ? WAIT_NONE : WAIT_TASK;
        step->target = last.task;
    }
    return last;
}

static void time_step(struct timing *timing, uint32_t index)
{
    struct model *model = timing->model;
    struct step *step = &model->graph.steps.items[index];
    const struct call *call = model_call(model, index);
    step->return_ns = (float)model_length_ns(model, call->start_ns, call->end_ns) - step->issue_ns;
    if (step->wait == WAIT_NONE)
        return;
    struct trigger last = last_awaited(timing, index);
    bool polled = call->kind == CALL_QUERY && last.task != NONE;
    if (!polled && last.at_ns <= call->start_ns + (int64_t)step->issue_ns)
        return;
    step->return_ns =
        (float)(model_window_time(model, call->end_ns) - model_window_time(model, last.at_ns));
    landmarks_add(&model->blocker_landmarks, index, model->blockers.count);
    array_push(&model->blockers, (struct edge){last.task, index, EDGE_EVENT});
}

static int32_t mean_or(struct mean mean, int32_t otherwise_ns)
{
    int64_t count = mean.count + mean.bound_count;
    int64_t sum_ns = mean.sum_ns + mean.bound_ns * mean.bound_count;
    return count ? (int32_t)((sum_ns + count / 2) / count) : otherwise_ns;
}

void rebuild_timing(struct model *model)
{
    struct graph *graph = &model->graph;
    struct timing timing = {.model = model, .wiring = wiring_new(graph)};
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++)
            (graph->tasks.items[task].kind == TASK_OP ? time_op : time_marker)(&timing, task);
        if (graph->steps.items[step].call != NONE)
            time_step(&timing, step);
    }
    wiring_free(timing.wiring);
    for (size_t from = 0; from < LATENCY_CLASSES; from++)
        for (size_t to = 0; to < LATENCY_OP_CLASSES; to++)
            model->machine.latency_ns[from][to] =
                mean_or(timing.latencies[from][to],
                        to == LATENCY_GRAPH_NODE ? USUAL_NODE_LATENCY_NS : USUAL_LATENCY_NS);
    /* A waiting kernel's blocks start as soon as an SM has room. */
    model->machine.latency_ns[LATENCY_ENGINE][LATENCY_KERNEL] =
        mean_or(timing.latencies[LATENCY_ENGINE][LATENCY_KERNEL], 0);
    model->machine.switch_ns = mean_or(timing.switches, USUAL_SWITCH_NS);
    array_each (edge, &timing.inferred)
        array_push(&graph->task_edges, *edge);
    array_free(&timing.inferred);
    edges_sort(&graph->task_edges);
}
