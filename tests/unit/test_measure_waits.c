/* The measures that need to know what waited for what, on runs with known answers. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "measure/idle.h"
#include "measure/sharing.h"
#include "measure/startup.h"
#include "measure/summary.h"
#include "replay/model.h"
#include "support/sketch.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)

static struct span ms(double start, double end)
{
    return (struct span){llround(start * MS), llround(end * MS)};
}

static void assert_near(double actual, double expected)
{
    if (!(fabs(actual - expected) <= 0.02 * expected))
        fail_msg("%g is not within 2%% of %g", actual, expected);
}

static void upload(struct sketch *sketch, int64_t pid, int64_t issued_ns, struct span span)
{
    sketch_call(sketch, sketch_thread(sketch, pid, pid), "cudaMemcpyAsync",
                (struct span){issued_ns - US, issued_ns});
    sketch_copy(sketch, sketch_stream(sketch, pid, 0, 1, 7), OP_H2D, MEMORY_PINNED,
                50 * (uint64_t)(span.end_ns - span.start_ns), span);
}

/* Every copy runs at 50 GB/s, but process 2 waits 0.9 ms for each 0.1 ms of the link. */
static void a_starved_lane_is_measured_from_ready(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    for (int burst = 0; burst < 2; burst++) {
        for (int i = 0; i < 10; i++) {
            int64_t at_ns = (1 + 100 * burst + i) * MS;
            upload(&sketch, 1, (1 + 100 * burst) * MS + 2 * US * i,
                   (struct span){at_ns, at_ns + 900 * US});
            upload(&sketch, 2, at_ns, (struct span){at_ns + 900 * US, at_ns + MS});
        }
    }
    upload(&sketch, 2, 200 * MS, ms(200, 201));
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);
    struct model *model = model_new(timeline);
    struct sharing sharing;
    sharing_measure(model, &sharing);

    assert_int_equal(sharing.links.count, 1);
    const struct shared_link *link = sharing.links.items;
    assert_int_equal(link->stretches.count, 2);
    assert_near(link->whole.contended_ns, 2 * 9.9 * MS);
    assert_near(link->whole.busy_ns, link->whole.contended_ns);
    const struct contention *all[] = {&link->whole, link->stretches.items};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        const struct share *hog = &all[i]->shares.items[0];
        const struct share *starved = &all[i]->shares.items[1];
        assert_near(hog->rate, 50 * 9 / 9.9);
        assert_near(starved->rate, 50 * 0.9 / 9.9);
        assert_near(starved->fraction, 0.9 / 9.9);
        assert_near((double)starved->wait_ns / (double)starved->copies, 900 * US);
        assert_near(starved->alone_rate, 50);
        assert_true(isnan(hog->alone_rate));
    }
    sharing_free(&sharing);
    model_free(model);
    timeline_free(timeline);
}

/* Two threads allocate together for 100 ms; then a third computes, and launches. */
static struct timeline *slow_start(void)
{
    struct sketch sketch = sketch_new();
    uint32_t main_thread = sketch_thread(&sketch, 1, 1);
    uint32_t worker = sketch_thread(&sketch, 1, 3);
    uint32_t stream = sketch_stream(&sketch, 1, 0, 1, 7);
    sketch_call(&sketch, main_thread, "cuInit", ms(0, 50));
    sketch_call(&sketch, main_thread, "cuCtxCreate", ms(50, 130));
    sketch_call(&sketch, main_thread, "cudaHostAlloc", ms(130, 230));
    sketch_call(&sketch, sketch_thread(&sketch, 1, 2), "cudaHostAlloc", ms(131, 229));
    sketch_call(&sketch, worker, "cudaGetDevice", ms(230, 230.001));
    sketch_range(&sketch, worker, RANGE_TRACING, "flush", ms(240, 250));
    sketch_call(&sketch, worker, "cudaLaunchKernel", ms(270, 270.005));
    sketch_kernel(&sketch, stream, "work", ms(270.01, 290));
    sketch_call(&sketch, worker, "cudaMemcpyAsync", ms(270.02, 291.01));
    sketch_copy(&sketch, stream, OP_D2H, MEMORY_PAGEABLE, 1 << 20, ms(290.002, 291));
    sketch_call(&sketch, worker, "cudaGetDevice", ms(299.999, 300));
    return sketch_finish(&sketch, &SELECT_ALL);
}

static void check_delays(const int64_t *ns)
{
    assert_near(ns[DELAY_DRIVER], 50 * MS);
    assert_near(ns[DELAY_CONTEXT], 80 * MS);
    assert_near(ns[DELAY_ALLOCATION], 100 * MS);
    assert_near(ns[DELAY_TRACING], 10 * MS);
    assert_near(ns[DELAY_HOST], 30 * MS);
}

static void stalls_on_several_threads_count_once(void **state)
{
    (void)state;
    struct timeline *timeline = slow_start();
    struct model *model = model_new(timeline);
    struct startup startup;
    startup_measure(model, &startup);
    assert_int_equal(startup.processes.items[0].total_ns, 270010 * US);
    assert_int_equal(startup.processes.items[0].longest_call.ns, 100 * MS);
    check_delays(startup.processes.items[0].ns);
    check_delays(startup.lanes.items[0].ns);

    struct idle *idle = idle_measure(model);
    check_delays(idle->delays.ns);
    assert_int_equal(idle->finished_ns, 9 * MS);
    free(idle);
    startup_free(&startup);
    model_free(model);
    timeline_free(timeline);
}

static void a_blocking_copy_is_mostly_waiting(void **state)
{
    (void)state;
    struct timeline *timeline = slow_start();
    struct model *model = model_new(timeline);
    summaries calls = summary_of_calls(model);
    const struct summary *copy = &calls.items[3];
    assert_string_equal(catalog_text(timeline->catalog, copy->name), "cudaMemcpyAsync");
    assert_near(copy->wait_ns, 20 * MS);
    assert_near(copy->total_ns - copy->wait_ns, 1.01 * MS);
    array_free(&calls);
    model_free(model);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_starved_lane_is_measured_from_ready),
        cmocka_unit_test(stalls_on_several_threads_count_once),
        cmocka_unit_test(a_blocking_copy_is_mostly_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
