/* What the collector keeps for each of the program's threads. */
#ifndef CUTLINE_COLLECTOR_THREADS_H
#define CUTLINE_COLLECTOR_THREADS_H

#include <stdatomic.h>

#include "libraries.h"
#include "stacks.h"

#define MAX_CALL_DEPTH 4
#define REMEMBERED_HANDLES 128

/* A handle of the driver's, and the id that it stands for while the generation lasts. */
struct known_handle {
    const void *handle;
    uint32_t context, generation;
    uint32_t id;
};

struct pushed_range {
    const void *domain;
    uint64_t id; /* 0 if it began outside the recording */
};

/* Only its own thread touches this, apart from `open` and the links. */
struct thread_state {
    struct thread_state *prev, *next;
    uint32_t tid;
    bool in_collector; /* calls are the collector's own */
    bool launched;     /* a kernel, since it last waited */
    CUcontext new_context;
    uint32_t last_kernel, last_kernel_stream; /* a correlation id and a stream id */

    /* The outermost call in progress, for other threads to read. `start_ns` is 0 if none. */
    struct {
        _Atomic int64_t start_ns;
        _Atomic uint32_t name, correlation, stack, flags;
    } open;

    unsigned call_depth;
    struct spool_call calls[MAX_CALL_DEPTH];
    struct known_handle handles[REMEMBERED_HANDLES];
    /* Grows without limit: a program that misses a pop in each step has ranges after those. */
    struct pushed_range *ranges;
    size_t range_depth, range_capacity;
    struct stack_memory stacks;
};

/* NULL only if memory has run out. */
struct thread_state *threads_current(void);

/* Makes `call` the one that the thread would be reported as stuck in; NULL for none. */
void threads_publish(struct thread_state *thread, const struct spool_call *call);

/* Writes a tick, and the call that each thread is in. */
void threads_tick(void);

void threads_after_fork(void);

#endif
