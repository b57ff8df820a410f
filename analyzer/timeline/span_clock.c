#include "timeline/span_clock.h"

struct span_clock span_clock_new(const span_set *set)
{
    int64_t *before_ns = memory_zeroed(set->count + 1, sizeof *before_ns);
    for (size_t i = 0; i < set->count; i++)
        before_ns[i + 1] = before_ns[i] + set->items[i].end_ns - set->items[i].start_ns;
    return (struct span_clock){set, before_ns};
}

void span_clock_free(struct span_clock *clock)
{
    free(clock->before_ns);
}
