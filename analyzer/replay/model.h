/* What waited for what in a recorded run: its graph, and what was learnt in rebuilding it. Unlike
 * the graph, it may speak of recorded times. Immutable once made, so threads may share it. */
#ifndef CUTLINE_MODEL_H
#define CUTLINE_MODEL_H

#include "replay/machine.h"
#include "replay/wiring.h"
#include "timeline/span_clock.h"

/* The parts of one step that were not ordinary cost. */
struct overhead {
    uint32_t step;
    float gap_tracing_ns, tracing_ns;
    float driver_ns, context_ns, module_ns;
};

/* Faults this close together are one pass over a buffer. */
#define SAME_BURST_NS 1000000

/* The page faults within one kernel (`task`), or with that NONE, within the gap before `step`. */
struct fault_stall {
    struct span span;
    uint32_t step, task, gpu;
    float bytes, tracing_ns;
};

struct model {
    const struct timeline *timeline;
    struct graph graph;
    struct links links;
    struct machine machine;

    uint32_t *task_of_op; /* NONE for a page fault, whose time is inside its kernel's */
    /* By task. For an operation, from ready until its start; for an event record or wait, from
     * its call's end until it was done. */
    float *delay_ns;
    uint32_t *releaser; /* by task: the task that it waited for last, or NONE for the host */
    uint8_t *release;   /* by task: enum release, why it did */
    edge_list blockers; /* from a task to each step that really had to wait for it */
    ARRAY(uint32_t) last_members;     /* by collective: the task that started last */
    ARRAY(struct overhead) overheads; /* by step */
    int64_t tail_tracing_ns;          /* the part of graph.tail_ns that was the profiler's */
    float call_tracing_ns;            /* what tracing adds to each call that issues work */
    float copy_tracing_ns;            /* and to the GPU's pause before each copy */
    ARRAY(struct fault_stall) faults; /* by task */

    struct span_clock window_clock;
    ARRAY(uint32_t) long_ops; /* by end */
    landmark_list blocker_landmarks, overhead_landmarks;
    bool has_polls; /* some step has STEP_POLLS */
};

/* Borrows the timeline until model_free(). */
struct model *model_new(const struct timeline *timeline);
void model_free(struct model *model);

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

/* `step` indexes model->graph.steps, and must have a call. Cheap enough for every step. */
struct call_split model_split_call(const struct model *model, uint32_t step);

/* The step must have a call. */
static inline const struct call *model_call(const struct model *model, uint32_t step)
{
    return &model->timeline->calls.items[model->graph.steps.items[step].call];
}

/* The task must be a TASK_OP. */
static inline const struct op *model_op(const struct model *model, uint32_t task)
{
    return &model->timeline->ops.items[model->graph.tasks.items[task].op];
}

/* When a task ran. An event record or wait takes no time. */
struct span model_task_span(const struct model *model, uint32_t task);

/* When a step began; for one with no call, when its operation did. */
int64_t model_step_start_ns(const struct model *model, uint32_t step);

/* When the gap before a step began, in window time; for one past the last, the window's end. */
int64_t model_step_origin_ns(const struct model *model, uint32_t step);

static inline enum phase model_step_phase(const struct model *model, uint32_t step)
{
    return phases_at(&model->timeline->phases, model_step_start_ns(model, step));
}

/* The task that a step really had to wait for, or NONE. */
uint32_t model_blocker(const struct model *model, uint32_t step);

/* The operation behind a task: itself, or what an event record or wait was released by; or NONE. */
uint32_t model_operation_behind(const struct model *model, uint32_t task);

/* The first overhead of `step` or a later one; overheads.count if there is none. */
size_t model_find_overhead(const struct model *model, uint32_t step);

/* All 0 if the step has none. */
struct overhead model_overhead(const struct model *model, uint32_t step);

/* What tracing added to a kernel that took page faults; else 0. */
float model_fault_tracing_ns(const struct model *model, uint32_t task);

/* How much of the window lies before a recorded time. The graph's durations are in this time. */
static inline int64_t model_window_time(const struct model *model, int64_t at_ns)
{
    return span_clock_read(&model->window_clock, at_ns);
}

/* The part of [start_ns, end_ns) that lies in the window. */
static inline int64_t model_length_ns(const struct model *model, int64_t start_ns, int64_t end_ns)
{
    return span_clock_between(&model->window_clock, start_ns, end_ns);
}

#endif
