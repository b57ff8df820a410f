/* A graph laid out for the simulator: each thread's and stream's list, and what each item needs. */
#ifndef CUTLINE_AGENDA_H
#define CUTLINE_AGENDA_H

#include "replay/graph.h"

enum agenda_mark {
    MARK_NEEDS = 1 << 0,   /* a step or task with entries in the needs */
    MARK_ISSUES = 1 << 1,  /* a step with tasks */
    MARK_FOLLOWS = 1 << 2, /* a step with hand-offs */
    MARK_SIGNALS = 1 << 3, /* a step that a hand-off comes from */
};

/* Step or task `of` needs `task` to have ended; or only to have started, with NEEDS_START set. */
struct need {
    uint32_t of, task;
};

#define NEEDS_START (1u << 31)

struct needs {
    ARRAY(struct need) list; /* by `of` */
    landmark_list landmarks;
};

struct agenda {
    uint32_t *first_step, *next_step;    /* by thread, and by step; see agenda_next() */
    uint32_t *first_task, *next_task;    /* by stream, and by task */
    uint8_t *step_marks, *task_marks;    /* enum agenda_mark */
    struct needs step_needs, task_needs; /* stream order is left out */
};

/* A link to the very next item is stored as 0, so one thread's or stream's list costs no memory. */
static inline uint32_t agenda_next(const uint32_t *links, uint32_t at)
{
    return links[at] ? links[at] : at + 1;
}

/* The first entry of that step or task. */
size_t needs_find(const struct needs *needs, uint32_t of);

void agenda_make(const struct graph *graph, struct agenda *agenda);
void agenda_free(struct agenda *agenda);

#endif
