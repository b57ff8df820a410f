/* A graph laid out for the simulator: each thread's and stream's list, and what each item needs. */
#ifndef CUTLINE_AGENDA_H
#define CUTLINE_AGENDA_H

#include "replay/graph.h"

/* Set in a task's need if the other task only has to start. */
#define NEEDS_START (1u << 31)

enum step_mark {
    MARK_WAITS = 1 << 0,   /* it has entries in step_needs */
    MARK_FOLLOWS = 1 << 1, /* it has hand-offs */
    MARK_SIGNALS = 1 << 2, /* a hand-off comes from it */
};

struct agenda {
    uint32_t *first_step, *next_step; /* by thread, and by step */
    uint32_t *first_task, *next_task; /* by stream, and by task */
    uint32_t *tasks_from;             /* by step: its first task */
    uint8_t *marks;                   /* by step: enum step_mark */
    edge_list step_needs;             /* from a task to a step */
    /* What task i needs beyond stream order is needs[needs_from[i]] up to needs_from[i + 1]. */
    uint32_t *needs_from;
    ARRAY(uint32_t) needs;
};

void agenda_make(const struct graph *graph, struct agenda *agenda);
void agenda_free(struct agenda *agenda);

#endif
