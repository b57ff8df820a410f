/* Programs in which one thing hides another: threads on one stream, calls that wait by themselves,
 * host code that touches unified memory, and the profiler's own cost. */
#include "support/verdicts.h"

enum {
    ROUNDS = 8,
    THREADS = 3
};

struct outcome {
    struct timeline *timeline;
    struct diagnosis *diagnosis;
};

static struct outcome diagnose(struct story story)
{
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    assert_near(diagnosis->replayed_ns, timeline->wall_ns, 0.02);
    return (struct outcome){timeline, diagnosis};
}

static void outcome_free(struct outcome outcome)
{
    diagnosis_free(outcome.diagnosis);
    timeline_free(outcome.timeline);
}

static struct story threads_with_rounds(bool own_streams)
{
    struct story story = story_new(1, 1);
    for (uint32_t i = 0; i < THREADS; i++) {
        story_add_stream(&story, 0, STREAM_NON_BLOCKING);
        story_add_thread(&story, 100 * US * i);
    }
    for (uint32_t i = 0; i < THREADS * ROUNDS; i++) {
        story.thread = 1 + i % THREADS;
        uint32_t stream = own_streams ? story.thread : 0;
        story_copy(&story, stream, OP_H2D, MEMORY_PINNED, 32 * MIB);
        story_launch(&story, stream, 2 * MS);
        story_sync(&story, stream);
    }
    return story;
}

static void test_threads_that_share_the_default_stream(void **state)
{
    (void)state;
    assert_finding(threads_with_rounds(false), "serialized-h2d", "default-stream",
                   assert_healthy(threads_with_rounds(true)));
}

/* One thread's launch begins first, stalls in the driver, and runs after the other thread's. */
static void test_a_call_that_was_overtaken(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    story_call(&story, "cudaLaunchKernel", 5 * MS);
    sketch_kernel(&story.sketch, 0, "late", (struct span){10010 * US, 20 * MS});
    story_add_thread(&story, 2 * US);
    story_launch(&story, 0, 10 * MS);
    story.stream_free_ns[0] = 20 * MS;
    story.thread = 0;
    story_drain_all(&story);
    struct outcome outcome = diagnose(story);
    assert_near(outcome.diagnosis->path.ns[PATH_KERNEL], 20 * MS, 0.01);
    outcome_free(outcome);
}

/* Each round uploads a few bytes with cudaMemcpy, which first waits for the kernel before. */
static struct story rounds_with_small_uploads(int uploads, bool waits)
{
    struct story story = story_new(1, 1);
    for (int i = 0; i < ROUNDS; i++) {
        for (int k = 0; k < uploads; k++) {
            story_call(&story, "cudaMemcpy",
                       max_ns(0, story.stream_free_ns[0] - story_now(&story)) + 4 * US);
            sketch_copy(&story.sketch, 0, OP_H2D, MEMORY_PAGEABLE, 256,
                        (struct span){story_now(&story) + US, story_now(&story) + 2 * US});
        }
        story_pause(&story, MS);
        story_launch(&story, 0, 2 * MS);
        if (waits)
            story_drain_all(&story);
    }
    story_drain_all(&story);
    return story;
}

static void test_a_small_upload_takes_over_a_wait(void **state)
{
    (void)state;
    int64_t fixed_ns = MS + 2 * MS * ROUNDS;
    assert_finding(rounds_with_small_uploads(1, false), "lost-overlap", "blocking-copy", fixed_ns);
    assert_finding(rounds_with_small_uploads(1, true), "lost-overlap", "early-sync", fixed_ns);
    struct outcome outcome = diagnose(rounds_with_small_uploads(100, true));
    assert_true(outcome.diagnosis->findings.count > 0);
    array_each (finding, &outcome.diagnosis->findings)
        assert_string_equal(finding->after ? finding->after : finding->cause, "small-copies");
    outcome_free(outcome);
}

static void add_faults(struct story *story, uint32_t stream, enum op_kind kind, struct span span)
{
    story->sketch.correlation += 1;
    for (int64_t at_ns = span.start_ns; at_ns < span.end_ns; at_ns += 100 * US)
        sketch_copy(&story->sketch, stream, kind, MEMORY_MANAGED, MIB / 16,
                    (struct span){at_ns, at_ns + 90 * US});
}

