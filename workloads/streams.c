/* Many streams on two lanes. Each uploads its input, preprocesses it and runs 4 to 10 large
 * kernels; a peer copy and a last kernel join the results. A host that waits for each stream before
 * it feeds the next keeps the uploads from overlapping the kernels. */
#include "kernels.h"
#include "lane.h"
#include "reference.h"
#include "workload.h"

enum {
    LANES = 2,
    MAX_STREAMS = 64,
    LARGE_KERNEL_STEPS = 112
};
enum {
    ORDER_COPIES_FIRST,
    ORDER_INTERLEAVED,
    ORDER_TRANSFER_STREAMS
};
enum {
    WAIT_END,
    WAIT_EACH
};

struct task {
    struct side *side;
    cudaStream_t stream;
    cudaEvent_t uploaded, done;
    uint32_t *input, *device_words, *device_total;
    size_t bytes;
    int large_kernels;
};

struct side {
    struct lane lane;
    int streams, mib;
    cudaStream_t transfer, join;
    cudaEvent_t sent;
    uint32_t *device_totals; /* MAX_STREAMS for each lane; only the first lane gets both */
};

struct streams {
    int order, wait, pageable;
    struct side sides[LANES];
    struct task tasks[LANES * MAX_STREAMS];
    int task_count;
    uint32_t *device_result, *result;
    uint32_t expected;
};

static void add_task(struct streams *all, struct side *side, int slot)
{
    int index = all->task_count++;
    struct task *task = &all->tasks[index];
    size_t bytes = side->mib * MIB;

    lane_enter(&side->lane);
    *task = (struct task){
        .side = side,
        .stream = stream_new(cudaStreamNonBlocking),
        .uploaded = event_new(cudaEventDisableTiming),
        .done = event_new(cudaEventDisableTiming),
        .input = host_alloc(bytes, !all->pageable),
        .device_words = device_alloc_zeroed(bytes),
        .device_total = side->device_totals + slot,
        .bytes = bytes,
        .large_kernels = 4 + index * 5 % 7,
    };
    reference_fill(task->input, bytes / 4, index);
    all->expected += reference_advance(reference_whitened_sum(task->input, bytes / 4), bytes / 4,
                                       task->large_kernels * LARGE_KERNEL_STEPS);
}

static void prepare(struct streams *all)
{
    for (int i = 0; i < LANES; i++) {
        struct side *side = &all->sides[i];

        lane_open(&side->lane, i);
        side->transfer = stream_new(cudaStreamNonBlocking);
        side->join = stream_new(cudaStreamNonBlocking);
        side->sent = event_new(cudaEventDisableTiming);
        side->device_totals = device_alloc_zeroed(LANES * MAX_STREAMS * sizeof(uint32_t));
    }
    lane_connect(&all->sides[0].lane, &all->sides[1].lane);
    for (int slot = 0; slot < MAX_STREAMS; slot++)
        for (int i = 0; i < LANES; i++)
            if (slot < all->sides[i].streams)
                add_task(all, &all->sides[i], slot);
    lane_enter(&all->sides[0].lane);
    all->device_result = device_alloc_zeroed(sizeof *all->device_result);
    all->result = host_alloc(sizeof *all->result, true);
}

static void upload(const struct streams *all, const struct task *task)
{
    bool dedicated = all->order == ORDER_TRANSFER_STREAMS;
    cudaStream_t stream = dedicated ? task->side->transfer : task->stream;

    lane_enter(&task->side->lane);
    CHECK(cudaMemcpyAsync(task->device_words, task->input, task->bytes, cudaMemcpyHostToDevice,
                          stream));
    if (dedicated) {
        CHECK(cudaEventRecord(task->uploaded, stream));
        CHECK(cudaStreamWaitEvent(task->stream, task->uploaded, 0));
    }
}

static void compute(const struct streams *all, const struct task *task)
{
    uint32_t *words = task->device_words;
    size_t count = task->bytes / 4;

    lane_enter(&task->side->lane);
    CHECK(kernel_whiten(words, count, task->stream));
    for (int left = task->large_kernels; left > 0; left--)
        CHECK(kernel_advance(words, words, count, LARGE_KERNEL_STEPS,
                             left == 1 ? task->device_total : NULL, task->stream));
    CHECK(cudaEventRecord(task->done, task->stream));
    if (all->wait == WAIT_EACH)
        CHECK(cudaStreamSynchronize(task->stream));
}

static void await_tasks(const struct streams *all, const struct side *side)
{
    lane_enter(&side->lane);
    for (int i = 0; i < all->task_count; i++)
        if (all->tasks[i].side == side)
            CHECK(cudaStreamWaitEvent(side->join, all->tasks[i].done, 0));
}

static void join(const struct streams *all)
{
    const struct side *first = &all->sides[0], *second = &all->sides[1];

    await_tasks(all, second);
    CHECK(lane_copy_async(&first->lane, first->device_totals + MAX_STREAMS, &second->lane,
                          second->device_totals, MAX_STREAMS * sizeof(uint32_t), second->join));
    CHECK(cudaEventRecord(second->sent, second->join));
    await_tasks(all, first);
    CHECK(cudaStreamWaitEvent(first->join, second->sent, 0));
    CHECK(
        kernel_reduce(first->device_totals, LANES * MAX_STREAMS, all->device_result, first->join));
    CHECK(cudaMemcpyAsync(all->result, all->device_result, 4, cudaMemcpyDeviceToHost, first->join));
    CHECK(cudaStreamSynchronize(first->join));
}

static void run(void *state)
{
    const struct streams *all = state;

    if (all->order == ORDER_COPIES_FIRST)
        for (int i = 0; i < all->task_count; i++)
            upload(all, &all->tasks[i]);
    for (int i = 0; i < all->task_count; i++) {
        if (all->order != ORDER_COPIES_FIRST)
            upload(all, &all->tasks[i]);
        compute(all, &all->tasks[i]);
    }
    join(all);
}

/* Nothing is zeroed between passes, so pass n adds n times the expected sum. */
static bool is_correct(void *state, unsigned passes)
{
    const struct streams *all = state;

    return *all->result == passes * (passes + 1) / 2 * all->expected;
}

int main(int argc, char **argv)
{
    static struct streams all;
    const struct flag flags[] = {
        {"wait", "wait for each stream before feeding the next, or once at the end", &all.wait,
         WAIT_EACH, WAIT_END, .choices = {"end", "each"}},
        {"order", "the order of issue", &all.order, ORDER_INTERLEAVED, ORDER_INTERLEAVED,
         .choices = {"copies-first", "interleaved", "transfer-streams"}},
        {"memory", "the host buffers", &all.pageable, .choices = {"pinned", "pageable"}},
        {"streams0", "streams on the first lane", &all.sides[0].streams, 16, 16, .min = 1,
         .max = MAX_STREAMS},
        {"streams1", "streams on the second lane", &all.sides[1].streams, 6, 6, .min = 1,
         .max = MAX_STREAMS},
        {"mib0", "MiB per upload on the first lane", &all.sides[0].mib, 16, 16, .min = 1,
         .max = 1024},
        {"mib1", "MiB per upload on the second lane", &all.sides[1].mib, 16, 16, .min = 1,
         .max = 1024},
        {0},
    };
    const struct usage usage = {"Feed many streams on two lanes, then join their results.",
                                .flags = flags};
    struct options options = workload_parse(argc, argv, &usage);

    prepare(&all);
    return workload_measure(&(struct workload){&all, .run = run, .is_correct = is_correct},
                            &options);
}
