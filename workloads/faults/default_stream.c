#include "fault.h"

enum {
    SCRATCH_WORDS = 1024
};

static uint32_t *scratch;

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 40,
                                 .chunk_bytes = 20 * MIB,
                                 .streams = 3,
                                 .kernel_us = 290,
                                 .blocking_streams = job->faulty});
    scratch = device_alloc_zeroed(SCRATCH_WORDS * sizeof *scratch);
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
        CHECK(kernel_whiten(scratch, SCRATCH_WORDS, NULL));
    }
}

const struct fault fault_default_stream = {
    .cause = "default-stream",
    .summary = "a small kernel on the default stream fences blocking streams",
    .prepare = prepare,
    .run = run,
};
