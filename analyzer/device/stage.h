/* A plan with its contexts, streams, events and memory in place on the GPUs, ready to be timed. */
#ifndef CUTLINE_STAGE_H
#define CUTLINE_STAGE_H

#include "device/backend.h"
#include "device/plan.h"

/* Each array is indexed like the plan's. */
struct stage {
    const struct backend *backend;
    const struct plan *plan;
    struct backend_context **contexts, **spare_contexts;
    struct backend_stream **streams;
    struct backend_event **events;
    struct backend_graph **graphs;
    struct backend_op *ops;
    char **pools;
    void **blocks; /* NULL while not allocated */
};

/* Borrows the plan. Close the stage either way. */
bool stage_open(struct stage *stage, const struct backend *backend, const struct plan *plan,
                struct error *err);

/* Undoes what a pass left behind, and makes what the next one expects to find. */
void stage_reset(struct stage *stage);

/* Waits for every lane's work. */
void stage_drain(const struct stage *stage);

void stage_close(struct stage *stage);

#endif
