/* Collects records, and puts them in order. */
#include "timeline/timeline.h"

#include <string.h>

#include "base/parallel.h"
#include "base/sort.h"
#include "timeline/stages.h"

/* A timeline, with what only filling it needs. */
struct intake {
    struct timeline timeline;
    struct sink sink;
    bool is_tidy;
    struct span extent; /* once it is */
};

static struct timeline *timeline_of(struct sink *sink)
{
    return (struct timeline *)((char *)sink - offsetof(struct intake, sink));
}

static void take_call(struct sink *sink, const struct call *call)
{
    array_push(&timeline_of(sink)->calls, *call);
}

static void take_detail(struct sink *sink, const struct call_detail *detail)
{
    array_push(&timeline_of(sink)->details, *detail);
}

static void take_op(struct sink *sink, const struct op *op)
{
    array_push(&timeline_of(sink)->ops, *op);
}

static void take_range(struct sink *sink, const struct range *range)
{
    array_push(&timeline_of(sink)->ranges, *range);
}

struct timeline *timeline_new(void)
{
    struct intake *intake = memory_zeroed(1, sizeof *intake);
    intake->timeline.catalog = catalog_new();
    intake->timeline.selection = SELECT_ALL;
    intake->sink =
        (struct sink){intake->timeline.catalog, take_call, take_detail, take_op, take_range};
    return &intake->timeline;
}

struct sink *timeline_sink(struct timeline *timeline)
{
    return &((struct intake *)timeline)->sink;
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    catalog_free(timeline->catalog);
    array_free(&timeline->calls);
    array_free(&timeline->details);
    array_free(&timeline->detail_landmarks);
    array_free(&timeline->ops);
    array_free(&timeline->ranges);
    array_free(&timeline->window);
    free(timeline);
}

/* The ties below are broken on content, so the order in which records arrived never shows. */

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    /* With a coarse clock, a call of no length came before a longer one, and not inside it. */
    int order = COMPARE(a->end_ns > a->start_ns, b->end_ns > b->start_ns);
    order = order ? order : COMPARE(b->end_ns, a->end_ns);
    order = order ? order : COMPARE(a->correlation, b->correlation);
    order = order ? order : COMPARE(a->flags & CALL_DRIVER, b->flags & CALL_DRIVER);
    order = order ? order : COMPARE(a->thread, b->thread);
    return order ? order : COMPARE(a->name, b->name);
}

static int compare_ops(const void *left, const void *right)
{
    const struct op *a = left, *b = right;
    int order = COMPARE(a->end_ns, b->end_ns);
    order = order ? order : COMPARE(a->correlation, b->correlation);
    order = order ? order : COMPARE(a->stream, b->stream);
    order = order ? order : COMPARE(a->kind, b->kind);
    return order ? order : COMPARE(a->bytes, b->bytes);
}

static int compare_ranges(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    int order = COMPARE(b->end_ns, a->end_ns);
    order = order ? order : COMPARE(a->kind, b->kind);
    order = order ? order : COMPARE(a->thread, b->thread);
    return order ? order : COMPARE(a->name, b->name);
}

static size_t timed_records(const struct timeline *timeline)
{
    return timeline->calls.count + timeline->ops.count + timeline->ranges.count;
}

static bool is_possible(int64_t start_ns, int64_t end_ns, struct span bounds)
{
    return span_is_timed((struct span){start_ns, end_ns}) && bounds.start_ns <= start_ns &&
           end_ns <= bounds.end_ns;
}

/* Where real records can lie: around the median of a sample, which garbage does not move. */
static struct span possible_times(const struct timeline *timeline)
{
    enum {
        SAMPLES = 64
    };
    ARRAY(int64_t) ends = {0};
    for (size_t i = 0; i < timeline->calls.count; i += timeline->calls.count / SAMPLES + 1) {
        const struct call *call = &timeline->calls.items[i];
        if (span_is_timed((struct span){call->start_ns, call->end_ns}))
            array_push(&ends, call->end_ns);
    }
    for (size_t i = 0; i < timeline->ops.count; i += timeline->ops.count / SAMPLES + 1) {
        const struct op *op = &timeline->ops.items[i];
        if (span_is_timed((struct span){op->start_ns, op->end_ns}))
            array_push(&ends, op->end_ns);
    }
    for (size_t i = 0; i < timeline->ranges.count && ends.count == 0; i++) {
        const struct range *range = &timeline->ranges.items[i];
        if (span_is_timed((struct span){range->start_ns, range->end_ns}))
            array_push(&ends, range->end_ns);
    }
    array_sort_by_key(&ends, NULL);
    int64_t median_ns = ends.count ? ends.items[(ends.count - 1) / 2] : 0;
    array_free(&ends);
    return (struct span){median_ns - MAX_REACH_NS, median_ns + MAX_REACH_NS};
}

/* Calls are about half of the records, so they get a thread to themselves. */
struct tidying {
    struct timeline *timeline;
    struct span possible;
    struct span of_calls, of_others; /* extents */
};

/* Whether a record is possible. If so, it widens the extent. */
static bool admit(struct span possible, struct span *extent, int64_t start_ns, int64_t end_ns)
{
    if (!is_possible(start_ns, end_ns, possible))
        return false;
    span_widen(extent, start_ns, end_ns);
    return true;
}

