/* Runs a graph on this machine's GPUs, without the program that it came from. */
#ifndef CUTLINE_REEXECUTE_H
#define CUTLINE_REEXECUTE_H

#include "replay/graph.h"

#define REEXECUTE_DEFAULT_LIMIT_NS INT64_C(60000000000)

struct reexecution {
    int64_t measured_ns; /* the median pass */
    int64_t fastest_ns, slowest_ns;
    int passes;
    char *gpu_name;
    char
        *changes; /* how the run differs from the trace, a sentence per line; NULL if it does not */
};

/* Refuses to start if `expected_ns`, the simulated time, is over `limit_ns`. The work is done
 * in a child process that dies with the caller, so call this while no other thread runs.
 * Free the result either way. */
bool reexecute(const struct graph *graph, int64_t expected_ns, int64_t limit_ns,
               struct reexecution *result, struct error *err);

void reexecution_free(struct reexecution *result);

#endif
