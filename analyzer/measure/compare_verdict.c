/* Turns the sums of a comparison into means, and judges the change. */
#include <math.h>

#include "measure/compare.h"
#include "measure/noise.h"

#define SAME_WITHIN 0.03 /* "same" promises that any change is smaller than this */
#define SAME_LAUNCH_WITHIN 0.10
#define TIME_FOLLOWS_FROM 0.25 /* between total time unchanged (0) and in proportion (1) */
#define KERNEL_MINORITY 0.2    /* of the kernel time; it may fail to scale with the rest */

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"faster", "slower", "same", "unclear"};
    return names[verdict];
}

double relative_change(double before, double after)
{
    return before != 0 ? after / before - 1 : NAN;
}

static int by_movement(const void *a, const void *b)
{
    const struct item *x = a, *y = b;
    return COMPARE(fabs(y->of[AFTER].ns - y->of[BEFORE].ns),
                   fabs(x->of[AFTER].ns - x->of[BEFORE].ns));
}

static void finish_items(const struct comparison *comparison, struct items *items)
{
    array_each (item, &items->list) {
        for (size_t side = 0; side < SIDE_COUNT; side++) {
            double runs = (double)comparison->sides[side].runs.count;
            struct amount *amount = &item->of[side];
            *amount = (struct amount){amount->count / runs, amount->ns / runs, amount->size / runs,
                                      amount->busy_ns / runs};
        }
    }
    array_sort(&items->list, by_movement);
    map_free(&items->by_name);
}

/* Returns the mean time as the sum of its rounded parts, so that they add up. */
static int64_t finish_side(struct comparison *comparison, enum side_index index)
{
    struct side *side = &comparison->sides[index];
    int64_t runs = (int64_t)side->runs.count, total_ns = 0;
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        side->figures[i] /= (double)runs;
    side->promised_ns /= (double)runs;
    array_each (run, &side->runs)
        comparison->startup_ns[index] += run->startup_ns / runs;
    for (size_t kind = 0; kind < PATH_KIND_COUNT; kind++) {
        int64_t sum_ns = 0;
        array_each (run, &side->runs)
            sum_ns += run->path_ns[kind];
        int64_t mean_ns = (sum_ns + runs / 2) / runs;
        comparison->path_ns[index][kind] = mean_ns;
        total_ns += mean_ns;
    }
    return total_ns;
}

static enum cause_status judge_cause(const struct comparison *comparison,
                                     const struct cause_change *change)
{
    bool leads[SIDE_COUNT], present[SIDE_COUNT];
    for (size_t side = 0; side < SIDE_COUNT; side++) {
        const struct cause_tally *tally = &change->of[side];
        size_t runs = comparison->sides[side].runs.count;
        leads[side] = 2 * tally->runs >= runs;
        present[side] = 2 * (tally->runs + tally->alternatives) >= runs;
    }
    if (!leads[BEFORE] && !leads[AFTER])
        return CAUSE_ABSENT;
    if (present[BEFORE] && present[AFTER])
        return CAUSE_KEPT;
    enum side_index other = leads[BEFORE] ? AFTER : BEFORE;
    if (change->of[other].unchecked ||
        (change->phase == PHASE_STARTUP && comparison->sides[other].lacks_startup))
        return CAUSE_UNCHECKED;
    return leads[BEFORE] ? CAUSE_FIXED : CAUSE_NEW;
}

static void finish_tally(struct cause_tally *tally)
{
    double runs = tally->runs ? tally->runs : NAN;
    tally->saving_ns /= runs;
    tally->scope_saving_ns /= runs;
    tally->scope_low_ns /= runs;
    tally->scope_high_ns /= runs;
}

