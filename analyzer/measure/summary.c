#include "measure/summary.h"

#include <math.h>

#include "base/heap.h"
#include "base/median.h"
#include "replay/model.h"

/* Takes the records twice: to count them by name, and then to lay their durations side by side. */
struct tally {
    summaries summaries;
    uint32_t *by_name; /* indexes of summaries, or NONE; the last entry is for no name */
    size_t name_count;
    double *durations; /* NULL on the first pass */
    size_t *next;      /* by summary: where its next duration goes */
};

static struct tally tally_new(const struct catalog *catalog)
{
    return (struct tally){.by_name = indexes_new(catalog->names.count + 1),
                          .name_count = catalog->names.count};
}

static size_t tally_slot(const struct tally *tally, uint32_t name)
{
    return name == NONE ? tally->name_count : name;
}

static struct summary *tally_add(struct tally *tally, uint32_t name, int64_t duration_ns)
{
    uint32_t *slot = &tally->by_name[tally_slot(tally, name)];
    if (*slot >= tally->summaries.count) {
        *slot = (uint32_t)tally->summaries.count;
        array_push(&tally->summaries, (struct summary){.name = name, .min_ns = INT64_MAX});
    }
    struct summary *summary = &tally->summaries.items[*slot];
    if (tally->durations) {
        tally->durations[tally->next[*slot]++] = (double)duration_ns;
    } else {
        summary->count++;
        summary->total_ns += duration_ns;
        summary->min_ns = min_ns(summary->min_ns, duration_ns);
        summary->max_ns = max_ns(summary->max_ns, duration_ns);
    }
    return summary;
}

static void tally_second_pass(struct tally *tally)
{
    size_t total = 0;
    tally->next = memory_zeroed(tally->summaries.count, sizeof *tally->next);
    for (size_t i = 0; i < tally->summaries.count; i++) {
        tally->next[i] = total;
        total += tally->summaries.items[i].count;
    }
    tally->durations = memory_zeroed(total, sizeof *tally->durations);
}

static int compare_summaries(const void *left, const void *right)
{
    const struct summary *a = left;
    const struct summary *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
                                      : COMPARE(a->name, b->name);
}

static summaries tally_finish(struct tally *tally)
{
    double *durations = tally->durations;
    array_each (summary, &tally->summaries) {
        double mean = (double)summary->total_ns / (double)summary->count;
        double squares = 0;
        for (size_t i = 0; i < summary->count; i++)
            squares += (durations[i] - mean) * (durations[i] - mean);
        summary->deviation_ns =
            summary->count > 1 ? sqrt(squares / (double)(summary->count - 1)) : NAN;
        summary->median_ns = llround(median_of(durations, summary->count));
        durations += summary->count;
    }
    array_sort(&tally->summaries, compare_summaries);
    free(tally->by_name);
    free(tally->durations);
    free(tally->next);
    return tally->summaries;
}

static bool is_counted_kernel(const struct op *op)
{
    return op->kind == OP_KERNEL && !(op->flags & OP_BACKGROUND);
}

/* Marks the names of the `limit` longest kernels, in a table like tally->by_name. */
static bool *choose_kernels(const struct tally *tally, const struct timeline *timeline,
                            size_t limit, size_t *left_out)
{
    int64_t *totals_ns = memory_zeroed(tally->name_count + 1, sizeof *totals_ns);
    bool *chosen = memory_zeroed(tally->name_count + 1, sizeof *chosen);
    array_each (op, &timeline->ops) {
        if (!is_counted_kernel(op))
            continue;
        totals_ns[tally_slot(tally, op->name)] += op->end_ns - op->start_ns;
        chosen[tally_slot(tally, op->name)] = true;
    }
    min_heap longest = {0}; /* of equals, the last name comes out first */
    *left_out = 0;
    for (uint32_t slot = 0; slot <= tally->name_count; slot++) {
        if (chosen[slot])
            heap_push(&longest, totals_ns[slot], NONE - slot);
        if (longest.count > limit) {
            chosen[NONE - heap_pop(&longest).value] = false;
            ++*left_out;
        }
    }
    array_free(&longest);
    free(totals_ns);
    return chosen;
}

static void add_kernels(struct tally *tally, const struct timeline *timeline, const bool *chosen)
{
    array_each (op, &timeline->ops)
        if (is_counted_kernel(op) && chosen[tally_slot(tally, op->name)])
            tally_add(tally, op->name, op->end_ns - op->start_ns);
}

summaries summary_of_kernels(const struct timeline *timeline, size_t limit, size_t *left_out)
{
    struct tally tally = tally_new(timeline->catalog);
    bool *chosen = choose_kernels(&tally, timeline, limit, left_out);
    add_kernels(&tally, timeline, chosen);
    tally_second_pass(&tally);
    add_kernels(&tally, timeline, chosen);
    free(chosen);
    return tally_finish(&tally);
}

static void add_calls(struct tally *tally, const struct model *model)
{
    const struct graph *graph = &model->graph;
    for (uint32_t step = 0; step < graph->steps.count; step++) {
        if (graph->steps.items[step].call == NONE)
            continue;
        const struct call *call = &graph->timeline->calls.items[graph->steps.items[step].call];
        struct summary *summary = tally_add(tally, call->name, call->end_ns - call->start_ns);
        if (!tally->durations) {
            struct call_split split = model_split_call(model, step);
            summary->wait_ns += split.wait_ns;
            summary->tracing_ns += split.tracing_ns;
        }
    }
}

summaries summary_of_calls(const struct model *model)
{
    struct tally tally = tally_new(model->timeline->catalog);
    add_calls(&tally, model);
    tally_second_pass(&tally);
    add_calls(&tally, model);
    return tally_finish(&tally);
}
