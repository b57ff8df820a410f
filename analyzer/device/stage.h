/* A plan with its contexts, streams, events and memory in place on the GPUs, ready to be timed. */
#ifndef CUTLINE_STAGE_H
#define CUTLINE_STAGE_H

#include "device/backend.h"
#include "device/plan.h"

/* Where in its pools a copy or memset takes place. */
struct placement {
    uint64_t from, to;
};

/* Each array is indexed like the plan's. */
struct stage {
    const struct backend *backend;
    const struct plan *plan;
    struct backend_context **contexts, **spare_contexts;
    struct backend_stream **streams;
    struct backend_event **events;
    struct backend_graph **graphs;
    struct placement *placements; /* by op */
    char **pools;
    void **blocks; /* NULL while not allocated */
};

/* Borrows the plan. Close the stage either way. */
bool stage_open(struct stage *stage, const struct backend *backend, const struct plan *plan,
                struct error *err);

/* The op's lane must be open. */
struct backend_op stage_op(const struct stage *stage, uint32_t op);

/* Carries out an ACTION_NEW_CONTEXT, and leaves the thread in that context. */
void stage_new_context(struct stage *stage, const struct action *action);

/* Undoes what a pass left behind, and makes what the next one expects to find. */
void stage_reset(struct stage *stage);

/* Waits for every lane's work. */
void stage_drain(const struct stage *stage);

void stage_close(struct stage *stage);

#endif
