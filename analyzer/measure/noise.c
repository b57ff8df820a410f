#include "measure/noise.h"

#include <math.h>

#include "base/median.h"

/* The fraction by which each kind of time may differ between identical runs on one machine.
 * docs/diff.md has the measurements behind them. */
static const double floors[PATH_KIND_COUNT] = {
    [PATH_KERNEL] = 0.01,  [PATH_COLLECTIVE] = 0.10,  [PATH_H2D] = 0.08,
    [PATH_D2H] = 0.08,     [PATH_DEVICE_COPY] = 0.03, [PATH_MIGRATION] = 0.20,
    [PATH_LATENCY] = 0.10, [PATH_CALLS] = 0.10,       [PATH_ALLOCATION] = 0.50,
    [PATH_DRIVER] = 0.50,  [PATH_CONTEXT] = 0.50,     [PATH_MODULE_LOAD] = 0.30,
    [PATH_HOST] = 0.10,    [PATH_TRACING] = 0.10,     [PATH_UNEXPLAINED] = 0.10,
};

#define ONE_LATE_WAKE_UP_NS 50e3
#define HOST_HICCUP_NS 500e3 /* up to this much time off the GPU may simply double */
#define OTHER_MACHINE_FACTOR 4
#define LARGEST_FLOOR 0.75
#define MIN_SLICES 7
#define SAME_OPS_WITHIN 0.005
#define DEVIATION_PER_MEDIAN_RESIDUAL 1.4826 /* for a normal distribution */
#define MEDIAN_EFFICIENCY 0.37               /* that estimate is worth this share of the samples */

/* With t = sqrt(df) tan(angle), the density is a power of the angle's cosine. */
double noise_t_quantile(double degrees_of_freedom)
{
    const double df = degrees_of_freedom, step = 1e-3 / sqrt(df);
    double wanted = 0.95 * sqrt(M_PI) / 2 * exp(lgamma(df / 2) - lgamma((df + 1) / 2));
    for (double angle = 0;;) {
        double density = pow(cos(angle + step / 2), df - 1);
        if (density * step >= wanted)
            return sqrt(df) * tan(angle + wanted / density);
        wanted -= density * step;
        angle += step;
    }
}

static double variance_of(const struct side *side)
{
    double count = (double)side->runs.count, mean = 0, squares = 0;
    array_each (run, &side->runs)
        mean += (double)run->scope_ns / count;
    array_each (run, &side->runs)
        squares += pow((double)run->scope_ns - mean, 2);
    return squares / (count - 1);
}

double noise_between_runs_ns(const struct side *before, const struct side *after, double scale)
{
    double before_count = (double)before->runs.count, after_count = (double)after->runs.count;
    double a = variance_of(before) / before_count;
    double b = variance_of(after) * scale * scale / after_count;
    if (a + b == 0)
        return 0;
    double df = pow(a + b, 2) / (a * a / (before_count - 1) + b * b / (after_count - 1));
    return noise_t_quantile(df) * sqrt(a + b);
}

/* Slices that hold the same operations are paired, which cancels the program's own rhythm. Medians
 * keep a real change, to all slices alike or to a few, from counting as spread. */
static double spread_inside_ns(const struct run *before, const struct run *after)
{
    size_t count = before->slices;
    if (count < MIN_SLICES || after->slices != count ||
        fabs(relative_change((double)before->ops, (double)after->ops)) > SAME_OPS_WITHIN)
        return 0;
    double values[RUN_SLICES];
    for (size_t i = 0; i < count; i++)
        values[i] = (double)(after->slice_ns[i] + 1) / (double)(before->slice_ns[i] + 1);
    double ratio = median_of(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = fabs((double)after->slice_ns[i] - ratio * (double)before->slice_ns[i]);
    /* In terms of the faster run, so that swapping the sides changes nothing. */
    double deviation = DEVIATION_PER_MEDIAN_RESIDUAL * median_of(values, count) / fmax(ratio, 1);
    return noise_t_quantile((double)count * MEDIAN_EFFICIENCY) * deviation * sqrt((double)count);
}

/* Where one more run of this side would fall. Two runs say too little: t is then 12.7. */
static double prediction_interval_ns(const struct side *side)
{
    double count = (double)side->runs.count;
    if (count < 3)
        return 0;
    return noise_t_quantile(count - 1) * sqrt(variance_of(side) * (1 + 1 / count));
}

static double gpu_idle_ns(const int64_t path_ns[PATH_KIND_COUNT])
{
    int64_t ns = 0;
    for (size_t kind = PATH_LATENCY; kind < PATH_KIND_COUNT; kind++)
        ns += path_ns[kind];
    return (double)ns;
}

double noise_floor_ns(const struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    double factor = comparison->other_machine ? OTHER_MACHINE_FACTOR : 1;
    double floor_ns = ONE_LATE_WAKE_UP_NS;
    for (size_t kind = 0; kind < PATH_KIND_COUNT; kind++) {
        int64_t ns = max_ns(comparison->path_ns[BEFORE][kind], comparison->path_ns[AFTER][kind]);
        floor_ns += fmin(floors[kind] * factor, LARGEST_FLOOR) * (double)ns;
    }
    floor_ns += fmin(HOST_HICCUP_NS, fmin(gpu_idle_ns(comparison->path_ns[BEFORE]),
                                          gpu_idle_ns(comparison->path_ns[AFTER])));
    double allowance_ns = hypot(floor_ns, spread_inside_ns(before->runs.items, after->runs.items));
    return fmax(allowance_ns, fmax(prediction_interval_ns(before), prediction_interval_ns(after)));
}
