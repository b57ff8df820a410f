#include "rules/patterns.h"

#include "base/search.h"

enum {
    HOST_READS_NS = 100000, /* a longer pause after a download is the host using the data */
    PREPARES_INPUT_NS = 1000000,
    NEAR_STEPS = 16,
};

bool patterns_same_span(const struct model *model, int64_t early_ns, int64_t late_ns)
{
    const span_set *window = &model->timeline->window;
    size_t at;
    SEARCH_FIRST(at, window->count, window->items[at].end_ns < early_ns);
    return at == window->count || late_ns <= window->items[at].end_ns;
}

uint32_t patterns_next_step(const struct model *model, uint32_t step)
{
    const struct graph *graph = &model->graph;
    for (uint32_t i = step + 1; i < graph->steps.count && i - step <= NEAR_STEPS; i++)
        if (graph_thread(graph, &graph->steps.items[i]) == model_call(model, step)->thread)
            return i;
    return NONE;
}

int64_t patterns_notable_set_up_ns(const struct model *model, uint32_t step)
{
    bool expected = model_step_phase(model, step) != PHASE_WORK &&
                    !selection_narrows(&model->timeline->selection);
    return expected ? 100000000 : 1000000;
}

span_set *patterns_find_host_faults(const struct model *model)
{
    const struct timeline *timeline = model->timeline;
    span_set *sets = memory_zeroed(timeline->catalog->processes.count, sizeof *sets);
    array_each (op, &timeline->ops) {
        if (op->kind != OP_MIGRATE_D2H || op->flags & OP_PREFETCH)
            continue;
        span_set *set = &sets[catalog_lane_of(timeline->catalog, op->stream)->process];
        if (set->count && op->start_ns - array_last(set)->end_ns < SAME_BURST_NS)
            array_last(set)->end_ns = max_ns(array_last(set)->end_ns, op->end_ns);
        else
            array_push(set, (struct span){op->start_ns, op->end_ns});
    }
    return sets;
}

void patterns_free_by_process(const struct model *model, span_set *sets)
{
    for (size_t i = 0; i < model->timeline->catalog->processes.count; i++)
        array_free(&sets[i]);
    free(sets);
}

int64_t patterns_host_fault_ns(const struct scene *scene, uint32_t step, int64_t from_ns,
                               int64_t to_ns)
{
    uint32_t process = timeline_process(scene->model->timeline, model_call(scene->model, step));
    return spans_overlap_ns(&scene->host_faults[process], from_ns, to_ns);
}

struct thread_state {
    uint32_t last_task;
    uint32_t pending; /* a list of instances, through `other` */
};

static void resolve_pending(const struct model *model, struct thread_state *thread, uint32_t task,
                            instance_list *found)
{
    int64_t issue_ns = model_call(model, task_at(model, task)->step)->start_ns;
    while (thread->pending != NONE) {
        struct instance *instance = &found->items[thread->pending];
        thread->pending = instance->other;
        instance->other =
            patterns_same_span(model, instance->span.start_ns, issue_ns) ? task : NONE;
        instance->amount = (float)(issue_ns - instance->span.end_ns);
    }
    thread->last_task = task;
}

void patterns_find_held_work(const struct model *model,
                             bool (*is_candidate)(const struct model *model, uint32_t step),
                             instance_list *found)
{
    const struct graph *graph = &model->graph;
    size_t thread_count = model->timeline->catalog->threads.count;
    struct thread_state *threads = memory_zeroed(thread_count, sizeof *threads);
    for (size_t i = 0; i < thread_count; i++)
        threads[i] = (struct thread_state){NONE, NONE};
    for (uint32_t step = 0, task = 0; step < graph->steps.count; step++) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[step]);
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++)
            if (thread != NONE && graph->tasks.items[task].kind == TASK_OP)
                resolve_pending(model, &threads[thread], task, found);
        if (thread == NONE || !is_candidate(model, step))
            continue;
        array_push(found, (struct instance){call_span(model, step), step, threads[thread].last_task,
                                            threads[thread].pending, -1});
        threads[thread].pending = (uint32_t)found->count - 1;
    }
    free(threads);
    array_keep(instance, found, instance->amount >= 0 && instance->other != NONE);
}

/* Unified memory shows when the host touches it: pages come back, on demand or prefetched. */
static bool host_takes_pages(const struct scene *scene, const struct instance *wait)
{
    const struct model *model = scene->model;
    return task_is(task_at(model, wait->other), OP_MIGRATE_D2H) ||
           (wait->task != NONE && task_is(task_at(model, wait->task), OP_MIGRATE_D2H)) ||
           patterns_host_fault_ns(scene, wait->step, wait->span.end_ns,
                                  wait->span.end_ns + (int64_t)wait->amount) > 0;
}

static bool host_needs_result(const struct scene *scene, const struct instance *wait)
{
    const struct model *model = scene->model;
    if (patterns_ends_bounce(scene, wait->other) || host_takes_pages(scene, wait))
        return true;
    if (task_is(task_at(model, wait->other), OP_H2D) && wait->amount > PREPARES_INPUT_NS)
        return true;
    return wait->task != NONE && task_is(task_at(model, wait->task), OP_D2H) &&
           model_op(model, wait->task)->bytes > STAGED_COPY_BYTES && wait->amount > HOST_READS_NS;
}

void patterns_keep_needless_waits(const struct scene *scene, instance_list *found)
{
    array_keep(instance, found, !host_needs_result(scene, instance));
}

bool patterns_ends_bounce(const struct scene *scene, uint32_t task)
{
    size_t at = edges_find(&scene->bounces, task);
    return at < scene->bounces.count && scene->bounces.items[at].to == task;
}
