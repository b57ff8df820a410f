#include "replay/links.h"

#include <math.h>

#include "replay/link_use.h"

enum {
    LARGE_COPY_BYTES = 1 << 20,
    MIN_BOTH_WAYS_NS = 300000,
    USUAL_WIDTH = 16
};

/* With no evidence: from a PCIe 3 to a PCIe 5 link, and from half speed both ways to full. */
static const struct estimate unknown_rate = {12, 25, 55, EVIDENCE_NONE};
static const struct estimate unknown_both_ways = {0.5, 0.75, 1, EVIDENCE_NONE};
static const struct estimate unknown_device_rate = {500, 1200, 1800, EVIDENCE_NONE};

double links_pcie_rate(unsigned generation, unsigned width)
{
    static const double lane_rates[] = {0, 0.25, 0.5, 0.985, 1.969, 3.938, 7.563};
    return generation < COUNT_OF(lane_rates) ? lane_rates[generation] * width : 0;
}

static struct estimate measured(double value, double spread, enum evidence evidence)
{
    return (struct estimate){value * (1 - spread), value, value * (1 + spread), evidence};
}

static void note_copy(struct link_use *use, const struct op *op)
{
    struct link_copy copy = {{op->start_ns, op->end_ns}, (double)op->bytes, false};
    if (op_host_memory(op) == MEMORY_PAGEABLE)
        use->best_pageable_rate = fmax(use->best_pageable_rate, link_copy_rate(&copy));
    if (op_host_memory(op) != MEMORY_PINNED)
        return;
    if (use->busy.count && array_last(&use->busy)->end_ns > op->start_ns)
        copy.crowded = array_last(&use->copies)->crowded = true;
    array_push(&use->copies, copy);
    spans_append(&use->busy, op->start_ns, op->end_ns);
}

static void collect_copies(const struct timeline *timeline, link_uses uses, struct links *links)
{
    array_each (op, &timeline->ops) {
        if (op->kind == OP_KERNEL || op->bytes < LARGE_COPY_BYTES || op->end_ns <= op->start_ns ||
            op->flags & OP_UNFINISHED)
            continue;
        uint32_t gpu = timeline_gpu(timeline, op);
        double rate = (double)op->bytes / (double)(op->end_ns - op->start_ns);
        struct estimate *device = &links->device_rate[gpu];
        if (op_crosses_host_link(op))
            note_copy(&uses[gpu][op_direction(op)], op);
        /* Smaller copies within a GPU are over before they reach their pace. */
        else if (op->kind == OP_D2D && op->bytes >= 32 * LARGE_COPY_BYTES &&
                 (device->evidence == EVIDENCE_NONE || rate > device->likely))
            *device = measured(rate, 0.1, EVIDENCE_TRACE);
    }
}

