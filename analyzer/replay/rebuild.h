/* The stages that turn a timeline into a model, in the order that model_new() runs them. */
#ifndef CUTLINE_REBUILD_H
#define CUTLINE_REBUILD_H

#include "base/map.h"
#include "replay/model.h"

/* One thing counts as caused by another if it follows within this time. */
#define PROMPT_NS 30000

/* Host and GPU times may disagree by this much. */
#define SKEW_NS 15000

/* Indexes the operations for rebuild_last_ended(). */
void rebuild_index(struct model *model);

/* By call: how long after its start it took its place in a stream that threads share. NULL if no
 * stream is shared. The caller frees it. */
uint32_t *rebuild_order(const struct timeline *timeline);

/* Steps, tasks and what each step waits for. */
void rebuild_program(struct model *model);

/* Which hardware queue each task went through. */
void rebuild_queues(struct model *model);

/* Which kernels of different lanes were one collective, and their work net of waiting. */
void rebuild_collectives(struct model *model);

/* Each task's work, net of contention. Leaves RELEASE_ENGINE in `release` for each kernel that
 * followed another context's. */
void rebuild_work(struct model *model);

/* Host gaps, and hand-offs between threads. Independent of the three stages above. */
void rebuild_gaps(struct model *model);

/* What released each task and step, their own costs, and the mean latencies. */
void rebuild_timing(struct model *model);

/* Makes one wait of each loop of queries. */
void rebuild_polls(struct model *model);

/* The time that went to tracing and to initialization. */
void rebuild_overheads(struct model *model);

/* Who stalled on page faults, and what tracing added to that. */
void rebuild_faults(struct model *model);

/* The task of the process, among those before `task_limit`, whose operation ended last within
 * [from_ns, to_ns]; or NONE. */
uint32_t rebuild_last_ended(const struct model *model, uint32_t process, uint32_t task_limit,
                            int64_t from_ns, int64_t to_ns);

/* What the host was doing in a step, with the state that rebuild_program() keeps to tell. */
struct thread_history {
    uint32_t last_op_task;  /* the thread's latest operation */
    uint32_t recorded_task; /* the one before its latest event record */
    uint32_t awaited_task;  /* what its next operation probably waits for */
    uint32_t last_poll;     /* step: its latest query, if that found the work not ready */
};

struct stream_history {
    uint32_t tail;
    int64_t end_ns;
};

struct lane_history {
    int64_t end_ns;       /* of everything issued to it */
    uint32_t last_task;   /* that ends then */
    uint32_t last_thread; /* that issued to it */
    uint32_t outstanding; /* operations issued and not yet started */
    uint32_t next;        /* lane of the same process */
    bool waited_for;      /* since its last operation */
};

struct history {
    struct model *model;
    struct thread_history *threads;
    struct stream_history *streams;
    struct lane_history *lanes;
    uint32_t *first_lane; /* by process */
    struct map events;    /* by process and key: the latest TASK_RECORD */
    uint8_t *launched;    /* by kernel name */
};

/* Decides what the newest step waits for. Its tasks, from `first_task` on, have been added to the
 * graph but not yet to the history. */
void rebuild_wait(struct history *history, uint32_t first_task);

#endif
