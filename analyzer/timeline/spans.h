/* Interval arithmetic. A set of spans is sorted, and its spans neither overlap nor touch. */
#ifndef CUTLINE_SPANS_H
#define CUTLINE_SPANS_H

#include <stdbool.h>

#include "base/array.h"

struct span {
    int64_t start_ns, end_ns;
};

/* What span_widen() starts from. */
#define SPAN_NOTHING ((struct span){INT64_MAX, INT64_MIN})

static inline void span_widen(struct span *span, int64_t start_ns, int64_t end_ns)
{
    *span = (struct span){min_ns(span->start_ns, start_ns), max_ns(span->end_ns, end_ns)};
}

/* False if the times are both zero, reversed, or so large that sums of them could overflow. */
static inline bool span_is_timed(struct span span)
{
    const int64_t limit_ns = (INT64_C(1) << 62) - (INT64_C(1) << 56);
    return (span.start_ns || span.end_ns) && -limit_ns <= span.start_ns &&
           span.start_ns <= span.end_ns && span.end_ns <= limit_ns;
}

/* Released with array_free(). */
typedef ARRAY(struct span) span_set;

/* Adds a span that starts no earlier than the last one added, merging as needed. An empty
 * span adds nothing. */
void spans_append(span_set *set, int64_t start_ns, int64_t end_ns);

/* Makes a set of spans that were pushed in any order. */
void spans_normalize(span_set *set);

int64_t spans_total_ns(const span_set *set);

/* The index of the first span that ends after `at_ns`, or else the count. */
size_t spans_first_ending_after(const span_set *set, int64_t at_ns);

/* How much of [start_ns, end_ns) the set covers: a binary search, then the spans touched. */
int64_t spans_overlap_ns(const span_set *set, int64_t start_ns, int64_t end_ns);

/* Whether the set covers any of [start_ns, end_ns), or start_ns itself if that is empty. */
bool spans_touch(const span_set *set, int64_t start_ns, int64_t end_ns);

bool spans_contain(const span_set *set, int64_t at_ns);

/* Each returns a new set. */
span_set spans_union(const span_set *a, const span_set *b);
span_set spans_intersect(const span_set *a, const span_set *b);
span_set spans_subtract(const span_set *a, const span_set *b);

#endif
