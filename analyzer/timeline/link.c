/* Turns correlation ids into indexes of calls. */
#include <string.h>

#include "base/parallel.h"
#include "base/sort.h"
#include "timeline/stages.h"

/* Calls by process and correlation id. A struct map would cost more than the calls themselves, so
 * this chains them by index. Ids rise with time, and neighbours stay neighbours in memory. */
struct call_index {
    struct timeline *timeline;
    uint32_t bucket_count;
    uint32_t *first; /* per bucket */
    uint32_t *next;  /* per call */
    uint32_t *outer; /* per nested call */
};

static uint32_t *bucket_of(const struct call_index *index, uint32_t process, uint32_t correlation)
{
    return &index->first[(correlation + process * UINT32_C(2654435761)) % index->bucket_count];
}

/* The outermost call around the first one with this id, or NONE. */
static uint32_t find_call(const struct call_index *index, uint32_t process, uint32_t correlation)
{
    for (uint32_t at = *bucket_of(index, process, correlation); at != NONE; at = index->next[at]) {
        const struct call *call = &index->timeline->calls.items[at];
        if (call->correlation == correlation && timeline_process(index->timeline, call) == process)
            return call->flags & CALL_NESTED ? index->outer[at] : at;
    }
    return NONE;
}

static void index_calls(struct call_index *index)
{
    struct timeline *timeline = index->timeline;
    const struct catalog *catalog = timeline->catalog;
    uint32_t *kinds = indexes_new(catalog->names.count);
    uint32_t *latest = indexes_new(catalog->threads.count); /* each thread's outermost call */
    uint32_t *highest_ids = memory_zeroed(catalog->processes.count, sizeof *highest_ids);
    for (uint32_t i = 0; i < timeline->calls.count; i++) {
        struct call *call = &timeline->calls.items[i];
        if (call->name != NONE && kinds[call->name] == NONE)
            kinds[call->name] = api_call_kind(catalog_text(catalog, call->name));
        call->kind = call->name == NONE ? CALL_OTHER : kinds[call->name];
        call->flags &= ~(CALL_NESTED | CALL_HAS_DETAIL);

        uint32_t outer = latest[call->thread];
        if (outer != NONE && call->start_ns < timeline->calls.items[outer].end_ns &&
            call->end_ns <= timeline->calls.items[outer].end_ns) {
            call->flags |= CALL_NESTED;
            index->outer[i] = outer;
        } else {
            latest[call->thread] = i;
        }

        uint32_t process = timeline_process(timeline, call);
        bool is_highest = call->correlation > highest_ids[process]; /* and so, new */
        if (is_highest)
            highest_ids[process] = call->correlation;
        if (is_highest ||
            (call->correlation && find_call(index, process, call->correlation) == NONE)) {
            uint32_t *bucket = bucket_of(index, process, call->correlation);
            index->next[i] = *bucket;
            *bucket = i;
        }
    }
    free(kinds);
    free(latest);
    free(highest_ids);
}

/* NONE is the largest index, so a known value wins, whichever detail came first. */
static uint32_t known(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static void merge_detail(struct call_detail *into, const struct call_detail *from)
{
    into->stream = known(into->stream, from->stream);
    into->lane = known(into->lane, from->lane);
    into->event = known(into->event, from->event);
    into->site = known(into->site, from->site);
    into->bytes = from->bytes > into->bytes ? from->bytes : into->bytes;
}

static void link_ops(void *context)
{
    const struct call_index *index = context;
    struct timeline *timeline = index->timeline;
    array_each (op, &timeline->ops) {
        uint32_t process = catalog_lane_of(timeline->catalog, op->stream)->process;
        op->call = find_call(index, process, op->correlation);
        op->flags &= ~OP_BACKGROUND;
        /* Not every source marks a graph's nodes. */
        if (op->call != NONE && timeline->calls.items[op->call].kind == CALL_GRAPH_LAUNCH &&
            !(op->flags & OP_WHOLE_GRAPH))
            op->flags |= OP_IN_GRAPH;
    }
}

static void link_details(void *context)
{
    const struct call_index *index = context;
    struct timeline *timeline = index->timeline;
    array_each (detail, &timeline->details) {
        detail->call = find_call(index, detail->process, detail->correlation);
        detail->process = 0; /* the sort's key spans both fields */
    }
    array_sort_by_key(&timeline->details, NULL);
}

static void merge_details(struct timeline *timeline)
{
    struct call_detail *merged = timeline->details.items;
    size_t count = 0;
    array_each (detail, &timeline->details) {
        if (detail->call == NONE)
            continue;
        struct call *call = &timeline->calls.items[detail->call];
        if (call->flags & CALL_HAS_DETAIL) {
            merge_detail(&merged[count - 1], detail);
            continue;
        }
        call->flags |= CALL_HAS_DETAIL;
        detail->process = timeline_process(timeline, call);
        merged[count++] = *detail;
    }
    timeline->details.count = count;
}

void timeline_link(struct timeline *timeline)
{
    size_t count = timeline->calls.count;
    struct call_index index = {
        .timeline = timeline,
        .bucket_count = count | 1,
        .first = indexes_new(count | 1),
        .next = memory_resize(NULL, count, sizeof *index.next),
        .outer = memory_resize(NULL, count, sizeof *index.outer),
    };
    index_calls(&index);
    parallel_both(&index, link_details, link_ops);
    merge_details(timeline);
    free(index.first);
    free(index.next);
    free(index.outer);
}
