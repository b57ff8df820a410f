#include "measure/sharing.h"

#include <math.h>

#include "base/map.h"
#include "measure/bandwidth.h"
#include "measure/crowd.h"
#include "replay/model.h"
#include "timeline/span_clock.h"

/* A lane that waits for each copy leaves short pauses; only a longer one ends a stretch. */
#define STRETCH_PAUSE_NS 5000000

struct demand {
    int64_t ready_ns;
    uint32_t op, lane;
};

/* The copies that could meet on one link. */
struct candidate {
    uint32_t first_user; /* a lane, or on an upstream port a GPU; NONE until there is one */
    bool has_several_users;
    ARRAY(struct demand) demands;
};

struct lane_state {
    int64_t wanted_until_ns;
    struct flow alone;
};

struct ledger {
    const struct timeline *timeline;
    struct shared_link *link;
    struct span_clock contended;
    struct lane_state *lanes;
    struct map shares; /* by stretch (NONE for the whole) and lane */
};

static int compare_demands(const void *left, const void *right)
{
    const struct demand *a = left;
    const struct demand *b = right;
    return a->ready_ns != b->ready_ns ? COMPARE(a->ready_ns, b->ready_ns) : COMPARE(a->op, b->op);
}

static int compare_shares(const void *left, const void *right)
{
    const struct share *a = left;
    const struct share *b = right;
    return a->rate != b->rate ? COMPARE(b->rate, a->rate) : COMPARE(a->lane, b->lane);
}

static void split_into_stretches(struct shared_link *link)
{
    array_each (span, &link->contended) {
        if (!link->stretches.count ||
            span->start_ns - array_last(&link->stretches)->span.end_ns > STRETCH_PAUSE_NS)
            array_push(&link->stretches, (struct contention){.span = *span});
        array_last(&link->stretches)->span.end_ns = span->end_ns;
    }
    link->whole.span =
        (struct span){link->contended.items[0].start_ns, array_last(&link->contended)->end_ns};
}

static int64_t contended_within(const struct ledger *ledger, struct span limits, int64_t start_ns,
                                int64_t end_ns)
{
    return span_clock_between(&ledger->contended, max_ns(start_ns, limits.start_ns),
                              min_ns(end_ns, limits.end_ns));
}

static void credit(struct ledger *ledger, uint32_t stretch, const struct demand *demand)
{
    struct contention *contention =
        stretch == NONE ? &ledger->link->whole : &ledger->link->stretches.items[stretch];
    const struct op *op = &ledger->timeline->ops.items[demand->op];
    struct span limits = contention->span;
    if (!contended_within(ledger, limits, demand->ready_ns, op->end_ns))
        return;
    uint32_t index = map_get(&ledger->shares, map_key(stretch, demand->lane));
    if (index == NONE) {
        index = (uint32_t)contention->shares.count;
        map_put(&ledger->shares, map_key(stretch, demand->lane), index);
        array_push(&contention->shares, (struct share){.lane = demand->lane});
    }
    struct share *share = &contention->shares.items[index];
    int64_t new_from_ns = max_ns(demand->ready_ns, ledger->lanes[demand->lane].wanted_until_ns);
    int64_t run_ns = op->end_ns - op->start_ns;
    /* A copy too short for the source's clock counts where its last nanosecond falls. */
    int64_t counted_ns = max_ns(run_ns, 1);
    int64_t inside_ns = contended_within(ledger, limits, op->end_ns - counted_ns, op->end_ns);
    share->contended_ns += contended_within(ledger, limits, new_from_ns, op->end_ns);
    share->bytes += (double)op->bytes * (double)inside_ns / (double)counted_ns;
    share->copies++;
    share->copy_bytes += op->bytes;
    share->wait_ns += op->start_ns - demand->ready_ns;
    share->run_ns += run_ns;
}

static void credit_all(struct ledger *ledger, const struct candidate *candidate)
{
    const struct contention *stretches = ledger->link->stretches.items;
    size_t count = ledger->link->stretches.count;
    uint32_t first = 0;
    array_each (demand, &candidate->demands) {
        int64_t end_ns = ledger->timeline->ops.items[demand->op].end_ns;
        while (first < count && stretches[first].span.end_ns <= demand->ready_ns)
            first++;
        for (uint32_t i = first; i < count && stretches[i].span.start_ns < end_ns; i++)
            credit(ledger, i, demand);
        credit(ledger, NONE, demand);
        struct lane_state *lane = &ledger->lanes[demand->lane];
        lane->wanted_until_ns = max_ns(lane->wanted_until_ns, end_ns);
    }
}

static void settle(const struct ledger *ledger, const span_set *busy, struct contention *contention)
{
    struct span span = contention->span;
    contention->contended_ns = span_clock_between(&ledger->contended, span.start_ns, span.end_ns);
    contention->busy_ns = spans_overlap_ns(busy, span.start_ns, span.end_ns);
    double bytes = 0;
    array_each (share, &contention->shares)
        bytes += share->bytes;
    array_each (share, &contention->shares) {
        share->rate = share->bytes / (double)share->contended_ns;
        share->fraction = bytes > 0 ? share->bytes / bytes : NAN;
        share->alone_rate = flow_rate(&ledger->lanes[share->lane].alone);
    }
    array_sort(&contention->shares, compare_shares);
}

