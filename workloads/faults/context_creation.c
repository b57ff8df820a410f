#include "fault.h"
#include "lane.h"

static struct lane first, second;
static uint32_t *result;

static void prepare(struct job *job)
{
    lane_open(&first, 0);
    job_open(
        job,
        (struct shape){
            .chunks = 2, .chunk_bytes = 6 * MIB, .streams = 1, .kernel_us = 25000, .inputs = 2});
    result = host_alloc(sizeof *result, true);
}

/* Another context on the first GPU. */
static void open_second(void)
{
    lane_open(&second, workload_gpu_count());
}

static void reset(struct job *job)
{
    lane_close(&second);
    if (!job->faulty)
        open_second();
    lane_enter(&first);
}

static void run_second_stage(struct job *job)
{
    struct chunk chunk = job_chunk(job, 1);

    if (job->faulty)
        open_second();
    lane_enter(&second);
    chunk.stream = NULL;
    CHECK(cudaMalloc((void **)&chunk.buffer, chunk.bytes + sizeof *result));
    uint32_t *total = chunk.buffer + job->words;
    CHECK(cudaMemsetAsync(total, 0, sizeof *total, NULL));
    UPLOAD(chunk);
    CHECK(kernel_advance(chunk.buffer, chunk.buffer, job->words, job->steps, total, NULL));
    CHECK(cudaMemcpy(result, total, sizeof *result, cudaMemcpyDeviceToHost));
    job->host_total += *result;
    lane_enter(&first);
}

static void run(struct job *job)
{
    struct chunk chunk = job_chunk(job, 0);

    UPLOAD(chunk);
    COMPUTE(job, chunk, chunk.buffer);
    run_second_stage(job);
}

const struct fault fault_context_creation = {
    .cause = "context-creation",
    .summary = "a second stage makes its own context when its turn comes",
    .prepare = prepare,
    .reset = reset,
    .run = run,
};
