/* A run as a program: what each host thread did, and the GPU work that this issued.
 *
 * It holds durations, host gaps and dependencies, never start times. Most dependencies are not
 * stored: they follow from streams, events and waits by CUDA's rules (see wiring.h), so an edit
 * that moves a task to another stream changes them as it would change the real program. */
#ifndef CUTLINE_GRAPH_H
#define CUTLINE_GRAPH_H

#include "base/landmarks.h"
#include "replay/links.h"

/* What a step waits for, between issuing its tasks and returning. */
enum wait_kind {
    WAIT_NONE,
    WAIT_OWN,    /* its own tasks: a blocking or pageable copy */
    WAIT_STREAM, /* `target` is a stream */
    WAIT_EVENT,  /* `target` is the TASK_RECORD that it awaits */
    WAIT_LANE,   /* `target` is a lane: everything issued to it so far */
    WAIT_TASK,   /* `target` is a task; the step's own tasks are issued only as it returns */
};

enum step_flag {
    STEP_REMOVED = 1 << 0, /* by an edit: only its gap and its remaining tasks count */
    STEP_CREATES_CONTEXT = 1 << 1,
    STEP_LOADS_CODE = 1 << 2,
    STEP_STARTS_DRIVER = 1 << 3,
    STEP_HAS_OVERHEAD = 1 << 4, /* see model_overhead() */
    STEP_FIRST_LAUNCH = 1 << 5, /* of its kernel */
    STEP_POLLS = 1 << 6,        /* a query that a later one in the same loop ended */
    STEP_FREED = 1 << 7,        /* by an edit, of its hand-offs */
};

/* One outermost API call. Durations are floats to keep large runs small, as does packing; their
 * error is 1e-7. */
struct __attribute__((packed)) step {
    uint32_t call;   /* in the timeline; it names the thread */
    uint32_t target; /* see enum wait_kind */
    float gap_ns;    /* host time before it: since the thread's last step, or its last hand-off */
    float issue_ns;  /* from its start until its tasks are issued and its wait begins */
    float return_ns; /* from the end of its wait until it returns; negative if it returns early */
    uint8_t wait;    /* enum wait_kind */
    uint8_t flags;   /* enum step_flag */
};

enum task_kind {
    TASK_OP,
    TASK_RECORD, /* an event record */
    TASK_AWAIT,  /* a stream's wait for an event */
};

enum task_flag {
    TASK_REMOVED = 1 << 0,
    TASK_FILLS_GPU = 1 << 1, /* a kernel that cannot run beside another such kernel */
    TASK_COLLECTIVE = 1 << 2,
    TASK_IN_GRAPH = 1 << 3,
    TASK_GOES_FIRST = 1 << 4, /* by an edit: issued ahead of what it queued behind */
    TASK_RAN_ALONE = 1 << 5,  /* such a kernel whose work includes a tail that left SMs idle */
};

#define NO_QUEUE UINT8_MAX

/* One command in a stream. */
struct task {
    union {
        uint32_t op;      /* TASK_OP: in the timeline */
        uint32_t awaited; /* TASK_AWAIT: the task that it waits for, or NONE */
    };
    uint32_t step;       /* that issued it; never decreases from task to task */
    uint32_t stream;     /* in graph->streams */
    float work_ns;       /* its duration with nothing else running */
    uint8_t flags;       /* enum task_flag */
    uint8_t queue;       /* its lane's in-order hardware queue, or NO_QUEUE */
    uint8_t kind : 2;    /* enum task_kind */
    uint8_t op_kind : 4; /* enum op_kind, which an edit may change */
    uint8_t host_memory; /* enum memory_kind, of copies to or from the host; likewise */
};

struct graph_stream {
    uint32_t lane;
    enum stream_kind kind;
};

