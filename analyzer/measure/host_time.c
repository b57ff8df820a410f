#include "measure/host_time.h"

#include "base/search.h"
#include "replay/model.h"
#include "timeline/span_clock.h"

/* How far back the operation that another one waited for is looked for. */
enum {
    BLOCKER_SEARCH_OPS = 4096
};

/* A shorter gap between calls is the thread's own, whatever other threads were doing. */
#define JOIN_GAP_NS 10000000

struct host_thread {
    ARRAY(uint32_t) steps;
    span_set tracing;
    uint32_t process;
    uint32_t next_in_process; /* or NONE */
};

struct host_time {
    const struct model *model;
    const struct graph *graph;
    const struct timeline *timeline;
    struct span_clock window;
    struct host_thread *threads;
    uint32_t *first_thread; /* by process, or NONE */
    span_set *setting_up;   /* by process: calls that initialize, load or allocate */
};

/* Where a walk over one thread's time puts it. */
struct tally {
    struct delays *delays;
    span_set *sets; /* by delay; if not NULL, the time goes here instead, for a union */
    struct span limits;
};

static bool sets_up(const struct model *model, uint32_t step)
{
    struct call_split split = model_split_call(model, step);
    return split.driver_ns || split.context_ns || split.module_ns ||
           api_manages_memory(model_call(model, step)->kind);
}

static void add_step(struct host_time *host, struct host_thread *thread, uint32_t step)
{
    const struct call *call = model_call(host->model, step);
    array_push(&thread->steps, step);
    if (sets_up(host->model, step))
        array_push(&host->setting_up[thread->process], (struct span){call->start_ns, call->end_ns});
}

struct host_time *host_time_new(const struct model *model)
{
    const struct graph *graph = &model->graph;
    const struct timeline *timeline = graph->timeline;
    const struct catalog *catalog = timeline->catalog;
    struct host_time *host = memory_zeroed(1, sizeof *host);
    *host = (struct host_time){
        .model = model,
        .graph = graph,
        .timeline = timeline,
        .window = span_clock_new(&timeline->window),
        .threads = memory_zeroed(catalog->threads.count, sizeof *host->threads),
        .first_thread = indexes_new(catalog->processes.count),
        .setting_up = memory_zeroed(catalog->processes.count, sizeof(span_set)),
    };
    for (uint32_t thread = 0; thread < catalog->threads.count; thread++) {
        host->threads[thread].process = catalog->threads.items[thread].process;
        uint32_t *first = &host->first_thread[host->threads[thread].process];
        host->threads[thread].next_in_process = *first;
        *first = thread;
    }
    for (uint32_t step = 0; step < graph->steps.count; step++) {
        uint32_t thread = graph_thread(graph, &graph->steps.items[step]);
        if (thread != NONE)
            add_step(host, &host->threads[thread], step);
    }
    for (size_t process = 0; process < catalog->processes.count; process++)
        spans_normalize(&host->setting_up[process]);
    array_each (range, &timeline->ranges)
        if (range->kind == RANGE_TRACING)
            spans_append(&host->threads[range->thread].tracing, range->start_ns, range->end_ns);
    return host;
}

void host_time_free(struct host_time *host)
{
    if (!host)
        return;
    for (size_t thread = 0; thread < host->timeline->catalog->threads.count; thread++) {
        array_free(&host->threads[thread].steps);
        array_free(&host->threads[thread].tracing);
    }
    for (size_t process = 0; process < host->timeline->catalog->processes.count; process++)
        array_free(&host->setting_up[process]);
    free(host->setting_up);
    free(host->threads);
    free(host->first_thread);
    span_clock_free(&host->window);
    free(host);
}

/* Returns the part of it that counts. */
static int64_t add(const struct host_time *host, const struct tally *tally, enum delay delay,
                   int64_t start_ns, int64_t end_ns)
{
    start_ns = max_ns(start_ns, tally->limits.start_ns);
    end_ns = min_ns(end_ns, tally->limits.end_ns);
    int64_t ns = span_clock_between(&host->window, start_ns, end_ns);
    if (!tally->sets)
        tally->delays->ns[delay] += ns;
    else if (ns && delay != DELAY_HOST)
        array_push(&tally->sets[delay], (struct span){start_ns, end_ns});
    return ns;
}

