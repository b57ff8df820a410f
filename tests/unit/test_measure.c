/* The measures that need only a timeline: against brute force, and on runs with known answers. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/median.h"
#include "measure/bandwidth.h"
#include "measure/crowd.h"
#include "measure/overlap.h"
#include "measure/rivals.h"
#include "measure/summary.h"
#include "measure/totals.h"
#include "support/sketch.h"

enum {
    GPUS = 3,
    LANES = 5,
    LENGTH = 400,
    MIB = 1 << 20,
};

static struct timeline *random_run(unsigned *seed)
{
    static const enum op_kind kinds[] = {OP_KERNEL, OP_KERNEL, OP_H2D, OP_D2H, OP_PEER, OP_MEMSET};
    struct sketch sketch = sketch_new();
    uint32_t thread = sketch_thread(&sketch, 1, 1);
    for (int i = 0; i < 3; i++) {
        int64_t start_ns = i * LENGTH / 3 + rand_r(seed) % 60;
        sketch_range(&sketch, thread, RANGE_USER, "step", (struct span){start_ns, start_ns + 50});
    }
    for (int left = 40 + rand_r(seed) % 40; left > 0; left--) {
        int lane = rand_r(seed) % LANES;
        uint32_t stream = sketch_stream(&sketch, 1, lane % GPUS, (uint32_t)lane, rand_r(seed) % 3);
        int64_t start_ns = rand_r(seed) % LENGTH;
        struct span span = {start_ns, start_ns + rand_r(seed) % 40};
        enum op_kind kind = kinds[rand_r(seed) % COUNT_OF(kinds)];
        if (kind == OP_KERNEL)
            sketch_kernel(&sketch, stream, rand_r(seed) % 2 ? "ncclDevKernel" : "gemm", span);
        else
            sketch_copy(&sketch, stream, kind, MEMORY_PINNED, 1, span);
    }
    struct selection selection = SELECT_ALL;
    selection.range = rand_r(seed) % 2 ? "step" : NULL;
    return sketch_finish(&sketch, &selection);
}

struct moment {
    bool kind[OP_KIND_COUNT];
    bool compute, collective, copy;
};

/* Of a GPU, or with `gpu` NONE of a lane. */
static struct moment look_at(const struct timeline *timeline, uint32_t gpu, uint32_t lane,
                             int64_t at_ns)
{
    struct moment now = {0};
    array_each (op, &timeline->ops) {
        bool own = timeline_gpu(timeline, op) == gpu || timeline_lane(timeline, op) == lane;
        if (!own || at_ns < op->start_ns || at_ns >= op->end_ns)
            continue;
        now.kind[op->kind] = true;
        if (op->kind != OP_KERNEL)
            now.copy = true;
        else if (*catalog_text(timeline->catalog, op->name) == 'n')
            now.collective = true;
        else
            now.compute = true;
    }
    return now;
}

static void check_busy(const struct timeline *timeline, uint32_t gpu, uint32_t lane,
                       const struct busy *actual)
{
    struct busy busy = {0};
    array_each (span, &timeline->window) {
        for (int64_t at_ns = span->start_ns; at_ns < span->end_ns; at_ns++) {
            struct moment now = look_at(timeline, gpu, lane, at_ns);
            bool kernel = now.kind[OP_KERNEL];
            busy.kernel_only_ns += kernel && !now.copy;
            busy.copy_only_ns += !kernel && now.copy;
            busy.both_ns += kernel && now.copy;
            busy.idle_ns += !kernel && !now.copy;
            for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
                busy.copy_ns[direction] += now.kind[OP_H2D + direction];
                busy.hidden_ns[direction] += now.kind[OP_H2D + direction] && kernel;
            }
            busy.communication_ns += now.collective || now.kind[OP_PEER];
            busy.communication_hidden_ns += (now.collective || now.kind[OP_PEER]) && now.compute;
        }
    }
    busy.ops = actual->ops;
    busy.best_ns = actual->best_ns;
    assert_memory_equal(actual, &busy, sizeof busy);
    assert_in_range(busy.best_ns, max_ns(busy.copy_ns[0], busy.copy_ns[1]), busy_ns(&busy));
}

