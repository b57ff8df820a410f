#include "replay/edits.h"

#include <math.h>

enum {
    ASYNC_CALL_NS = 4000,
    COPY_FIXED_NS = 2000,
    MIN_LATENCY_NS = 100
};

/* In a part, a thread's first step has nothing before it: it starts as far in as it did. */
static void anchor_first_steps(struct editor *editor)
{
    const struct model *model = editor->model;
    struct graph *graph = &editor->graph;
    int64_t origin_ns = model_step_origin_ns(model, editor->first_step);
    bool *seen = memory_zeroed(model->timeline->catalog->threads.count, sizeof *seen);
    for (uint32_t i = 0; i < graph->steps.count; i++) {
        struct step *step = &graph->steps.items[i];
        uint32_t thread = graph_thread(graph, step);
        if (thread == NONE) {
            step->gap_ns = fmaxf(0, step->gap_ns - (float)origin_ns);
        } else if (!seen[thread]) {
            size_t edge = edges_find(&graph->hand_offs, i);
            int64_t start_ns =
                model_window_time(model, model_call(model, editor->first_step + i)->start_ns);
            if (edge == graph->hand_offs.count || graph->hand_offs.items[edge].to != i)
                step->gap_ns = (float)max_ns(0, start_ns - origin_ns);
            seen[thread] = true;
        }
    }
    free(seen);
}

void editor_open(struct editor *editor, const struct model *model, enum outlook outlook,
                 uint32_t first, uint32_t end)
{
    *editor = (struct editor){.model = model,
                              .outlook = outlook,
                              .machine = model->machine,
                              .first_step = first,
                              .first_task = graph_first_task(&model->graph, first)};
    editor->machine.engines.items = NULL;
    editor->machine.engines.capacity = 0;
    machine_set_links(&editor->machine, &model->graph, &model->links, outlook);
    graph_copy_part(&model->graph, first, end, &editor->graph);
    if (first > 0)
        anchor_first_steps(editor);
}

void editor_finish(struct editor *editor)
{
    /* Hand-offs that an edit dropped were only marked, so that the rest stayed in order. */
    const struct step *steps = editor->graph.steps.items;
    array_keep(edge, &editor->graph.hand_offs,
               edge->kind == EDGE_TOGETHER || !(steps[edge->to].flags & STEP_FREED));
    graph_sort(&editor->graph);
}

void editor_close(struct editor *editor)
{
    graph_free(&editor->graph);
    array_free(&editor->machine.engines);
}

struct step *edit_step(struct editor *editor, uint32_t step)
{
    uint32_t at = step - editor->first_step;
    return step != NONE && at < editor->graph.steps.count ? &editor->graph.steps.items[at] : NULL;
}

struct task *edit_task(struct editor *editor, uint32_t task)
{
    uint32_t at = task - editor->first_task;
    return task != NONE && at < editor->graph.tasks.count ? &editor->graph.tasks.items[at] : NULL;
}

static void remove_cost_per_operation(struct editor *editor, float scale)
{
    const struct model *model = editor->model;
    const struct graph *graph = &editor->graph;
    for (size_t i = 0, task = 0; i < graph->steps.count && task < graph->tasks.count; i++) {
        struct step *step = &graph->steps.items[i];
        if (graph->tasks.items[task].step == i)
            step->issue_ns -= fminf(model->call_tracing_ns * scale, step->issue_ns / 2);
        while (task < graph->tasks.count && graph->tasks.items[task].step == i)
            task++;
    }
    for (size_t from = 0; from < LATENCY_CLASSES; from++) {
        int32_t *latency_ns = &editor->machine.latency_ns[from][LATENCY_LINK_COPY];
        *latency_ns = (int32_t)max_ns(min_ns(*latency_ns, MIN_LATENCY_NS),
                                      *latency_ns - (int64_t)(model->copy_tracing_ns * scale));
    }
}

float edit_fault_tracing_ns(const struct editor *editor, uint32_t task)
{
    return model_fault_tracing_ns(editor->model, task) *
           (float)outlook_pick(editor->outlook, 1.2, 1, 0.7);
}

void edit_remove_tracing(struct editor *editor)
{
    const struct model *model = editor->model;
    for (size_t i = model_find_overhead(model, editor->first_step); i < model->overheads.count;
         i++) {
        const struct overhead *overhead = &model->overheads.items[i];
        if (overhead->step >= editor->first_step + editor->graph.steps.count)
            break;
        edit_shorten_gap(editor, overhead->step, overhead->gap_tracing_ns);
        edit_shorten_step(editor, overhead->step, overhead->tracing_ns);
    }
    editor->graph.tail_ns = fmaxf(0, editor->graph.tail_ns - (float)model->tail_tracing_ns);
    remove_cost_per_operation(editor, (float)outlook_pick(editor->outlook, 1.5, 1, 0.5));
    for (uint32_t i = 0; model->faults.count && i < editor->graph.tasks.count; i++) {
        float *work_ns = &editor->graph.tasks.items[i].work_ns;
        *work_ns = fmaxf(0, *work_ns - edit_fault_tracing_ns(editor, editor->first_task + i));
    }
}

