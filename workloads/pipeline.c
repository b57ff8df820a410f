/* On each lane: a large upload, a reduction, and a small result down. From pageable memory the
 * "asynchronous" copies hold the host, so that the lanes run one after the other. */
#include "kernels.h"
#include "lane.h"
#include "reference.h"
#include "workload.h"

enum {
    MEMORY_PINNED,
    MEMORY_PAGEABLE
};
enum {
    ISSUE_ONE_THREAD,
    ISSUE_THREADS,
    ISSUE_TURNS
};

struct part {
    struct lane lane;
    cudaStream_t stream;
    uint32_t *input, *result;
    uint32_t *device_input, *device_total;
    uint32_t expected;
};

struct pipeline {
    int lanes, mib, memory, issue;
    struct part parts[MAX_THREADS];
    _Atomic int turn;
};

static void prepare(struct pipeline *pipeline, int index)
{
    struct part *part = &pipeline->parts[index];
    size_t bytes = pipeline->mib * MIB;
    bool pinned = pipeline->memory == MEMORY_PINNED;

    lane_open(&part->lane, index);
    part->stream = stream_new(cudaStreamNonBlocking);
    part->input = host_alloc(bytes, pinned);
    part->result = host_alloc(sizeof *part->result, pinned);
    part->device_input = device_alloc_zeroed(bytes);
    part->device_total = device_alloc_zeroed(sizeof *part->device_total);
    part->expected = reference_fill(part->input, bytes / 4, index);
}

static void issue(struct part *part, size_t bytes)
{
    cudaStream_t stream = part->stream;

    lane_enter(&part->lane);
    CHECK(cudaMemcpyAsync(part->device_input, part->input, bytes, cudaMemcpyHostToDevice, stream));
    CHECK(kernel_reduce(part->device_input, bytes / 4, part->device_total, stream));
    CHECK(cudaMemcpyAsync(part->result, part->device_total, 4, cudaMemcpyDeviceToHost, stream));
}

static void run_lane(void *state, int index)
{
    struct pipeline *pipeline = state;
    struct part *part = &pipeline->parts[index];

    if (pipeline->issue == ISSUE_TURNS)
        workload_await_turn(&pipeline->turn, index);
    issue(part, pipeline->mib * MIB);
    CHECK(cudaStreamSynchronize(part->stream));
    pipeline->turn++;
}

static void run(void *state)
{
    struct pipeline *pipeline = state;

    if (pipeline->issue != ISSUE_ONE_THREAD) {
        pipeline->turn = 0;
        workload_on_threads(pipeline->lanes, run_lane, pipeline);
        return;
    }
    for (int i = 0; i < pipeline->lanes; i++)
        issue(&pipeline->parts[i], pipeline->mib * MIB);
    for (int i = 0; i < pipeline->lanes; i++) {
        lane_enter(&pipeline->parts[i].lane);
        CHECK(cudaStreamSynchronize(pipeline->parts[i].stream));
    }
}

static bool is_correct(void *state, unsigned passes)
{
    const struct pipeline *pipeline = state;

    for (int i = 0; i < pipeline->lanes; i++)
        if (*pipeline->parts[i].result != passes * pipeline->parts[i].expected)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    static struct pipeline pipeline;
    const struct flag flags[] = {
        {"memory", "the host buffers", &pipeline.memory, MEMORY_PAGEABLE, MEMORY_PINNED,
         .choices = {"pinned", "pageable"}},
        {"issue", "from one thread, a thread per lane, or threads that poll for their turn",
         &pipeline.issue, .choices = {"one-thread", "threads", "turns"}},
        {"lanes", "0 means one per GPU, and at least two", &pipeline.lanes, .max = MAX_THREADS},
        {"mib", "MiB uploaded on each lane", &pipeline.mib, 64, 64, .min = 1, .max = 4096},
        {0},
    };
    const struct usage usage = {"Upload and sum an array on each lane.", .flags = flags};
    struct options options = workload_parse(argc, argv, &usage);
    int gpus = workload_gpu_count();

    if (pipeline.lanes == 0)
        pipeline.lanes = gpus < 2 ? 2 : gpus < MAX_THREADS ? gpus : MAX_THREADS;
    for (int i = 0; i < pipeline.lanes; i++)
        prepare(&pipeline, i);
    return workload_measure(&(struct workload){&pipeline, .run = run, .is_correct = is_correct},
                            &options);
}
