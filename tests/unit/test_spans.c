/* Interval arithmetic and the sort under it, against plain models. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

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
        for (int64_t i = 0, count = 1 + rand_r(&seed) % 5000; i < count; i++) {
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sets_behave_like_bits),
        cmocka_unit_test(sort_agrees_with_qsort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
