#include "fault.h"

static uint32_t *staging, *produced;

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 16,
                                 .chunk_bytes = 40 * MIB,
                                 .streams = 1,
                                 .kernel_us = 1000,
                                 .inputs = 3,
                                 .resident = true});
    staging = host_alloc(job->shape.chunk_bytes, true);
    produced = device_alloc_zeroed(job->shape.chunk_bytes);
}

static void run(struct job *job)
{
    unsigned first_steps = job->steps / 2;

    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);
        cudaStream_t stream = chunk.stream;

        CHECK(
            kernel_advance(produced, chunk.resident_input, job->words, first_steps, NULL, stream));
        if (job->faulty) {
            CHECK(cudaMemcpyAsync(staging, produced, chunk.bytes, cudaMemcpyDeviceToHost, stream));
            CHECK(cudaMemcpyAsync(chunk.buffer, staging, chunk.bytes, cudaMemcpyHostToDevice,
                                  stream));
        } else {
            CHECK(cudaMemcpyAsync(chunk.buffer, produced, chunk.bytes, cudaMemcpyDeviceToDevice,
                                  stream));
        }
        CHECK(kernel_advance(chunk.buffer, chunk.buffer, job->words, job->steps - first_steps,
                             job->device_total, stream));
    }
}

const struct fault fault_host_bounce = {
    .cause = "host-bounce",
    .summary = "one stage's output reaches the next by way of the host",
    .prepare = prepare,
    .run = run,
};
