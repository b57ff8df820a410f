/* Interval arithmetic, sorting, searching and the string pool, against plain models. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/landmarks.h"
#include "base/pool.h"
#include "base/sort.h"
#include "timeline/spans.h"

/* A set within [0, 63), and the same as one bit per nanosecond. */
static span_set random_set(unsigned *seed, uint64_t *bits)
{
    span_set set = {0};
    *bits = 0;
    for (int left = rand_r(seed) % 7; left > 0; left--) {
        int start = rand_r(seed) % 54, length = rand_r(seed) % 10;
        array_push(&set, (struct span){start, start + length});
        *bits |= ((UINT64_C(1) << length) - 1) << start;
    }
    spans_normalize(&set);
    return set;
}

/* Frees the set. */
static void assert_set_is(span_set set, uint64_t bits)
{
    for (size_t i = 0; i < set.count; i++) {
        assert_true(set.items[i].start_ns < set.items[i].end_ns);
        assert_true(i == 0 || set.items[i - 1].end_ns < set.items[i].start_ns);
    }
    for (int at = 0; at < 64; at++)
        assert_int_equal(spans_contain(&set, at), bits >> at & 1);
    assert_int_equal(spans_total_ns(&set), __builtin_popcountll(bits));
    array_free(&set);
}

static void sets_behave_like_bits(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        uint64_t x, y;
        span_set a = random_set(&seed, &x), b = random_set(&seed, &y);
        assert_set_is(spans_union(&a, &b), x | y);
        assert_set_is(spans_intersect(&a, &b), x & y);
        assert_set_is(spans_subtract(&a, &b), x & ~y);
        int start = rand_r(&seed) % 40, length = 1 + rand_r(&seed) % 20;
        uint64_t inside = x & ((UINT64_C(1) << length) - 1) << start;
        assert_int_equal(spans_overlap_ns(&a, start, start + length), __builtin_popcountll(inside));
        assert_int_equal(spans_touch(&a, start, start + length), inside != 0);
        assert_set_is(a, x);
        assert_set_is(b, y);
    }
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(a->end_ns, b->end_ns);
}

static void sort_agrees_with_qsort(void **state)
{
    (void)state;
    unsigned seed = 2;
    for (int round = 0; round < 60; round++) {
        span_set items = {0};
        int64_t count = round < 6 ? 100000 : 1 + rand_r(&seed) % 5000; /* the largest, on threads */
        for (int64_t i = 0; i < count; i++) {
            const int64_t keys[] = {
                rand_r(&seed),
                rand_r(&seed) % 3,
                -i,
                i + rand_r(&seed) % 4,
                i % 1000,
                i % 2 ? INT64_MAX - rand_r(&seed) : INT64_MIN + rand_r(&seed),
            };
            array_push(&items, (struct span){keys[round % COUNT_OF(keys)], rand_r(&seed)});
        }
        struct span *expected = memory_copy(items.items, items.count, sizeof *expected);
        qsort(expected, items.count, sizeof *expected, compare_spans);
        array_sort_by_key(&items, compare_spans);
        assert_memory_equal(items.items, expected, items.count * sizeof *expected);
        free(expected);
        array_free(&items);
    }
}

static void landmarks_find_what_a_scan_does(void **state)
{
    (void)state;
    struct keyed {
        uint32_t key;
    };
    unsigned seed = 3;
    for (uint32_t count = 0; count < 200; count++) {
        ARRAY(struct keyed) items = {0};
        landmark_list landmarks = {0};
        uint32_t last = 0;
        while (items.count < count) {
            last += rand_r(&seed) % 8 ? rand_r(&seed) % 2 : rand_r(&seed) % 100;
            landmarks_add(&landmarks, last, items.count);
            array_push(&items, (struct keyed){last});
        }
        size_t expected = 0, found;
        for (uint32_t wanted = 0; wanted < last + 100; wanted++) {
            while (expected < count && items.items[expected].key < wanted)
                expected++;
            LANDMARKS_FIND(found, &landmarks, &items, key, wanted);
            assert_int_equal(found, expected);
        }
        array_free(&items);
        array_free(&landmarks);
    }
}

static void pooled_strings_stay_as_they_were(void **state)
{
    (void)state;
    enum {
        COUNT = 300,
        STEP = 37
    };
    static char text[COUNT * STEP];
    const char *copies[COUNT];
    struct pool pool = {0};
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)('a' + i % 23);
    for (size_t i = 0; i < COUNT; i++)
        copies[i] = pool_copy(&pool, text + i, i * (STEP - 1));
    for (size_t i = 0; i < COUNT; i++) {
        assert_int_equal(strlen(copies[i]), i * (STEP - 1));
        assert_memory_equal(copies[i], text + i, i * (STEP - 1));
    }
    pool_free(&pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_behave_like_bits),
        cmocka_unit_test(sort_agrees_with_qsort),
        cmocka_unit_test(landmarks_find_what_a_scan_does),
        cmocka_unit_test(pooled_strings_stay_as_they_were),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
