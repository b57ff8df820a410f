/* Kernels and API calls, summed by name. Each counts whole. */
#ifndef CUTLINE_SUMMARY_H
#define CUTLINE_SUMMARY_H

#include "timeline/timeline.h"

struct model;

struct summary {
    uint32_t name; /* as recorded; see label_kernel() */
    uint64_t count;
    int64_t total_ns, min_ns, median_ns, max_ns;
    double deviation_ns; /* the sample's standard deviation; NaN for a single one */
    int64_t wait_ns;     /* of calls: the part of total_ns spent waiting for earlier work */
    int64_t tracing_ns;  /* and the part that was the profiler's */
};

/* By total time, longest first. Released with array_free(). */
typedef ARRAY(struct summary) summaries;

/* Only the `limit` longest, since there may be a million. Says how many others there are. */
summaries summary_of_kernels(const struct timeline *timeline, size_t limit, size_t *left_out);

/* Outermost calls only, so no time counts twice. */
summaries summary_of_calls(const struct model *model);

#endif
