#include "replay/graph.h"

#include "base/search.h"

uint64_t graph_task_bytes(const struct graph *graph, uint32_t task)
{
    const struct resize *resizes = graph->resizes.items;
    size_t at;
    SEARCH_FIRST(at, graph->resizes.count, resizes[at].task < task);
    if (at < graph->resizes.count && resizes[at].task == task)
        return resizes[at].bytes;
    return graph->timeline->ops.items[graph->tasks.items[task].op].bytes;
}

static size_t find_member(const struct graph *graph, uint32_t task)
{
    size_t at;
    SEARCH_FIRST(at, graph->members.count, graph->members.items[at].task < task);
    return at;
}

uint32_t graph_collective(const struct graph *graph, uint32_t task)
{
    size_t at = find_member(graph, task);
    bool found = at < graph->members.count && graph->members.items[at].task == task;
    return found ? graph->members.items[at].collective : NONE;
}

uint32_t graph_first_task(const struct graph *graph, uint32_t step)
{
    size_t at;
    LANDMARKS_FIND(at, &graph->task_landmarks, &graph->tasks, step, step);
    return (uint32_t)at;
}

size_t edges_find(const edge_list *edges, uint32_t to)
{
    size_t at;
    SEARCH_FIRST(at, edges->count, edges->items[at].to < to);
    return at;
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->to != b->to ? COMPARE(a->to, b->to) : COMPARE(a->from, b->from);
}

static int compare_resizes(const void *left, const void *right)
{
    return COMPARE(((const struct resize *)left)->task, ((const struct resize *)right)->task);
}

void edges_sort(edge_list *edges)
{
    array_sort(edges, compare_edges);
}

void graph_sort(struct graph *graph)
{
    edges_sort(&graph->hand_offs);
    edges_sort(&graph->task_edges);
    array_sort(&graph->resizes, compare_resizes);
}

static uint32_t renumber(uint32_t index, uint32_t first)
{
    return index == NONE || index < first ? NONE : index - first;
}

static void copy_edges(const edge_list *edges, uint32_t first, uint32_t end, edge_list *part)
{
    size_t stop = edges_find(edges, end);
    for (size_t i = edges_find(edges, first); i < stop; i++) {
        struct edge edge = edges->items[i];
        if (edge.from >= first)
            array_push(part, (struct edge){edge.from - first, edge.to - first, edge.kind});
    }
}

static void copy_tasks(const struct graph *graph, uint32_t first_step, uint32_t first, uint32_t end,
                       struct graph *part)
{
    array_reserve(&part->tasks, end - first);
    for (uint32_t i = first; i < end; i++) {
        struct task task = graph->tasks.items[i];
        task.step -= first_step;
        if (task.kind == TASK_AWAIT)
            task.awaited = renumber(task.awaited, first);
        graph_add_task(part, task);
    }
    copy_edges(&graph->task_edges, first, end, &part->task_edges);
    size_t stop = find_member(graph, end);
    for (size_t i = find_member(graph, first); i < stop; i++) {
        struct member member = graph->members.items[i];
        array_push(&part->members, (struct member){member.task - first, member.collective});
    }
}

void graph_copy_part(const struct graph *graph, uint32_t first, uint32_t end, struct graph *part)
{
    *part = (struct graph){.timeline = graph->timeline,
                           .collective_count = graph->collective_count,
                           .tail_ns = end == graph->steps.count ? graph->tail_ns : 0};
    uint32_t first_task = graph_first_task(graph, first);
    array_reserve(&part->steps, end - first);
    for (uint32_t i = first; i < end; i++) {
        struct step step = graph->steps.items[i];
        if (step.wait == WAIT_EVENT || step.wait == WAIT_TASK) {
            step.target = renumber(step.target, first_task);
            step.wait = step.target == NONE ? WAIT_NONE : step.wait;
        }
        array_push(&part->steps, step);
    }
    array_each (stream, &graph->streams)
        array_push(&part->streams, *stream);
    copy_edges(&graph->hand_offs, first, end, &part->hand_offs);
    copy_tasks(graph, first, first_task, graph_first_task(graph, end), part);
}

void graph_free(struct graph *graph)
{
    array_free(&graph->steps);
    array_free(&graph->tasks);
    array_free(&graph->task_landmarks);
    array_free(&graph->streams);
    array_free(&graph->hand_offs);
    array_free(&graph->task_edges);
    array_free(&graph->resizes);
    array_free(&graph->members);
}
