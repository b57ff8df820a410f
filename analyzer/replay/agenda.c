#include "replay/agenda.h"

#include "replay/wiring.h"

static void link_lists(const struct graph *graph, struct agenda *agenda)
{
    agenda->first_step = indexes_new(graph->timeline->catalog->threads.count);
    agenda->next_step = memory_zeroed(graph->steps.count, sizeof *agenda->next_step);
    for (uint32_t i = (uint32_t)graph->steps.count; i-- > 0;) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[i]);
        if (thread != NONE) {
            agenda->next_step[i] = agenda->first_step[thread];
            agenda->first_step[thread] = i;
        }
    }
    agenda->first_task = indexes_new(graph->streams.count);
    agenda->next_task = memory_zeroed(graph->tasks.count, sizeof *agenda->next_task);
    for (uint32_t i = (uint32_t)graph->tasks.count; i-- > 0;) {
        const struct task *task = &graph->tasks.items[i];
        if (!(task->flags & TASK_REMOVED)) {
            agenda->next_task[i] = agenda->first_task[task->stream];
            agenda->first_task[task->stream] = i;
        }
    }
}

static void list_needs(const struct graph *graph, struct agenda *agenda)
{
    struct wiring *wiring = wiring_new(graph);
    uint32_t task = 0;
    for (uint32_t step = 0; step < graph->steps.count; step++) {
        agenda->tasks_from[step] = task;
        for (; task < graph->tasks.count && graph->tasks.items[task].step == step; task++) {
            const dependency_list *found = wiring_task(wiring, task);
            array_each (need, found)
                if (need->reason != RELEASE_STREAM)
                    array_push(&agenda->needs,
                               need->task | (need->reason == RELEASE_QUEUE ? NEEDS_START : 0));
            agenda->needs_from[task + 1] = (uint32_t)agenda->needs.count;
        }
        if (graph->steps.items[step].wait == WAIT_NONE)
            continue;
        const dependency_list *found = wiring_step(wiring, step);
        array_each (need, found)
            array_push(&agenda->step_needs, (struct edge){need->task, step, EDGE_EVENT});
        agenda->marks[step] = found->count ? MARK_WAITS : 0;
    }
    agenda->tasks_from[graph->steps.count] = task;
    wiring_free(wiring);
}

void agenda_make(const struct graph *graph, struct agenda *agenda)
{
    *agenda = (struct agenda){
        .tasks_from = memory_zeroed(graph->steps.count + 1, sizeof *agenda->tasks_from),
        .marks = memory_zeroed(graph->steps.count, sizeof *agenda->marks),
        .needs_from = memory_zeroed(graph->tasks.count + 1, sizeof *agenda->needs_from),
    };
    link_lists(graph, agenda);
    list_needs(graph, agenda);
    array_each (edge, &graph->hand_offs) {
        agenda->marks[edge->from] |= MARK_SIGNALS;
        agenda->marks[edge->to] |= MARK_FOLLOWS;
    }
}

void agenda_free(struct agenda *agenda)
{
    free(agenda->first_step);
    free(agenda->next_step);
    free(agenda->first_task);
    free(agenda->next_task);
    free(agenda->tasks_from);
    free(agenda->marks);
    free(agenda->needs_from);
    array_free(&agenda->step_needs);
    array_free(&agenda->needs);
}
