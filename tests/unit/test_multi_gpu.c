/* The workloads' stories on 2, 4 and 8 synthetic GPUs, with separate and shared links. The answers
 * are worked out by hand. */
#include "replay/model.h"
#include "support/verdicts.h"

#define UPLOAD (64 * MIB)
#define UPLOAD_NS story_copy_ns(UPLOAD, STORY_PINNED_RATE)

static const uint32_t gpu_counts[] = {2, 4, 8};

static struct story pipeline(uint32_t gpus, uint32_t gpus_per_port, enum memory_kind memory)
{
    struct story story = story_new(gpus, gpus_per_port);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        story_copy(&story, gpu, OP_H2D, memory, UPLOAD);
        story_launch(&story, gpu, MS);
        story_copy(&story, gpu, OP_D2H, memory, 32768);
    }
    story_drain_all(&story);
    return story;
}

static void test_pageable_pipeline(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++) {
        assert_near(assert_healthy(pipeline(gpu_counts[i], 1, MEMORY_PINNED)), UPLOAD_NS + MS,
                    0.03);
        for (uint32_t per_port = 1; per_port <= gpu_counts[i]; per_port *= 2)
            assert_finding(pipeline(gpu_counts[i], per_port, MEMORY_PAGEABLE), "serialized-h2d",
                           "pageable-copy", per_port * UPLOAD_NS + MS);
    }
}

static struct story turns(uint32_t gpus, uint32_t gpus_per_port, int64_t sleep_ns)
{
    struct story story = story_new(gpus, gpus_per_port);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        if (gpu)
            story_add_thread(&story, story_now(&story) + sleep_ns);
        story_copy(&story, gpu, OP_H2D, MEMORY_PINNED, UPLOAD);
        story_sync(&story, gpu);
    }
    return story;
}

static void test_threads_that_take_turns(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++) {
        uint32_t gpus = gpu_counts[i];
        assert_finding(turns(gpus, 1, 1500 * US), "serialized-h2d", "turn-taking", UPLOAD_NS);
        assert_finding(turns(gpus, gpus, 1500 * US), "serialized-h2d", "turn-taking",
                       gpus * UPLOAD_NS);
        /* Taking turns on a link that stays full loses nothing. */
        assert_healthy(turns(gpus, gpus, 10 * US));
    }
}

/* GPU 0 uploads alone at 13.9 GB/s, and then all upload at once for 100 ms: the last at
 * `last_rate`, the others sharing the rest. The trace has no topology. */
static struct story shared_port(uint32_t gpus, double last_rate)
{
    struct story story = story_new(gpus, 1);
    array_each (gpu, &story.sketch.timeline->catalog->gpus)
        gpu->upstream = NONE;
    story.pinned_rate = 13.9;
    for (uint32_t gpu = 0; gpu < gpus; gpu++)
        story_blocking_copy(&story, gpu, OP_H2D, 2 * MIB);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        story.pinned_rate = gpu + 1 == gpus ? last_rate : (13.9 - last_rate) / (gpus - 1);
        story_copy(&story, gpu, OP_H2D, MEMORY_PINNED, (uint64_t)(story.pinned_rate * 100 * MS));
    }
    story_drain_all(&story);
    return story;
}

static void test_lopsided_port(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++) {
        uint32_t gpus = gpu_counts[i];
        assert_finding(shared_port(gpus, 5.0 / gpus / (gpus > 2 ? 2 : 1)), "lopsided-bandwidth",
                       "unfair-share", 101 * MS);
        assert_healthy(shared_port(gpus, 13.9 / gpus));
    }
}

static struct story cold_contexts(uint32_t gpus)
{
    struct story story = story_new(gpus, 1);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        if (gpu)
            story_add_thread(&story, 0);
        story_call(&story, "cuDevicePrimaryCtxRetain", 230 * MS * (gpu + 1));
        story_launch(&story, gpu, 20 * MS);
        story_sync(&story, gpu);
    }
    return story;
}

static void test_cold_contexts(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++)
        assert_finding(cold_contexts(gpu_counts[i]), "init-stall", "context-creation", 20 * MS);
}

/* Each step, the GPUs of each pair swap their results through the host. */
static struct story exchange(uint32_t gpus)
{
    struct story story = story_new(gpus, 1);
    for (int step = 0; step < 4; step++) {
        for (uint32_t gpu = 0; gpu < gpus; gpu++)
            story_launch(&story, gpu, 10 * MS);
        for (uint32_t gpu = 0; gpu < gpus; gpu++) {
            story_blocking_copy(&story, gpu, OP_D2H, UPLOAD);
            story_blocking_copy(&story, gpu ^ 1, OP_H2D, UPLOAD);
        }
    }
    return story;
}

/* The second copy of a pair follows the first in its stream, and the pairs run side by side. */
static void test_exchange_through_the_host(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++)
        assert_finding(exchange(gpu_counts[i]), "slow-transfer", "host-bounce",
                       4 * (10 * MS + 2 * UPLOAD_NS));
}

/* Each step ends in an all-reduce, in which the others wait for GPU 0. */
static struct story steps_with_all_reduce(uint32_t gpus, int64_t extra_ns)
{
    struct story story = story_new(gpus, 1);
    for (int step = 0; step < 5; step++) {
        for (uint32_t gpu = 0; gpu < gpus; gpu++)
            story_launch(&story, gpu, 10 * MS + (gpu ? 0 : extra_ns));
        int64_t end_ns = story.stream_free_ns[0] + MS;
        for (uint32_t gpu = 0; gpu < gpus; gpu++)
            story_launch_named(&story, gpu, "ncclDevKernel_AllReduce",
                               end_ns - story.stream_free_ns[gpu]);
    }
    story_drain_all(&story);
    return story;
}

static void test_uneven_work(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(gpu_counts); i++) {
        uint32_t gpus = gpu_counts[i];
        assert_finding(steps_with_all_reduce(gpus, 8 * MS), "imbalance", "uneven-work",
                       5 * (11 * MS + 8 * MS / gpus));
        assert_healthy(steps_with_all_reduce(gpus, 0));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pageable_pipeline),
        cmocka_unit_test(test_threads_that_take_turns),
        cmocka_unit_test(test_lopsided_port),
        cmocka_unit_test(test_cold_contexts),
        cmocka_unit_test(test_exchange_through_the_host),
        cmocka_unit_test(test_uneven_work),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
