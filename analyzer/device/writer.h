/* What the parts of scripts_write() share. */
#ifndef CUTLINE_WRITER_H
#define CUTLINE_WRITER_H

#include "base/map.h"
#include "device/plan.h"

enum {
    MAX_LOOK = 1024 /* through neighbouring calls and actions, which keeps planning linear */
};

/* A script being written. */
struct author {
    double pending_ns; /* host time that the next action must let pass first */
    uint32_t lane;
    uint32_t open_graph; /* that its last action launches, or NONE */
    uint32_t graph_stream;
};

struct position {
    uint32_t script, count;
};

struct writer {
    const struct graph *graph;
    const struct timeline *timeline;
    struct plan *plan;
    bool allocate;
    float hook_ns;
    uint32_t script; /* of the current step */
    ARRAY(struct author) authors;
    struct map script_of_thread, first_lanes;
    bool *is_awaited;  /* by task */
    uint8_t *followed; /* by step: a bit for each enum edge_kind that leaves it */
    struct map marks;  /* (step, enum edge_kind) -> positions */
    struct map events; /* awaited task -> event */
    ARRAY(struct position) positions, event_positions;
    struct map idle_events;       /* lane -> the event for records that nothing awaits */
    struct map nodes;             /* (graph, task) -> node */
    struct map last_nodes;        /* (graph, stream) -> node */
    struct map live_blocks;       /* block_key() -> the newest such block */
    ARRAY(uint32_t) older_blocks; /* by block: the live one before it with that key, or NONE */
    size_t next_task;
    uint32_t *first_steps;       /* by lane: that issues to it; 0 once a script has used it */
    struct position *opened;     /* by lane: where its opener has made it */
    struct map followed_openers; /* (script, lane) */
};

static inline struct author *author_of(struct writer *writer)
{
    return &writer->authors.items[writer->script];
}

static inline struct position position_of(const struct writer *writer)
{
    return (struct position){writer->script,
                             writer->plan->scripts.items[writer->script].actions.count};
}

static inline bool has_work(const struct writer *writer, uint32_t lane)
{
    return lane < writer->plan->lanes.count && writer->plan->lanes.items[lane].gpu >= 0;
}

/* scripts.c: these add to the current script. */
void writer_emit(struct writer *writer, enum action_kind kind, uint32_t lane, uint32_t stream,
                 uint32_t index);
void writer_emit_on_stream(struct writer *writer, enum action_kind kind, uint32_t stream,
                           uint32_t index);
void writer_follow(struct writer *writer, struct position position);

/* script_tasks.c */

/* Writes what a step issues. Returns the last task written, or NULL. */
const struct task *write_tasks(struct writer *writer, uint32_t step);
/* The event recorded for a task, or NONE. Waiting for one that another thread has yet to record
 * would wait for nothing, so the script first waits for that thread. */
uint32_t writer_reach_event(struct writer *writer, uint32_t task);
/* Streams and graphs keep their own order. */
bool edge_needs_event(const struct graph *graph, const struct edge *edge);

/* script_resources.c: each returns whether it makes the step's call for real. */
bool write_new_context(struct writer *writer, uint32_t step);
bool write_memory_call(struct writer *writer, const struct step *step);

#endif
