/* Copies and kernels alternate in one stream, so the link and the SMs take turns. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    MIN_ROUNDS = 3
};

struct stream_state {
    uint32_t last_kernel;
    uint32_t uploads; /* a list of instances, through `other`, that await their kernel */
    uint32_t rounds;  /* times that a copy followed a kernel */
    bool copied;      /* since the last kernel */
};

/* An upload's `other` is the kernel that uses it; a download's, the kernel that produced it. */
static void follow_task(const struct scene *scene, struct stream_state *stream, uint32_t index,
                        instance_list *found)
{
    const struct model *model = scene->model;
    const struct task *task = task_at(model, index);
    if (task_is(task, OP_KERNEL)) {
        while (stream->uploads != NONE) {
            struct instance *upload = &found->items[stream->uploads];
            stream->uploads = upload->other;
            upload->other = index;
            upload->amount = 1;
        }
        stream->last_kernel = index;
        stream->copied = false;
    } else if (task_crosses_link(task) && task_is_own_op(model, index) &&
               model_op(model, index)->bytes > STAGED_COPY_BYTES &&
               !patterns_ends_bounce(scene, index)) {
        bool upload = task_is(task, OP_H2D);
        array_push(found,
                   instance_of_task(model, index, upload ? stream->uploads : stream->last_kernel));
        array_last(found)->amount = !upload && stream->last_kernel != NONE;
        stream->uploads = upload ? (uint32_t)found->count - 1 : stream->uploads;
        stream->rounds += !stream->copied && stream->last_kernel != NONE;
        stream->copied = true;
    }
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct graph *graph = &scene->model->graph;
    struct stream_state *streams = memory_zeroed(graph->streams.count, sizeof *streams);
    bool *bounced = memory_zeroed(graph->tasks.count, sizeof *bounced);
    for (size_t i = 0; i < graph->streams.count; i++)
        streams[i] = (struct stream_state){.last_kernel = NONE, .uploads = NONE};
    array_each (bounce, &scene->bounces)
        bounced[bounce->from] = true;
    for (uint32_t i = 0; i < graph->tasks.count; i++)
        if (!bounced[i])
            follow_task(scene, &streams[graph->tasks.items[i].stream], i, found);
    array_keep(instance, found,
               instance->amount > 0 &&
                   streams[graph->tasks.items[instance->task].stream].rounds >= MIN_ROUNDS);
    free(streams);
    free(bounced);
}

/* Each direction gets a stream of its own. Kernels stay in order, since they may depend on each
 * other, and whoever waited for the old stream now waits for all three. */
static void edit(struct editor *editor, struct instances instances)
{
    size_t stream_count = editor->graph.streams.count;
    uint32_t *side_streams = indexes_new(stream_count * DIRECTION_COUNT);
    array_each (instance, &instances) {
        const struct task *task = edit_task(editor, instance->task);
        if (!task || !task_crosses_link(task) || task->stream >= stream_count)
            continue;
        uint32_t *side = &side_streams[task->stream * DIRECTION_COUNT + task_direction(task)];
        if (*side == NONE)
            *side = edit_add_stream(editor, graph_lane(&editor->graph, task));
        edit_move_task(editor, instance->task, *side);
        if (task_is(task, OP_H2D))
            edit_add_edge(editor, instance->task, instance->other);
        else
            edit_add_edge(editor, instance->other, instance->task);
    }
    array_each (step, &editor->graph.steps) {
        if (step->wait == WAIT_STREAM && step->target < stream_count &&
            side_streams[step->target * DIRECTION_COUNT + DIRECTION_D2H] != NONE) {
            step->wait = WAIT_LANE;
            step->target = editor->graph.streams.items[step->target].lane;
        }
    }
    free(side_streams);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    bool uploads = false;
    array_each (instance, &instances)
        uploads |= task_is(task_at(model, instance->task), OP_H2D);
    finding->symptom = uploads ? SYMPTOM_SERIALIZED : SYMPTOM_LOST_OVERLAP;
    finding->title = text_format("copies and kernels share one stream");
    finding->summary = text_format(
        "%zu copies alternated with kernels in the same stream, which ran no kernel for the %s "
        "that they took.",
        instances.count, text_duration(finding->stall_ns).text);
    words_add_copy_lines(model, instances, finding);
    finding->fix = text_format(
        "If each round has its own buffers (two sets are enough), copy on separate streams and "
        "order each kernel after its upload with an event.");
    words_assume_link(model, worst->task, false, finding);
}

const struct rule single_stream_rule = {
    .cause = "single-stream",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
