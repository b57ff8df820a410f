#include "measure/bandwidth.h"

#include <math.h>
#include <string.h>

#include "base/map.h"

enum {
    SIZE_CLASSES = 64
};

/* The legs that one call's staged copy has shown so far. */
struct staged_copy {
    uint32_t gpu[DIRECTION_COUNT];
    uint64_t bytes;
    struct span span;
};

struct tally {
    const struct timeline *timeline;
    struct bandwidth *bandwidth;
    struct flow (*traffic)[OP_KIND_COUNT][MEMORY_KIND_COUNT]; /* by GPU */
    struct flow (*sizes)[MEMORY_KIND_COUNT][SIZE_CLASSES];    /* by kind, up to OP_PEER */
    struct map peers[2];                                      /* direct and staged, by GPUs */
    ARRAY(struct staged_copy) staged;
    struct map staged_by_call;
};

void flow_add(struct flow *flow, const struct op *op)
{
    flow->copies++;
    flow->bytes += op->bytes;
    flow->busy_ns += max_ns(0, op->end_ns - max_ns(op->start_ns, flow->end_ns));
    flow->end_ns = max_ns(flow->end_ns, op->end_ns);
}

double flow_rate(const struct flow *flow)
{
    return flow->bytes && flow->busy_ns ? (double)flow->bytes / (double)flow->busy_ns : NAN;
}

const char *bandwidth_memory_name(enum memory_kind memory)
{
    static const char *const names[MEMORY_KIND_COUNT] = {
        [MEMORY_PAGEABLE] = "pageable",
        [MEMORY_PINNED] = "pinned",
        [MEMORY_DEVICE] = "staged",
        [MEMORY_MANAGED] = "managed",
    };
    return names[memory];
}

/* A staged leg either names device memory at both ends, or comes from a call for a peer copy. */
static enum memory_kind host_memory(const struct timeline *timeline, const struct op *op)
{
    if (!op_crosses_host_link(op))
        return MEMORY_UNKNOWN;
    enum memory_kind memory = op_host_memory(op);
    if (memory == MEMORY_ARRAY)
        return MEMORY_DEVICE;
    if (op->call == NONE || timeline->catalog->gpus.count < 2)
        return memory;
    const char *call = catalog_text(timeline->catalog, timeline->calls.items[op->call].name);
    return strstr(call, "Peer") ? MEMORY_DEVICE : memory;
}

static void add_peer(struct tally *tally, struct peer_traffic copy)
{
    struct map *known = &tally->peers[copy.staged];
    uint64_t key = map_key(copy.src_gpu, copy.dst_gpu);
    uint32_t index = map_get(known, key);
    if (index == NONE) {
        map_put(known, key, (uint32_t)tally->bandwidth->peers.count);
        array_push(&tally->bandwidth->peers, copy);
        return;
    }
    struct peer_traffic *peer = &tally->bandwidth->peers.items[index];
    peer->copies++;
    peer->bytes += copy.bytes;
    peer->total_ns += copy.total_ns;
}

static uint32_t peer_gpu(uint16_t gpu)
{
    return gpu == NO_PEER ? NONE : gpu;
}

static void add_leg(struct tally *tally, const struct op *op)
{
    uint32_t index = map_get(&tally->staged_by_call, op->call);
    if (index >= tally->staged.count) {
        index = (uint32_t)tally->staged.count;
        map_put(&tally->staged_by_call, op->call, index);
        array_push(&tally->staged, (struct staged_copy){{NONE, NONE}, 0, {op->start_ns, 0}});
    }
    struct staged_copy *copy = &tally->staged.items[index];
    copy->gpu[op_direction(op)] = timeline_gpu(tally->timeline, op);
    copy->bytes += op->kind == OP_H2D ? op->bytes : 0;
    copy->span.end_ns = max_ns(copy->span.end_ns, op->end_ns);
}