static void note_standout(struct standout *longest, struct standout candidate)
{
    if (candidate.ns > longest->ns)
        *longest = candidate;
}

static enum delay own_delay(const struct call *call, const struct step *step)
{
    if (api_manages_memory(call->kind))
        return DELAY_ALLOCATION;
    return step->wait == WAIT_OWN ? DELAY_WAIT : DELAY_CALLS;
}

/* The trace gives the parts of a call but not their order, so they are laid out in a likely one. */
static void add_call(const struct host_time *host, const struct tally *tally, uint32_t index,
                     int64_t from_ns)
{
    const struct step *step = &host->graph->steps.items[index];
    const struct call *call = model_call(host->model, index);
    struct call_split split = model_split_call(host->model, index);
    const struct {
        enum delay delay;
        int64_t ns;
    } parts[] = {
        {DELAY_DRIVER, split.driver_ns},   {DELAY_CONTEXT, split.context_ns},
        {DELAY_TRACING, split.tracing_ns}, {DELAY_MODULE, split.module_ns},
        {DELAY_WAIT, split.wait_ns},       {own_delay(call, step), split.own_ns},
    };
    struct standout whole = {0, step->call, NONE};
    struct standout wait = {0, step->call, split.blocker};
    int64_t at_ns = call->start_ns;
    for (size_t i = 0; i < COUNT_OF(parts); at_ns += parts[i++].ns) {
        if (!parts[i].ns)
            continue;
        int64_t ns = add(host, tally, parts[i].delay, max_ns(at_ns, from_ns), at_ns + parts[i].ns);
        whole.ns += ns;
        wait.ns += parts[i].delay == DELAY_WAIT ? ns : 0;
    }
    note_standout(&tally->delays->longest_call, whole);
    note_standout(&tally->delays->longest_wait, wait);
}

/* The trace shows no joins. But a thread that is silent while others spend most of that time
 * setting CUDA up is far more likely waiting for them than computing. */
static bool add_join(const struct host_time *host, const struct tally *tally, uint32_t process,
                     struct span gap)
{
    if (tally->sets || gap.end_ns - gap.start_ns < JOIN_GAP_NS)
        return false;
    int64_t gap_ns = span_clock_between(&host->window, gap.start_ns, gap.end_ns);
    if (spans_overlap_ns(&host->setting_up[process], gap.start_ns, gap.end_ns) <= gap_ns / 2)
        return false; /* as most do, and without a walk over every thread */
    struct delays others = {0};
    host_time_of_process(host, process, gap, &others);
    int64_t setup_ns = 0;
    for (int delay = DELAY_DRIVER; delay <= DELAY_ALLOCATION; delay++)
        setup_ns += others.ns[delay];
    if (setup_ns <= gap_ns / 2)
        return false;
    for (int delay = 0; delay < DELAY_COUNT; delay++)
        tally->delays->ns[delay] += others.ns[delay];
    note_standout(&tally->delays->longest_call, others.longest_call);
    note_standout(&tally->delays->longest_wait, others.longest_wait);
    return true;
}

/* Time between calls is the program's own, unless the profiler took it. */
static void add_gap(const struct host_time *host, const struct tally *tally,
                    const struct host_thread *thread, int64_t start_ns, int64_t end_ns)
{
    if (add_join(host, tally, thread->process, (struct span){start_ns, end_ns}))
        return;
    const span_set *tracing = &thread->tracing;
    for (size_t i = spans_first_ending_after(tracing, start_ns);
         i < tracing->count && tracing->items[i].start_ns < end_ns; i++) {
        struct span taken = tracing->items[i];
        add(host, tally, DELAY_HOST, start_ns, taken.start_ns);
        add(host, tally, DELAY_TRACING, max_ns(start_ns, taken.start_ns),
            min_ns(end_ns, taken.end_ns));
        start_ns = taken.end_ns;
    }
    add(host, tally, DELAY_HOST, start_ns, end_ns);
}

