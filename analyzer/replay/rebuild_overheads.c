/* Finds the time that went to the profiler and to initialization, wherever it hid. What a trace
 * records of these is used first; what it does not is told from long calls in telling places. */
#include <math.h>

#include "replay/rebuild.h"

/* Where spans of several sorts overlap, the earlier sort has the time. */
enum sort {
    SORT_TRACING,
    SORT_DRIVER,
    SORT_CONTEXT,
    SORT_MODULE,
    SORT_COUNT,
};

enum {
    NOTABLE_NS = 1000000, /* less is an ordinary call that found its work done */
    HIDDEN_NS = 50000000, /* no ordinary call takes this long by itself */
    SLOW_FIRST_LAUNCH_NS = 10000000,
    USUAL_CONTEXT_NS = 200000000,
};

/* Measured on an H100, under this collector and Nsight Systems alike. */
#define CALL_TRACING_NS 1200
#define COPY_TRACING_NS 1300
/* Under the PyTorch profiler, on the same machine. */
#define OPERATOR_TRACING_NS 3000

struct owner_spans {
    span_set of[SORT_COUNT];
    span_set any;
    size_t next; /* in `any` */
    ARRAY(int64_t) operator_starts_ns;
    size_t next_operator;
};

struct process_state {
    span_set tracing;     /* that the trace ties to no thread */
    span_set contexts;    /* being created, on any thread */
    span_set allocations; /* long ones, likewise */
    int64_t last_lane_start_ns;
    int missing_contexts;
    bool has_context;
};

struct finder {
    struct model *model;
    struct owner_spans *threads;
    struct process_state *processes;
};

static void add_span(struct finder *finder, uint32_t thread, enum sort sort, struct span span)
{
    const struct thread *info = &finder->model->timeline->catalog->threads.items[thread];
    struct process_state *process = &finder->processes[info->process];
    array_push(&finder->threads[thread].of[sort], span);
    array_push(&finder->threads[thread].any, span);
    if (sort == SORT_TRACING && info->tid == 0)
        array_push(&process->tracing, span);
    if (sort == SORT_CONTEXT)
        array_push(&process->contexts, span);
}

static void collect_spans(struct finder *finder)
{
    const struct timeline *timeline = finder->model->timeline;
    array_each (range, &timeline->ranges) {
        struct span span = {range->start_ns, range->end_ns};
        if (range->kind == RANGE_TRACING)
            add_span(finder, range->thread, SORT_TRACING, span);
        else if (range->kind == RANGE_MODULE_LOAD || range->kind == RANGE_JIT)
            add_span(finder, range->thread, SORT_MODULE, span);
        else if (range->kind == RANGE_OPERATOR && timeline->catalog->origin == ORIGIN_RECORDED)
            array_push(&finder->threads[range->thread].operator_starts_ns, range->start_ns);
    }
    array_each (call, &timeline->calls) {
        struct span span = {call->start_ns, call->end_ns};
        if (call->kind == CALL_INIT)
            add_span(finder, call->thread, SORT_DRIVER, span);
        else if (api_allocates(call->kind) && span.end_ns - span.start_ns > HIDDEN_NS)
            array_push(&finder->processes[timeline_process(timeline, call)].allocations, span);
        else if (call->kind == CALL_MODULE)
            add_span(finder, call->thread, SORT_MODULE, span);
        else if (call->kind == CALL_CONTEXT && span.end_ns - span.start_ns > NOTABLE_NS)
            add_span(finder, call->thread, SORT_CONTEXT, span);
    }
}

static void separate_sorts(struct finder *finder, uint32_t thread)
{
    struct owner_spans *spans = &finder->threads[thread];
    spans_normalize(&spans->any);
    for (size_t sort = 0; sort < SORT_COUNT; sort++) {
        spans_normalize(&spans->of[sort]);
        if (sort == SORT_CONTEXT) {
            uint32_t process = finder->model->timeline->catalog->threads.items[thread].process;
            finder->processes[process].missing_contexts -= (int)spans->of[sort].count;
        }
        for (size_t earlier = 0; earlier < sort && spans->of[sort].count; earlier++) {
            span_set rest = spans_subtract(&spans->of[sort], &spans->of[earlier]);
            array_free(&spans->of[sort]);
            spans->of[sort] = rest;
        }
    }
}

