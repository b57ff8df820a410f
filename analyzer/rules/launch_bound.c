/* Kernels are so short that the GPU drains while the host launches the next. */
#include <math.h>

#include "rules/words.h"

enum {
    MIN_RUN = 8,
    MIN_LAUNCHES = 50,
    MAX_GAP_NS = 300000, /* a longer pause is other work, which no graph replaces */
    SHORT_OP_NS = 2500,
    GRAPH_LAUNCH_NS = 10000,
    NODE_LAUNCH_NS = 50,
};

/* A stretch of one thread's calls with no wait, which a graph could replace. As an instance,
 * `other` is its last step and `amount` its number of operations. */
struct run {
    struct instance instance;
    int64_t last_end_ns; /* of the thread's latest call */
    uint32_t starved;    /* operations that the GPU had to wait for, or that were mostly latency */
};

static void end_run(struct run *run, instance_list *found)
{
    if (run->instance.amount >= MIN_RUN && (float)run->starved * 4 >= run->instance.amount)
        array_push(found, run->instance);
    *run = (struct run){0};
}

/* A graph repeats work that has run before, and holds neither waits nor allocations. */
static bool fits_in_graph(const struct model *model, uint32_t index)
{
    const struct step *step = &model->graph.steps.items[index];
    enum call_kind kind = model_call(model, index)->kind;
    return (step->wait == WAIT_NONE || step->wait == WAIT_TASK) && kind != CALL_GRAPH_LAUNCH &&
           kind < CALL_STREAM_SYNC && !(step->flags & STEP_LOADS_CODE);
}

static void extend_run(const struct model *model, struct run *run, uint32_t task)
{
    const struct op *op = model_op(model, task);
    if (run->instance.amount == 0)
        run->instance = instance_of_task(model, task, NONE);
    run->instance.other = task_at(model, task)->step;
    run->instance.amount++;
    run->instance.span.end_ns = max_ns(run->instance.span.end_ns, op->end_ns);
    run->starved +=
        !(model->graph.steps.items[run->instance.other].flags & STEP_FIRST_LAUNCH) &&
        op->kind == OP_KERNEL &&
        (model->release[task] == RELEASE_ISSUE || op->end_ns - op->start_ns < SHORT_OP_NS);
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    const struct graph *graph = &model->graph;
    size_t thread_count = model->timeline->catalog->threads.count;
    struct run *runs = memory_zeroed(thread_count, sizeof *runs);
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[step]);
        bool fits = thread != NONE && fits_in_graph(model, step);
        if (thread != NONE && runs[thread].instance.amount > 0 &&
            (!fits || step - runs[thread].instance.step >= MAX_INSTANCE_STEPS ||
             model_call(model, step)->start_ns - runs[thread].last_end_ns > MAX_GAP_NS))
            end_run(&runs[thread], found);
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++)
            if (fits && graph->tasks.items[task].kind == TASK_OP)
                extend_run(model, &runs[thread], task);
        if (thread != NONE)
            runs[thread].last_end_ns = model_call(model, step)->end_ns;
    }
    for (size_t i = 0; i < thread_count; i++)
        end_run(&runs[i], found);
    free(runs);
    float launches = 0;
    array_each (instance, found)
        launches += instance->amount;
    if (launches < MIN_LAUNCHES)
        found->count = 0;
}

/* Returns the GPU time of the run's operations. */
static float make_graph_nodes(struct editor *editor, const struct instance *run)
{
    const struct model *model = editor->model;
    float work_ns = 0;
    for (uint32_t i = run->task;
         i < model->graph.tasks.count && task_at(model, i)->step <= run->other; i++) {
        struct task *task = edit_task(editor, i);
        if (!task || task_thread(model, i) != task_thread(model, run->task))
            continue;
        task->flags |= task_is(task, OP_KERNEL) ? TASK_IN_GRAPH : 0;
        /* A node starts and ends a little sooner than a launch; older GPUs pause between nodes. */
        if (task_is(task, OP_KERNEL))
            task->work_ns =
                fmaxf(0, task->work_ns + (float)outlook_pick(editor->outlook, 700, -100, -300));
        work_ns += task->work_ns;
    }
    return work_ns;
}

/* A host that is done at once might hide its next job behind the graph. That gain belongs to
 * another cause, so except at best the host stays for as long as the GPU has work. */
static void replace_by_graph(struct editor *editor, const struct instance *run)
{
    uint32_t thread = task_thread(editor->model, run->task);
    struct step *last = NULL;
    float freed_ns = 0, kept_ns = 0;
    for (uint32_t i = run->step; i <= run->other; i++) {
        struct step *step = edit_step(editor, i);
        if (!step || graph_thread(&editor->graph, step) != thread)
            continue;
        freed_ns += step->gap_ns + step->issue_ns + step->return_ns;
        /* At worst, some of the time between launches was work that the host still has to do. */
        step->gap_ns *= i == run->step ? 1 : (float)outlook_pick(editor->outlook, 0.5, 0, 0);
        step->issue_ns =
            fminf(step->issue_ns, NODE_LAUNCH_NS) + (i == run->step ? GRAPH_LAUNCH_NS : 0);
        step->return_ns = 0;
        step->wait = WAIT_NONE;
        freed_ns -= step->gap_ns + step->issue_ns;
        kept_ns += i == run->step ? 0 : step->gap_ns + step->issue_ns;
        last = step;
    }
    float work_ns = make_graph_nodes(editor, run);
    if (last && editor->outlook != OUTLOOK_GOOD)
        last->return_ns = fmaxf(0, fminf(freed_ns, work_ns - kept_ns));
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (run, &instances)
        replace_by_graph(editor, run);
}

/* In one pass, since the runs of many threads interleave. Returns the operations' total time. */
static int64_t count_operations(const struct model *model, struct instances runs, int64_t *count)
{
    uint32_t *run_ends = memory_zeroed(model->timeline->catalog->threads.count, sizeof *run_ends);
    int64_t busy_ns = 0;
    for (uint32_t i = runs.items[0].task, next = 0; i < model->graph.tasks.count; i++) {
        uint32_t thread = task_thread(model, i);
        if (task_at(model, i)->kind != TASK_OP || thread == NONE)
            continue;
        if (next < runs.count && runs.items[next].task == i)
            run_ends[thread] = runs.items[next++].other + 1;
        if (task_at(model, i)->step < run_ends[thread]) {
            ++*count;
            busy_ns += model_op(model, i)->end_ns - model_op(model, i)->start_ns;
        }
    }
    free(run_ends);
    return busy_ns;
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    int64_t count = 0, total_ns = 0;
    int64_t busy_ns = count_operations(model, instances, &count);
    array_each (run, &instances)
        total_ns += run->span.end_ns - run->span.start_ns;
    finding->instances = (uint64_t)count;
    finding->symptom = SYMPTOM_LOST_OVERLAP;
    finding->title = text_format("the GPU drains between short kernels");
    finding->summary =
        text_format("%lld operations ran for %s on average, but one started only every %s.",
                    (long long)count, text_duration(busy_ns / max_ns(1, count)).text,
                    text_duration(total_ns / max_ns(1, count)).text);
    finding->fix = text_format("If the same sequence repeats, capture it once in a CUDA graph and "
                               "launch that (PyTorch: torch.cuda.graph); or fuse the kernels.");
    finding->assumption = text_format("Tracing slows launches. Its usual cost is taken out, but "
                                      "recording shapes or stacks adds more.");
}

const struct rule launch_bound_rule = {
    .cause = "launch-bound",
    .match = match,
    .edit = edit,
    .describe = describe,
};