static void check_concurrency(const struct timeline *timeline)
{
    struct concurrency_level expected[GPUS + 1] = {0};
    array_each (span, &timeline->window) {
        for (int64_t at_ns = span->start_ns; at_ns < span->end_ns; at_ns++) {
            int busy = 0, kernels = 0, up = 0, down = 0;
            for (uint32_t gpu = 0; gpu < timeline->catalog->gpus.count; gpu++) {
                struct moment now = look_at(timeline, gpu, NONE, at_ns);
                busy += now.kind[OP_KERNEL] || now.copy;
                kernels += now.kind[OP_KERNEL];
                up += now.kind[OP_H2D];
                down += now.kind[OP_D2H];
            }
            expected[busy].busy_ns++;
            expected[kernels].kernel_ns++;
            expected[up].copy_ns[DIRECTION_H2D]++;
            expected[down].copy_ns[DIRECTION_D2H]++;
        }
    }
    concurrency_levels levels = concurrency_measure(timeline);
    assert_memory_equal(levels.items, expected, levels.count * sizeof *expected);
    assert_true(levels.count > GPUS || expected[levels.count].busy_ns == 0);
    array_free(&levels);
}

static void overlap_matches_brute_force(void **state)
{
    (void)state;
    for (unsigned seed = 1, round = 0; round < 100; round++) {
        struct timeline *timeline = random_run(&seed);
        struct overlap overlap;
        overlap_measure(timeline, &overlap);
        for (uint32_t gpu = 0; gpu < timeline->catalog->gpus.count; gpu++)
            check_busy(timeline, gpu, NONE, &overlap.of_gpu[gpu]);
        for (uint32_t lane = 0; lane < timeline->catalog->lanes.count; lane++)
            check_busy(timeline, NONE, lane, &overlap.of_lane[lane]);
        check_concurrency(timeline);
        overlap_free(&overlap);
        timeline_free(timeline);
    }
}

static void crowds_match_brute_force(void **state)
{
    (void)state;
    for (unsigned seed = 1, round = 0; round < 200; round++) {
        struct crowd crowd = {0};
        unsigned owners[2 * LENGTH] = {0};
        for (int64_t start_ns = 0; start_ns < LENGTH; start_ns += rand_r(&seed) % 25) {
            uint32_t owner = rand_r(&seed) % 3;
            int64_t end_ns = start_ns + rand_r(&seed) % 50;
            crowd_add(&crowd, owner, start_ns, end_ns);
            for (int64_t at_ns = start_ns; at_ns < end_ns; at_ns++)
                owners[at_ns] |= 1U << owner;
        }
        for (int64_t at_ns = 0; at_ns < 2 * LENGTH; at_ns++)
            assert_int_equal(spans_overlap_ns(&crowd.spans, at_ns, at_ns + 1),
                             __builtin_popcount(owners[at_ns]) > 1);
        array_free(&crowd.spans);
    }
}

static int compare_doubles(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static void medians_match_sorting(void **state)
{
    (void)state;
    assert_true(isnan(median_of(NULL, 0)));
    for (unsigned seed = 1, count = 1; count < LENGTH; count++) {
        double values[LENGTH];
        for (size_t i = 0; i < count; i++)
            values[i] = rand_r(&seed) % (count % 3 ? 1000 : 3);
        double median = median_of(values, count);
        qsort(values, count, sizeof *values, compare_doubles);
        assert_true(median == (values[(count - 1) / 2] + values[count / 2]) / 2);
    }
}

static void a_staged_copy_counts_once(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    uint32_t thread = sketch_thread(&sketch, 1, 1);
    uint32_t from = sketch_stream(&sketch, 1, 0, 1, 7);
    uint32_t to = sketch_stream(&sketch, 1, 1, 2, 7);
    sketch_call(&sketch, thread, "cudaMemcpyAsync", (struct span){0, 10});
    for (int64_t chunk = 0; chunk < 2; chunk++) {
        int64_t at_ns = 20 + 100 * chunk;
        sketch_copy(&sketch, from, OP_D2H, MEMORY_DEVICE, 600, (struct span){at_ns, at_ns + 100});
        sketch_copy(&sketch, to, OP_H2D, MEMORY_DEVICE, 600,
                    (struct span){at_ns + 100, at_ns + 200});
    }
    /* Two calls are the program's own bounce, and no peer copy. */
    sketch_call(&sketch, thread, "cudaMemcpyAsync", (struct span){400, 410});
    sketch_copy(&sketch, from, OP_D2H, MEMORY_PINNED, 64, (struct span){420, 430});
    sketch_call(&sketch, thread, "cudaMemcpyAsync", (struct span){440, 450});
    sketch_copy(&sketch, to, OP_H2D, MEMORY_PINNED, 64, (struct span){460, 470});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);

    struct bandwidth bandwidth;
    bandwidth_measure(timeline, &bandwidth);
    assert_int_equal(bandwidth.peers.count, 1);
    const struct peer_traffic *peer = bandwidth.peers.items;
    assert_true(peer->staged && peer->src_gpu == 0 && peer->dst_gpu == 1);
    assert_true(peer->copies == 1 && peer->bytes == 1200 && peer->total_ns == 300);
    assert_int_equal(bandwidth.traffic.count, 4);
    assert_int_equal(totals_measure(timeline).of[OP_H2D].count, 3);
    bandwidth_free(&bandwidth);
    timeline_free(timeline);
}

