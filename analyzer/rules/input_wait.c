/* Step after step, the GPU has nothing to do while the host prepares the next upload. */
#include <math.h>

#include "rules/patterns.h"
#include "rules/words.h"

enum {
    LONG_GAP_NS = 300000,
    MIN_STEPS = 3
};

/* Time in page faults belongs to that cause. */
static double host_gap_ns(const struct scene *scene, uint32_t step)
{
    const struct model *model = scene->model;
    float gap_ns = model->graph.steps.items[step].gap_ns;
    int64_t end_ns = model_call(model, step)->start_ns;
    return gap_ns - model_overhead(model, step).gap_tracing_ns -
           (double)patterns_host_fault_ns(scene, step, end_ns - (int64_t)gap_ns, end_ns);
}

struct thread_state {
    ARRAY(uint32_t) gaps; /* steps after a long gap, since the thread last issued work */
    uint32_t last_task;
    bool has_computed; /* since its last preparation */
};

/* A download and an upload of like size around a gap are an exchange, or work on the data. */
static bool uploads_new_input(const struct model *model, const struct thread_state *thread,
                              uint32_t task)
{
    if (!thread->has_computed || !task_is(task_at(model, task), OP_H2D))
        return false;
    return thread->last_task == NONE || !task_is(task_at(model, thread->last_task), OP_D2H) ||
           model_op(model, thread->last_task)->bytes * 4 < model_op(model, task)->bytes;
}

/* `other` is the upload that the gap led to, and `amount` the gap. */
static void end_preparation(const struct scene *scene, struct thread_state *thread, uint32_t task,
                            int64_t idle_from_ns, instance_list *found)
{
    const struct model *model = scene->model;
    bool prepared = thread->gaps.count && uploads_new_input(model, thread, task);
    for (size_t i = 0; prepared && i < thread->gaps.count; i++) {
        uint32_t step = thread->gaps.items[i];
        int64_t end_ns = model_call(model, step)->start_ns;
        double gap_ns = host_gap_ns(scene, step);
        struct span idle = {max_ns(idle_from_ns, end_ns - (int64_t)gap_ns), end_ns};
        if (idle.end_ns > idle.start_ns)
            array_push(found, (struct instance){idle, step, NONE, task, (float)gap_ns});
    }
    thread->gaps.count = 0;
    thread->last_task = task;
    thread->has_computed =
        task_is(task_at(model, task), OP_KERNEL) || (thread->has_computed && !prepared);
}

/* Only a thread that waits step after step has a loop to prepare ahead in. */
static void keep_repeated(const struct model *model, instance_list *found)
{
    size_t thread_count = model->timeline->catalog->threads.count;
    uint32_t *uploads = memory_zeroed(thread_count, sizeof *uploads), last = NONE;
    array_each (instance, found) {
        uploads[model_call(model, instance->step)->thread] +=
            step_is_work(model, instance->step) && instance->other != last;
        last = instance->other;
    }
    array_keep(instance, found,
               step_is_work(model, instance->step) &&
                   uploads[model_call(model, instance->step)->thread] >= MIN_STEPS);
    free(uploads);
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    const struct graph *graph = &model->graph;
    const struct catalog *catalog = model->timeline->catalog;
    struct thread_state *threads = memory_zeroed(catalog->threads.count, sizeof *threads);
    for (size_t i = 0; i < catalog->threads.count; i++)
        threads[i] = (struct thread_state){.last_task = NONE, .has_computed = true};
    int64_t *busy_until_ns = memory_zeroed(catalog->lanes.count, sizeof *busy_until_ns);
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[step]);
        if (thread != NONE && graph->steps.items[step].gap_ns >= LONG_GAP_NS &&
            host_gap_ns(scene, step) >= LONG_GAP_NS)
            array_push(&threads[thread].gaps, step);
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++) {
            if (graph->tasks.items[task].kind != TASK_OP)
                continue;
            int64_t *until_ns = &busy_until_ns[graph_lane(graph, task_at(model, task))];
            if (thread != NONE)
                end_preparation(scene, &threads[thread], task, *until_ns, found);
            *until_ns = max_ns(*until_ns, model_op(model, task)->end_ns);
        }
    }
    for (size_t i = 0; i < catalog->threads.count; i++)
        array_free(&threads[i].gaps);
    free(threads);
    free(busy_until_ns);
    keep_repeated(model, found);
}

/* One thread that prepares ahead hides as much as the rest of a step lasts; several hide it all. */
static void edit(struct editor *editor, struct instances instances)
{
    if (!instances.count)
        return;
    double gaps_ns = 0;
    array_each (instance, &instances)
        gaps_ns += instance->amount;
    const struct instance *first = instances.items;
    double whole_ns =
        (double)model_length_ns(editor->model, first->span.end_ns - (int64_t)first->amount,
                                array_last(&instances)->span.end_ns);
    double steps = (double)instances.count;
    double rest_ns = (whole_ns - gaps_ns) * steps / fmax(1, steps - 1);
    double by_one = fmin(1, rest_ns / gaps_ns);
    array_each (instance, &instances)
        edit_shorten_gap(editor, instance->step,
                         instance->amount * outlook_pick(editor->outlook, by_one / 2, 1, 1));
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    (void)model;
    double gaps_ns = 0;
    size_t uploads = 0;
    uint32_t last = NONE;
    array_each (instance, &instances) {
        gaps_ns += instance->amount;
        uploads += instance->other != last;
        last = instance->other;
    }
    finding->symptom = SYMPTOM_LOST_OVERLAP;
    finding->title = text_format("the GPU waits for its input");
    finding->summary = text_format(
        "Before each of %zu uploads the host spent about %s outside CUDA, and the GPU had nothing "
        "to do for %s in all.",
        uploads, text_duration(llround(gaps_ns / (double)uploads)).text,
        text_duration(finding->stall_ns).text);
    finding->fix = text_format(
        "If the next input does not depend on this step's result, prepare it on another thread "
        "while the GPU works (PyTorch: DataLoader with num_workers).");
    finding->assumption =
        text_format("The price assumes that preparation then keeps up with the GPU, which may take "
                    "several workers; the low bound, that there is one.");
}

const struct rule input_wait_rule = {
    .cause = "input-wait",
    .match = match,
    .edit = edit,
    .describe = describe,
};
