#include "fault.h"

static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = 60,
                                 .chunk_bytes = 6 * MIB,
                                 .streams = 3,
                                 .kernel_us = 200,
                                 .pageable = job->faulty});
}

static void run(struct job *job)
{
    for (int i = 0; i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
    }
}

const struct fault fault_pageable_copy = {
    .cause = "pageable-copy",
    .summary = "uploads come from memory that is not pinned",
    .prepare = prepare,
    .run = run,
};
