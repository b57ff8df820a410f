/* Who got what when several lanes wanted one link at once.
 *
 * A lane wants a link from when one of its copies is ready until that copy ends, and the link is
 * contended while two lanes or more want it. A starved copy often runs at full rate after a long
 * wait, so shares are measured over that time and not over the copies' durations. */
#ifndef CUTLINE_SHARING_H
#define CUTLINE_SHARING_H

#include "timeline/timeline.h"

struct model;

/* One lane's part in some contention. Rates are GB/s. */
struct share {
    uint32_t lane;
    int64_t contended_ns; /* it wanted the link while another lane did */
    double bytes;         /* delivered in that time; a copy partly inside counts in proportion */
    double rate;          /* bytes / contended_ns */
    double fraction;      /* of the bytes that all lanes got; NaN if there were none */
    double alone_rate;    /* of its copies, anywhere in the window, that met nobody; else NaN */
    uint64_t copies;      /* that waited or ran during the contention */
    uint64_t copy_bytes;  /* their whole sizes, summed */
    int64_t wait_ns;      /* their times from ready to start, summed */
    int64_t run_ns;       /* their durations, summed */
};

struct contention {
    struct span span;           /* from its first moment to its last */
    int64_t contended_ns;       /* the contended time within that */
    int64_t busy_ns;            /* the part of it in which a copy was running */
    ARRAY(struct share) shares; /* two or more, fastest first */
};

struct shared_link {
    uint32_t gpu;      /* whose own link this is, or NONE */
    uint32_t upstream; /* or else the port, an index into links->upstreams */
    enum direction direction;
    span_set contended;                 /* within the window */
    struct contention whole;            /* over all of that */
    ARRAY(struct contention) stretches; /* by time: the same, split where it paused for long */
};

struct sharing {
    ARRAY(struct shared_link) links; /* only those that were contended */
};

void sharing_measure(const struct model *model, struct sharing *sharing);
void sharing_free(struct sharing *sharing);

#endif
