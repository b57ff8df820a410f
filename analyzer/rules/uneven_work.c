/* One GPU has more of the shared work than the others, or one rank starts after them. */
#include <math.h>

#include "rules/words.h"
#include "timeline/labels.h"

#define UNEVEN_ABOVE 1.1

/* An instance with a `task` is the GPU `other`, whose kernels `amount` would bring to the mean.
 * One without is a process that began `amount` nanoseconds after the first. */

static bool is_compute(const struct model *model, uint32_t task)
{
    return task_is(task_at(model, task), OP_KERNEL) &&
           !(task_at(model, task)->flags & TASK_COLLECTIVE) && task_is_own_op(model, task) &&
           model_op(model, task)->name != NONE && step_is_work(model, task_at(model, task)->step);
}

/* What a GPU does alone before the others join in is another stage of the program. This gives the
 * first task issued once the last GPU has work, or just before; NONE with fewer than two GPUs. */
static uint32_t first_shared_task(const struct model *model, uint32_t *last_of_gpu)
{
    size_t gpu_count = model->timeline->catalog->gpus.count, working = 0;
    uint32_t first = NONE;
    for (uint32_t i = 0; i < model->graph.tasks.count && working < gpu_count; i++) {
        if (!is_compute(model, i))
            continue;
        uint32_t *last = &last_of_gpu[graph_gpu(&model->graph, task_at(model, i))];
        if (*last == NONE && ++working > 1)
            first = i;
        *last = i;
    }
    if (first == NONE)
        return NONE;
    /* Work that was issued earlier but had not ended by then is shared too. */
    int64_t joined_ns = model_op(model, first)->start_ns;
    for (uint32_t i = 0; i < first; i++)
        if (is_compute(model, i) && model_op(model, i)->end_ns > joined_ns)
            return i;
    return first;
}

/* GPUs that run different kernels are stages or different jobs, not shares of one. */
static bool run_common_kernels(const struct model *model, uint32_t first)
{
    const uint32_t several = NONE - 1;
    uint32_t *gpu_of_name = indexes_new(model->timeline->catalog->names.count);
    double common_ns = 0, total_ns = 0;
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = first; i < model->graph.tasks.count; i++) {
            if (!is_compute(model, i))
                continue;
            uint32_t *seen = &gpu_of_name[model_op(model, i)->name];
            uint32_t gpu = graph_gpu(&model->graph, task_at(model, i));
            *seen = *seen == NONE || *seen == gpu ? gpu : several;
            total_ns += pass ? task_at(model, i)->work_ns : 0;
            common_ns += pass && *seen == several ? task_at(model, i)->work_ns : 0;
        }
    }
    free(gpu_of_name);
    return common_ns > 0.8 * total_ns;
}

static void add_loads(const struct model *model, uint32_t first, instance_list *found)
{
    size_t gpu_count = model->timeline->catalog->gpus.count, working = 0;
    struct instance *gpus = memory_zeroed(gpu_count, sizeof *gpus);
    double *load_ns = memory_zeroed(gpu_count, sizeof *load_ns), total_ns = 0, most_ns = 0;
    for (uint32_t i = first; i < model->graph.tasks.count; i++) {
        uint32_t gpu = graph_gpu(&model->graph, task_at(model, i));
        if (!is_compute(model, i) || task_at(model, i)->work_ns <= 0)
            continue;
        if (load_ns[gpu] == 0) {
            gpus[gpu] = instance_of_task(model, i, gpu);
            working++;
        }
        gpus[gpu].span.end_ns = model_op(model, i)->end_ns;
        total_ns += task_at(model, i)->work_ns;
        most_ns = fmax(most_ns, load_ns[gpu] += task_at(model, i)->work_ns);
    }
    double mean_ns = total_ns / fmax(1, (double)working);
    for (size_t gpu = 0; gpu < gpu_count && most_ns > UNEVEN_ABOVE * mean_ns; gpu++) {
        if (load_ns[gpu] == 0)
            continue;
        gpus[gpu].amount = (float)(mean_ns / load_ns[gpu]);
        gpus[gpu].span.start_ns = gpus[gpu].span.end_ns - (int64_t)fmax(0, load_ns[gpu] - mean_ns);
        array_push(found, gpus[gpu]);
    }
    free(gpus);
    free(load_ns);
}

