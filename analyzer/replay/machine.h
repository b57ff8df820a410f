/* The hardware that a graph runs on: engines that tasks take turns on, and the delays between
 * tasks. The same model takes contention out of recorded durations and puts it back in a replay. */
#ifndef CUTLINE_MACHINE_H
#define CUTLINE_MACHINE_H

#include "replay/graph.h"

/* The driver sends smaller pageable copies straight on; larger ones go at the CPU's pace. */
#define STAGED_COPY_BYTES (64 << 10)

/* Time slices between contexts, as seen on an H100. */
enum {
    COPY_SLICE_NS = 1050000,
    COMPUTE_SLICE_NS = 2000000,
    PREEMPTION_NS = 200000
};

/* Each GPU has one of each. Engine numbers are gpu * ENGINES_PER_GPU + kind. */
enum engine_kind {
    ENGINE_H2D = DIRECTION_H2D,
    ENGINE_D2H = DIRECTION_D2H,
    ENGINE_PEER,
    ENGINE_COMPUTE,
    ENGINES_PER_GPU,
};

/* Latency is a mean for each pair: what released a task, and what sort of task it is. */
enum latency_class {
    LATENCY_KERNEL,
    LATENCY_LINK_COPY,
    LATENCY_OTHER_OP,
    LATENCY_GRAPH_NODE,
    LATENCY_OP_CLASSES,
    LATENCY_MARKER = LATENCY_OP_CLASSES,
    LATENCY_ISSUE,
    LATENCY_QUEUE,
    LATENCY_ENGINE,
    LATENCY_CLASSES,
};

struct engine {
    double rate;           /* of a link engine alone, in GB/s */
    double both_ways;      /* its speed while the opposite engine is busy */
    double upstream_rate;  /* of the port that it shares */
    uint32_t next_sharing; /* a ring of the engines behind that port; itself if none */
    bool shared_by_lanes;
};

struct machine {
    ARRAY(struct engine) engines;
    int32_t latency_ns[LATENCY_CLASSES][LATENCY_OP_CLASSES];
    int32_t switch_ns; /* for the SMs to pass from one context to another */
};

/* Which end of every estimate to take: the one that makes fixes look worst, or best. */
enum outlook {
    OUTLOOK_LIKELY,
    OUTLOOK_POOR,
    OUTLOOK_GOOD,
    OUTLOOK_COUNT,
};

static inline double outlook_pick(enum outlook outlook, double poor, double likely, double good)
{
    return outlook == OUTLOOK_POOR ? poor : outlook == OUTLOOK_GOOD ? good : likely;
}

static inline double estimate_pick(const struct estimate *estimate, enum outlook outlook)
{
    return outlook_pick(outlook, estimate->low, estimate->likely, estimate->high);
}

/* Sets up the engines; the latencies are left as they are. */
void machine_set_links(struct machine *machine, const struct graph *graph,
                       const struct links *links, enum outlook outlook);

/* Copies within a GPU and memsets wait for their context's turn, as kernels do. */
static inline bool task_runs_on_sms(const struct task *task)
{
    return task_is(task, OP_KERNEL) || task_is(task, OP_D2D) || task_is(task, OP_MEMSET);
}

/* A copy that the CPU feeds through the driver's own buffers. */
static inline bool task_is_staged(const struct graph *graph, uint32_t task)
{
    return graph->tasks.items[task].host_memory == MEMORY_PAGEABLE &&
           graph_task_bytes(graph, task) > STAGED_COPY_BYTES;
}

/* The SMs of a GPU that several lanes take turns on. */
static inline bool machine_is_time_sliced(const struct machine *machine, uint32_t engine)
{
    return engine % ENGINES_PER_GPU == ENGINE_COMPUTE &&
           machine->engines.items[engine].shared_by_lanes;
}

/* The engine that a task needs, or NONE if it competes for none. */
uint32_t machine_engine(const struct machine *machine, const struct graph *graph, uint32_t task);

/* A task's work when it follows another on its engine at once. A kernel's last blocks leave some
 * SMs idle, and in a queue of kernels from several streams the neighbours use those. */
double machine_packed_work_ns(const struct graph *graph, const struct task *task);

/* The fraction of its own pace that an engine reaches; busy[e] is nonzero for engines at work. */
double machine_speed(const struct machine *machine, const uint32_t *busy, uint32_t engine);

/* Walks the engines whose speed depends on `engine`, itself included: start with at = engine, and
 * stop at NONE. */
uint32_t machine_next_affected(const struct machine *machine, uint32_t engine, uint32_t at);

static inline enum latency_class latency_class_of(const struct task *task)
{
    if (task->kind != TASK_OP)
        return LATENCY_MARKER;
    if (task->flags & TASK_IN_GRAPH)
        return LATENCY_GRAPH_NODE;
    if (task->op_kind == OP_KERNEL)
        return LATENCY_KERNEL;
    return task_crosses_link(task) ? LATENCY_LINK_COPY : LATENCY_OTHER_OP;
}

#endif
