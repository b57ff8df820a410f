#include "measure/rivals.h"

#include "base/median.h"
#include "measure/bandwidth.h"
#include "measure/crowd.h"

/* One direction of one GPU's link. */
struct side {
    span_set copying;
    struct crowd lanes;
    struct crowd gpus;     /* kept by the first GPU of each host */
    struct side *for_host; /* that GPU's side */
    ARRAY(double) rates[MEMORY_KIND_COUNT][RIVAL_COUNT];
};

struct sides {
    struct side of[DIRECTION_COUNT];
};

static struct sides *map_copies(const struct timeline *timeline)
{
    const struct catalog *catalog = timeline->catalog;
    struct sides *gpus = memory_zeroed(catalog->gpus.count, sizeof *gpus);
    for (size_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        size_t first = 0;
        while (catalog->gpus.items[first].host != catalog->gpus.items[gpu].host)
            first++;
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            gpus[gpu].of[direction].for_host = &gpus[first].of[direction];
    }
    array_each (op, &timeline->ops) {
        if (!op_crosses_host_link(op))
            continue;
        uint32_t gpu = timeline_gpu(timeline, op);
        struct side *side = &gpus[gpu].of[op_direction(op)];
        spans_append(&side->copying, op->start_ns, op->end_ns);
        crowd_add(&side->lanes, timeline_lane(timeline, op), op->start_ns, op->end_ns);
        crowd_add(&side->for_host->gpus, gpu, op->start_ns, op->end_ns);
    }
    return gpus;
}

static void add_rate(struct sides *sides, const struct op *op)
{
    struct side *side = &sides->of[op_direction(op)];
    const span_set *rivals[RIVAL_NONE] = {
        [RIVAL_LANE] = &side->lanes.spans,
        [RIVAL_OPPOSITE] = &sides->of[!op_direction(op)].copying,
        [RIVAL_GPU] = &side->for_host->gpus.spans,
    };
    int64_t duration_ns = op->end_ns - op->start_ns;
    bool disturbed = false;
    int rival = 0;
    for (; rival < RIVAL_NONE; rival++) {
        int64_t beside_ns = spans_overlap_ns(rivals[rival], op->start_ns, op->end_ns);
        if (beside_ns > duration_ns / 2)
            break;
        disturbed |= beside_ns > duration_ns / 10;
    }
    if (rival != RIVAL_NONE || !disturbed)
        array_push(&side->rates[op_host_memory(op)][rival],
                   (double)op->bytes / (double)duration_ns);
}

static void drain_side(struct side *side, uint32_t gpu, enum direction direction, rivalries *all)
{
    for (int memory = 0; memory < MEMORY_KIND_COUNT; memory++) {
        struct rivalry rivalry = {.gpu = gpu, .direction = direction, .memory = memory};
        uint64_t copies = 0;
        for (int rival = 0; rival < RIVAL_COUNT; rival++) {
            size_t count = side->rates[memory][rival].count;
            copies += count;
            rivalry.copies[rival] = count;
            rivalry.median_rate[rival] = median_of(side->rates[memory][rival].items, count);
            array_free(&side->rates[memory][rival]);
        }
        if (copies)
            array_push(all, rivalry);
    }
    array_free(&side->copying);
    array_free(&side->lanes.spans);
    array_free(&side->gpus.spans);
}

rivalries rivals_measure(const struct timeline *timeline)
{
    struct sides *gpus = map_copies(timeline);
    array_each (op, &timeline->ops)
        if (op_crosses_host_link(op) && op_has_rate(op) && op->bytes >= RIVALS_MIN_BYTES &&
            op->end_ns > op->start_ns)
            add_rate(&gpus[timeline_gpu(timeline, op)], op);
    rivalries all = {0};
    for (uint32_t gpu = 0; gpu < timeline->catalog->gpus.count; gpu++)
        for (int direction = 0; direction < DIRECTION_COUNT; direction++)
            drain_side(&gpus[gpu].of[direction], gpu, direction, &all);
    free(gpus);
    return all;
}
