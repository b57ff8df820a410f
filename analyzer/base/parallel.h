/* Spreads jobs over the cores, and takes their results in order, so that output never varies. */
#ifndef CUTLINE_PARALLEL_H
#define CUTLINE_PARALLEL_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_WORKERS = 16
};

/* The cores that this process may use, at most MAX_WORKERS. */
size_t parallel_cores(void);

/* Runs `work` for each index below `count`, on up to `workers` threads. After it the same thread
 * runs `collect`: one index at a time, in order. If that returns false, so does this, and nothing
 * more is collected. Threads get their next index in that same order, so `collect` may hand out
 * the next input. `worker` is below MAX_WORKERS, for state that a thread keeps to itself. */
bool parallel_in_order(size_t count, size_t workers, void *context,
                       void (*work)(void *context, size_t worker, size_t index),
                       bool (*collect)(void *context, size_t worker, size_t index));

/* Likewise on all cores, for jobs that leave nothing to collect. */
void parallel_each(size_t count, void *context,
                   void (*work)(void *context, size_t worker, size_t index));

/* Runs two independent jobs, at once if there are cores for that. */
void parallel_both(void *context, void (*first)(void *context), void (*second)(void *context));

#endif
