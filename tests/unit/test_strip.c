/* Merging events to a picture's resolution must neither hide work nor invent any. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "render/strip.h"

enum {
    COLUMNS = 200,
    COLUMN_NS = 1000,
    ROW_PIXELS = 20,
    VIEW_NS = COLUMNS * COLUMN_NS,
};

struct bench {
    struct ruler ruler;
    struct strip strip;
    strip_boxes boxes;
};

static struct bench bench_new(void)
{
    return (struct bench){.ruler = ruler_new((struct span){0, VIEW_NS}, COLUMNS)};
}

static void bench_free(struct bench *bench)
{
    strip_free(&bench->strip);
    array_free(&bench->boxes);
}

/* How much of the row's height the ink takes, at a place given in columns. */
static double height_at(const struct bench *bench, enum ink ink, double column)
{
    double height = 0;
    array_each (box, &bench->boxes)
        if (box->ink == ink && box->left <= column && column <= box->right)
            height += box->top - box->bottom;
    return height;
}

static void a_wide_event_keeps_its_edges_and_its_record(void **state)
{
    (void)state;
    struct bench bench = bench_new();
    strip_add(&bench.strip, &bench.ruler, INK_KERNEL, -5000, 10500, 42);
    strip_draw(&bench.strip, &bench.ruler, 1, ROW_PIXELS, &bench.boxes);
    assert_int_equal(bench.boxes.count, 1);
    array_each (box, &bench.boxes) {
        assert_float_equal(box->left, 0, 1e-6);
        assert_float_equal(box->right, 10.5, 1e-6);
        assert_int_equal(box->record, 42);
    }
    bench_free(&bench);
}

static void steady_short_events_become_one_box_as_high_as_their_share(void **state)
{
    (void)state;
    struct bench bench = bench_new();
    for (int64_t at_ns = 0; at_ns < VIEW_NS; at_ns += 100) {
        strip_add(&bench.strip, &bench.ruler, INK_H2D, at_ns, at_ns + 20, 0);
        /* The second kernel runs beside the first, and adds no busy time. */
        strip_add(&bench.strip, &bench.ruler, INK_KERNEL, at_ns + 20, at_ns + 70, 0);
        strip_add(&bench.strip, &bench.ruler, INK_KERNEL, at_ns + 30, at_ns + 60, 0);
    }
    strip_draw(&bench.strip, &bench.ruler, 1, ROW_PIXELS, &bench.boxes);
    assert_int_equal(bench.boxes.count, 2);
    assert_float_equal(height_at(&bench, INK_H2D, 100), 0.2, 1e-3);
    assert_float_equal(height_at(&bench, INK_KERNEL, 100), 0.5, 1e-3);
    bench_free(&bench);
}

static void a_lone_instant_is_a_full_tick_even_at_the_edges(void **state)
{
    (void)state;
    struct bench bench = bench_new();
    for (int64_t at_ns = 0; at_ns <= VIEW_NS; at_ns += VIEW_NS / 2)
        strip_add(&bench.strip, &bench.ruler, INK_KERNEL, at_ns, at_ns, 0);
    strip_draw(&bench.strip, &bench.ruler, 1, ROW_PIXELS, &bench.boxes);
    assert_int_equal(bench.boxes.count, 3);
    array_each (box, &bench.boxes)
        assert_float_equal(box->top, 1, 1e-6);
    bench_free(&bench);
}

static void at_any_grain_every_event_shows_and_long_gaps_stay_empty(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 200; round++) {
        unsigned seed = round;
        size_t grain = 1 + round % 5;
        struct bench bench = bench_new();
        span_set events = {0};
        for (int64_t at_ns = 0; at_ns < VIEW_NS - 9000; at_ns += 1 + rand_r(&seed) % 30000) {
            int64_t end_ns = at_ns + rand_r(&seed) % (rand_r(&seed) % 2 ? 8000 : 50);
            array_push(&events, (struct span){at_ns, end_ns});
            strip_add(&bench.strip, &bench.ruler, INK_KERNEL, at_ns, end_ns, 0);
            at_ns = end_ns;
        }
        strip_draw(&bench.strip, &bench.ruler, grain, round % 2 ? ROW_PIXELS : 1, &bench.boxes);
        double before = -INFINITY;
        array_each (event, &events) {
            double left = (double)event->start_ns / COLUMN_NS + 1e-6;
            assert_true(height_at(&bench, INK_KERNEL, left) > 0);
            if (isfinite(before) && left - before > 2.1 * (double)grain)
                assert_true(height_at(&bench, INK_KERNEL, (left + before) / 2) == 0);
            before = (double)event->end_ns / COLUMN_NS;
        }
        array_free(&events);
        bench_free(&bench);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wide_event_keeps_its_edges_and_its_record),
        cmocka_unit_test(steady_short_events_become_one_box_as_high_as_their_share),
        cmocka_unit_test(a_lone_instant_is_a_full_tick_even_at_the_edges),
        cmocka_unit_test(at_any_grain_every_event_shows_and_long_gaps_stay_empty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
