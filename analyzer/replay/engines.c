#include "replay/engines.h"

#include <math.h>

#include "base/heap.h"

/* A context that runs out of kernels keeps the SMs this long, in case another follows. */
enum {
    LINGER_NS = 12000
};

/* One lane's use of one engine. Its clock counts the work done on each of its running tasks. */
struct tenant {
    double clock;
    min_heap running;  /* by the clock at which each ends */
    min_heap waiting;  /* exclusive tasks, by when they became ready */
    uint32_t holder;   /* the exclusive task that is running */
    uint32_t follower; /* waiting, and next in the holder's hardware queue */
    uint32_t next;     /* in the line for the engine */
    bool in_line;
};

struct engine_state {
    uint32_t owner, last_owner; /* tenants */
    uint32_t line_first, line_last;
    int64_t updated_ns; /* the owner's clock is right for this time, which a switch puts ahead */
    int64_t slice_end_ns;
    int64_t linger_end_ns;
    int64_t wake_ns;
    double speed;
};

struct engines {
    const struct graph *graph;
    const struct machine *machine;
    struct engine_listener listener;
    struct tenant *tenants; /* by lane, then engine kind */
    struct engine_state *states;
    uint32_t *busy;
    min_heap arrivals; /* tasks */
    min_heap wakes;    /* engines; stale unless the key is the engine's wake_ns */
    int64_t now_ns;
};

struct engines *engines_new(const struct graph *graph, const struct machine *machine,
                            struct engine_listener listener)
{
    size_t tenant_count = graph->timeline->catalog->lanes.count * ENGINES_PER_GPU;
    struct engines *engines = memory_zeroed(1, sizeof *engines);
    *engines = (struct engines){.graph = graph, .machine = machine, .listener = listener};
    engines->tenants = memory_zeroed(tenant_count, sizeof *engines->tenants);
    engines->states = memory_zeroed(machine->engines.count, sizeof *engines->states);
    engines->busy = memory_zeroed(machine->engines.count, sizeof *engines->busy);
    for (size_t i = 0; i < tenant_count; i++)
        engines->tenants[i] = (struct tenant){.holder = NONE, .follower = NONE, .next = NONE};
    for (size_t i = 0; i < machine->engines.count; i++)
        engines->states[i] = (struct engine_state){NONE, NONE, NONE, NONE, .wake_ns = -1};
    return engines;
}

void engines_free(struct engines *engines)
{
    for (size_t i = 0; i < engines->graph->timeline->catalog->lanes.count * ENGINES_PER_GPU; i++) {
        array_free(&engines->tenants[i].running);
        array_free(&engines->tenants[i].waiting);
    }
    free(engines->tenants);
    free(engines->states);
    free(engines->busy);
    array_free(&engines->arrivals);
    array_free(&engines->wakes);
    free(engines);
}

void engines_submit(struct engines *engines, uint32_t task, int64_t ready_ns)
{
    heap_push(&engines->arrivals, max_ns(ready_ns, engines->now_ns), task);
}

static bool is_exclusive(const struct task *task)
{
    return !task_runs_on_sms(task) || task->flags & TASK_FILLS_GPU;
}

static bool has_work(const struct tenant *tenant)
{
    return tenant->running.count || tenant->waiting.count || tenant->follower != NONE;
}

static void catch_up(struct engines *engines, uint32_t engine)
{
    struct engine_state *state = &engines->states[engine];
    if (engines->now_ns <= state->updated_ns)
        return;
    if (state->owner != NONE)
        engines->tenants[state->owner].clock +=
            (double)(engines->now_ns - state->updated_ns) * state->speed;
    state->updated_ns = engines->now_ns;
}

static void run_task(struct engines *engines, struct engine_state *state, uint32_t index,
                     bool waited)
{
    struct tenant *tenant = &engines->tenants[state->owner];
    const struct task *task = &engines->graph->tasks.items[index];
    int64_t delay_ns =
        waited ? engines->machine->latency_ns[LATENCY_ENGINE][latency_class_of(task)] : 0;
    double work_ns = waited ? machine_packed_work_ns(engines->graph, task) : task->work_ns;
    if (is_exclusive(task))
        tenant->holder = index;
    heap_push(&tenant->running, (int64_t)(tenant->clock + work_ns) + delay_ns, index);
    engines->listener.started(engines->listener.context, index, state->updated_ns + delay_ns);
}

/* A copy engine drains one hardware queue before it turns to another. */
static void start_waiting_tasks(struct engines *engines, struct engine_state *state)
{
    struct tenant *tenant = &engines->tenants[state->owner];
    if (tenant->holder == NONE && tenant->follower != NONE) {
        run_task(engines, state, tenant->follower, true);
        tenant->follower = NONE;
    }
    while (tenant->waiting.count && tenant->holder == NONE) {
        struct heap_item next = heap_pop(&tenant->waiting);
        run_task(engines, state, next.value, next.key < engines->now_ns);
    }
}

static void join_line(struct engines *engines, struct engine_state *state, uint32_t tenant)
{
    if (state->line_first == NONE)
        state->line_first = tenant;
    else
        engines->tenants[state->line_last].next = tenant;
    state->line_last = tenant;
    engines->tenants[tenant].next = NONE;
    engines->tenants[tenant].in_line = true;
}

/* What the SMs lose in passing to the next lane in line. A kernel that was preempted in the trace
 * has its switches in its work already. */
