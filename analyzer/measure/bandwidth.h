/* How fast copies ran. Rates are GB/s, and NaN where the trace cannot tell. A copy that never
 * ended has no rate, and is left out. */
#ifndef CUTLINE_BANDWIDTH_H
#define CUTLINE_BANDWIDTH_H

#include "timeline/timeline.h"

struct flow {
    uint64_t copies, bytes;
    int64_t busy_ns; /* while any of them ran */
    int64_t end_ns;  /* of the last */
};

/* Whether it is a copy of the window's own that ran to its end. */
static inline bool op_has_rate(const struct op *op)
{
    return op->kind != OP_KERNEL && op->kind != OP_MEMSET && op->kind != OP_H2H &&
           !(op->flags & (OP_BACKGROUND | OP_UNFINISHED));
}

/* Copies must come in the order of their starts. */
void flow_add(struct flow *flow, const struct op *op);
double flow_rate(const struct flow *flow);

/* One GPU's copies of one kind, and for OP_H2D and OP_D2H of one kind of host memory. */
struct traffic {
    uint32_t gpu;
    enum op_kind kind;
    enum memory_kind memory; /* MEMORY_DEVICE: one leg of a staged copy between GPUs */
    struct flow flow;
};

/* All GPUs' copies of one kind whose sizes are in [min_bytes, 2 * min_bytes). */
struct size_class {
    enum op_kind kind; /* OP_H2D, OP_D2H, OP_D2D or OP_PEER */
    enum memory_kind memory;
    uint64_t min_bytes;
    struct flow flow; /* its time is their durations summed, so its rate is that of one copy */
};

/* Copies from one GPU to another. A staged copy counts once, from its first leg to its last. */
struct peer_traffic {
    uint32_t src_gpu, dst_gpu; /* either may be NONE */
    bool staged;               /* the driver took it through host memory */
    uint64_t copies, bytes;
    int64_t total_ns;
};

struct bandwidth {
    struct flow (*of_lane)[DIRECTION_COUNT]; /* indexed like catalog->lanes */
    ARRAY(struct traffic) traffic;           /* by GPU, kind and memory */
    ARRAY(struct size_class) sizes;          /* by kind, memory and size */
    ARRAY(struct peer_traffic) peers;        /* by source and destination */
};

void bandwidth_measure(const struct timeline *timeline, struct bandwidth *bandwidth);
void bandwidth_free(struct bandwidth *bandwidth);

/* "pageable", "pinned", "staged" (for MEMORY_DEVICE), "managed"; NULL if unknown. */
const char *bandwidth_memory_name(enum memory_kind memory);

#endif
