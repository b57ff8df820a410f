#include "fault.h"

enum {
    TUNED_STREAMS = 3
};

static uint32_t *outputs;

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 36,
                                 .chunk_bytes = 8 * MIB,
                                 .streams = job->faulty ? 1 : TUNED_STREAMS,
                                 .kernel_us = 450});
    outputs = host_alloc(TUNED_STREAMS * job->shape.chunk_bytes, true);
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);
        uint32_t *output = outputs + i % TUNED_STREAMS * job->words;

        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
        CHECK(cudaMemcpyAsync(output, chunk.buffer, chunk.bytes, cudaMemcpyDeviceToHost,
                              chunk.stream));
    }
}

const struct fault fault_single_stream = {
    .cause = "single-stream",
    .summary = "uploads, kernels and downloads alternate in one stream",
    .prepare = prepare,
    .run = run,
};
