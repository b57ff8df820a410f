#include "replay/agenda.h"

#include "replay/wiring.h"

static void prepend(uint32_t *first, uint32_t *links, uint32_t item)
{
    if (*first != item + 1)
        links[item] = *first;
    *first = item;
}

static void link_lists(const struct graph *graph, struct agenda *agenda)
{
    agenda->first_step = indexes_new(graph->timeline->catalog->threads.count);
    agenda->next_step = memory_zeroed(graph->steps.count, sizeof *agenda->next_step);
    for (uint32_t i = (uint32_t)graph->steps.count; i-- > 0;) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[i]);
        if (thread != NONE)
            prepend(&agenda->first_step[thread], agenda->next_step, i);
    }
    agenda->first_task = indexes_new(graph->streams.count);
    agenda->next_task = memory_zeroed(graph->tasks.count, sizeof *agenda->next_task);
    for (uint32_t i = (uint32_t)graph->tasks.count; i-- > 0;) {
        const struct task *task = &graph->tasks.items[i];
        if (!(task->flags & TASK_REMOVED))
            prepend(&agenda->first_task[task->stream], agenda->next_task, i);
    }
}

static void add_need(struct needs *needs, uint32_t of, uint32_t task)
{
    landmarks_add(&needs->landmarks, of, needs->list.count);
    array_push(&needs->list, (struct need){of, task});
}

static void list_needs(const struct graph *graph, struct agenda *agenda)
{
    struct wiring *wiring = wiring_new(graph);
    uint32_t task = 0;
    for (uint32_t step = 0; step < graph->steps.count; step++) {
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++) {
            const dependency_list *found = wiring_task(wiring, task);
            array_each (need, found) {
                if (need->reason == RELEASE_STREAM)
                    continue;
                uint32_t start = need->reason == RELEASE_QUEUE ? NEEDS_START : 0;
                add_need(&agenda->task_needs, task, need->task | start);
                agenda->task_marks[task] = MARK_NEEDS;
            }
            agenda->step_marks[step] = MARK_ISSUES;
        }
        if (graph->steps.items[step].wait == WAIT_NONE)
            continue;
        const dependency_list *found = wiring_step(wiring, step);
        array_each (need, found)
            add_need(&agenda->step_needs, step, need->task);
        agenda->step_marks[step] |= found->count ? MARK_NEEDS : 0;
    }
    wiring_free(wiring);
}

size_t needs_find(const struct needs *needs, uint32_t of)
{
    size_t at;
    LANDMARKS_FIND(at, &needs->landmarks, &needs->list, of, of);
    return at;
}

void agenda_make(const struct graph *graph, struct agenda *agenda)
{
    *agenda = (struct agenda){.step_marks = memory_zeroed(graph->steps.count, 1),
                              .task_marks = memory_zeroed(graph->tasks.count, 1)};
    link_lists(graph, agenda);
    list_needs(graph, agenda);
    array_each (edge, &graph->hand_offs) {
        agenda->step_marks[edge->from] |= MARK_SIGNALS;
        agenda->step_marks[edge->to] |= MARK_FOLLOWS;
    }
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->first_step);
    free(agenda->next_step);
    free(agenda->first_task);
    free(agenda->next_task);
    free(agenda->step_marks);
    free(agenda->task_marks);
    array_free(&agenda->step_needs.list);
    array_free(&agenda->step_needs.landmarks);
    array_free(&agenda->task_needs.list);
    array_free(&agenda->task_needs.landmarks);
}