/* Only ranks that meet in collectives are known to wait for each other. */
static void add_late_starts(const struct model *model, instance_list *found)
{
    const struct catalog *catalog = model->timeline->catalog;
    bool *waiting = memory_zeroed(catalog->processes.count, sizeof *waiting);
    array_each (member, &model->graph.members)
        waiting[catalog->lanes.items[graph_lane(&model->graph, task_at(model, member->task))]
                    .process] = true;
    int64_t first_ns = INT64_MAX;
    for (uint32_t i = 0; i < model->graph.steps.count && model->graph.members.count; i++) {
        if (model->graph.steps.items[i].call == NONE)
            continue;
        const struct call *call = model_call(model, i);
        if (!waiting[timeline_process(model->timeline, call)])
            continue;
        waiting[timeline_process(model->timeline, call)] = false;
        first_ns = min_ns(first_ns, call->start_ns);
        if (call->start_ns > first_ns)
            array_push(
                found,
                (struct instance){
                    {first_ns, call->start_ns}, i, NONE, NONE, (float)(call->start_ns - first_ns)});
    }
    free(waiting);
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    if (model->timeline->catalog->gpus.count < 2)
        return;
    uint32_t *last_of_gpu = indexes_new(model->timeline->catalog->gpus.count);
    uint32_t first = first_shared_task(model, last_of_gpu);
    if (first != NONE && run_common_kernels(model, first))
        add_loads(model, first, found);
    add_late_starts(model, found);
    free(last_of_gpu);
}

static void edit(struct editor *editor, struct instances instances)
{
    const struct model *model = editor->model;
    const struct instance **of_gpu =
        memory_zeroed(model->timeline->catalog->gpus.count, sizeof *of_gpu);
    double reach = outlook_pick(editor->outlook, 0.5, 1, 1);
    array_each (instance, &instances) {
        if (instance->task == NONE)
            edit_shorten_gap(editor, instance->step, instance->amount * reach);
        else
            of_gpu[instance->other] = instance;
    }
    for (uint32_t i = 0; i < editor->graph.tasks.count; i++) {
        struct task *task = &editor->graph.tasks.items[i];
        const struct instance *load = of_gpu[graph_gpu(&editor->graph, task)];
        if (load && editor->first_task + i >= load->task &&
            is_compute(model, editor->first_task + i))
            task->work_ns *= (float)(1 + (load->amount - 1) * reach);
    }
    free(of_gpu);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct catalog *catalog = model->timeline->catalog;
    const struct instance *worst = words_worst(instances);
    struct quantity late = text_duration(worst->span.end_ns - worst->span.start_ns);
    finding->symptom = SYMPTOM_IMBALANCE;
    if (worst->task != NONE) {
        finding->title = text_format("one GPU has more to do");
        finding->summary = text_format("GPU %d ran the same kernels for %s longer than the mean of "
                                       "the GPUs, which is %s more.",
                                       catalog->gpus.items[worst->other].id, late.text,
                                       text_percent(1 / worst->amount - 1).text);
        finding->fix =
            text_format("If the work can be divided freely, give each GPU an equal share of it.");
        return;
    }
    char *rank =
        label_process(catalog, timeline_process(model->timeline, model_call(model, worst->step)));
    finding->title = text_format("early ranks wait for late ones");
    finding->summary = text_format(
        "%s made its first call %s after the earliest rank, and the others waited for it inside "
        "their collectives.",
        rank, late.text);
    finding->fix = text_format(
        "Find what the late ranks do on the host first, and even it out or do it ahead.");
    finding->assumption =
        text_format("A profiler that starts later in one rank would look the same; "
                    "record several steps to be sure.");
    free(rank);
}

const struct rule uneven_work_rule = {
    .cause = "uneven-work",
    .needs = LACKS_COMMON_CLOCK,
    .match = match,
    .edit = edit,
    .describe = describe,
    .edits_everywhere = true,
};
