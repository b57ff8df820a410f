#include "fault.h"

enum {
    BATCH = 40 * JOB_INPUTS,
    BATCHES = 25
};

static cudaGraphExec_t batch_graph;

static void launch_batch(struct job *job)
{
    for (int i = 0; i < BATCH; i++) {
        struct chunk chunk = job_chunk(job, i);

        COMPUTE(job, chunk, chunk.resident_input);
    }
}

static void prepare(struct job *job)
{
    cudaGraph_t graph;

    job_open(job, (struct shape){.chunks = BATCH * BATCHES,
                                 .chunk_bytes = 4 * KIB,
                                 .streams = 1,
                                 .resident = true});
    if (job->faulty)
        return;
    CHECK(cudaStreamBeginCapture(job->streams[0], cudaStreamCaptureModeGlobal));
    launch_batch(job);
    CHECK(cudaStreamEndCapture(job->streams[0], &graph));
    CHECK(cudaGraphInstantiate(&batch_graph, graph, 0));
    CHECK(cudaGraphDestroy(graph));
}

static void run(struct job *job)
{
    for (int i = 0; i < BATCHES; i++) {
        if (job->faulty)
            launch_batch(job);
        else
            CHECK(cudaGraphLaunch(batch_graph, job->streams[0]));
    }
}

const struct fault fault_launch_bound = {
    .cause = "launch-bound",
    .summary = "thousands of tiny kernels are launched one by one",
    .prepare = prepare,
    .run = run,
};