void edit_drop_wait(struct editor *editor, uint32_t index)
{
    struct step *step = edit_step(editor, index);
    if (!step)
        return;
    if (step->wait == WAIT_OWN)
        step->issue_ns = fminf(step->issue_ns, ASYNC_CALL_NS);
    step->return_ns = step->wait == WAIT_TASK ? step->return_ns : 0;
    step->wait = WAIT_NONE;
}

void edit_drop_contention(struct editor *editor, uint32_t index)
{
    struct step *step = edit_step(editor, index);
    if (!step)
        return;
    step->issue_ns = fminf(step->issue_ns + fmaxf(0, step->return_ns), ASYNC_CALL_NS);
    step->return_ns = 0;
    step->wait = WAIT_NONE;
}

void edit_remove_step(struct editor *editor, uint32_t index)
{
    struct step *step = edit_step(editor, index);
    if (step) {
        step->flags |= STEP_REMOVED;
        step->wait = WAIT_NONE;
    }
}

void edit_shorten_step(struct editor *editor, uint32_t index, double by_ns)
{
    struct step *step = edit_step(editor, index);
    if (!step)
        return;
    /* The larger part first, since that is where an overhead was. */
    double from_return_ns = step->issue_ns > step->return_ns ? by_ns - step->issue_ns : by_ns;
    from_return_ns = fmax(0, fmin(from_return_ns, step->return_ns));
    step->return_ns -= (float)from_return_ns;
    step->issue_ns = (float)fmax(0, step->issue_ns - (by_ns - from_return_ns));
}

void edit_shorten_gap(struct editor *editor, uint32_t index, double by_ns)
{
    struct step *step = edit_step(editor, index);
    if (step)
        step->gap_ns = (float)fmax(0, step->gap_ns - by_ns);
}

void edit_begin_together(struct editor *editor, uint32_t index, uint32_t other)
{
    struct step *step = edit_step(editor, index);
    if (!step || !edit_step(editor, other) || other >= index)
        return;
    step->gap_ns = 0;
    step->flags |= STEP_FREED;
    array_push(&editor->graph.hand_offs, (struct edge){other - editor->first_step,
                                                       index - editor->first_step, EDGE_TOGETHER});
}

void edit_add_edge(struct editor *editor, uint32_t from_task, uint32_t to_task)
{
    if (edit_task(editor, from_task) && edit_task(editor, to_task) && from_task < to_task)
        array_push(&editor->graph.task_edges,
                   (struct edge){from_task - editor->first_task, to_task - editor->first_task,
                                 EDGE_KEEP_ORDER});
}

void edit_drop_edges(struct editor *editor, enum edge_kind kind)
{
    array_keep(edge, &editor->graph.task_edges, edge->kind != kind);
}

uint32_t edit_add_stream(struct editor *editor, uint32_t lane)
{
    array_push(&editor->graph.streams, (struct graph_stream){lane, STREAM_NON_BLOCKING});
    return (uint32_t)editor->graph.streams.count - 1;
}

void edit_move_task(struct editor *editor, uint32_t index, uint32_t stream)
{
    struct task *task = edit_task(editor, index);
    if (task) {
        task->stream = stream;
        task->queue = NO_QUEUE;
    }
}

void edit_resize_task(struct editor *editor, uint32_t task, uint64_t bytes)
{
    if (edit_task(editor, task))
        array_push(&editor->graph.resizes, (struct resize){task - editor->first_task, bytes});
}

double edit_link_rate(const struct editor *editor, const struct task *task)
{
    const struct link *link =
        &editor->model->links.of_gpu[graph_gpu(&editor->graph, task)][task_direction(task)];
    return editor->link_rate > 0 ? editor->link_rate
                                 : estimate_pick(&link->pinned_rate, editor->outlook);
}

float edit_copy_ns(uint64_t bytes, double rate)
{
    return (float)(COPY_FIXED_NS + (double)bytes / rate);
}

void edit_scale_kernels(struct editor *editor, double factor)
{
    array_each (task, &editor->graph.tasks)
        if (task_is(task, OP_KERNEL) && !(task->flags & TASK_COLLECTIVE))
            task->work_ns *= (float)factor;
}

void edit_set_link_rate(struct editor *editor, double rate)
{
    const struct links *links = &editor->model->links;
    editor->link_rate = rate;
    array_each (task, &editor->graph.tasks) {
        if (!task_crosses_link(task))
            continue;
        double bytes = (double)editor->model->timeline->ops.items[task->op].bytes;
        double old_rate =
            links->of_gpu[graph_gpu(&editor->graph, task)][task_direction(task)].pinned_rate.likely;
        /* A pageable copy goes at the CPU's pace until the link is slower still. */
        double fixed_ns = fmax(0, fmin(task->work_ns - bytes / old_rate, COPY_FIXED_NS));
        task->work_ns = (float)(task->host_memory == MEMORY_PAGEABLE
                                    ? fmax(task->work_ns, bytes / rate)
                                    : fixed_ns + (task->work_ns - fixed_ns) * old_rate / rate);
    }
}
