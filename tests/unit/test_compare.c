/* What a comparison says was promised for the causes that were fixed. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "measure/compare.h"

/* Before, two causes save 10 and 20 ns apart, and `together_ns` together. */
static struct comparison *two_causes(double together_ns)
{
    struct comparison *comparison = comparison_new(&SELECT_ALL, true);
    for (size_t side = 0; side < SIDE_COUNT; side++)
        array_push(&comparison->sides[side].runs, (struct run){.fingerprint = side});
    comparison->sides[BEFORE].promised_ns = together_ns;
    for (int i = 1; i <= 2; i++)
        array_push(&comparison->causes,
                   (struct cause_change){.of[BEFORE] = {.runs = 1, .scope_saving_ns = 10 * i}});
    return comparison;
}

static void expect_promise(struct comparison *comparison, int64_t saving_ns)
{
    comparison_finish(comparison);
    assert_int_equal(comparison->predicted.likely_ns, saving_ns);
    comparison_free(comparison);
}

static void all_fixes_get_their_joint_price(void **state)
{
    (void)state;
    expect_promise(two_causes(25), 25);
    expect_promise(two_causes(50), 50);
}

static void a_cause_that_was_never_found_changes_nothing(void **state)
{
    (void)state;
    struct comparison *comparison = two_causes(50);
    array_push(&comparison->causes, (struct cause_change){.of[BEFORE].unchecked = true});
    expect_promise(comparison, 50);
}

static void one_fix_of_two_gets_its_own_price(void **state)
{
    (void)state;
    struct comparison *comparison = two_causes(50);
    comparison->causes.items[1].of[AFTER].runs = 1;
    expect_promise(comparison, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_fixes_get_their_joint_price),
        cmocka_unit_test(a_cause_that_was_never_found_changes_nothing),
        cmocka_unit_test(one_fix_of_two_gets_its_own_price),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
