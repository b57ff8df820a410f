/* Finds the time during which two or more different owners were active. */
#ifndef CUTLINE_CROWD_H
#define CUTLINE_CROWD_H

#include "timeline/spans.h"

/* A zeroed crowd is empty. Release `spans` with array_free(). */
struct crowd {
    span_set spans;
    uint32_t last_owner; /* of the span that ends last */
    int64_t last_end_ns;
};

/* Spans must come in the order of their starts. */
static inline void crowd_add(struct crowd *crowd, uint32_t owner, int64_t start_ns, int64_t end_ns)
{
    int64_t shared_end_ns = min_ns(end_ns, crowd->last_end_ns);
    if (owner != crowd->last_owner && start_ns < shared_end_ns)
        spans_append(&crowd->spans, start_ns, shared_end_ns);
    if (end_ns > crowd->last_end_ns) {
        crowd->last_owner = owner;
        crowd->last_end_ns = end_ns;
    }
}

#endif