static void describe_processes(struct finder *finder)
{
    const struct timeline *timeline = finder->model->timeline;
    const struct catalog *catalog = timeline->catalog;
    bool *started = memory_zeroed(catalog->lanes.count, sizeof *started);
    array_each (op, &timeline->ops) {
        uint32_t lane = timeline_lane(timeline, op);
        if (!started[lane]) {
            struct process_state *process = &finder->processes[catalog->lanes.items[lane].process];
            started[lane] = true;
            process->missing_contexts++;
            process->last_lane_start_ns = op->start_ns;
        }
    }
    free(started);
    for (size_t i = 0; i < catalog->processes.count; i++) {
        spans_normalize(&finder->processes[i].tracing);
        spans_normalize(&finder->processes[i].contexts);
        spans_normalize(&finder->processes[i].allocations);
    }
}

static float covered(const struct model *model, const span_set *set, int64_t start_ns,
                     int64_t end_ns)
{
    const span_set *window = &model->timeline->window;
    start_ns = max_ns(start_ns, window->items[0].start_ns);
    end_ns = min_ns(end_ns, array_last(window)->end_ns);
    return start_ns < end_ns ? (float)spans_overlap_ns(set, start_ns, end_ns) : 0;
}

static void read_spans(struct finder *finder, const struct call *call, struct overhead *found)
{
    const struct model *model = finder->model;
    struct owner_spans *spans = &finder->threads[call->thread];
    int64_t gap_start_ns = call->start_ns - (int64_t)model->graph.steps.items[found->step].gap_ns;
    while (spans->next < spans->any.count && spans->any.items[spans->next].end_ns <= gap_start_ns)
        spans->next++;
    if (spans->next == spans->any.count || spans->any.items[spans->next].start_ns >= call->end_ns)
        return;
    found->gap_tracing_ns = covered(model, &spans->of[SORT_TRACING], gap_start_ns, call->start_ns);
    float *parts[] = {&found->tracing_ns, &found->driver_ns, &found->context_ns, &found->module_ns};
    for (size_t sort = 0; sort < SORT_COUNT; sort++)
        *parts[sort] = covered(model, &spans->of[sort], call->start_ns, call->end_ns);
}

/* A framework's profiler records each operator, and that lengthens the host code between calls. */
static void charge_operators(struct finder *finder, const struct call *call, struct overhead *found)
{
    struct owner_spans *spans = &finder->threads[call->thread];
    const int64_t *starts_ns = spans->operator_starts_ns.items;
    float gap_ns = finder->model->graph.steps.items[found->step].gap_ns, cost_ns = 0;
    for (; spans->next_operator < spans->operator_starts_ns.count &&
           starts_ns[spans->next_operator] < call->start_ns;
         spans->next_operator++)
        if (starts_ns[spans->next_operator] >= call->start_ns - (int64_t)gap_ns)
            cost_ns += OPERATOR_TRACING_NS;
    found->gap_tracing_ns += fminf(cost_ns, fmaxf(0, gap_ns - found->gap_tracing_ns) / 2);
}

/* Without driver calls in the trace, a context shows only as a long call before its lane's work. */
static bool hides_context(const struct finder *finder, const struct process_state *process,
                          const struct call *call)
{
    const struct timeline *timeline = finder->model->timeline;
    bool narrowed = selection_narrows(&timeline->selection);
    bool early = phases_at(&timeline->phases, call->start_ns) == PHASE_STARTUP || !narrowed;
    if (process->missing_contexts <= 0 || call->start_ns > process->last_lane_start_ns || !early)
        return false;
    return call->kind != CALL_PIN || !(narrowed || process->has_context || process->contexts.count);
}