static void finish_causes(struct comparison *comparison)
{
    double likely_ns = 0, low_ns = 0, high_ns = 0;
    unsigned priced_fixes = 0, priced_findings = 0;
    array_each (change, &comparison->causes) {
        change->status = judge_cause(comparison, change);
        finish_tally(&change->of[BEFORE]);
        finish_tally(&change->of[AFTER]);
        const struct cause_tally *tally = &change->of[BEFORE];
        priced_findings += tally->runs && tally->scope_saving_ns != 0;
        if (change->status != CAUSE_FIXED || tally->scope_saving_ns == 0)
            continue;
        priced_fixes++;
        likely_ns += tally->scope_saving_ns;
        low_ns += tally->scope_low_ns;
        high_ns += tally->scope_high_ns;
    }
    /* Savings do not add: all fixes together have a price of their own, which bounds any few. */
    double promised_ns = comparison->sides[BEFORE].promised_ns;
    double share = priced_fixes > 1 && promised_ns > 0 ? promised_ns / likely_ns : 1;
    if (priced_fixes < priced_findings)
        share = fmin(share, 1);
    comparison->predicted = (struct prediction){llround(likely_ns * share), llround(low_ns * share),
                                                llround(high_ns * share)};
}

/* How many times as often the same kernel ran on the same size of problem. It is 1 where work was
 * only cut up differently, which shows in the size or the time of a launch. */
static double repetition_of(const struct item *kernel)
{
    const struct amount *before = &kernel->of[BEFORE], *after = &kernel->of[AFTER];
    if (before->ns == 0 || after->ns == 0)
        return 1;
    double launches = after->count / before->count, time = after->ns / before->ns;
    bool resized = before->size > 0 && after->size > 0 &&
                   fabs(after->size / before->size / launches - 1) > SAME_LAUNCH_WITHIN;
    bool time_follows = launches != 1 && log(time) / log(launches) > TIME_FOLLOWS_FROM;
    return !resized && time_follows ? launches : 1;
}

struct vote {
    double ratio, weight;
};

static int by_ratio(const void *a, const void *b)
{
    return COMPARE(((const struct vote *)a)->ratio, ((const struct vote *)b)->ratio);
}

static double weighted_quantile(const struct vote *sorted, size_t count, double weight)
{
    size_t i = 0;
    for (; i + 1 < count && weight > sorted[i].weight; i++)
        weight -= sorted[i].weight;
    return sorted[i].ratio;
}

/* More or fewer iterations scale nearly all kernels alike; tuning touches some of them. */
static double kernel_work_ratio(const struct items *kernels)
{
    size_t count = kernels->list.count;
    struct vote *votes = memory_zeroed(count, sizeof *votes);
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        const struct item *kernel = &kernels->list.items[i];
        votes[i] =
            (struct vote){repetition_of(kernel), kernel->of[BEFORE].ns + kernel->of[AFTER].ns};
        total += votes[i].weight;
    }
    qsort(votes, count, sizeof *votes, by_ratio);
    bool all_scaled = weighted_quantile(votes, count, total * KERNEL_MINORITY) > 1 ||
                      weighted_quantile(votes, count, total * (1 - KERNEL_MINORITY)) < 1;
    double ratio = all_scaled ? weighted_quantile(votes, count, total / 2) : 1;
    free(votes);
    return ratio;
}

/* In a program that only copies, the bytes are the work, as long as they take the same routes. */
static double copy_work_ratio(const struct items *copies)
{
    double before = 0, after = 0;
    array_each (item, &copies->list) {
        if (!(item->of[BEFORE].size > 0 && item->of[AFTER].size > 0))
            return 1;
        before += item->of[BEFORE].size;
        after += item->of[AFTER].size;
    }
    return before > 0 ? after / before : 1;
}

static bool are_identical(const struct side *before, const struct side *after)
{
    uint64_t difference = 0;
    array_each (run, &before->runs)
        difference += run->fingerprint;
    array_each (run, &after->runs)
        difference -= run->fingerprint;
    return difference == 0;
}

static bool share_a_gpu(const struct side *before, const struct side *after)
{
    array_each (uuid, &before->uuids)
        array_each (other, &after->uuids)
            if (*uuid == *other)
                return true;
    return false;
}

