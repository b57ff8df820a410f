#include "fault.h"
#include "reference.h"

enum {
    STEPS = 14
};

/* job_open() makes every input ahead, which is the fix. */
static void prepare(struct job *job)
{
    job_open(job, (struct shape){.chunks = STEPS,
                                 .chunk_bytes = 6 * MIB,
                                 .streams = 2,
                                 .kernel_us = 1000,
                                 .inputs = STEPS});
}

static void run(struct job *job)
{
    for (int i = 0; i < STEPS; i++) {
        struct chunk chunk = job_chunk(job, i);

        if (job->faulty)
            reference_fill(chunk.input, job->words, i);
        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
    }
}

const struct fault fault_input_wait = {
    .cause = "input-wait",
    .summary = "the host makes each step's input only when the step comes",
    .prepare = prepare,
    .run = run,
};
