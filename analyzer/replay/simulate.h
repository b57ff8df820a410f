/* Runs a graph on a model of the machine. Deterministic, and blind to recorded start times. */
#ifndef CUTLINE_SIMULATE_H
#define CUTLINE_SIMULATE_H

#include "replay/machine.h"

/* When everything ran, from time 0. */
struct schedule {
    struct span *steps;
    struct span *tasks; /* zero for removed ones */
};

/* Returns the run's length. Fills `schedule` if it is not NULL. */
int64_t simulate(const struct graph *graph, const struct machine *machine,
                 struct schedule *schedule);

void schedule_free(struct schedule *schedule);

#endif
