#include "fault.h"

#include <string.h>

static uint32_t *managed;
static size_t managed_bytes;

static void prefetch(bool to_gpu, cudaStream_t stream)
{
#if CUDART_VERSION >= 13000
    struct cudaMemLocation where = {to_gpu ? cudaMemLocationTypeDevice : cudaMemLocationTypeHost,
                                    0};

    CHECK(cudaMemPrefetchAsync(managed, managed_bytes, where, 0, stream));
#else
    CHECK(cudaMemPrefetchAsync(managed, managed_bytes, to_gpu ? 0 : cudaCpuDeviceId, stream));
#endif
}

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 2 * JOB_INPUTS,
                                 .chunk_bytes = 32 * MIB,
                                 .streams = 1,
                                 .kernel_us = 400,
                                 .pageable = true});
    managed_bytes = JOB_INPUTS * job->shape.chunk_bytes;
    CHECK(cudaMallocManaged((void **)&managed, managed_bytes, cudaMemAttachGlobal));
    memcpy(managed, job->inputs, managed_bytes);
}

static void reset(struct job *job)
{
    prefetch(false, job->streams[0]);
    CHECK(cudaStreamSynchronize(job->streams[0]));
}

static void run(struct job *job)
{
    if (!job->faulty)
        prefetch(true, job->streams[0]);
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        COMPUTE(job, chunk, managed + i % JOB_INPUTS * job->words);
    }
}

const struct fault fault_page_migration = {
    .cause = "page-migration",
    .summary = "kernels fault managed memory in from the host",
    .prepare = prepare,
    .reset = reset,
    .run = run,
};
