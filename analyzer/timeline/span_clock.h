/* A clock that runs only during a set of spans, so that clipping to the set is a subtraction. */
#ifndef CUTLINE_SPAN_CLOCK_H
#define CUTLINE_SPAN_CLOCK_H

#include "base/search.h"
#include "timeline/spans.h"

struct span_clock {
    const span_set *set; /* borrowed */
    int64_t *before_ns;  /* by span: the total of those before it */
};

struct span_clock span_clock_new(const span_set *set);
void span_clock_free(struct span_clock *clock);

/* How much of the set lies before `at_ns`. */
static inline int64_t span_clock_read(const struct span_clock *clock, int64_t at_ns)
{
    const struct span *spans = clock->set->items;
    size_t i;
    SEARCH_FIRST(i, clock->set->count, spans[i].end_ns <= at_ns);
    if (i == clock->set->count || at_ns <= spans[i].start_ns)
        return clock->before_ns[i];
    return clock->before_ns[i] + at_ns - spans[i].start_ns;
}

/* 0 if the end is not after the start. */
static inline int64_t span_clock_between(const struct span_clock *clock, int64_t start_ns,
                                         int64_t end_ns)
{
    if (end_ns <= start_ns)
        return 0;
    return span_clock_read(clock, end_ns) - span_clock_read(clock, start_ns);
}

#endif
