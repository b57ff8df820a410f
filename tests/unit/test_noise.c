/* The statistics behind diff, against published values. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include "measure/noise.h"

#include <cmocka.h>

static struct side side_of(const int64_t *times_ns, size_t count)
{
    struct side side = {0};
    for (size_t i = 0; i < count; i++)
        array_push(&side.runs, (struct run){.scope_ns = times_ns[i]});
    return side;
}

static void t_quantiles_match_the_tables(void **state)
{
    (void)state;
    static const double table[][2] = {{1, 12.706}, {2, 4.303},  {4, 2.776},
                                      {10, 2.228}, {30, 2.042}, {1000, 1.962}};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        assert_true(fabs(noise_t_quantile(table[i][0]) - table[i][1]) < 0.001);
}

/* One side has no variance, so the degrees of freedom are the other's 4, not the pooled 6. */
static void welch_does_not_pool_the_variances(void **state)
{
    (void)state;
    struct side before = side_of((int64_t[]){1000, 2000, 3000, 4000, 5000}, 5);
    struct side after = side_of((int64_t[]){700, 700, 700}, 3);
    double expected_ns = 2.776 * sqrt(2.5e6 / 5);
    assert_true(fabs(noise_between_runs_ns(&before, &after, 1) - expected_ns) < 1);
    assert_true(fabs(noise_between_runs_ns(&after, &before, 2) - 2 * expected_ns) < 2);
    assert_true(noise_between_runs_ns(&after, &after, 1) == 0);
    array_free(&before.runs);
    array_free(&after.runs);
}

/* Nearly normal, around a millisecond. */
static int64_t draw_ns(unsigned short seed[3], double deviation_ns)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += erand48(seed);
    return llround(1e6 + sum * deviation_ns);
}

static void welch_raises_one_false_alarm_in_twenty(void **state)
{
    (void)state;
    unsigned short seed[3] = {1, 2, 3};
    int alarms = 0;
    for (int trial = 0; trial < 2000; trial++) {
        int64_t times_ns[12];
        double difference_ns = 0;
        for (size_t i = 0; i < COUNT_OF(times_ns); i++) {
            times_ns[i] = draw_ns(seed, i < 5 ? 3e4 : 1e4);
            difference_ns += (double)times_ns[i] / (i < 5 ? -5 : 7);
        }
        struct side before = side_of(times_ns, 5), after = side_of(times_ns + 5, 7);
        alarms += fabs(difference_ns) > noise_between_runs_ns(&before, &after, 1);
        array_free(&before.runs);
        array_free(&after.runs);
    }
    assert_in_range(alarms, 70, 130);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(t_quantiles_match_the_tables),
        cmocka_unit_test(welch_does_not_pool_the_variances),
        cmocka_unit_test(welch_raises_one_false_alarm_in_twenty),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