static void walk_thread(const struct host_time *host, const struct host_thread *thread,
                        const struct tally *tally)
{
    int64_t at_ns = tally->limits.start_ns;
    size_t i;
    SEARCH_FIRST(i, thread->steps.count,
                 model_call(host->model, thread->steps.items[i])->end_ns <= at_ns);
    for (; i < thread->steps.count; i++) {
        const struct call *call = model_call(host->model, thread->steps.items[i]);
        if (call->start_ns >= tally->limits.end_ns)
            break;
        add_gap(host, tally, thread, at_ns, call->start_ns);
        add_call(host, tally, thread->steps.items[i], at_ns);
        at_ns = max_ns(at_ns, call->end_ns);
    }
    add_gap(host, tally, thread, at_ns, tally->limits.end_ns);
}

void host_time_of_process(const struct host_time *host, uint32_t process, struct span span,
                          struct delays *delays)
{
    span_set sets[DELAY_HOST] = {0};
    const struct tally tally = {delays, sets, span};
    for (uint32_t thread = host->first_thread[process]; thread != NONE;
         thread = host->threads[thread].next_in_process)
        if (host->threads[thread].steps.count)
            walk_thread(host, &host->threads[thread], &tally);

    span_set covered = {0};
    int64_t covered_ns = 0;
    for (int delay = 0; delay < DELAY_HOST; delay++) {
        spans_normalize(&sets[delay]);
        span_set wider = spans_union(&covered, &sets[delay]);
        int64_t wider_ns = 0;
        array_each (part, &wider)
            wider_ns += span_clock_between(&host->window, part->start_ns, part->end_ns);
        delays->ns[delay] += wider_ns - covered_ns;
        array_free(&covered);
        array_free(&sets[delay]);
        covered = wider;
        covered_ns = wider_ns;
    }
    array_free(&covered);
    delays->ns[DELAY_HOST] +=
        span_clock_between(&host->window, span.start_ns, span.end_ns) - covered_ns;
}

void host_time_of_thread(const struct host_time *host, uint32_t thread, struct span span,
                         struct delays *delays)
{
    const struct host_thread *self = &host->threads[thread];
    int64_t born_ns =
        self->steps.count ? model_call(host->model, self->steps.items[0])->start_ns : INT64_MAX;
    if (span.start_ns < born_ns) {
        struct span before = {span.start_ns, min_ns(born_ns, span.end_ns)};
        host_time_of_process(host, self->process, before, delays);
        span.start_ns = before.end_ns;
    }
    if (span.start_ns < span.end_ns)
        walk_thread(host, self, &(struct tally){delays, NULL, span});
}

int64_t host_time_issued_ns(const struct timeline *timeline, const struct op *op)
{
    if (op->call == NONE)
        return op->start_ns;
    return min_ns(op->start_ns, timeline->calls.items[op->call].end_ns);
}

static uint32_t op_ending_at(const struct timeline *timeline, uint32_t before, int64_t at_ns)
{
    for (uint32_t back = 1; back <= before && back <= BLOCKER_SEARCH_OPS; back++)
        if (timeline->ops.items[before - back].end_ns == at_ns)
            return before - back;
    return NONE;
}

void host_time_after_issue(const struct host_time *host, uint32_t op, int64_t from_ns,
                           struct delays *delays)
{
    const struct op *self = &host->timeline->ops.items[op];
    from_ns = max_ns(from_ns, host_time_issued_ns(host->timeline, self));
    int64_t ready_ns = model_ready_ns(host->model, op);
    const struct tally tally = {delays, NULL, {from_ns, self->start_ns}};
    int64_t wait_ns = add(host, &tally, DELAY_WAIT, from_ns, ready_ns);
    add(host, &tally, DELAY_CALLS, ready_ns, self->start_ns);
    if (wait_ns > delays->longest_wait.ns)
        delays->longest_wait =
            (struct standout){wait_ns, NONE, op_ending_at(host->timeline, op, ready_ns)};
}
