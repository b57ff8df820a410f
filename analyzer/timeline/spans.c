#include "timeline/spans.h"

#include "base/search.h"
#include "base/sort.h"

void spans_append(span_set *set, int64_t start_ns, int64_t end_ns)
{
    if (end_ns <= start_ns)
        return;
    if (set->count && start_ns <= array_last(set)->end_ns)
        array_last(set)->end_ns = max_ns(array_last(set)->end_ns, end_ns);
    else
        array_push(set, (struct span){start_ns, end_ns});
}

void spans_normalize(span_set *set)
{
    array_sort_by_key(set, NULL);
    size_t count = set->count;
    set->count = 0;
    /* Appending never overtakes reading, so this works in place. */
    for (size_t i = 0; i < count; i++)
        spans_append(set, set->items[i].start_ns, set->items[i].end_ns);
}

int64_t spans_total_ns(const span_set *set)
{
    int64_t total_ns = 0;
    array_each (span, set)
        total_ns += span->end_ns - span->start_ns;
    return total_ns;
}

size_t spans_first_ending_after(const span_set *set, int64_t at_ns)
{
    size_t i;
    SEARCH_FIRST(i, set->count, set->items[i].end_ns <= at_ns);
    return i;
}

int64_t spans_overlap_ns(const span_set *set, int64_t start_ns, int64_t end_ns)
{
    int64_t total_ns = 0;
    for (size_t i = spans_first_ending_after(set, start_ns);
         start_ns < end_ns && i < set->count && set->items[i].start_ns < end_ns; i++)
        total_ns += min_ns(set->items[i].end_ns, end_ns) - max_ns(set->items[i].start_ns, start_ns);
    return total_ns;
}

bool spans_touch(const span_set *set, int64_t start_ns, int64_t end_ns)
{
    size_t at = spans_first_ending_after(set, start_ns);
    return at < set->count &&
           (set->items[at].start_ns < end_ns || set->items[at].start_ns <= start_ns);
}

bool spans_contain(const span_set *set, int64_t at_ns)
{
    return spans_touch(set, at_ns, at_ns);
}

span_set spans_union(const span_set *a, const span_set *b)
{
    span_set out = {0};
    for (size_t i = 0, j = 0; i < a->count || j < b->count;) {
        bool from_a =
            j == b->count || (i < a->count && a->items[i].start_ns < b->items[j].start_ns);
        const struct span *next = from_a ? &a->items[i++] : &b->items[j++];
        spans_append(&out, next->start_ns, next->end_ns);
    }
    return out;
}

span_set spans_intersect(const span_set *a, const span_set *b)
{
    span_set out = {0};
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct span *x = &a->items[i], *y = &b->items[j];
        spans_append(&out, max_ns(x->start_ns, y->start_ns), min_ns(x->end_ns, y->end_ns));
        if (x->end_ns < y->end_ns)
            i++;
        else
            j++;
    }
    return out;
}

span_set spans_subtract(const span_set *a, const span_set *b)
{
    span_set out = {0};
    array_each (span, a) {
        int64_t from_ns = span->start_ns;
        for (size_t j = spans_first_ending_after(b, from_ns);
             j < b->count && b->items[j].start_ns < span->end_ns; j++) {
            spans_append(&out, from_ns, b->items[j].start_ns);
            from_ns = b->items[j].end_ns;
        }
        spans_append(&out, from_ns, span->end_ns);
    }
    return out;
}
