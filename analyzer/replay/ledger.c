#include "replay/ledger.h"

static void hold_needed(const struct ledger *ledger, const struct needs *needs)
{
    array_each (need, &needs->list)
        ledger->pages[(need->task & ~NEEDS_START) / LEDGER_PAGE_TASKS].holds++;
}

void ledger_open(struct ledger *ledger, const struct graph *graph, const struct agenda *agenda)
{
    ledger->page_count = graph->tasks.count / LEDGER_PAGE_TASKS + 1;
    ledger->pages = memory_zeroed(ledger->page_count, sizeof *ledger->pages);
    for (size_t i = 0; i < graph->tasks.count; i++)
        ledger->pages[i / LEDGER_PAGE_TASKS].holds += !(graph->tasks.items[i].flags & TASK_REMOVED);
    hold_needed(ledger, &agenda->step_needs);
    hold_needed(ledger, &agenda->task_needs);
}

void ledger_close(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->page_count; i++)
        free(ledger->pages[i].entries);
    free(ledger->pages);
}

struct ledger_entry *ledger_new_entries(void)
{
    struct ledger_entry *entries = memory_resize(NULL, LEDGER_PAGE_TASKS, sizeof *entries);
    for (size_t i = 0; i < LEDGER_PAGE_TASKS; i++)
        entries[i] = (struct ledger_entry){.sleepers = NONE, .state = TASK_UNISSUED};
    return entries;
}
