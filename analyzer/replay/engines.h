/* The simulator's shared resources. Within a lane, copies and GPU-filling kernels take an engine
 * one at a time; lanes that want the same engine alternate in time slices. */
#ifndef CUTLINE_ENGINES_H
#define CUTLINE_ENGINES_H

#include "replay/machine.h"

struct engines;

/* How the engines tell the simulator of progress. Neither may call back into the engines. */
struct engine_listener {
    void *context;
    void (*started)(void *context, uint32_t task, int64_t at_ns);
    void (*ended)(void *context, uint32_t task, int64_t at_ns);
};

struct engines *engines_new(const struct graph *graph, const struct machine *machine,
                            struct engine_listener listener);
void engines_free(struct engines *engines);

/* The task, which needs an engine, will be ready at that time. */
void engines_submit(struct engines *engines, uint32_t task, int64_t ready_ns);

/* Handles the earliest event; false if there is none before that time. */
bool engines_advance(struct engines *engines, int64_t before_ns);

#endif
