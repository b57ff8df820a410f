#include "fault.h"
#include "lane.h"

#define SMALL_BYTES (2 * MIB)

enum {
    SMALL_COPIES = 28
};

static struct lane lanes[2];
static struct chunk small;

static void prepare(struct job *job)
{
    lane_open(&lanes[0], 0);
    /* The next lane on the same GPU, so that both cross one link. */
    lane_open(&lanes[1], workload_gpu_count());
    small = (struct chunk){
        .input = host_alloc(SMALL_BYTES, true),
        .buffer = device_alloc_zeroed(SMALL_BYTES),
        .bytes = SMALL_BYTES,
        .stream = stream_new(cudaStreamNonBlocking),
    };
    lane_enter(&lanes[0]);
    job_open(job, (struct shape){.chunks = 36, .chunk_bytes = 48 * MIB, .streams = 4, .inputs = 3});
}

static void feed(void *state, int lane)
{
    struct job *job = state;

    lane_enter(&lanes[lane]);
    for (int i = 0; lane == 0 && i < job->shape.chunks; i++) {
        struct chunk chunk = job_chunk(job, i);

        UPLOAD(chunk);
        COMPUTE(job, chunk, chunk.buffer);
    }
    for (int i = 0; lane == 1 && i < SMALL_COPIES; i++) {
        UPLOAD(small);
        if (job->faulty)
            CHECK(cudaStreamSynchronize(small.stream));
    }
    CHECK(cudaDeviceSynchronize());
}

static void run(struct job *job)
{
    workload_on_threads(2, feed, job);
}

const struct fault fault_unfair_share = {
    .cause = "unfair-share",
    .summary = "a lane that waits for each small upload is starved by one with a deep queue",
    .prepare = prepare,
    .run = run,
};
