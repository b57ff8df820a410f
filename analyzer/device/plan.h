/* A graph turned into what each host thread must do to run it again. Planning needs no GPU. */
#ifndef CUTLINE_PLAN_H
#define CUTLINE_PLAN_H

#include "replay/graph.h"

/* The comments say what `index` is. */
enum action_kind {
    ACTION_PAUSE,  /* only its delay */
    ACTION_UNTIL,  /* only its delay, counted from the start of the pass */
    ACTION_HOLD,   /* only its delay, counted from the last ACTION_PAUSE or ACTION_WAIT_STREAM */
    ACTION_FOLLOW, /* waits until `script` has done that many actions */
    ACTION_ISSUE,  /* an op */
    ACTION_GRAPH,  /* a graph */
    ACTION_RECORD, /* an event */
    ACTION_AWAIT,  /* an event */
    ACTION_WAIT_EVENT, /* an event */
    ACTION_WAIT_STREAM,
    ACTION_WAIT_LANE,
    ACTION_ALLOCATE,    /* a block */
    ACTION_RELEASE,     /* a block */
    ACTION_NEW_CONTEXT, /* the lane's own if it is the opener; else a spare one on the same GPU */
};

struct action {
    float delay_ns; /* host time before it */
    enum action_kind kind;
    uint32_t lane; /* NONE if it makes no CUDA call */
    union {
        uint32_t stream;
        uint32_t script;
    };
    uint32_t index;
};

struct script {
    ARRAY(struct action) actions;
};

/* Copies move through pools of memory: these two on the host, then one on each lane. */
enum {
    POOL_PAGEABLE,
    POOL_PINNED,
    POOL_FIRST_LANE,
};

struct plan_op {
    enum op_kind kind; /* OP_KERNEL, OP_MEMSET, or any other for a copy */
    union {
        struct {
            float duration_ns;
            uint32_t blocks, threads; /* 0 blocks fill the GPU */
            float idle_share;         /* as in struct backend_op */
        };
        struct {
            uint64_t bytes;
            uint32_t from_pool, to_pool; /* a memset has only the second */
        };
    };
};

struct plan_graph {
    uint32_t lane;
    ARRAY(uint32_t) ops;
    ARRAY(uint32_t) edges; /* pairs of indexes into `ops` */
};

struct plan_lane {
    int gpu;               /* of this machine; -1 if the lane has no work */
    ARRAY(uint32_t) peers; /* lanes whose pools it copies to or from */
    uint32_t opener;       /* the ACTION_NEW_CONTEXT that makes it in each pass; NONE if it lasts */
};

struct plan_stream {
    uint32_t lane; /* NONE if it need not be made */
    enum stream_kind kind;
    int32_t priority;
};

/* Memory that the program allocated or freed. */
struct plan_block {
    uint64_t bytes;
    uint32_t lane;
    bool pinned;
    bool inherited; /* allocated before the window */
};

struct plan {
    ARRAY(struct script) scripts;
    ARRAY(struct plan_lane) lanes;     /* indexed like the catalog's */
    ARRAY(struct plan_stream) streams; /* indexed like the graph's */
    ARRAY(struct plan_op) ops;
    ARRAY(struct plan_graph) graphs;
    ARRAY(uint32_t) event_lanes;
    ARRAY(struct plan_block) blocks;
    ARRAY(uint64_t) pool_bytes;
    uint32_t new_contexts;
    float tail_ns;
    char *changes; /* as in struct reexecution */
};

/* What the machine has to offer. */
struct capacity {
    int gpus;
    const uint64_t *gpu_bytes; /* available on each */
    uint64_t host_bytes;
};

/* Fails if the graph cannot run here, even with changes. Free the plan either way. */
bool plan_make(const struct graph *graph, const struct capacity *capacity, struct plan *plan,
               struct error *err);
void plan_free(struct plan *plan);

#endif
