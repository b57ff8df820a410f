/* The legacy default stream fences its lane's blocking streams, and all threads share it. */
#include "rules/words.h"

/* What `amount` holds. */
enum {
    FENCED,
    JOINS_CONVOY, /* a thread's first upload */
    TAKES_TURNS,
};

enum {
    MIN_ROUNDS = 3
};

struct habits {
    uint32_t first_task;
    uint32_t rounds; /* times that it ran a kernel on what it had uploaded itself */
    bool uploaded;
};

static struct habits *find_habits(const struct model *model)
{
    size_t count = model->timeline->catalog->threads.count;
    struct habits *threads = memory_zeroed(count, sizeof *threads);
    for (size_t i = 0; i < count; i++)
        threads[i].first_task = NONE;
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        if (!task_is_own_op(model, i))
            continue;
        struct habits *thread = &threads[task_thread(model, i)];
        bool kernel = task_is(task_at(model, i), OP_KERNEL);
        thread->first_task = thread->first_task == NONE ? i : thread->first_task;
        thread->rounds +=
            kernel && thread->uploaded && task_is(task_at(model, thread->first_task), OP_H2D);
        thread->uploaded = task_is(task_at(model, i), OP_H2D) || (thread->uploaded && !kernel);
    }
    return threads;
}

/* Threads that hand work to each other rely on sharing a stream, as autograd does. One whose very
 * first upload queued behind another thread's work does not, nor do two that each bring their own
 * input round after round. */
static int sharing_of(const struct model *model, const struct habits *threads, uint32_t task)
{
    if (model->release[task] != RELEASE_STREAM || !task_is_own_op(model, task) ||
        model->graph.streams.items[task_at(model, task)->stream].kind != STREAM_LEGACY)
        return FENCED;
    uint32_t ahead = model_operation_behind(model, model->releaser[task]);
    uint32_t own = task_thread(model, task),
             other = ahead == NONE ? NONE : task_thread(model, ahead);
    if (other == NONE || other == own)
        return FENCED;
    if (threads[own].first_task == task && task_is(task_at(model, task), OP_H2D))
        return JOINS_CONVOY;
    return threads[own].rounds >= MIN_ROUNDS && threads[other].rounds >= MIN_ROUNDS ? TAKES_TURNS
                                                                                    : FENCED;
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    struct habits *threads = find_habits(model);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        const struct task *task = task_at(model, i);
        int sharing = sharing_of(model, threads, i);
        if (sharing == FENCED &&
            (model->release[i] != RELEASE_FENCE || task_thread(model, i) == NONE))
            continue;
        bool legacy = model->graph.streams.items[task->stream].kind == STREAM_LEGACY;
        uint32_t fence = legacy ? i : model->releaser[i];
        uint32_t blamed = task_thread(model, fence) == NONE ? i : fence;
        struct span wait = {model_call(model, task->step)->start_ns,
                            model_task_span(model, i).start_ns};
        array_push(found, (struct instance){wait, task_at(model, blamed)->step,
                                            task->kind == TASK_OP ? i : NONE, i, (float)sharing});
    }
    free(threads);
}

