#include "measure/overlap.h"

#include <math.h>

#include "timeline/collective.h"
#include "timeline/span_clock.h"

enum activity {
    ACTIVITY_COMPUTE,
    ACTIVITY_COLLECTIVE,
    ACTIVITY_H2D,
    ACTIVITY_D2H,
    ACTIVITY_PEER,
    ACTIVITY_LOCAL, /* copies and memsets within one GPU, or within the host */
    ACTIVITY_COUNT,
};

/* Sets of activities. */
enum {
    COMPUTE = 1 << ACTIVITY_COMPUTE,
    KERNELS = COMPUTE | 1 << ACTIVITY_COLLECTIVE,
    H2D = 1 << ACTIVITY_H2D,
    D2H = 1 << ACTIVITY_D2H,
    PEER = 1 << ACTIVITY_PEER,
    LOCAL = 1 << ACTIVITY_LOCAL,
    COMMUNICATION = PEER | 1 << ACTIVITY_COLLECTIVE,
    COPIES = H2D | D2H | PEER | LOCAL,
    ANY = KERNELS | COPIES,
};

/* Operations come by start, so each activity needs only the time until which it is known to last.
 */
struct sweep {
    uint64_t ops;
    int64_t now_ns;
    unsigned running;
    int64_t until_ns[ACTIVITY_COUNT];
    int64_t ns[ANY + 1]; /* by the set of activities that ran together */
};

static void sweep_advance(struct sweep *sweep, int64_t to_ns)
{
    while (sweep->running && sweep->now_ns < to_ns) {
        int64_t next_ns = to_ns;
        for (unsigned rest = sweep->running; rest; rest &= rest - 1)
            next_ns = min_ns(next_ns, sweep->until_ns[__builtin_ctz(rest)]);
        sweep->ns[sweep->running] += next_ns - sweep->now_ns;
        sweep->now_ns = next_ns;
        for (unsigned rest = sweep->running; rest; rest &= rest - 1)
            if (sweep->until_ns[__builtin_ctz(rest)] <= next_ns)
                sweep->running &= ~(1U << __builtin_ctz(rest));
    }
    sweep->now_ns = to_ns;
}

static void sweep_add(struct sweep *sweep, enum activity activity, struct span span, bool counts)
{
    sweep_advance(sweep, span.start_ns);
    sweep->ops += counts;
    sweep->running |= 1U << activity;
    sweep->until_ns[activity] = max_ns(sweep->until_ns[activity], span.end_ns);
}

/* The time in which something of each set ran. */
static int64_t together_ns(const struct sweep *sweep, unsigned one, unsigned other)
{
    int64_t total_ns = 0;
    for (unsigned set = 0; set <= ANY; set++)
        total_ns += (set & one) && (set & other) ? sweep->ns[set] : 0;
    return total_ns;
}

static struct busy sweep_finish(struct sweep *sweep, int64_t wall_ns)
{
    sweep_advance(sweep, wall_ns);
    int64_t both_ns = together_ns(sweep, KERNELS, COPIES);
    struct busy busy = {
        .ops = sweep->ops,
        .kernel_only_ns = together_ns(sweep, KERNELS, ANY) - both_ns,
        .copy_only_ns = together_ns(sweep, COPIES, ANY) - both_ns,
        .both_ns = both_ns,
        .idle_ns = wall_ns - together_ns(sweep, ANY, ANY),
        .copy_ns = {together_ns(sweep, H2D, ANY), together_ns(sweep, D2H, ANY)},
        .hidden_ns = {together_ns(sweep, H2D, KERNELS), together_ns(sweep, D2H, KERNELS)},
        .communication_ns = together_ns(sweep, COMMUNICATION, ANY),
        .communication_hidden_ns = together_ns(sweep, COMMUNICATION, COMPUTE),
    };
    /* Local copies compete with kernels for the GPU's memory, so they cannot hide behind them. */
    static const unsigned engines[] = {COMPUTE | LOCAL, H2D, D2H, COMMUNICATION};
    for (size_t i = 0; i < COUNT_OF(engines); i++)
        busy.best_ns = max_ns(busy.best_ns, together_ns(sweep, engines[i], ANY));
    return busy;
}

/* `known` remembers the answer for each kernel name, plus one. */
static enum activity activity_of(const struct catalog *catalog, const struct op *op, uint8_t *known)
{
    switch (op->kind) {
    case OP_KERNEL:
        if (op->name == NONE)
            return ACTIVITY_COMPUTE;
        if (!known[op->name])
            known[op->name] =
                1 + (kernel_is_collective(catalog_text(catalog, op->name)) ? ACTIVITY_COLLECTIVE
                                                                           : ACTIVITY_COMPUTE);
        return known[op->name] - 1;
    case OP_H2D:
    case OP_MIGRATE_H2D:
        return ACTIVITY_H2D;
    case OP_D2H:
    case OP_MIGRATE_D2H:
        return ACTIVITY_D2H;
    case OP_PEER:
    case OP_MIGRATE_PEER:
        return ACTIVITY_PEER;
    default:
        return ACTIVITY_LOCAL;
    }
}

static void add_busy(struct busy *total, const struct busy *busy)
{
    total->ops += busy->ops;
    total->kernel_only_ns += busy->kernel_only_ns;
    total->copy_only_ns += busy->copy_only_ns;
    total->both_ns += busy->both_ns;
    total->idle_ns += busy->idle_ns;
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        total->copy_ns[direction] += busy->copy_ns[direction];
        total->hidden_ns[direction] += busy->hidden_ns[direction];
    }
    total->communication_ns += busy->communication_ns;
    total->communication_hidden_ns += busy->communication_hidden_ns;
    total->best_ns += busy->best_ns;
}