static void tidy_calls(void *context)
{
    struct tidying *tidying = context;
    struct timeline *timeline = tidying->timeline;
    struct span possible = tidying->possible, extent = SPAN_NOTHING;
    array_keep(call, &timeline->calls, admit(possible, &extent, call->start_ns, call->end_ns));
    array_sort_by_key(&timeline->calls, compare_calls);
    tidying->of_calls = extent;
}

static void tidy_others(void *context)
{
    struct tidying *tidying = context;
    struct timeline *timeline = tidying->timeline;
    struct span possible = tidying->possible, extent = SPAN_NOTHING, ignored = SPAN_NOTHING;
    array_keep(op, &timeline->ops, admit(possible, &extent, op->start_ns, op->end_ns));
    array_sort_by_key(&timeline->ops, compare_ops);
    array_keep(range, &timeline->ranges,
               admit(possible, range->kind == RANGE_TRACING ? &ignored : &extent, range->start_ns,
                     range->end_ns));
    array_sort_by_key(&timeline->ranges, compare_ranges);
    tidying->of_others = extent;
}

bool timeline_tidy(struct timeline *timeline, struct error *err)
{
    size_t count = timed_records(timeline);
    if (count > MAX_RECORDS)
        return refuse_many_records(err);
    struct tidying tidying = {.timeline = timeline, .possible = possible_times(timeline)};
    parallel_both(&tidying, tidy_others, tidy_calls);
    if (timed_records(timeline) < count)
        catalog_note(timeline->catalog, NOTE_SKIPPED, NONE, count - timed_records(timeline),
                     "their times are zero, reversed or out of range");
    array_each (note, &timeline->catalog->notes)
        if (!is_possible(note->start_ns, note->end_ns, tidying.possible))
            note->start_ns = note->end_ns = 0;
    struct intake *intake = (struct intake *)timeline;
    intake->extent = tidying.of_calls;
    span_widen(&intake->extent, tidying.of_others.start_ns, tidying.of_others.end_ns);
    intake->is_tidy = true;
    return true;
}

struct span timeline_extent(const struct timeline *timeline)
{
    struct span extent = ((const struct intake *)timeline)->extent;
    return extent.start_ns <= extent.end_ns ? extent : (struct span){0, 0};
}

/* From the start of the whole trace to its end, though the reader may have skipped some of it. */
static struct span whole_extent(const struct timeline *timeline)
{
    const struct outline *outline = &timeline->catalog->outline;
    if (!outline->length_ns)
        return timeline_extent(timeline);
    return (struct span){outline->zero_ns, outline->zero_ns + outline->length_ns};
}

static void move_calls_to_zero(void *context)
{
    struct timeline *timeline = context;
    int64_t zero_ns = whole_extent(timeline).start_ns;
    array_each (call, &timeline->calls) {
        call->start_ns -= zero_ns;
        call->end_ns -= zero_ns;
    }
}

static void move_others_to_zero(void *context)
{
    struct timeline *timeline = context;
    struct span extent = whole_extent(timeline);
    int64_t zero_ns = extent.start_ns;
    array_each (op, &timeline->ops) {
        op->start_ns -= zero_ns;
        op->end_ns -= zero_ns;
    }
    array_each (range, &timeline->ranges) {
        range->start_ns = max_ns(range->start_ns, zero_ns) - zero_ns;
        range->end_ns = min_ns(range->end_ns, extent.end_ns) - zero_ns;
    }
    array_keep(range, &timeline->ranges, range->start_ns <= range->end_ns);
    array_sort_by_key(&timeline->ranges, compare_ranges); /* those that were cut to start at 0 */
    struct catalog *catalog = timeline->catalog;
    array_each (note, &catalog->notes)
        if (note->start_ns || note->end_ns) {
            note->start_ns -= zero_ns;
            note->end_ns -= zero_ns;
        }
    if (catalog->epoch_ns && __builtin_add_overflow(catalog->epoch_ns, zero_ns, &catalog->epoch_ns))
        catalog->epoch_ns = 0;
}

bool timeline_finish(struct timeline *timeline, const struct selection *selection,
                     struct error *err)
{
    if (!((struct intake *)timeline)->is_tidy && !timeline_tidy(timeline, err))
        return false;
    catalog_drop_name_index(timeline->catalog);
    const struct outline *outline = &timeline->catalog->outline;
    struct span extent = whole_extent(timeline);
    parallel_both(timeline, move_calls_to_zero, move_others_to_zero);
    timeline_link(timeline);
    timeline->phases = outline->length_ns
                           ? (struct phases){outline->work_start_ns, outline->work_end_ns}
                           : phases_find(timeline);
    if (!timeline_crop(timeline, selection, extent.end_ns - extent.start_ns, err))
        return false;
    for (size_t i = 0; i < timeline->details.count; i++)
        landmarks_add(&timeline->detail_landmarks, timeline->details.items[i].call, i);
    return true;
}

const struct call_detail *timeline_detail(const struct timeline *timeline, uint32_t call)
{
    if (call == NONE || !(timeline->calls.items[call].flags & CALL_HAS_DETAIL))
        return NULL;
    size_t at;
    LANDMARKS_FIND(at, &timeline->detail_landmarks, &timeline->details, call, call);
    return &timeline->details.items[at];
}