static void uploads_that_halve_beside_downloads_are_told_apart(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    uint32_t up = sketch_stream(&sketch, 1, 0, 1, 7);
    uint32_t down = sketch_stream(&sketch, 1, 0, 1, 8);
    sketch_copy(&sketch, up, OP_H2D, MEMORY_PINNED, 25 * MIB, (struct span){0, MIB});
    sketch_copy(&sketch, up, OP_H2D, MEMORY_PINNED, 11 * MIB, (struct span){2 * MIB, 3 * MIB});
    sketch_copy(&sketch, down, OP_D2H, MEMORY_PINNED, 24 * MIB, (struct span){2 * MIB, 3 * MIB});
    sketch_copy(&sketch, up, OP_H2D, MEMORY_PINNED, 4096, (struct span){4 * MIB, 5 * MIB});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);

    rivalries all = rivals_measure(timeline);
    assert_int_equal(all.count, 2);
    assert_true(all.items[0].median_rate[RIVAL_NONE] == 25);
    assert_true(all.items[0].median_rate[RIVAL_OPPOSITE] == 11);
    assert_true(isnan(all.items[1].median_rate[RIVAL_NONE]));
    assert_true(all.items[1].median_rate[RIVAL_OPPOSITE] == 24);
    array_free(&all);
    timeline_free(timeline);
}

static void kernels_are_summed_by_name(void **state)
{
    (void)state;
    struct sketch sketch = sketch_new();
    uint32_t stream = sketch_stream(&sketch, 1, 0, 1, 7);
    sketch_kernel(&sketch, stream, "once", (struct span){0, 50});
    sketch_kernel(&sketch, stream, "often", (struct span){100, 160});
    sketch_kernel(&sketch, stream, "often", (struct span){200, 210});
    sketch_kernel(&sketch, stream, "often", (struct span){300, 320});
    struct timeline *timeline = sketch_finish(&sketch, &SELECT_ALL);

    size_t left_out;
    summaries kernels = summary_of_kernels(timeline, 1, &left_out);
    assert_true(kernels.count == 1 && left_out == 1 && kernels.items[0].total_ns == 90);
    array_free(&kernels);

    kernels = summary_of_kernels(timeline, 2, &left_out);
    assert_true(kernels.count == 2 && left_out == 0);
    const struct summary *often = kernels.items;
    assert_string_equal(catalog_text(timeline->catalog, often->name), "often");
    assert_true(often->count == 3 && often->total_ns == 90);
    assert_true(often->min_ns == 10 && often->median_ns == 20 && often->max_ns == 60);
    assert_true(fabs(often->deviation_ns - sqrt(700)) < 1e-9);
    assert_true(isnan(kernels.items[1].deviation_ns));
    array_free(&kernels);
    timeline_free(timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(overlap_matches_brute_force),
        cmocka_unit_test(crowds_match_brute_force),
        cmocka_unit_test(medians_match_sorting),
        cmocka_unit_test(a_staged_copy_counts_once),
        cmocka_unit_test(uploads_that_halve_beside_downloads_are_told_apart),
        cmocka_unit_test(kernels_are_summed_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
