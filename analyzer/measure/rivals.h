/* The rate of large copies between host and GPU, by what else was copying at the time. */
#ifndef CUTLINE_RIVALS_H
#define CUTLINE_RIVALS_H

#include "timeline/timeline.h"

/* Smaller copies are too slow by their size alone to tell anything about the link. */
#define RIVALS_MIN_BYTES (1 << 20)

/* A copy has the first of these that ran beside more than half of it. */
enum rival {
    RIVAL_LANE,     /* another lane of its GPU, in its direction */
    RIVAL_OPPOSITE, /* its GPU, in the other direction */
    RIVAL_GPU,      /* another GPU of its host, in its direction */
    RIVAL_NONE,     /* none of them ran beside as much as a tenth of it */
    RIVAL_COUNT,
};

struct rivalry {
    uint32_t gpu;
    enum direction direction;
    enum memory_kind memory;
    uint64_t copies[RIVAL_COUNT];
    double median_rate[RIVAL_COUNT]; /* GB/s; NaN with no copies */
};

/* By GPU, direction and memory. Released with array_free(). */
typedef ARRAY(struct rivalry) rivalries;

rivalries rivals_measure(const struct timeline *timeline);

#endif
