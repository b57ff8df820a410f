/* What the host's threads were doing while a GPU waited for them. */
#ifndef CUTLINE_HOST_TIME_H
#define CUTLINE_HOST_TIME_H

#include "timeline/timeline.h"

/* Where threads differ, a moment counts once, as the first of these that applies. */
enum delay {
    DELAY_TRACING,
    DELAY_DRIVER,
    DELAY_CONTEXT,
    DELAY_MODULE,     /* loading or JIT compilation */
    DELAY_ALLOCATION, /* freeing and pinning too */
    DELAY_WAIT,       /* for GPU work: a call's own copy, or anything issued earlier */
    DELAY_CALLS,      /* any other time in the API, and from issuing work until it starts */
    DELAY_HOST,       /* the program's own code */
    DELAY_COUNT,
};

/* A call or a wait that stands out, and its time in what was measured; 0 if there was none. */
struct standout {
    int64_t ns;
    uint32_t call; /* NONE for a wait that was the GPU's alone */
    uint32_t op;   /* that ended the wait, or NONE */
};

/* A zeroed one is empty, and each function below adds time within the window to it. */
struct delays {
    int64_t ns[DELAY_COUNT];
    struct standout longest_call, longest_wait;
};

struct host_time;
struct model;

struct host_time *host_time_new(const struct model *model);
void host_time_free(struct host_time *host);

/* All threads of the process together. */
void host_time_of_process(const struct host_time *host, uint32_t process, struct span span,
                          struct delays *delays);

/* Before its first call a thread may not have existed, so that time is its process's. */
void host_time_of_thread(const struct host_time *host, uint32_t thread, struct span span,
                         struct delays *delays);

/* When the host was done with the operation: the end of its call, or its start if that is sooner
 * or it has no call. */
int64_t host_time_issued_ns(const struct timeline *timeline, const struct op *op);

/* From `from_ns`, or from when it was issued if that is later, until the operation starts. */
void host_time_after_issue(const struct host_time *host, uint32_t op, int64_t from_ns,
                           struct delays *delays);

#endif
