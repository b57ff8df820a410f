/* Each rule on a synthetic program: the faulty form gets the finding, the tuned form gets none, and
 * the price is the difference between the two. */
#include "support/verdicts.h"

enum {
    ROUNDS = 8,
    FAULTY = false,
    TUNED = true
};

static struct story one_gpu_with_streams(enum stream_kind kind)
{
    struct story story = story_new(1, 1);
    for (int i = 0; i < ROUNDS; i++)
        story_add_stream(&story, 0, kind);
    return story;
}

enum hindrance {
    NOTHING,
    PAGEABLE,
    BLOCKING,
    SYNC,
    FENCE,
    FREE
};

/* Each stream uploads and computes, with something in between that serializes them. */
static struct story chunks(enum hindrance hindrance)
{
    struct story story =
        one_gpu_with_streams(hindrance == FENCE ? STREAM_BLOCKING : STREAM_NON_BLOCKING);
    for (uint32_t stream = 1; stream <= ROUNDS; stream++) {
        if (hindrance == BLOCKING)
            story_blocking_copy(&story, 0, OP_H2D, 32 * MIB);
        else
            story_copy(&story, stream, OP_H2D,
                       hindrance == PAGEABLE ? MEMORY_PAGEABLE : MEMORY_PINNED, 32 * MIB);
        story_launch(&story, stream, 2 * MS);
        if (hindrance == SYNC)
            story_sync(&story, stream);
        else if (hindrance == FENCE)
            story_launch_named(&story, 0, "clear", 2 * US);
        else if (hindrance == FREE)
            story_drain(&story, "cudaFree", 0);
        else if (hindrance == BLOCKING)
            story_pause(&story, 900 * US);
    }
    story_drain_all(&story);
    return story;
}

static void test_what_serializes_uploads(void **state)
{
    (void)state;
    int64_t tuned_ns = assert_healthy(chunks(NOTHING));
    assert_finding(chunks(PAGEABLE), "serialized-h2d", "pageable-copy", tuned_ns);
    assert_finding(chunks(SYNC), "serialized-h2d", "early-sync", tuned_ns);
    assert_finding(chunks(FENCE), "serialized-h2d", "default-stream", tuned_ns);
    assert_finding(chunks(FREE), "serialized-h2d", "alloc-in-loop", tuned_ns);
    assert_finding(chunks(BLOCKING), "serialized-h2d", "blocking-copy", tuned_ns);
}

static struct story rounds_of_upload_and_kernel(bool tuned, enum memory_kind memory)
{
    struct story story = one_gpu_with_streams(STREAM_NON_BLOCKING);
    for (int i = 0; i < ROUNDS; i++) {
        story_copy(&story, tuned ? 2 : 1, OP_H2D, memory, 32 * MIB);
        story_record(&story, tuned ? 2 : 1, 0);
        story_await(&story, 1, 0);
        story_launch(&story, 1, 3 * MS);
    }
    story_drain_all(&story);
    return story;
}

static void test_single_stream(void **state)
{
    (void)state;
    assert_finding(rounds_of_upload_and_kernel(FAULTY, MEMORY_PINNED), "serialized-h2d",
                   "single-stream",
                   assert_healthy(rounds_of_upload_and_kernel(TUNED, MEMORY_PINNED)));
}

/* Pinning and a copy stream are two findings, and together they save less than their sum. */
static void test_savings_overlap(void **state)
{
    (void)state;
    struct story story = rounds_of_upload_and_kernel(FAULTY, MEMORY_PAGEABLE);
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    const struct finding *findings = diagnosis->findings.items;
    assert_int_equal(diagnosis->findings.count, 2);
    assert_string_equal(findings[0].cause, "pageable-copy");
    assert_string_equal(findings[1].cause, "single-stream");
    assert_near(timeline->wall_ns - diagnosis->all_fixes.likely_ns,
                assert_healthy(rounds_of_upload_and_kernel(TUNED, MEMORY_PINNED)), 0.02);
    assert_true(diagnosis->all_fixes.likely_ns <
                findings[0].saving.likely_ns + findings[1].saving.likely_ns);
    diagnosis_free(diagnosis);
    timeline_free(timeline);
}

