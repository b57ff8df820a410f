/* The critical path: the chain of things that each released the next, over the whole window. */
#ifndef CUTLINE_PATH_H
#define CUTLINE_PATH_H

#include "timeline/timeline.h"

enum path_kind {
    PATH_KERNEL,
    PATH_COLLECTIVE,
    PATH_H2D,
    PATH_D2H,
    PATH_DEVICE_COPY, /* within and between GPUs, and memsets */
    PATH_MIGRATION,
    PATH_LATENCY, /* between one thing ending and the next starting */
    PATH_CALLS,   /* the host's own time in API calls */
    PATH_ALLOCATION,
    PATH_DRIVER,
    PATH_CONTEXT,
    PATH_MODULE_LOAD,
    PATH_HOST, /* the program's own code */
    PATH_TRACING,
    PATH_UNEXPLAINED,
    PATH_KIND_COUNT,
};

/* Consecutive time on one stream or one thread (the other is NONE), in recorded time. */
struct path_segment {
    int64_t start_ns, end_ns;
    uint32_t stream, thread;
};

struct path {
    int64_t ns[PATH_KIND_COUNT];                    /* sums to wall_ns */
    int64_t phase_ns[PHASE_COUNT][PATH_KIND_COUNT]; /* the same, split by phase */
    ARRAY(struct path_segment) segments; /* by time; on a long path, the shortest are left out */
};

struct model;

void path_find(const struct model *model, struct path *path);
void path_free(struct path *path);

const char *path_kind_key(enum path_kind kind);   /* for JSON: "module_load" */
const char *path_kind_label(enum path_kind kind); /* for people: "module loading" */

#endif
