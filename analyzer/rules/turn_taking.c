/* Threads upload one after another, each idle until the last has finished. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    LONG_GAP_NS = 100000,
    PROMPT_TURN_NS = 5000000,
    MIN_UPLOAD_BYTES = 1 << 20
};

/* A thread's present burst of calls, and the pause before it. */
struct turn {
    uint32_t first_step;
    int64_t idle_from_ns, last_end_ns;
    bool has_issued;
};

static void note_call(const struct model *model, struct turn *turn, uint32_t step)
{
    const struct call *call = model_call(model, step);
    if (turn->first_step == NONE || call->start_ns - turn->last_end_ns > LONG_GAP_NS)
        *turn = (struct turn){step, turn->last_end_ns, 0, false};
    turn->last_end_ns = call->end_ns;
}

/* The thread sat out most of the other's upload, and began soon after it. */
static bool waited_for_turn(const struct model *model, const struct turn *turn, uint32_t upload,
                            uint32_t previous)
{
    if (previous == NONE || turn->has_issued ||
        task_thread(model, previous) == task_thread(model, upload) ||
        task_at(model, previous)->stream == task_at(model, upload)->stream)
        return false;
    const struct op *other = model_op(model, previous);
    int64_t began_ns = model_call(model, turn->first_step)->start_ns;
    return turn->idle_from_ns < (other->start_ns + other->end_ns) / 2 &&
           began_ns > other->end_ns - LONG_GAP_NS &&
           began_ns - other->end_ns < PROMPT_TURN_NS + 2 * (other->end_ns - other->start_ns);
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    const struct graph *graph = &model->graph;
    const struct catalog *catalog = model->timeline->catalog;
    struct turn *turns = memory_zeroed(catalog->threads.count, sizeof *turns);
    uint32_t *last_upload = indexes_new(catalog->processes.count);
    for (size_t i = 0; i < catalog->threads.count; i++)
        turns[i].first_step = NONE;
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[step]);
        if (thread != NONE)
            note_call(model, &turns[thread], step);
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++) {
            if (thread == NONE || !task_is(task_at(model, task), OP_H2D) ||
                model_op(model, task)->bytes < MIN_UPLOAD_BYTES)
                continue;
            struct turn *turn = &turns[thread];
            uint32_t *previous = &last_upload[catalog->threads.items[thread].process];
            if (waited_for_turn(model, turn, task, *previous) &&
                patterns_same_span(model, model_op(model, *previous)->start_ns,
                                   model_op(model, task)->start_ns)) {
                struct span wait = {model_op(model, *previous)->start_ns,
                                    model_op(model, task)->start_ns};
                array_push(found, (struct instance){wait, turn->first_step, task, *previous, 0});
            }
            turn->has_issued = true;
            *previous = task;
        }
    }
    free(turns);
    free(last_upload);
}

/* A thread that computes looks like one that sleeps, so at worst there is nothing to gain. */
static void edit(struct editor *editor, struct instances instances)
{
    if (editor->outlook == OUTLOOK_POOR)
        return;
    array_each (instance, &instances)
        edit_begin_together(editor, instance->step, task_at(editor->model, instance->other)->step);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    int64_t idle_ns = 0;
    array_each (instance, &instances)
        idle_ns += max_ns(0, instance->span.end_ns - model_op(model, instance->other)->end_ns);
    finding->symptom = SYMPTOM_SERIALIZED;
    finding->title = text_format("threads take turns");
    finding->summary = text_format(
        "%zu time%s, a thread began its upload only after another thread's had ended, and nothing "
        "was uploading for %s in between.",
        instances.count, text_plural(instances.count), text_duration(idle_ns).text);
    words_add_copy_lines(model, instances, finding);
    finding->fix = text_format("Remove the lock or polling loop around the upload, and let every "
                               "thread issue at once; the driver queues the copies.");
    finding->assumption = text_format(
        "The trace cannot tell a sleeping thread from a computing one, so the low bound is 0.");
}

const struct rule turn_taking_rule = {
    .cause = "turn-taking",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