/* A pageable download holds the host anyway, so the wait after it costs nothing until it is pinned.
 */
static void test_a_fix_that_pays_only_after_another(void **state)
{
    (void)state;
    struct story story = one_gpu_with_streams(STREAM_NON_BLOCKING);
    for (uint32_t stream = 1; stream <= ROUNDS; stream++) {
        story_launch(&story, stream, 2 * MS);
        story_copy(&story, stream, OP_D2H, MEMORY_PAGEABLE, 32 * MIB);
        story_sync(&story, stream);
    }
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    assert_int_equal(diagnosis->findings.count, 2);
    assert_null(diagnosis->findings.items[0].after);
    assert_string_equal(diagnosis->findings.items[1].cause, "early-sync");
    assert_string_equal(diagnosis->findings.items[1].after, "pageable-copy");
    diagnosis_free(diagnosis);
    timeline_free(timeline);
}

static void test_reading_a_scalar_is_a_wait_and_not_a_slow_copy(void **state)
{
    (void)state;
    struct story story = one_gpu_with_streams(STREAM_NON_BLOCKING);
    for (int i = 0; i < ROUNDS; i++) {
        story_launch(&story, 1, 2 * MS);
        story_copy(&story, 1, OP_D2H, MEMORY_PAGEABLE, 4);
        story_pause(&story, i + 1 < ROUNDS ? 800 * US : 0);
    }
    assert_finding(story, "lost-overlap", "blocking-copy", 2 * MS * ROUNDS);
}

static struct story prefetch_and_input(bool tuned)
{
    struct story story = one_gpu_with_streams(STREAM_NON_BLOCKING);
    if (!tuned)
        story_copy(&story, 1, OP_H2D, MEMORY_PINNED, 256 * MIB);
    story_copy(&story, 2, OP_H2D, MEMORY_PINNED, 4096);
    if (tuned)
        story_copy(&story, 1, OP_H2D, MEMORY_PINNED, 256 * MIB);
    story_launch(&story, 2, 20 * MS);
    story_drain_all(&story);
    return story;
}

static void test_issue_order(void **state)
{
    (void)state;
    assert_finding(prefetch_and_input(FAULTY), "lost-overlap", "issue-order",
                   assert_healthy(prefetch_and_input(TUNED)));
}

static struct story pieces(uint64_t count)
{
    struct story story = one_gpu_with_streams(STREAM_NON_BLOCKING);
    for (uint64_t i = 0; i < count; i++)
        story_copy(&story, 1, OP_H2D, MEMORY_PINNED, 16 * MIB / count);
    story_drain_all(&story);
    return story;
}

static void test_small_copies(void **state)
{
    (void)state;
    assert_finding(pieces(4096), "slow-transfer", "small-copies", assert_healthy(pieces(1)));
}

static bool has_cause(struct story story, const char *cause)
{
    struct timeline *timeline = sketch_finish(&story.sketch, &SELECT_ALL);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    bool found = false;
    array_each (finding, &diagnosis->findings)
        found |= strcmp(finding->cause, cause) == 0;
    diagnosis_free(diagnosis);
    timeline_free(timeline);
    return found;
}

/* Both upload, load code, and then download and upload the same size in turn. Only the pipeline
 * ends with a download that nothing sends on. */
static struct story round_trips(bool pipeline)
{
    struct story story = story_new(1, 1);
    story_copy(&story, 0, OP_H2D, MEMORY_PINNED, 32 * MIB);
    story_call(&story, "cuModuleLoadData", 30 * MS);
    for (int i = 0; i < ROUNDS; i++) {
        story_launch(&story, 0, 3 * MS);
        story_copy(&story, 0, OP_D2H, MEMORY_PINNED, 32 * MIB);
        if (!pipeline || i + 1 < ROUNDS)
            story_copy(&story, 0, OP_H2D, MEMORY_PINNED, 32 * MIB);
    }
    story_drain_all(&story);
    return story;
}

