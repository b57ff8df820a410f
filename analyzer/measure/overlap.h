/* What each GPU and lane was doing during the window, with simultaneous work counted once. */
#ifndef CUTLINE_OVERLAP_H
#define CUTLINE_OVERLAP_H

#include "timeline/timeline.h"

/* "Copies" are all operations but kernels: memsets and migrations too. */
struct busy {
    uint64_t ops; /* 0: it had no work in the window, and should not be shown as idle */
    int64_t kernel_only_ns, copy_only_ns, both_ns, idle_ns; /* these four sum to wall_ns */
    int64_t copy_ns[DIRECTION_COUNT];   /* a copy in that direction was running */
    int64_t hidden_ns[DIRECTION_COUNT]; /* and so was a kernel */
    int64_t communication_ns;           /* a collective kernel or a peer copy was running */
    int64_t communication_hidden_ns;    /* and so was a kernel that computes */
    int64_t best_ns; /* the busy time with perfect overlap: that of the busiest engine */
};

struct overlap {
    struct busy *of_gpu;  /* indexed like catalog->gpus */
    struct busy *of_lane; /* indexed like catalog->lanes */
    struct busy total;    /* the sum over the GPUs that had work */
};

void overlap_measure(const struct timeline *timeline, struct overlap *overlap);
void overlap_free(struct overlap *overlap);

static inline int64_t busy_ns(const struct busy *busy)
{
    return busy->kernel_only_ns + busy->copy_only_ns + busy->both_ns;
}

/* The fraction of copying to and from the host that ran beside a kernel; NaN with none. */
double busy_hidden_fraction(const struct busy *busy);

/* For how long exactly `index` GPUs were doing each thing. Each column sums to wall_ns. */
struct concurrency_level {
    int64_t busy_ns, kernel_ns, copy_ns[DIRECTION_COUNT];
};

/* From 0 GPUs to the most that were busy at once. Released with array_free(). */
typedef ARRAY(struct concurrency_level) concurrency_levels;

concurrency_levels concurrency_measure(const struct timeline *timeline);

#endif