/* The host's time before each upload is faults, and the wait before them is one that it needs. */
static void test_host_faults_are_one_finding(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    uint32_t faults = story_add_stream(&story, 0, STREAM_UNKNOWN);
    for (int i = 0; i < ROUNDS; i++) {
        add_faults(&story, faults, OP_MIGRATE_D2H,
                   (struct span){story_now(&story) + US, story_now(&story) + 8 * MS});
        story_pause(&story, 8100 * US);
        story_copy(&story, 0, OP_H2D, MEMORY_PINNED, MIB);
        story_launch(&story, 0, 4 * MS);
        story_sync(&story, 0);
    }
    struct outcome outcome = diagnose(story);
    assert_int_equal(outcome.diagnosis->findings.count, 1);
    array_each (finding, &outcome.diagnosis->findings)
        assert_string_equal(finding->cause, "page-migration");
    outcome_free(outcome);
}

/* Three launches fault, the second with no record of it, and a fourth finds its pages in place. */
static struct story launches_that_fault(void)
{
    struct story story = story_new(1, 1);
    uint32_t faults = story_add_stream(&story, 0, STREAM_UNKNOWN);
    for (int64_t i = 0; i < 4; i++)
        story_launch(&story, 0, i < 3 ? 11 * MS : MS);
    add_faults(&story, faults, OP_MIGRATE_H2D, (struct span){MS, 11 * MS});
    add_faults(&story, faults, OP_MIGRATE_H2D, (struct span){23 * MS, 33 * MS});
    story_drain_all(&story);
    return story;
}

static void test_lost_fault_records(void **state)
{
    (void)state;
    assert_finding(launches_that_fault(), "slow-transfer", "page-migration",
                   4 * MS + story_copy_ns(300 * MIB / 16, 0.92 * STORY_PINNED_RATE));
}

static void test_no_saving_counts_the_tracing_of_faults(void **state)
{
    (void)state;
    struct story story = launches_that_fault();
    story.sketch.timeline->catalog->origin = ORIGIN_RECORDED;
    struct outcome outcome = diagnose(story);
    assert_near(outcome.diagnosis->path.ns[PATH_TRACING], 21 * MS, 0.02);
    assert_near(outcome.diagnosis->all_fixes.likely_ns, 7 * MS, 0.05);
    assert_int_equal(outcome.diagnosis->bound, PATH_KERNEL);
    outcome_free(outcome);
}

/* The GPU would keep up with the host but for the four operators recorded before each launch. */
static void test_a_framework_profiler_makes_no_finding(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    story.sketch.timeline->catalog->origin = ORIGIN_RECORDED;
    for (int i = 0; i < 1000; i++) {
        for (int k = 0; k < 4; k++) {
            sketch_range(&story.sketch, 0, RANGE_OPERATOR, "aten::view",
                         (struct span){story_now(&story) + US, story_now(&story) + 2 * US});
            story_pause(&story, 14 * US);
        }
        story_launch(&story, 0, 50 * US);
    }
    story_drain_all(&story);
    assert_healthy(story);
}

static void test_small_reads_are_not_counted_as_pageable_copies(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    for (int i = 0; i < 10 * ROUNDS; i++) {
        story_launch(&story, 0, 100 * US);
        story_copy(&story, 0, OP_D2H, MEMORY_PAGEABLE, i % 10 ? 8 : 32 * MIB);
    }
    struct outcome outcome = diagnose(story);
    assert_true(outcome.diagnosis->findings.count > 0);
    array_each (finding, &outcome.diagnosis->findings)
        if (strcmp(finding->cause, "pageable-copy") == 0)
            assert_int_equal(finding->instances, ROUNDS);
    assert_string_equal(outcome.diagnosis->findings.items[0].cause, "pageable-copy");
    outcome_free(outcome);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_threads_that_share_the_default_stream),
        cmocka_unit_test(test_a_call_that_was_overtaken),
        cmocka_unit_test(test_a_small_upload_takes_over_a_wait),
        cmocka_unit_test(test_host_faults_are_one_finding),
        cmocka_unit_test(test_lost_fault_records),
        cmocka_unit_test(test_no_saving_counts_the_tracing_of_faults),
        cmocka_unit_test(test_a_framework_profiler_makes_no_finding),
        cmocka_unit_test(test_small_reads_are_not_counted_as_pageable_copies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
