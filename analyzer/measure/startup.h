/* The time from the start of the window to the first useful operation: the first kernel, or where
 * there is none, the first copy. */
#ifndef CUTLINE_STARTUP_H
#define CUTLINE_STARTUP_H

#include "measure/host_time.h"

struct start {
    uint32_t process;
    uint32_t lane;           /* NONE for a process as a whole */
    uint32_t op;             /* the first useful operation */
    int64_t first_op_ns;     /* until the first operation of any kind */
    int64_t total_ns;        /* until `op` */
    int64_t ns[DELAY_COUNT]; /* sums to total_ns */
    struct standout longest_call, longest_wait;
};

/* Only processes and lanes that had work, in the catalog's order. */
struct startup {
    ARRAY(struct start) processes;
    ARRAY(struct start) lanes;
};

void startup_measure(const struct model *model, struct startup *startup);
void startup_free(struct startup *startup);

#endif
