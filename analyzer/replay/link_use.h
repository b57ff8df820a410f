/* The large pinned copies on each link, from which links.c and upstreams.c draw their evidence. */
#ifndef CUTLINE_LINK_USE_H
#define CUTLINE_LINK_USE_H

#include "replay/links.h"

struct link_copy {
    struct span span;
    double bytes;
    bool crowded; /* another copy in the same direction on the same GPU overlapped it */
};

struct link_use {
    ARRAY(struct link_copy) copies; /* by start */
    span_set busy;
    double best_pageable_rate;
};

/* Indexed like catalog->gpus. */
typedef struct link_use (*link_uses)[DIRECTION_COUNT];

static inline int64_t link_copy_ns(const struct link_copy *copy)
{
    return copy->span.end_ns - copy->span.start_ns;
}

static inline double link_copy_rate(const struct link_copy *copy)
{
    return copy->bytes / (double)link_copy_ns(copy);
}

/* The fraction of the copy during which the other link was busy. */
static inline double link_copy_overlap(const struct link_copy *copy, const struct link_use *other)
{
    return (double)spans_overlap_ns(&other->busy, copy->span.start_ns, copy->span.end_ns) /
           (double)link_copy_ns(copy);
}

/* Groups the links that share a port, once their rates are known. */
void upstreams_find(const struct catalog *catalog, link_uses uses, struct links *links);

#endif