/* The operation's span on a clock that runs only during the window. */
static struct span in_window(const struct span_clock *clock, const struct op *op)
{
    return (struct span){span_clock_read(clock, op->start_ns), span_clock_read(clock, op->end_ns)};
}

void overlap_measure(const struct timeline *timeline, struct overlap *overlap)
{
    const struct catalog *catalog = timeline->catalog;
    struct span_clock clock = span_clock_new(&timeline->window);
    struct sweep *gpus = memory_zeroed(catalog->gpus.count, sizeof *gpus);
    struct sweep *lanes = memory_zeroed(catalog->lanes.count, sizeof *lanes);
    uint8_t *known = memory_zeroed(catalog->names.count, sizeof *known);
    array_each (op, &timeline->ops) {
        enum activity activity = activity_of(catalog, op, known);
        struct span span = in_window(&clock, op);
        bool counts = !(op->flags & OP_BACKGROUND);
        sweep_add(&gpus[timeline_gpu(timeline, op)], activity, span, counts);
        sweep_add(&lanes[timeline_lane(timeline, op)], activity, span, counts);
    }

    *overlap = (struct overlap){
        .of_gpu = memory_zeroed(catalog->gpus.count, sizeof(struct busy)),
        .of_lane = memory_zeroed(catalog->lanes.count, sizeof(struct busy)),
    };
    for (size_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        overlap->of_gpu[gpu] = sweep_finish(&gpus[gpu], timeline->wall_ns);
        if (gpus[gpu].ops)
            add_busy(&overlap->total, &overlap->of_gpu[gpu]);
    }
    for (size_t lane = 0; lane < catalog->lanes.count; lane++)
        overlap->of_lane[lane] = sweep_finish(&lanes[lane], timeline->wall_ns);
    free(known);
    free(lanes);
    free(gpus);
    span_clock_free(&clock);
}

void overlap_free(struct overlap *overlap)
{
    free(overlap->of_gpu);
    free(overlap->of_lane);
}

double busy_hidden_fraction(const struct busy *busy)
{
    int64_t copy_ns = busy->copy_ns[DIRECTION_H2D] + busy->copy_ns[DIRECTION_D2H];
    int64_t hidden_ns = busy->hidden_ns[DIRECTION_H2D] + busy->hidden_ns[DIRECTION_D2H];
    return copy_ns ? (double)hidden_ns / (double)copy_ns : NAN;
}

/* Counts the GPUs that are doing one thing. */
struct head_count {
    int64_t now_ns;
    int64_t *until_ns; /* by GPU */
    int64_t *ends_ns;  /* of the `active` GPUs, latest first */
    size_t active;
    int64_t *level_ns; /* by the number active */
};

static void count_until(struct head_count *count, int64_t to_ns)
{
    for (; count->active && count->ends_ns[count->active - 1] <= to_ns; count->active--) {
        count->level_ns[count->active] += count->ends_ns[count->active - 1] - count->now_ns;
        count->now_ns = count->ends_ns[count->active - 1];
    }
    count->level_ns[count->active] += to_ns - count->now_ns;
    count->now_ns = to_ns;
}

static void count_in(struct head_count *count, uint32_t gpu, struct span span)
{
    count_until(count, span.start_ns);
    int64_t old_end_ns = count->until_ns[gpu];
    if (span.end_ns <= max_ns(old_end_ns, span.start_ns))
        return;
    count->until_ns[gpu] = span.end_ns;
    size_t at = 0;
    if (old_end_ns <= span.start_ns)
        at = count->active++;
    else
        while (count->ends_ns[at] != old_end_ns)
            at++;
    for (; at > 0 && count->ends_ns[at - 1] < span.end_ns; at--)
        count->ends_ns[at] = count->ends_ns[at - 1];
    count->ends_ns[at] = span.end_ns;
}

concurrency_levels concurrency_measure(const struct timeline *timeline)
{
    enum {
        BUSY,
        KERNEL,
        UP,
        DOWN,
        COLUMNS
    };
    size_t gpus = timeline->catalog->gpus.count;
    struct span_clock clock = span_clock_new(&timeline->window);
    int64_t *storage = memory_zeroed((gpus + 1) * 3 * COLUMNS, sizeof *storage);
    struct head_count counts[COLUMNS];
    for (size_t i = 0; i < COLUMNS; i++) {
        int64_t *part = storage + i * 3 * (gpus + 1);
        counts[i] = (struct head_count){0, part, part + gpus + 1, 0, part + 2 * (gpus + 1)};
    }
    array_each (op, &timeline->ops) {
        struct span span = in_window(&clock, op);
        uint32_t gpu = timeline_gpu(timeline, op);
        count_in(&counts[BUSY], gpu, span);
        if (op->kind == OP_KERNEL)
            count_in(&counts[KERNEL], gpu, span);
        else if (op_kind_is_upload(op->kind))
            count_in(&counts[UP], gpu, span);
        else if (op_kind_is_download(op->kind))
            count_in(&counts[DOWN], gpu, span);
    }
    for (size_t i = 0; i < COLUMNS; i++)
        count_until(&counts[i], timeline->wall_ns);

    size_t most = gpus;
    while (most && !counts[BUSY].level_ns[most])
        most--;
    concurrency_levels levels = {0};
    for (size_t n = 0; n <= most; n++)
        array_push(&levels,
                   (struct concurrency_level){counts[BUSY].level_ns[n],
                                              counts[KERNEL].level_ns[n],
                                              {counts[UP].level_ns[n], counts[DOWN].level_ns[n]}});
    free(storage);
    span_clock_free(&clock);
    return levels;
}