static int compare_rates(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* The upper quartile, since whatever else goes on can only slow a copy down. 0 with no copies. */
static double rate_alone(const struct link_use *use, const struct link_use *opposite)
{
    ARRAY(double) rates = {0};
    array_each (copy, &use->copies)
        if (!copy->crowded && link_copy_overlap(copy, opposite) < 0.1)
            array_push(&rates, link_copy_rate(copy));
    array_sort(&rates, compare_rates);
    double rate = rates.count ? rates.items[rates.count * 3 / 4] : 0;
    array_free(&rates);
    return rate;
}

/* What the link moved while it was busy, which is a floor on its rate alone. */
static double rate_while_busy(const struct link_use *use)
{
    double bytes = 0;
    array_each (copy, &use->copies)
        bytes += copy->bytes;
    return use->copies.count ? bytes / (double)spans_total_ns(&use->busy) : 0;
}

/* The rate of the largest copy of that kind that was calibrated; 0 if there is none. */
static double calibrated_rate(const struct catalog *catalog, uint32_t gpu,
                              enum calibration_kind kind)
{
    const struct calibration *best = NULL;
    array_each (entry, &catalog->machine_profile)
        if (entry->kind == kind && entry->gpu == gpu && entry->ns > 0 &&
            (!best || entry->bytes > best->bytes))
            best = entry;
    return best ? (double)best->bytes / best->ns : 0;
}

/* A GPU's own generation is often a step above its slot's, which only a recorded link rules out. */
static struct estimate rate_from_topology(const struct gpu *gpu)
{
    bool recorded = gpu->pcie_generation >= 3 && gpu->pcie_width;
    double rate = recorded ? links_pcie_rate(gpu->pcie_generation, gpu->pcie_width)
                           : links_pcie_rate(gpu->pcie_max_generation, USUAL_WIDTH);
    if (rate == 0)
        return unknown_rate;
    double low = recorded || gpu->pcie_max_generation <= 3 ? 0.65 : 0.4;
    return (struct estimate){rate * low, rate * 0.8, rate * 0.88, EVIDENCE_TOPOLOGY};
}

static struct estimate find_rate(const struct catalog *catalog, link_uses uses, uint32_t gpu,
                                 enum direction direction)
{
    const struct link_use *use = &uses[gpu][direction], *opposite = &uses[gpu][!direction];
    double alone = rate_alone(use, opposite);
    double calibrated = calibrated_rate(catalog, gpu, CALIBRATION_PINNED_H2D + direction);
    double other_way = rate_alone(opposite, use);
    double floor = fmax(rate_while_busy(use), use->best_pageable_rate);
    if (alone > 0)
        return measured(fmax(alone, rate_while_busy(use)), 0.05, EVIDENCE_TRACE);
    if (calibrated > 0)
        return measured(calibrated, 0.05, EVIDENCE_CALIBRATION);
    struct estimate rate = other_way > 0 ? measured(other_way, 0.15, EVIDENCE_TRACE)
                                         : rate_from_topology(&catalog->gpus.items[gpu]);
    if (use->copies.count && !opposite->copies.count)
        rate = measured(rate_while_busy(use), 0.05, EVIDENCE_TRACE);
    return (struct estimate){fmax(rate.low, floor), fmax(rate.likely, floor),
                             fmax(rate.high, floor), rate.evidence};
}

static struct estimate find_both_ways(const struct catalog *catalog, link_uses uses, uint32_t gpu,
                                      enum direction direction, double rate)
{
    double both_ns = 0, bytes_in_both = 0;
    array_each (copy, &uses[gpu][direction].copies) {
        double overlap = link_copy_overlap(copy, &uses[gpu][!direction]);
        double duration_ns = (double)link_copy_ns(copy);
        if (copy->crowded || overlap < 0.5)
            continue;
        both_ns += duration_ns * overlap;
        bytes_in_both += copy->bytes - rate * duration_ns * (1 - overlap);
    }
    double calibrated = calibrated_rate(catalog, gpu, CALIBRATION_BOTH_WAYS_H2D + direction);
    struct estimate factor = unknown_both_ways;
    if (both_ns >= MIN_BOTH_WAYS_NS)
        factor = measured(fmax(0.2, bytes_in_both / both_ns / rate), 0.05, EVIDENCE_TRACE);
    else if (calibrated > 0)
        factor = measured(calibrated / rate, 0.1, EVIDENCE_CALIBRATION);
    return (struct estimate){fmin(1, factor.low), fmin(1, factor.likely), fmin(1, factor.high),
                             factor.evidence};
}

static void raise_limit(struct link *link, double rate, enum evidence evidence)
{
    if (rate <= link->limit_rate)
        return;
    link->limit_rate = rate;
    link->limit_evidence = evidence;
}

static void find_limit(const struct catalog *catalog, struct links *links, uint32_t index,
                       enum direction direction)
{
    const struct gpu *gpu = &catalog->gpus.items[index];
    struct link *link = &links->of_gpu[index][direction];
    unsigned generation = gpu->pcie_max_generation;
    if (!gpu->pcie_generation && generation > 3)
        generation--;
    unsigned width = gpu->pcie_max_width ? gpu->pcie_max_width : USUAL_WIDTH;
    raise_limit(link, links_pcie_rate(generation, width) * 0.8, EVIDENCE_TOPOLOGY);
    raise_limit(link, calibrated_rate(catalog, index, CALIBRATION_PINNED_H2D + direction),
                EVIDENCE_CALIBRATION);
    for (size_t i = 0; i < catalog->gpus.count; i++) {
        const struct estimate *rate = &links->of_gpu[i][direction].pinned_rate;
        bool alike = catalog->gpus.items[i].name == gpu->name && gpu->name != NONE;
        if ((alike || i == index) && rate->evidence == EVIDENCE_TRACE)
            raise_limit(link, rate->likely, EVIDENCE_TRACE);
    }
}

void links_measure(const struct timeline *timeline, struct links *links)
{
    const struct catalog *catalog = timeline->catalog;
    size_t count = catalog->gpus.count;
    link_uses uses = memory_zeroed(count, sizeof *uses);
    *links = (struct links){.of_gpu = memory_zeroed(count, sizeof *links->of_gpu),
                            .device_rate = memory_zeroed(count, sizeof *links->device_rate)};
    for (uint32_t gpu = 0; gpu < count; gpu++) {
        double rate = calibrated_rate(catalog, gpu, CALIBRATION_DEVICE_COPY);
        links->device_rate[gpu] =
            rate > 0 ? measured(rate, 0.1, EVIDENCE_CALIBRATION) : unknown_device_rate;
    }
    collect_copies(timeline, uses, links);
    for (uint32_t i = 0; i < count * DIRECTION_COUNT; i++) {
        uint32_t gpu = i / DIRECTION_COUNT;
        enum direction direction = i % DIRECTION_COUNT;
        struct link *link = &links->of_gpu[gpu][direction];
        link->upstream = NONE;
        link->pinned_rate = find_rate(catalog, uses, gpu, direction);
    }
    upstreams_find(catalog, uses, links);
    for (uint32_t i = 0; i < count * DIRECTION_COUNT; i++) {
        uint32_t gpu = i / DIRECTION_COUNT;
        enum direction direction = i % DIRECTION_COUNT;
        struct link *link = &links->of_gpu[gpu][direction];
        link->both_ways = find_both_ways(catalog, uses, gpu, direction, link->pinned_rate.likely);
        find_limit(catalog, links, gpu, direction);
    }
    for (size_t i = 0; i < count * DIRECTION_COUNT; i++) {
        array_free(&uses[i / DIRECTION_COUNT][i % DIRECTION_COUNT].copies);
        array_free(&uses[i / DIRECTION_COUNT][i % DIRECTION_COUNT].busy);
    }
    free(uses);
}

void links_free(struct links *links)
{
    free(links->of_gpu);
    free(links->device_rate);
    array_free(&links->upstreams);
}