enum edge_kind {
    EDGE_HAND_OFF,   /* between steps: a thread went on when another had finished something */
    EDGE_TOGETHER,   /* between steps, by an edit: `to` begins when `from` begins */
    EDGE_EVENT,      /* between tasks: a wait, or a graph's edge, that the trace only implies */
    EDGE_CODE_LOAD,  /* between tasks: a kernel's first launch waited for the lane */
    EDGE_KEEP_ORDER, /* between tasks: added by an edit */
};

/* `to` begins after `from` has ended; `from` < `to`. */
struct edge {
    uint32_t from, to;
    enum edge_kind kind;
};

typedef ARRAY(struct edge) edge_list;

/* The size of a copy that an edit merged others into. */
struct resize {
    uint32_t task;
    uint64_t bytes;
};

/* A task's part in a collective, which ends for none of its members until all have started. */
struct member {
    uint32_t task;
    uint32_t collective;
};

struct graph {
    const struct timeline *timeline;    /* borrowed */
    ARRAY(struct step) steps;           /* in the order that they were issued, over all threads */
    ARRAY(struct task) tasks;           /* likewise */
    landmark_list task_landmarks;       /* by step */
    ARRAY(struct graph_stream) streams; /* the catalog's, then any that edits added */
    edge_list hand_offs;                /* by `to` */
    edge_list task_edges;               /* by `to` */
    ARRAY(struct resize) resizes;       /* by task */
    ARRAY(struct member) members;       /* by task */
    uint32_t collective_count;
    float tail_ns; /* host time from the last step or task to the end of the window */
};

/* A step with no call (`call` is NONE) stands for a launch that the trace did not record. Such
 * steps belong to no thread: `gap_ns` counts from the start of the window. */
static inline uint32_t graph_thread(const struct graph *graph, const struct step *step)
{
    return step->call == NONE ? NONE : graph->timeline->calls.items[step->call].thread;
}

/* The bytes that a copy or memset task moves. */
uint64_t graph_task_bytes(const struct graph *graph, uint32_t task);

/* NONE if the task takes part in no collective. */
uint32_t graph_collective(const struct graph *graph, uint32_t task);

static inline uint32_t graph_lane(const struct graph *graph, const struct task *task)
{
    return graph->streams.items[task->stream].lane;
}

static inline uint32_t graph_gpu(const struct graph *graph, const struct task *task)
{
    return graph->timeline->catalog->lanes.items[graph_lane(graph, task)].gpu;
}

static inline bool task_is(const struct task *task, enum op_kind kind)
{
    return task->kind == TASK_OP && task->op_kind == kind;
}

static inline bool task_crosses_link(const struct task *task)
{
    return task_is(task, OP_H2D) || task_is(task, OP_D2H);
}

static inline enum direction task_direction(const struct task *task)
{
    return task->op_kind == OP_H2D ? DIRECTION_H2D : DIRECTION_D2H;
}

/* Appends a task. No earlier one may have a later step. */
static inline void graph_add_task(struct graph *graph, struct task task)
{
    landmarks_add(&graph->task_landmarks, task.step, graph->tasks.count);
    array_push(&graph->tasks, task);
}

/* The first task that `step` or a later step issued; tasks.count if there is none. */
uint32_t graph_first_task(const struct graph *graph, uint32_t step);

/* The first task that `step` itself issued, or NONE. */
static inline uint32_t graph_own_task(const struct graph *graph, uint32_t step)
{
    uint32_t task = graph_first_task(graph, step);
    return task < graph->tasks.count && graph->tasks.items[task].step == step ? task : NONE;
}

/* By `to`, and then by `from`. */
void edges_sort(edge_list *edges);

/* The first edge whose `to` is at least `to`, in edges sorted by that. */
size_t edges_find(const edge_list *edges, uint32_t to);

/* Sorts the edges and resizes again after some were added. */
void graph_sort(struct graph *graph);

/* Copies steps [first, end) with their tasks, numbered from 0. What came earlier counts as done. */
void graph_copy_part(const struct graph *graph, uint32_t first, uint32_t end, struct graph *part);

void graph_free(struct graph *graph);

#endif