static int64_t switch_cost_ns(const struct engines *engines, const struct engine_state *state,
                              bool preempts)
{
    if (!preempts)
        return max_ns(0, engines->machine->switch_ns -
                             (engines->now_ns == state->linger_end_ns ? LINGER_NS : 0));
    uint32_t holder = engines->tenants[state->last_owner].holder;
    return holder != NONE && engines->graph->tasks.items[holder].flags & TASK_RAN_ALONE
               ? PREEMPTION_NS
               : 0;
}

static void pass_on(struct engines *engines, uint32_t engine)
{
    struct engine_state *state = &engines->states[engine];
    bool preempts = state->owner != NONE && has_work(&engines->tenants[state->owner]);
    bool computes = engine % ENGINES_PER_GPU == ENGINE_COMPUTE;
    if (preempts)
        join_line(engines, state, state->owner);
    state->owner = state->line_first;
    if (state->owner == NONE)
        return;
    state->line_first = engines->tenants[state->owner].next;
    engines->tenants[state->owner].in_line = false;
    if (state->last_owner != state->owner && machine_is_time_sliced(engines->machine, engine))
        state->updated_ns += switch_cost_ns(engines, state, preempts);
    state->last_owner = state->owner;
    state->slice_end_ns = state->updated_ns + (computes ? COMPUTE_SLICE_NS : COPY_SLICE_NS);
}

static void schedule_wake(struct engines *engines, uint32_t engine)
{
    struct engine_state *state = &engines->states[engine];
    if (state->owner == NONE)
        return;
    const struct tenant *tenant = &engines->tenants[state->owner];
    state->speed = machine_speed(engines->machine, engines->busy, engine);
    double left = fmax(0, (double)tenant->running.items[0].key - tenant->clock);
    int64_t wake_ns = state->updated_ns + (int64_t)ceil(left / state->speed);
    if (state->line_first != NONE)
        wake_ns = min_ns(wake_ns, state->slice_end_ns);
    if (wake_ns != state->wake_ns)
        heap_push(&engines->wakes, wake_ns, engine);
    state->wake_ns = wake_ns;
}

static bool lingers(const struct engines *engines, uint32_t engine)
{
    const struct engine_state *state = &engines->states[engine];
    return machine_is_time_sliced(engines->machine, engine) && state->owner != NONE &&
           !has_work(&engines->tenants[state->owner]) && engines->now_ns < state->linger_end_ns;
}

/* Decides who has the engine now, and passes a change in its use on to its neighbours. */
static void settle(struct engines *engines, uint32_t engine)
{
    struct engine_state *state = &engines->states[engine];
    bool slice_over = state->line_first != NONE && engines->now_ns >= state->slice_end_ns;
    if (!slice_over && lingers(engines, engine)) {
        if (state->wake_ns != state->linger_end_ns)
            heap_push(&engines->wakes, state->wake_ns = state->linger_end_ns, engine);
        return;
    }
    if (state->owner == NONE || !has_work(&engines->tenants[state->owner]) || slice_over)
        pass_on(engines, engine);
    uint32_t busy = state->owner != NONE;
    if (busy)
        start_waiting_tasks(engines, state);
    if (busy == engines->busy[engine]) {
        schedule_wake(engines, engine);
        return;
    }
    engines->busy[engine] = busy;
    for (uint32_t at = engine; at != NONE;
         at = machine_next_affected(engines->machine, engine, at)) {
        catch_up(engines, at);
        schedule_wake(engines, at);
    }
}

static void arrive(struct engines *engines, uint32_t index)
{
    const struct task *tasks = engines->graph->tasks.items, *task = &tasks[index];
    uint32_t engine = machine_engine(engines->machine, engines->graph, index);
    uint32_t who = graph_lane(engines->graph, task) * ENGINES_PER_GPU + engine % ENGINES_PER_GPU;
    struct engine_state *state = &engines->states[engine];
    struct tenant *tenant = &engines->tenants[who];
    catch_up(engines, engine);
    if (!is_exclusive(task) && state->owner == who)
        run_task(engines, state, index, false);
    else if (task_crosses_link(task) && task->queue != NO_QUEUE && tenant->follower == NONE &&
             tenant->holder != NONE && tasks[tenant->holder].queue == task->queue)
        tenant->follower = index;
    else
        heap_push(&tenant->waiting, engines->now_ns, index);
    if (state->owner != who && !tenant->in_line)
        join_line(engines, state, who);
    settle(engines, engine);
}

static void wake(struct engines *engines, uint32_t engine)
{
    struct engine_state *state = &engines->states[engine];
    struct tenant *tenant = &engines->tenants[state->owner];
    state->wake_ns = -1;
    catch_up(engines, engine);
    while (tenant->running.count && (double)tenant->running.items[0].key <= tenant->clock + 0.5) {
        uint32_t task = heap_pop(&tenant->running).value;
        state->linger_end_ns = engines->now_ns + LINGER_NS;
        if (task == tenant->holder)
            tenant->holder = NONE;
        engines->listener.ended(engines->listener.context, task, engines->now_ns);
    }
    settle(engines, engine);
}

bool engines_advance(struct engines *engines, int64_t before_ns)
{
    bool wakes_first =
        engines->wakes.count &&
        (!engines->arrivals.count || engines->wakes.items[0].key <= engines->arrivals.items[0].key);
    min_heap *events = wakes_first ? &engines->wakes : &engines->arrivals;
    if (!events->count || events->items[0].key >= before_ns)
        return false;
    struct heap_item event = heap_pop(events);
    if (wakes_first && event.key != engines->states[event.value].wake_ns)
        return true;
    engines->now_ns = event.key;
    if (wakes_first)
        wake(engines, event.value);
    else
        arrive(engines, event.value);
    return true;
}
