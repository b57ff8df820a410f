#include "fault.h"

static void prepare(struct job *job)
{
    job_open(job,
             (struct shape){.chunks = 36, .chunk_bytes = 14 * MIB, .streams = 3, .kernel_us = 400});
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        if (job->faulty)
            CHECK(cudaMalloc((void **)&chunk.buffer, chunk.bytes));
        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
        if (job->faulty)
            CHECK(cudaFree(chunk.buffer));
    }
}

const struct fault fault_alloc_in_loop = {
    .cause = "alloc-in-loop",
    .summary = "each chunk gets a device buffer of its own, which is then freed",
    .prepare = prepare,
    .run = run,
};
