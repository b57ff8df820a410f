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

const char *delay_label(enum delay delay); /* "module load" */

#endif
