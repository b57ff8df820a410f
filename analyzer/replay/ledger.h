/* How far each task of a simulation has come. The entries lie in pages that last only while
 * something may still ask about them, so a long run needs no more memory than a short one. */
#ifndef CUTLINE_LEDGER_H
#define CUTLINE_LEDGER_H

#include "replay/agenda.h"

#define LEDGER_PAGE_TASKS 64

enum task_state {
    TASK_UNISSUED,
    TASK_ISSUED,
    TASK_STARTED,
    TASK_ENDED,
};

struct ledger_entry {
    int64_t time_ns;   /* when it was issued, and then when it ended */
    uint32_t sleepers; /* a list of the simulator's actors */
    enum task_state state;
};

struct ledger_page {
    struct ledger_entry *entries; /* NULL before their first use, and after their last */
    uint32_t holds;
};

struct ledger {
    struct ledger_page *pages;
    size_t page_count;
};

/* Holds each task that was not removed: once for its stream, and once for each need of it. */
void ledger_open(struct ledger *ledger, const struct graph *graph, const struct agenda *agenda);
void ledger_close(struct ledger *ledger);

/* For ledger_entry(). */
struct ledger_entry *ledger_new_entries(void);

/* The task must still be held. */
static inline struct ledger_entry *ledger_entry(const struct ledger *ledger, uint32_t task)
{
    struct ledger_page *page = &ledger->pages[task / LEDGER_PAGE_TASKS];
    if (!page->entries)
        page->entries = ledger_new_entries();
    return &page->entries[task % LEDGER_PAGE_TASKS];
}

/* Gives up one hold on the task. */
static inline void ledger_release(const struct ledger *ledger, uint32_t task)
{
    struct ledger_page *page = &ledger->pages[task / LEDGER_PAGE_TASKS];
    if (--page->holds > 0)
        return;
    free(page->entries);
    page->entries = NULL;
}

#endif
