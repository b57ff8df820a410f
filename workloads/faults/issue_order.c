#include "fault.h"

#include <string.h>

#define PREFETCH_BYTES (512 * MIB)

static cudaStream_t prefetch_stream;
static void *prefetch_source, *prefetch_target;
static uint32_t *device_input;

static void prepare(struct job *job)
{
    job_open(
        job,
        (struct shape){
            .chunks = 12, .chunk_bytes = 5 * MIB, .streams = 1, .kernel_us = 900, .inputs = 1});
    prefetch_stream = stream_new(cudaStreamNonBlocking);
    prefetch_source = memset(host_alloc(PREFETCH_BYTES, true), 1, PREFETCH_BYTES);
    prefetch_target = device_alloc_zeroed(PREFETCH_BYTES);
    device_input = device_alloc_zeroed(job->shape.chunk_bytes);
}

static void prefetch(void)
{
    CHECK(cudaMemcpyAsync(prefetch_target, prefetch_source, PREFETCH_BYTES, cudaMemcpyHostToDevice,
                          prefetch_stream));
}

static void run(struct job *job)
{
    struct chunk chunk = job_chunk(job, 0);

    if (job->faulty)
        prefetch();
    CHECK(cudaMemcpyAsync(device_input, chunk.input, chunk.bytes, cudaMemcpyHostToDevice,
                          chunk.stream));
    if (!job->faulty)
        prefetch();
    for (int i = 0; i < job->shape.chunks; i++)
        COMPUTE(job, chunk, device_input);
}

const struct fault fault_issue_order = {
    .cause = "issue-order",
    .summary = "the kernels' small input queues behind a large prefetch",
    .prepare = prepare,
    .run = run,
};
