/* A lane is a GPU's primary context or, once those are taken, a further context on a GPU. */
#ifndef CUTLINE_LANE_H
#define CUTLINE_LANE_H

#include <cuda.h>
#include <stdbool.h>

struct lane {
    CUcontext context; /* NULL while closed */
    int gpu;
    bool primary;
};

/* Makes lane number index, and enters it on this thread. */
void lane_open(struct lane *lane, int index);

/* Sends this thread's CUDA calls to the lane. */
void lane_enter(const struct lane *lane);

/* Lets each lane reach the other's memory, where the hardware can. */
void lane_connect(const struct lane *a, const struct lane *b);

CUresult lane_copy_async(const struct lane *to, void *destination, const struct lane *from,
                         const void *source, size_t bytes, CUstream stream);

/* Destroys the context and all that was allocated in it. Accepts a closed lane. */
void lane_close(struct lane *lane);

#endif
