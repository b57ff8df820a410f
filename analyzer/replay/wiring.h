/* CUDA's ordering rules: what each task and step of a graph must wait for.
 *
 * Dependencies are worked out in issue order, so ask about each step's tasks and then the step,
 * without skipping any. They always point to earlier tasks, so they hold no cycle. */
#ifndef CUTLINE_WIRING_H
#define CUTLINE_WIRING_H

#include "replay/graph.h"

/* Why something waited. */
enum release {
    RELEASE_ISSUE,  /* for the host to issue it */
    RELEASE_STREAM, /* for the task before it in its stream */
    RELEASE_FENCE,  /* for the legacy default stream, or as that for other streams */
    RELEASE_EVENT,  /* for an event or an edge */
    RELEASE_QUEUE,  /* for the task ahead in its hardware queue to start */
    RELEASE_ENGINE, /* for the copy engine or the SMs */
};

struct dependency {
    uint32_t task;
    enum release reason;
};

/* Borrowed until the next call on the wiring. */
typedef ARRAY(struct dependency) dependency_list;

struct wiring;

struct wiring *wiring_new(const struct graph *graph);
void wiring_free(struct wiring *wiring);

/* What must end before the task starts; or for RELEASE_QUEUE, start. Empty for a removed task. */
const dependency_list *wiring_task(struct wiring *wiring, uint32_t task);

/* The tasks that must end before the step returns. */
const dependency_list *wiring_step(struct wiring *wiring, uint32_t step);

#endif
