/* What is known of each GPU's link to the host, from the trace and any calibration in it. */
#ifndef CUTLINE_LINKS_H
#define CUTLINE_LINKS_H

#include "timeline/timeline.h"

/* Where a figure comes from, weakest first. */
enum evidence {
    EVIDENCE_NONE,     /* an assumption */
    EVIDENCE_TOPOLOGY, /* the recorded PCIe generation, width and bridges */
    EVIDENCE_TRACE,    /* rates seen in this trace */
    EVIDENCE_CALIBRATION,
};

struct estimate {
    double low, likely, high;
    enum evidence evidence;
};

/* One direction between one GPU and the host. Rates are GB/s, which is bytes per nanosecond. */
struct link {
    struct estimate pinned_rate; /* of a large pinned copy that has the link to itself */
    struct estimate both_ways;   /* the fraction of that left while the other direction is busy */
    double limit_rate;           /* what the link should be able to do; 0 if unknown */
    enum evidence limit_evidence;
    uint32_t upstream; /* index of a port that it shares with other GPUs, or NONE */
};

struct upstream {
    enum direction direction;
    double rate;
    enum evidence evidence;
};

struct links {
    struct link (*of_gpu)[DIRECTION_COUNT]; /* indexed like catalog->gpus */
    struct estimate *device_rate;           /* likewise: of a copy within the GPU */
    ARRAY(struct upstream) upstreams;
};

void links_measure(const struct timeline *timeline, struct links *links);
void links_free(struct links *links);

/* What a PCIe link signals in one direction, before packet overhead; 0 if unknown. */
double links_pcie_rate(unsigned generation, unsigned width);

#endif