static void explain_long_call(struct finder *finder, const struct call *call, float own_ns,
                              struct overhead *found)
{
    const struct model *model = finder->model;
    struct process_state *process = &finder->processes[timeline_process(model->timeline, call)];
    float tracing_ns = covered(model, &process->tracing, call->start_ns, call->end_ns);
    found->tracing_ns = fminf(own_ns, fmaxf(found->tracing_ns, tracing_ns));
    own_ns -= found->tracing_ns + found->driver_ns;
    /* Creating a context holds the driver's lock, which stalls other threads' calls. */
    float locked_ns = covered(model, &process->contexts, call->start_ns, call->end_ns);
    found->context_ns = fmaxf(0, fminf(own_ns, fmaxf(found->context_ns, locked_ns)));
    found->module_ns = fmaxf(0, fminf(found->module_ns, own_ns - found->context_ns));
    float rest_ns = own_ns - found->context_ns - found->module_ns;
    bool alone = covered(model, &process->allocations, call->start_ns, call->end_ns) < rest_ns / 2;
    bool sets_up = phases_at(&model->timeline->phases, call->start_ns) == PHASE_STARTUP;
    bool plain = call->kind == CALL_OTHER || call->kind == CALL_FREE;
    if (rest_ns >= HIDDEN_NS && !found->module_ns && hides_context(finder, process, call)) {
        found->context_ns += call->kind == CALL_PIN ? fminf(rest_ns, USUAL_CONTEXT_NS) : rest_ns;
        process->missing_contexts--;
        process->has_context = true;
    } else if ((rest_ns >= SLOW_FIRST_LAUNCH_NS &&
                model->graph.steps.items[found->step].flags & STEP_FIRST_LAUNCH) ||
               (rest_ns >= HIDDEN_NS && sets_up && plain && alone)) {
        found->module_ns += rest_ns;
    }
}

static void inspect_step(struct finder *finder, uint32_t index)
{
    struct model *model = finder->model;
    struct step *step = &model->graph.steps.items[index];
    const struct call *call = model_call(model, index);
    struct overhead found = {.step = index};
    read_spans(finder, call, &found);
    charge_operators(finder, call, &found);
    float own_ns = step->issue_ns + fmaxf(0, step->return_ns);
    if (own_ns >= NOTABLE_NS && call->kind != CALL_QUERY)
        explain_long_call(finder, call, own_ns, &found);
    if (found.gap_tracing_ns + found.tracing_ns + found.driver_ns + found.context_ns +
            found.module_ns ==
        0)
        return;
    step->flags |= STEP_HAS_OVERHEAD | (found.driver_ns > 0 ? STEP_STARTS_DRIVER : 0) |
                   (found.context_ns > 0 ? STEP_CREATES_CONTEXT : 0) |
                   (found.module_ns > 0 ? STEP_LOADS_CODE : 0);
    array_push(&model->overheads, found);
}

static void set_tracing_costs(struct finder *finder)
{
    struct model *model = finder->model;
    const struct catalog *catalog = model->timeline->catalog;
    int64_t end_ns = array_last(&model->timeline->window)->end_ns;
    for (size_t i = 0; i < catalog->threads.count; i++)
        model->tail_tracing_ns =
            max_ns(model->tail_tracing_ns,
                   (int64_t)covered(model, &finder->threads[i].of[SORT_TRACING],
                                    end_ns - (int64_t)model->graph.tail_ns, end_ns));
    if (catalog->origin != ORIGIN_RECORDED)
        return;
    model->call_tracing_ns = CALL_TRACING_NS;
    model->copy_tracing_ns = COPY_TRACING_NS;
    array_each (entry, &catalog->machine_profile)
        if (entry->kind == CALIBRATION_TRACED_CALL)
            model->call_tracing_ns = fmaxf(0, (float)entry->ns);
}

static void free_finder(struct finder *finder)
{
    const struct catalog *catalog = finder->model->timeline->catalog;
    for (size_t i = 0; i < catalog->threads.count; i++) {
        for (size_t sort = 0; sort < SORT_COUNT; sort++)
            array_free(&finder->threads[i].of[sort]);
        array_free(&finder->threads[i].any);
        array_free(&finder->threads[i].operator_starts_ns);
    }
    for (size_t i = 0; i < catalog->processes.count; i++) {
        array_free(&finder->processes[i].tracing);
        array_free(&finder->processes[i].contexts);
        array_free(&finder->processes[i].allocations);
    }
    free(finder->threads);
    free(finder->processes);
}

void rebuild_overheads(struct model *model)
{
    const struct catalog *catalog = model->timeline->catalog;
    struct finder finder = {model, memory_zeroed(catalog->threads.count, sizeof *finder.threads),
                            memory_zeroed(catalog->processes.count, sizeof *finder.processes)};
    collect_spans(&finder);
    for (uint32_t i = 0; i < catalog->threads.count; i++)
        separate_sorts(&finder, i);
    describe_processes(&finder);
    for (uint32_t i = 0; i < model->graph.steps.count; i++)
        if (model->graph.steps.items[i].call != NONE)
            inspect_step(&finder, i);
    set_tracing_costs(&finder);
    free_finder(&finder);
}
