/* Two lanes compute, then swap their results, step after step. Events around the kernels miss the
 * trip through the host, so the wall time is far above the sum of the event timings. */
#include "kernels.h"
#include "lane.h"
#include "reference.h"
#include "workload.h"

#include <stdio.h>

enum {
    LANES = 2,
    MAX_STEPS = 1000,
    KERNEL_STEPS = 1000
};
enum {
    ROUTE_DIRECT,
    ROUTE_HOST
};

struct side {
    struct lane lane;
    cudaStream_t stream;
    cudaEvent_t started[MAX_STEPS], computed[MAX_STEPS], sent;
    uint32_t *staging;
    uint32_t *device_input, *device_output, *device_total;
    uint32_t first_sum;
};

struct exchange {
    int route, steps, mib;
    size_t bytes;
    struct side sides[LANES];
};

static void prepare(struct exchange *all, int index)
{
    struct side *side = &all->sides[index];

    lane_open(&side->lane, index);
    side->stream = stream_new(cudaStreamNonBlocking);
    for (int step = 0; step < all->steps; step++) {
        side->started[step] = event_new(cudaEventDefault);
        side->computed[step] = event_new(cudaEventDefault);
    }
    side->sent = event_new(cudaEventDisableTiming);
    side->staging = host_alloc(all->bytes, true);
    side->device_input = device_alloc_zeroed(all->bytes);
    side->device_output = device_alloc_zeroed(all->bytes);
    side->device_total = device_alloc_zeroed(sizeof *side->device_total);
    side->first_sum = reference_fill(side->staging, all->bytes / 4, index);
    CHECK(cudaMemcpy(side->device_input, side->staging, all->bytes, cudaMemcpyHostToDevice));
}

static void compute(const struct exchange *all, const struct side *side, int step)
{
    lane_enter(&side->lane);
    CHECK(cudaEventRecord(side->started[step], side->stream));
    CHECK(kernel_advance(side->device_output, side->device_input, all->bytes / 4, KERNEL_STEPS,
                         NULL, side->stream));
    CHECK(cudaEventRecord(side->computed[step], side->stream));
}

static void send(const struct exchange *all, const struct side *from, const struct side *to,
                 int step)
{
    lane_enter(&from->lane);
    /* The receiver's kernel has then read its input, and its last upload has left the staging. */
    CHECK(cudaStreamWaitEvent(from->stream, to->computed[step], 0));
    if (all->route == ROUTE_HOST)
        CHECK(cudaMemcpyAsync(from->staging, from->device_output, all->bytes,
                              cudaMemcpyDeviceToHost, from->stream));
    else
        CHECK(lane_copy_async(&to->lane, to->device_input, &from->lane, from->device_output,
                              all->bytes, from->stream));
    CHECK(cudaEventRecord(from->sent, from->stream));
}

static void receive(const struct exchange *all, const struct side *from, const struct side *to)
{
    lane_enter(&to->lane);
    CHECK(cudaStreamWaitEvent(to->stream, from->sent, 0));
    if (all->route == ROUTE_HOST)
        CHECK(cudaMemcpyAsync(to->device_input, from->staging, all->bytes, cudaMemcpyHostToDevice,
                              to->stream));
}

static void run(void *state)
{
    const struct exchange *all = state;
    const struct side *sides = all->sides;

    for (int step = 0; step < all->steps; step++) {
        for (int i = 0; i < LANES; i++)
            compute(all, &sides[i], step);
        for (int i = 0; i < LANES; i++)
            send(all, &sides[i], &sides[!i], step);
        for (int i = 0; i < LANES; i++)
            receive(all, &sides[!i], &sides[i]);
    }
    for (int i = 0; i < LANES; i++) {
        lane_enter(&sides[i].lane);
        CHECK(cudaStreamSynchronize(sides[i].stream));
    }
}

static bool is_correct(void *state, unsigned passes)
{
    const struct exchange *all = state;
    uint64_t swaps = (uint64_t)passes * all->steps;
    bool correct = true;

    for (int i = 0; i < LANES; i++) {
        const struct side *side = &all->sides[i], *origin = &all->sides[(i + swaps) % LANES];

        lane_enter(&side->lane);
        CHECK(kernel_reduce(side->device_input, all->bytes / 4, side->device_total, NULL));
        CHECK(cudaMemcpy(side->staging, side->device_total, 4, cudaMemcpyDeviceToHost));
        correct &= side->staging[0] ==
                   reference_advance(origin->first_sum, all->bytes / 4, swaps * KERNEL_STEPS);
    }
    return correct;
}

static double event_timings_ms(const struct exchange *all)
{
    double sum_ms = 0;

    for (const struct side *side = all->sides; side < all->sides + LANES; side++) {
        lane_enter(&side->lane);
        for (int step = 0; step < all->steps; step++) {
            float elapsed_ms;

            CHECK(cudaEventElapsedTime(&elapsed_ms, side->started[step], side->computed[step]));
            sum_ms += elapsed_ms;
        }
    }
    return sum_ms;
}

int main(int argc, char **argv)
{
    static struct exchange all;
    const struct flag flags[] = {
        {"route", "how the results travel", &all.route, ROUTE_HOST, ROUTE_DIRECT,
         .choices = {"direct", "host"}},
        {"steps", "steps in a pass", &all.steps, 8, 8, .min = 1, .max = MAX_STEPS},
        {"mib", "MiB that each lane sends in a step", &all.mib, 64, 64, .min = 1, .max = 4096},
        {0},
    };
    const struct usage usage = {"Compute on two lanes, swapping their results after each step.",
                                .flags = flags};
    struct options options = workload_parse(argc, argv, &usage);

    all.bytes = all.mib * MIB;
    for (int i = 0; i < LANES; i++)
        prepare(&all, i);
    lane_connect(&all.sides[0].lane, &all.sides[1].lane);
    int status =
        workload_measure(&(struct workload){&all, .run = run, .is_correct = is_correct}, &options);
    printf("the kernels' event timings sum to %.3f ms\n", event_timings_ms(&all));
    return status;
}
