/* What waited for what in a recorded run: its graph, and what was learnt in rebuilding it. */
#ifndef CUTLINE_MODEL_H
#define CUTLINE_MODEL_H

#include "replay/graph.h"

struct model;

/* Borrows the timeline until model_free(). */
struct model *model_new(const struct timeline *timeline);
void model_free(struct model *model);

const struct graph *model_graph(const struct model *model);
const struct links *model_links(const struct model *model);

/* When the operation had been issued and all that it depends on had ended; at most its start. */
int64_t model_ready_ns(const struct model *model, uint32_t op);

/* What a step's time in its call went to, as recorded. The parts add up to the call's duration. */
struct call_split {
    int64_t wait_ns; /* for work issued earlier; the run time of its own copy is not included */
    int64_t driver_ns, context_ns, module_ns; /* initialization, wherever it hid */
    int64_t tracing_ns;
    int64_t own_ns;
    uint32_t blocker; /* the operation that ended the wait, or NONE */
};

/* `step` indexes model_graph()->steps, and must have a call. Cheap enough for every step. */
struct call_split model_split_call(const struct model *model, uint32_t step);

#endif