static void test_a_pipeline_that_begins_in_start_up_is_no_bounce(void **state)
{
    (void)state;
    assert_true(has_cause(round_trips(false), "host-bounce"));
    assert_false(has_cause(round_trips(true), "host-bounce"));
    assert_true(has_cause(round_trips(true), "single-stream"));
}

static void test_a_context_made_in_mid_run_is_not_the_usual_one(void **state)
{
    (void)state;
    struct story story = story_new(2, 1);
    story_launch(&story, 0, 20 * MS);
    story_call(&story, "cuCtxCreate", 150 * MS);
    story_launch(&story, 1, 20 * MS);
    story_drain_all(&story);
    assert_finding(story, "init-stall", "context-creation", 20 * MS);
}

/* Seven threads pin memory, and are held up by an eighth's new context. */
static void test_allocations_behind_a_context_still_queue(void **state)
{
    (void)state;
    struct story story = story_new(2, 1);
    story_launch(&story, 0, MS);
    story_call(&story, "cuCtxCreate", 150 * MS);
    story_launch(&story, 1, 100 * US);
    for (int i = 0; i < 7; i++) {
        story_add_thread(&story, 10 * US);
        story_call(&story, "cudaHostAlloc", 150 * MS);
        story_launch(&story, 0, 100 * US);
    }
    story_drain_all(&story);
    assert_finding(story, "init-stall", "context-creation", 8 * 1500 * US + 7 * 100 * US);
}

static void test_only_the_first_set_up_calls_are_made_to_queue(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    for (int i = 0; i < 4; i++) {
        story_add_thread(&story, 0);
        story_call(&story, "cuCtxCreate", 400 * MS);
        for (int j = 0; j < 200; j++)
            story_call(&story, "cudaMalloc", 250 * US);
        story_launch(&story, 0, 100 * US);
    }
    story_drain_all(&story);
    assert_finding(story, "init-stall", "context-creation", 50 * MS + 3 * 2500 * US);
}

static struct story upload_at(double rate)
{
    struct story story = story_new(1, 1);
    story.pinned_rate = rate;
    story_copy(&story, 0, OP_H2D, MEMORY_PINNED, 256 * MIB);
    story_launch(&story, 0, MS);
    story_drain_all(&story);
    return story;
}

static void test_slow_link(void **state)
{
    (void)state;
    assert_finding(upload_at(4), "slow-transfer", "slow-link",
                   assert_healthy(upload_at(STORY_PINNED_RATE)));
}

static void test_page_migration(void **state)
{
    (void)state;
    struct story story = story_new(1, 1);
    uint32_t faults = story_add_stream(&story, 0, STREAM_UNKNOWN);
    story_launch(&story, 0, 30 * MS);
    story.sketch.correlation += 1;
    for (int64_t i = 0; i < 256; i++) {
        int64_t start_ns = 100 * US * (i + 1);
        sketch_copy(&story.sketch, faults, OP_MIGRATE_H2D, MEMORY_MANAGED, MIB / 4,
                    (struct span){start_ns, start_ns + 25 * US});
    }
    story_drain_all(&story);
    assert_finding(story, "slow-transfer", "page-migration",
                   4475 * US + story_copy_ns(64 * MIB, 0.92 * STORY_PINNED_RATE));
}

static struct story stall_before_work(const char *call, int64_t ns)
{
    struct story story = story_new(1, 1);
    story_call(&story, call, ns);
    story_launch(&story, 0, 50 * MS);
    story_drain_all(&story);
    return story;
}