static span_set find_contended(const struct timeline *timeline, const struct candidate *candidate)
{
    struct crowd crowd = {0};
    array_each (demand, &candidate->demands)
        crowd_add(&crowd, demand->lane, demand->ready_ns, timeline->ops.items[demand->op].end_ns);
    span_set contended = spans_intersect(&crowd.spans, &timeline->window);
    array_free(&crowd.spans);
    return contended;
}

/* False if nobody met on the link. The demands come in the order of their starts. */
static bool measure_link(const struct timeline *timeline, struct candidate *candidate,
                         struct shared_link *link)
{
    size_t count = candidate->demands.count;
    struct demand *by_start = memory_copy(candidate->demands.items, count, sizeof *by_start);
    array_sort(&candidate->demands, compare_demands);
    link->contended = find_contended(timeline, candidate);
    if (!link->contended.count) {
        array_free(&link->contended);
        free(by_start);
        return false;
    }
    split_into_stretches(link);
    struct ledger ledger = {
        .timeline = timeline,
        .link = link,
        .contended = span_clock_new(&link->contended),
        .lanes = memory_zeroed(timeline->catalog->lanes.count, sizeof *ledger.lanes),
    };
    span_set running = {0};
    for (size_t i = 0; i < count; i++) {
        const struct op *op = &timeline->ops.items[by_start[i].op];
        spans_append(&running, op->start_ns, op->end_ns);
        if (op_has_rate(op) && !span_clock_between(&ledger.contended, op->start_ns, op->end_ns))
            flow_add(&ledger.lanes[by_start[i].lane].alone, op);
    }
    span_set busy = spans_intersect(&running, &link->contended);
    credit_all(&ledger, candidate);
    settle(&ledger, &busy, &link->whole);
    array_each (stretch, &link->stretches)
        settle(&ledger, &busy, stretch);

    array_free(&busy);
    array_free(&running);
    map_free(&ledger.shares);
    free(ledger.lanes);
    span_clock_free(&ledger.contended);
    free(by_start);
    return true;
}

/* The first pass finds the links with several users; only theirs are worth collecting. */
static void visit(const struct model *model, struct candidate *candidate, uint32_t user,
                  struct demand demand, bool collect)
{
    if (!collect) {
        if (candidate->first_user == NONE)
            candidate->first_user = user;
        candidate->has_several_users |= user != candidate->first_user;
    } else if (candidate->has_several_users) {
        demand.ready_ns = model_ready_ns(model, demand.op);
        array_push(&candidate->demands, demand);
    }
}

/* Candidates are each GPU's two directions, and then the upstream ports. */
static void visit_copies(const struct model *model, struct candidate *candidates, bool collect)
{
    const struct timeline *timeline = model->timeline;
    const struct links *links = &model->links;
    struct candidate *ports = candidates + timeline->catalog->gpus.count * DIRECTION_COUNT;
    for (uint32_t i = 0; i < timeline->ops.count; i++) {
        const struct op *op = &timeline->ops.items[i];
        if (!op_crosses_host_link(op) || (op->flags & OP_UNFINISHED))
            continue;
        struct demand demand = {.op = i, .lane = timeline_lane(timeline, op)};
        uint32_t gpu = timeline_gpu(timeline, op);
        uint32_t port = links->of_gpu[gpu][op_direction(op)].upstream;
        visit(model, &candidates[gpu * DIRECTION_COUNT + op_direction(op)], demand.lane, demand,
              collect);
        if (port != NONE)
            visit(model, &ports[port], gpu, demand, collect);
    }
}

void sharing_measure(const struct model *model, struct sharing *sharing)
{
    const struct timeline *timeline = model->timeline;
    const struct links *links = &model->links;
    *sharing = (struct sharing){0};
    if (timeline->catalog->lanes.count < 2)
        return;
    uint32_t own_links = (uint32_t)timeline->catalog->gpus.count * DIRECTION_COUNT;
    size_t count = own_links + links->upstreams.count;
    struct candidate *candidates = memory_zeroed(count, sizeof *candidates);
    for (size_t i = 0; i < count; i++)
        candidates[i].first_user = NONE;
    visit_copies(model, candidates, false);
    visit_copies(model, candidates, true);
    for (uint32_t i = 0; i < count; i++) {
        struct shared_link link = {
            .gpu = i / DIRECTION_COUNT, .upstream = NONE, .direction = i % DIRECTION_COUNT};
        if (i >= own_links)
            link =
                (struct shared_link){.gpu = NONE,
                                     .upstream = i - own_links,
                                     .direction = links->upstreams.items[i - own_links].direction};
        if (candidates[i].demands.count && measure_link(timeline, &candidates[i], &link))
            array_push(&sharing->links, link);
        array_free(&candidates[i].demands);
    }
    free(candidates);
}

void sharing_free(struct sharing *sharing)
{
    array_each (link, &sharing->links) {
        array_each (stretch, &link->stretches)
            array_free(&stretch->shares);
        array_free(&link->stretches);
        array_free(&link->whole.shares);
        array_free(&link->contended);
    }
    array_free(&sharing->links);
}