static enum verdict verdict_of(const struct time_change *change)
{
    if (change->high_ns < 0)
        return VERDICT_FASTER;
    if (change->low_ns > 0)
        return VERDICT_SLOWER;
    double widest_ns = (double)max_ns(-change->low_ns, change->high_ns);
    return widest_ns <= SAME_WITHIN * (double)change->before_ns ? VERDICT_SAME : VERDICT_UNCLEAR;
}

/* Judges the times with those after multiplied by `scale`. */
static struct time_change judge(const struct comparison *comparison,
                                const int64_t times_ns[SIDE_COUNT], double scale)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    struct time_change change = {VERDICT_SAME,
                                 METHOD_IDENTICAL,
                                 times_ns[BEFORE],
                                 llround((double)times_ns[AFTER] * scale),
                                 0,
                                 0};
    if (are_identical(before, after))
        return change;
    bool several = before->runs.count > 1 && after->runs.count > 1;
    change.method = several ? METHOD_WELCH : METHOD_NOISE_FLOOR;
    int64_t noise_ns = llround(several ? noise_between_runs_ns(before, after, scale)
                                       : noise_floor_ns(comparison) * fmin(scale, 1));
    /* A change in the profiler's own cost is not the program's, so the interval covers the change
     * both with and without it. */
    int64_t tracing_ns = llround((double)comparison->path_ns[AFTER][PATH_TRACING] * scale) -
                         comparison->path_ns[BEFORE][PATH_TRACING];
    int64_t difference_ns = change.after_ns - change.before_ns;
    change.low_ns = max_ns(difference_ns - max_ns(tracing_ns, 0) - noise_ns, -change.before_ns);
    change.high_ns = difference_ns - min_ns(tracing_ns, 0) + noise_ns;
    change.verdict = verdict_of(&change);
    return change;
}

static bool is_a_change(enum verdict verdict)
{
    return verdict == VERDICT_FASTER || verdict == VERDICT_SLOWER;
}

static enum obstacle find_obstacle(const struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    enum verdict in_all = comparison->change.verdict, per_unit = comparison->per_unit.verdict;
    if (before->empty || after->empty)
        return OBSTACLE_EMPTY;
    if (comparison->change.method == METHOD_IDENTICAL)
        return OBSTACLE_NONE;
    if (before->incomplete || after->incomplete)
        return OBSTACLE_INCOMPLETE;
    if (before->figures[FIGURE_GPUS] != after->figures[FIGURE_GPUS])
        return OBSTACLE_GPU_COUNT;
    if (in_all != per_unit && (is_a_change(in_all) || is_a_change(per_unit)))
        return OBSTACLE_AMOUNT_OF_WORK;
    return OBSTACLE_NONE;
}

void comparison_finish(struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    const int64_t times_ns[] = {finish_side(comparison, BEFORE), finish_side(comparison, AFTER)};
    finish_items(comparison, &comparison->kernels);
    finish_items(comparison, &comparison->copies);
    finish_items(comparison, &comparison->ranges);
    finish_causes(comparison);
    comparison->other_machine =
        before->uuids.count && after->uuids.count && !share_a_gpu(before, after);
    comparison->work_ratio = comparison->kernels.list.count
                                 ? kernel_work_ratio(&comparison->kernels)
                                 : copy_work_ratio(&comparison->copies);
    comparison->change = judge(comparison, times_ns, 1);
    comparison->per_unit = judge(comparison, times_ns, 1 / comparison->work_ratio);
    comparison->obstacle = find_obstacle(comparison);
    if (comparison->obstacle != OBSTACLE_NONE)
        comparison->change.verdict = VERDICT_UNCLEAR;
}

static bool is_slower_by(const struct time_change *change, double fraction)
{
    return change->low_ns > 0 &&
           (double)change->after_ns > (1 + fraction) * (double)change->before_ns;
}

bool comparison_fails_gate(const struct comparison *comparison, double fraction)
{
    switch (comparison->obstacle) {
    case OBSTACLE_NONE:
        return is_slower_by(&comparison->change, fraction);
    case OBSTACLE_AMOUNT_OF_WORK:
        return is_slower_by(&comparison->change, fraction) ||
               is_slower_by(&comparison->per_unit, fraction);
    default:
        return true;
    }
}