static void add_copy(struct tally *tally, const struct op *op)
{
    const struct timeline *timeline = tally->timeline;
    enum memory_kind memory = host_memory(timeline, op);
    int64_t duration_ns = op->end_ns - op->start_ns;
    flow_add(&tally->traffic[timeline_gpu(timeline, op)][op->kind][memory], op);
    if (op_crosses_host_link(op))
        flow_add(&tally->bandwidth->of_lane[timeline_lane(timeline, op)][op_direction(op)], op);
    if (op->kind <= OP_PEER && op->bytes) {
        struct flow *flow = &tally->sizes[op->kind][memory][63 - __builtin_clzll(op->bytes)];
        *flow = (struct flow){flow->copies + 1, flow->bytes + op->bytes,
                              flow->busy_ns + duration_ns, max_ns(flow->end_ns, op->end_ns)};
    }
    if (op->kind == OP_PEER)
        add_peer(tally, (struct peer_traffic){peer_gpu(op->src_gpu), peer_gpu(op->dst_gpu), false,
                                              1, op->bytes, duration_ns});
    else if (memory == MEMORY_DEVICE && op->call != NONE)
        add_leg(tally, op);
}

static void list_flows(const struct tally *tally)
{
    struct bandwidth *bandwidth = tally->bandwidth;
    for (uint32_t gpu = 0; gpu < tally->timeline->catalog->gpus.count; gpu++)
        for (int kind = 0; kind < OP_KIND_COUNT; kind++)
            for (int memory = 0; memory < MEMORY_KIND_COUNT; memory++) {
                struct flow flow = tally->traffic[gpu][kind][memory];
                if (flow.copies)
                    array_push(&bandwidth->traffic, (struct traffic){gpu, kind, memory, flow});
            }
    for (int kind = 0; kind <= OP_PEER; kind++)
        for (int memory = 0; memory < MEMORY_KIND_COUNT; memory++)
            for (int size = 0; size < SIZE_CLASSES; size++) {
                struct flow flow = tally->sizes[kind][memory][size];
                if (flow.copies)
                    array_push(&bandwidth->sizes,
                               (struct size_class){kind, memory, UINT64_C(1) << size, flow});
            }
}

static int compare_peers(const void *left, const void *right)
{
    const struct peer_traffic *a = left;
    const struct peer_traffic *b = right;
    int order = COMPARE(map_key(a->src_gpu, a->dst_gpu), map_key(b->src_gpu, b->dst_gpu));
    return order ? order : COMPARE(a->staged, b->staged);
}

void bandwidth_measure(const struct timeline *timeline, struct bandwidth *bandwidth)
{
    const struct catalog *catalog = timeline->catalog;
    *bandwidth = (struct bandwidth){
        .of_lane = memory_zeroed(catalog->lanes.count, sizeof *bandwidth->of_lane)};
    struct tally tally = {
        .timeline = timeline,
        .bandwidth = bandwidth,
        .traffic = memory_zeroed(catalog->gpus.count, sizeof *tally.traffic),
        .sizes = memory_zeroed(OP_PEER + 1, sizeof *tally.sizes),
    };
    array_each (op, &timeline->ops)
        if (op_has_rate(op))
            add_copy(&tally, op);
    array_each (copy, &tally.staged)
        if (copy->gpu[DIRECTION_D2H] != NONE && copy->gpu[DIRECTION_H2D] != NONE)
            add_peer(&tally, (struct peer_traffic){copy->gpu[DIRECTION_D2H],
                                                   copy->gpu[DIRECTION_H2D], true, 1, copy->bytes,
                                                   copy->span.end_ns - copy->span.start_ns});
    list_flows(&tally);
    array_sort(&bandwidth->peers, compare_peers);

    free(tally.traffic);
    free(tally.sizes);
    map_free(&tally.peers[false]);
    map_free(&tally.peers[true]);
    array_free(&tally.staged);
    map_free(&tally.staged_by_call);
}

void bandwidth_free(struct bandwidth *bandwidth)
{
    free(bandwidth->of_lane);
    array_free(&bandwidth->traffic);
    array_free(&bandwidth->sizes);
    array_free(&bandwidth->peers);
}