static void give_threads_own_streams(struct editor *editor, const uint32_t *stream_of_thread)
{
    struct graph *graph = &editor->graph;
    for (uint32_t i = 0; i < graph->tasks.count; i++) {
        const struct task *task = &graph->tasks.items[i];
        uint32_t thread = graph_thread(graph, &graph->steps.items[task->step]);
        uint32_t own = thread == NONE ? NONE : stream_of_thread[thread];
        if (own != NONE && graph->streams.items[task->stream].kind == STREAM_LEGACY &&
            graph->streams.items[own].lane == graph_lane(graph, task))
            edit_move_task(editor, editor->first_task + i, own);
    }
    array_each (step, &graph->steps) {
        uint32_t own = step->call == NONE ? NONE : stream_of_thread[graph_thread(graph, step)];
        if (own != NONE && step->wait == WAIT_STREAM &&
            graph->streams.items[step->target].kind == STREAM_LEGACY)
            step->target = own;
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    const struct model *model = editor->model;
    const struct catalog *catalog = model->timeline->catalog;
    uint32_t *stream_of_thread = indexes_new(catalog->threads.count);
    bool *fenced = memory_zeroed(catalog->lanes.count, sizeof *fenced);
    array_each (instance, &instances) {
        uint32_t lane = graph_lane(&model->graph, task_at(model, instance->other));
        fenced[lane] = true;
        uint32_t *own = &stream_of_thread[task_thread(model, instance->other)];
        if (instance->amount != FENCED && *own == NONE)
            *own = edit_add_stream(editor, lane);
    }
    array_each (stream, &editor->graph.streams)
        if (fenced[stream->lane] && stream->kind == STREAM_BLOCKING)
            stream->kind = STREAM_NON_BLOCKING;
    give_threads_own_streams(editor, stream_of_thread);
    free(stream_of_thread);
    free(fenced);
}

/* A texture upload, or any thread's first, that waited for another thread's work. */
static bool held_up_set_up(const struct model *model, const struct instance *worst)
{
    uint32_t blocker = model_operation_behind(model, model->releaser[worst->other]);
    if (worst->task == NONE || blocker == NONE || !task_is(task_at(model, worst->task), OP_H2D))
        return false;
    bool to_array = model_op(model, worst->task)->dst_memory == MEMORY_ARRAY;
    return (to_array || worst->amount == JOINS_CONVOY) &&
           task_thread(model, blocker) != task_thread(model, worst->task);
}

static bool mostly_turns(struct instances instances)
{
    size_t turns = 0;
    array_each (instance, &instances)
        turns += instance->amount == TAKES_TURNS;
    return 2 * turns > instances.count;
}

static void describe_turns(const struct model *model, struct instances instances,
                           struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    finding->symptom = words_symptom_of_held_work(model, instances);
    finding->title = text_format("threads share the default stream");
    finding->summary = text_format(
        "Each thread uploads and computes by itself, but all go through the legacy default stream: "
        "%zu operation%s waited there for another thread's.",
        instances.count, text_plural(instances.count));
    words_add_blocker_line(model, worst, model->releaser[worst->other], finding);
    finding->fix =
        text_format("If the threads' work is independent, give each a stream of its own, or "
                    "compile with --default-stream per-thread.");
    words_assume_link(model, worst->other, false, finding);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    if (mostly_turns(instances)) {
        describe_turns(model, instances, finding);
        return;
    }
    const struct instance *worst = words_worst(instances);
    const char *name = catalog_text(model->timeline->catalog, model_call(model, worst->step)->name);
    bool set_up = held_up_set_up(model, worst);
    finding->symptom = set_up ? SYMPTOM_INIT_STALL : words_symptom_of_held_work(model, instances);
    finding->title = text_format("the default stream");
    finding->summary =
        set_up ? text_format("A thread's set-up (%s) went through the legacy default stream, and "
                             "waited there for another thread's work.",
                             name)
               : text_format("Work on the legacy default stream (%s) fenced the other streams: %zu "
                             "command%s waited at a fence.",
                             name, instances.count, text_plural(instances.count));
    words_add_blocker_line(model, worst, model->releaser[worst->other], finding);
    finding->fix = text_format(
        "If the work is independent, create streams with cudaStreamNonBlocking and pass a stream "
        "to this call, or compile with --default-stream per-thread.");
    if (!set_up && task_crosses_link(task_at(model, worst->other)))
        words_assume_link(model, worst->other, false, finding);
}

const struct rule default_stream_rule = {
    .cause = "default-stream",
    .needs = LACKS_STREAM_KINDS,
    .match = match,
    .edit = edit,
    .describe = describe,
    .edits_everywhere = true,
};
