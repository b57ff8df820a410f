#include "fault.h"

#define SAMPLE_BYTES (4 * KIB)
#define OVERSIZED_POOL_BYTES (256 * MIB)

static char *pool;

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 40,
                                 .chunk_bytes = 8 * MIB,
                                 .streams = 1,
                                 .kernel_us = 1100,
                                 .resident = true});
}

static void reset(struct job *job)
{
    (void)job;
    CHECK(cudaFreeHost(pool));
}

static void run(struct job *job)
{
    size_t needed_bytes = job->shape.chunks * SAMPLE_BYTES;

    CHECK(cudaMallocHost((void **)&pool, job->faulty ? OVERSIZED_POOL_BYTES : needed_bytes));
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        COMPUTE(job, chunk, chunk.resident_input);
        CHECK(cudaMemcpyAsync(pool + i * SAMPLE_BYTES, chunk.buffer, SAMPLE_BYTES,
                              cudaMemcpyDeviceToHost, chunk.stream));
    }
}

const struct fault fault_slow_allocation = {
    .cause = "slow-allocation",
    .summary = "a pinned pool far larger than needed is made before the first kernel",
    .prepare = prepare,
    .reset = reset,
    .run = run,
};
