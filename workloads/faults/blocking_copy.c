#include "fault.h"

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 48,
                                 .chunk_bytes = 12 * MIB,
                                 .streams = 4,
                                 .kernel_us = 320,
                                 .blocking_streams = true});
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        if (job->faulty)
            CHECK(cudaMemcpy(chunk.buffer, chunk.input, chunk.bytes, cudaMemcpyHostToDevice));
        else
            UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
    }
}

const struct fault fault_blocking_copy = {
    .cause = "blocking-copy",
    .summary = "cudaMemcpy feeds kernels that run in streams",
    .prepare = prepare,
    .run = run,
};