static void test_set_up_calls(void **state)
{
    (void)state;
    assert_finding(stall_before_work("cuModuleLoadData", 40 * MS), "init-stall", "module-load",
                   50 * MS);
    assert_finding(stall_before_work("cudaHostAlloc", 400 * MS), "init-stall", "slow-allocation",
                   58 * MS);
    assert_finding(stall_before_work("cuCtxCreate", 5000 * MS), "init-stall", "context-creation",
                   50 * MS);
    assert_healthy(stall_before_work("cuCtxCreate", 150 * MS));
    assert_healthy(stall_before_work("cudaHostAlloc", 100 * US));
}

static void test_a_stall_that_the_profiler_caused_is_no_finding(void **state)
{
    (void)state;
    struct story story = stall_before_work("cuModuleLoadData", 40 * MS);
    sketch_range(&story.sketch, 0, RANGE_TRACING, "instrumentation", (struct span){0, 39 * MS});
    assert_healthy(story);
}

static struct story training(int64_t prepare_ns)
{
    struct story story = story_new(1, 1);
    for (int i = 0; i < ROUNDS; i++) {
        story_pause(&story, i ? prepare_ns : 0);
        story_copy(&story, 0, OP_H2D, MEMORY_PINNED, MIB);
        story_launch(&story, 0, 10 * MS);
        story_sync(&story, 0);
    }
    return story;
}

static void test_input_wait(void **state)
{
    (void)state;
    assert_finding(training(5 * MS), "lost-overlap", "input-wait", assert_healthy(training(0)));
}

static struct story launches(int64_t kernel_ns)
{
    struct story story = story_new(1, 1);
    for (int i = 0; i < 2000; i++) {
        story_launch(&story, 0, kernel_ns);
        story_pause(&story, 10 * US);
    }
    story_drain_all(&story);
    return story;
}

static void test_launch_bound(void **state)
{
    (void)state;
    assert_finding(launches(3 * US), "lost-overlap", "launch-bound", 3100 * INT64_C(2000));
    assert_healthy(launches(100 * US));
}

/* The kernel starts 20 ms after it could have, for no reason that the trace shows. */
static void test_prices_are_withheld_when_the_replay_is_off(void **state)
{
    (void)state;
    struct story story = chunks(SYNC);
    story.stream_free_ns[1] = story_now(&story) + 20 * MS;
    story_launch(&story, 1, MS);
    story_drain_all(&story);
    struct timeline *timeline = story_finish(&story);
    struct diagnosis *diagnosis = diagnosis_new(timeline);
    assert_false(diagnosis->trusted);
    assert_near(diagnosis->path.ns[PATH_UNEXPLAINED], 20 * MS, 0.01);
    assert_true(diagnosis->findings.count > 0);
    array_each (finding, &diagnosis->findings)
        assert_false(finding->priced);
    diagnosis_free(diagnosis);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_serializes_uploads),
        cmocka_unit_test(test_single_stream),
        cmocka_unit_test(test_savings_overlap),
        cmocka_unit_test(test_a_fix_that_pays_only_after_another),
        cmocka_unit_test(test_reading_a_scalar_is_a_wait_and_not_a_slow_copy),
        cmocka_unit_test(test_issue_order),
        cmocka_unit_test(test_small_copies),
        cmocka_unit_test(test_a_pipeline_that_begins_in_start_up_is_no_bounce),
        cmocka_unit_test(test_a_context_made_in_mid_run_is_not_the_usual_one),
        cmocka_unit_test(test_allocations_behind_a_context_still_queue),
        cmocka_unit_test(test_only_the_first_set_up_calls_are_made_to_queue),
        cmocka_unit_test(test_slow_link),
        cmocka_unit_test(test_page_migration),
        cmocka_unit_test(test_set_up_calls),
        cmocka_unit_test(test_a_stall_that_the_profiler_caused_is_no_finding),
        cmocka_unit_test(test_input_wait),
        cmocka_unit_test(test_launch_bound),
        cmocka_unit_test(test_prices_are_withheld_when_the_replay_is_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
