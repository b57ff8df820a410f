/* One run in memory, cropped to the window that the user selected. Immutable once built, so
 * threads may share it.
 *
 * Time 0 is the start of the whole trace. Records that touch the window are kept whole, so a
 * measure of time intersects them with `window`, and a count skips OP_BACKGROUND. */
#ifndef CUTLINE_TIMELINE_H
#define CUTLINE_TIMELINE_H

#include "base/landmarks.h"
#include "timeline/api.h"
#include "timeline/phases.h"
#include "timeline/records.h"
#include "timeline/spans.h"

/* What --range, --from, --to and --gpu-id ask for. They combine by intersection. */
struct selection {
    const char *range; /* NULL for none */
    int64_t from_ns;
    int64_t to_ns;  /* INT64_MAX for the end */
    int32_t gpu_id; /* -1 for all */
};

#define SELECT_ALL ((struct selection){NULL, 0, INT64_MAX, -1})

/* Whether it leaves out any of the trace's time. */
static inline bool selection_narrows(const struct selection *selection)
{
    return selection->range || selection->from_ns > 0 || selection->to_ns < INT64_MAX;
}

/* Whether --range, which must be given, means this name. "Step" also means "Step#12". */
bool selection_names(const struct selection *selection, const char *range_name);

#define MAX_RECORDS 500000000

/* Returns false. */
static inline bool refuse_many_records(struct error *err)
{
    return error_set(err, "more than %d million records, which is the limit",
                     MAX_RECORDS / 1000000);
}

/* A record further than this (104 days) from the middle of the trace has a garbled time. */
#define MAX_REACH_NS (INT64_C(1) << 53)

struct timeline {
    struct catalog *catalog;
    ARRAY(struct call) calls;          /* by start; an enclosing call before those nested in it */
    ARRAY(struct call_detail) details; /* by call, at most one each, on outermost calls */
    ARRAY(struct op) ops;              /* by start */
    ARRAY(struct range) ranges;        /* by start; an enclosing range first */

    /* With --range: each instance, extended to the end of the operations issued inside it. With no
     * selection: from the first record to the last. */
    span_set window;
    int64_t wall_ns; /* the window's total */
    struct selection selection;
    struct phases phases; /* found before cropping */
    landmark_list detail_landmarks;
};

/* An empty timeline, and the sink that fills it and its catalog. */
struct timeline *timeline_new(void);
struct sink *timeline_sink(struct timeline *timeline);

/* The first half of timeline_finish(), for records that are only passed on: counts and drops
 * those with impossible times, and sorts the rest. No record may follow. */
bool timeline_tidy(struct timeline *timeline, struct error *err);

/* From the program's first record to its last, as tidied: the profiler's own start and exit are
 * left out. */
struct span timeline_extent(const struct timeline *timeline);

/* Sorts and links the records, counts and drops those with impossible times, finds the phases and
 * crops. Fails if the selection matches nothing. */
bool timeline_finish(struct timeline *timeline, const struct selection *selection,
                     struct error *err);

/* Accepts NULL. */
void timeline_free(struct timeline *timeline);

/* NULL if the call has none. */
const struct call_detail *timeline_detail(const struct timeline *timeline, uint32_t call);

static inline uint32_t timeline_lane(const struct timeline *timeline, const struct op *op)
{
    return timeline->catalog->streams.items[op->stream].lane;
}

static inline uint32_t timeline_gpu(const struct timeline *timeline, const struct op *op)
{
    return catalog_lane_of(timeline->catalog, op->stream)->gpu;
}

/* False for what --gpu-id leaves out, which is kept only because the rest depends on it. */
static inline bool timeline_shows(const struct timeline *timeline, const struct op *op)
{
    int32_t gpu_id = timeline->selection.gpu_id;
    return gpu_id < 0 || !(op->flags & OP_BACKGROUND) ||
           timeline->catalog->gpus.items[timeline_gpu(timeline, op)].id == gpu_id;
}

static inline uint32_t timeline_process(const struct timeline *timeline, const struct call *call)
{
    return timeline->catalog->threads.items[call->thread].process;
}

#endif
