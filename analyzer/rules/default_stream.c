/* The legacy default stream fences its lane's blocking streams, and all threads share it. */
#include "rules/words.h"

/* What `amount` holds. */
enum {
    FENCED,
    SHARES_STREAM
};

/* Threads that hand work to each other rely on sharing a stream, as autograd does. One whose very
 * first upload queued behind another thread's kernel does not. */
static bool upload_joined_convoy(const struct model *model, uint32_t task)
{
    const struct task *upload = task_at(model, task);
    uint32_t ahead = model_operation_behind(model, model->releaser[task]);
    return task_is(upload, OP_H2D) && ahead != NONE && model->release[task] == RELEASE_STREAM &&
           model->graph.streams.items[upload->stream].kind == STREAM_LEGACY &&
           task_thread(model, ahead) != task_thread(model, task) &&
           task_thread(model, ahead) != NONE;
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    bool *has_issued = memory_zeroed(model->timeline->catalog->threads.count, sizeof *has_issued);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        const struct task *task = task_at(model, i);
        bool own_op = task_is_own_op(model, i);
        bool convoy =
            own_op && !has_issued[task_thread(model, i)] && upload_joined_convoy(model, i);
        if (own_op)
            has_issued[task_thread(model, i)] = true;
        if (!convoy && (model->release[i] != RELEASE_FENCE || task_thread(model, i) == NONE))
            continue;
        bool legacy = model->graph.streams.items[task->stream].kind == STREAM_LEGACY;
        uint32_t fence = legacy ? i : model->releaser[i];
        uint32_t blamed = task_thread(model, fence) == NONE ? i : fence;
        struct span wait = {model_call(model, task->step)->start_ns,
                            model_task_span(model, i).start_ns};
        array_push(found, (struct instance){wait, task_at(model, blamed)->step,
                                            task->kind == TASK_OP ? i : NONE, i,
                                            convoy ? SHARES_STREAM : FENCED});
    }
    free(has_issued);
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
        if (instance->amount == SHARES_STREAM)
            stream_of_thread[task_thread(model, instance->other)] = edit_add_stream(editor, lane);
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
    return (to_array || worst->amount == SHARES_STREAM) &&
           task_thread(model, blocker) != task_thread(model, worst->task);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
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
};
