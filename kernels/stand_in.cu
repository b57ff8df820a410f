#include "stand_in.h"

#include <stdint.h>

/* Far above the timer's tick, and far below another context's time slice. */
static const uint64_t SWITCHED_OUT_NS = 20000;

static __device__ uint64_t timer_ns()
{
    uint64_t now;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

/* Time spent switched out does not count, as it would not for a kernel with work to do. */
__global__ void stand_in(uint64_t longest_ns, float taper_ns)
{
    uint64_t duration_ns = longest_ns - (uint64_t)(taper_ns * blockIdx.x);

    if (threadIdx.x == 0 && duration_ns > 0) {
        for (uint64_t spent_ns = 0, last = timer_ns(); spent_ns < duration_ns;) {
            uint64_t now = timer_ns();

            if (now - last < SWITCHED_OUT_NS)
                spent_ns += now - last;
            last = now;
        }
    }
    /* The other threads keep their places on the multiprocessor. */
    __syncthreads();
}

const void *kernel_stand_in(void)
{
    return (const void *)stand_in;
}
