#include "fault.h"

static cudaEvent_t done;

static void prepare(struct job *job)
{
    job_open(job,
             (struct shape){.chunks = 56, .chunk_bytes = 10 * MIB, .streams = 4, .kernel_us = 280});
    done = event_new(cudaEventDisableTiming);
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
        CHECK(cudaEventRecord(done, chunk.stream));
        if (job->faulty)
            CHECK(cudaEventSynchronize(done));
    }
}

const struct fault fault_early_sync = {
    .cause = "early-sync",
    .summary = "the host waits for each chunk's event before it issues the next",
    .prepare = prepare,
    .run = run,
};
