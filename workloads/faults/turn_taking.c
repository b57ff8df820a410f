#include "fault.h"

enum {
    THREADS = 4
};

static _Atomic int turn;

static void prepare(struct job *job)
{
    job_open(job, (struct shape){
                      .chunks = 32, .chunk_bytes = 24 * MIB, .streams = THREADS, .kernel_us = 60});
}

static void feed(void *state, int thread)
{
    struct job *job = state;

    for (int i = thread; i < job->shape.chunks; i += THREADS) {
        struct chunk chunk = job_chunk(job, i);

        if (job->faulty)
            workload_await_turn(&turn, i);
        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
        CHECK(cudaStreamSynchronize(chunk.stream));
        turn++;
    }
}

static void run(struct job *job)
{
    turn = 0;
    workload_on_threads(THREADS, feed, job);
}

const struct fault fault_turn_taking = {
    .cause = "turn-taking",
    .summary = "threads poll for their turn to upload",
    .prepare = prepare,
    .run = run,
};
