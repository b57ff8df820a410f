/* Each thread and each stream is an actor that works through its list as far as it can, and sleeps
 * on whatever stops it. Actors may run ahead of one another, since only the engines need
 * everyone's events in time order. */
#include "replay/simulate.h"

#include "base/heap.h"
#include "base/map.h"
#include "replay/engines.h"
#include "replay/ledger.h"

/* A thread that never waits stops after this many steps until the engines have caught up with it,
 * so that few tasks are in the ledger at once. */
enum {
    STEPS_PER_TURN = 256
};

struct actor {
    uint32_t at;          /* the step or task that it is working on */
    uint32_t previous;    /* a stream's task before that */
    uint32_t next_asleep; /* on the same thing */
    uint32_t next_member; /* of the collective that a stream is in */
    size_t needs_met;     /* of the current wait, so that waking does not start over */
    int64_t now_ns;       /* a thread's own time */
    bool begun;           /* a thread has issued its step's tasks */
};

/* A step that another thread waits for. */
struct signal {
    struct span span;
    bool begun, ended;
    uint32_t sleepers;
};

struct collective {
    uint32_t missing;
    uint32_t arrived; /* a list of stream actors */
    int64_t last_start_ns;
};

struct simulation {
    const struct graph *graph;
    const struct machine *machine;
    struct schedule *schedule;
    struct agenda agenda;
    struct engines *engines;
    uint32_t thread_count;
    struct actor *actors; /* threads, then streams */
    ARRAY(uint32_t) awake;
    min_heap ahead; /* threads that have had their turn, by their own time */

    struct ledger ledger;
    int64_t *queue_start_ns; /* by lane and hardware queue: its latest start */
    struct map signal_of;    /* by step */
    ARRAY(struct signal) signals;
    struct collective *collectives;
    uint32_t next_issued; /* task */
    int64_t end_ns;
};

/* Returns false, for the caller to say that it cannot go on. */
static bool sleep_on(struct simulation *sim, uint32_t *sleepers, const struct actor *actor)
{
    uint32_t index = (uint32_t)(actor - sim->actors);
    sim->actors[index].next_asleep = *sleepers;
    *sleepers = index;
    return false;
}

static void wake_all(struct simulation *sim, uint32_t *sleepers)
{
    for (; *sleepers != NONE; *sleepers = sim->actors[*sleepers].next_asleep)
        array_push(&sim->awake, *sleepers);
}

static int64_t *queue_start(const struct simulation *sim, uint32_t index)
{
    const struct task *task = &sim->graph->tasks.items[index];
    return &sim->queue_start_ns[graph_lane(sim->graph, task) * (NO_QUEUE + 1) + task->queue];
}

static void task_started(void *context, uint32_t task, int64_t at_ns)
{
    struct simulation *sim = context;
    struct ledger_entry *entry = ledger_entry(&sim->ledger, task);
    entry->state = TASK_STARTED;
    *queue_start(sim, task) = at_ns;
    if (sim->schedule)
        sim->schedule->tasks[task].start_ns = at_ns;
    wake_all(sim, &entry->sleepers);
}

static void task_ended(void *context, uint32_t task, int64_t at_ns)
{
    struct simulation *sim = context;
    struct ledger_entry *entry = ledger_entry(&sim->ledger, task);
    entry->state = TASK_ENDED;
    entry->time_ns = at_ns;
    sim->end_ns = max_ns(sim->end_ns, at_ns);
    if (sim->schedule)
        sim->schedule->tasks[task].end_ns = at_ns;
    wake_all(sim, &entry->sleepers);
}

static void end_collective(struct simulation *sim, struct collective *collective)
{
    for (uint32_t *at = &collective->arrived; *at != NONE; *at = sim->actors[*at].next_member) {
        uint32_t task = sim->actors[*at].previous;
        task_ended(sim, task,
                   collective->last_start_ns + (int64_t)sim->graph->tasks.items[task].work_ns);
    }
}

static void join_collective(struct simulation *sim, struct actor *stream, uint32_t which,
                            int64_t at_ns)
{
    struct collective *collective = &sim->collectives[which];
    stream->next_member = collective->arrived;
    collective->arrived = (uint32_t)(stream - sim->actors);
    collective->last_start_ns = max_ns(collective->last_start_ns, at_ns);
    if (--collective->missing == 0)
        end_collective(sim, collective);
}

static int64_t latency(const struct simulation *sim, enum latency_class from, uint32_t to)
{
    enum latency_class class = latency_class_of(&sim->graph->tasks.items[to]);
    return class == LATENCY_MARKER ? 0 : sim->machine->latency_ns[from][class];
}

/* When a task that has ended did so, for the last use of one hold on it. */
static int64_t take_end(const struct simulation *sim, uint32_t task)
{
    int64_t end_ns = ledger_entry(&sim->ledger, task)->time_ns;
    ledger_release(&sim->ledger, task);
    return end_ns;
}

/* When a need that is met lets the task start. Uses up the need's hold. */
static int64_t take_release(const struct simulation *sim, uint32_t need, uint32_t task)
{
    if (!(need & NEEDS_START))
        return take_end(sim, need) +
               latency(sim, latency_class_of(&sim->graph->tasks.items[need]), task);
    ledger_release(&sim->ledger, need & ~NEEDS_START);
    return *queue_start(sim, task) + latency(sim, LATENCY_QUEUE, task);
}

/* Puts the actor to sleep if the task has not come that far. */
static bool has_reached(struct simulation *sim, struct actor *actor, uint32_t task,
                        enum task_state state)
{
    struct ledger_entry *entry = ledger_entry(&sim->ledger, task);
    return entry->state >= state || sleep_on(sim, &entry->sleepers, actor);
}

/* Gives the actor's entries among the needs once all are met, and else puts it to sleep. */
static bool needs_are_met(struct simulation *sim, struct actor *actor, const struct needs *needs,
                          size_t *from, size_t *to)
{
    *from = needs_find(needs, actor->at);
    for (*to = *from + actor->needs_met;
         *to < needs->list.count && needs->list.items[*to].of == actor->at;
         ++*to, actor->needs_met++) {
        uint32_t need = needs->list.items[*to].task;
        if (!has_reached(sim, actor, need & ~NEEDS_START,
                         need & NEEDS_START ? TASK_STARTED : TASK_ENDED))
            return false;
    }
    actor->needs_met = 0;
    return true;
}

static void issue_task(struct simulation *sim, uint32_t task, int64_t at_ns)
{
    struct ledger_entry *entry = ledger_entry(&sim->ledger, task);
    entry->state = TASK_ISSUED;
    entry->time_ns = at_ns;
    wake_all(sim, &entry->sleepers);
}

/* A step with no call belongs to no thread, so the stream issues its task. */
static bool is_issued(struct simulation *sim, struct actor *stream)
{
    const struct step *step = &sim->graph->steps.items[sim->graph->tasks.items[stream->at].step];
    if (step->call == NONE)
        issue_task(sim, stream->at, (int64_t)step->gap_ns);
    return has_reached(sim, stream, stream->at, TASK_ISSUED);
}

/* Once this is true, the task's dependencies are used up, and it must go ahead. */
static bool task_is_ready(struct simulation *sim, struct actor *stream, int64_t *ready_ns)
{
    uint32_t task = stream->at;
    const struct needs *needs = &sim->agenda.task_needs;
    size_t from = 0, to = 0;
    if ((stream->previous != NONE && !has_reached(sim, stream, stream->previous, TASK_ENDED)) ||
        !is_issued(sim, stream) ||
        (sim->agenda.task_marks[task] && !needs_are_met(sim, stream, needs, &from, &to)))
        return false;
    *ready_ns = ledger_entry(&sim->ledger, task)->time_ns + latency(sim, LATENCY_ISSUE, task);
    if (stream->previous != NONE)
        *ready_ns = max_ns(*ready_ns, take_release(sim, stream->previous, task));
    for (size_t i = from; i < to; i++)
        *ready_ns = max_ns(*ready_ns, take_release(sim, needs->list.items[i].task, task));
    return true;
}

static void run_stream(struct simulation *sim, struct actor *stream)
{
    for (int64_t ready_ns; stream->at != NONE && task_is_ready(sim, stream, &ready_ns);) {
        uint32_t index = stream->previous = stream->at;
        const struct task *task = &sim->graph->tasks.items[index];
        stream->at = agenda_next(sim->agenda.next_task, index);
        if (machine_engine(sim->machine, sim->graph, index) != NONE) {
            engines_submit(sim->engines, index, ready_ns);
            continue;
        }
        task_started(sim, index, ready_ns);
        uint32_t collective =
            task->flags & TASK_COLLECTIVE ? graph_collective(sim->graph, index) : NONE;
        if (collective != NONE)
            join_collective(sim, stream, collective, ready_ns);
        else
            task_ended(sim, index, ready_ns + (int64_t)task->work_ns);
    }
}

static void issue_tasks(struct simulation *sim, uint32_t step, int64_t at_ns)
{
    const struct task *tasks = sim->graph->tasks.items;
    size_t count = sim->graph->tasks.count;
    if (!(sim->agenda.step_marks[step] & MARK_ISSUES))
        return;
    /* A step's tasks mostly come right after those that were issued last. */
    if (sim->next_issued == count || tasks[sim->next_issued].step != step)
        sim->next_issued = graph_first_task(sim->graph, step);
    for (; sim->next_issued < count && tasks[sim->next_issued].step == step; sim->next_issued++)
        if (!(tasks[sim->next_issued].flags & TASK_REMOVED))
            issue_task(sim, sim->next_issued, at_ns);
}

static struct signal *signal_of(const struct simulation *sim, uint32_t step)
{
    return &sim->signals.items[map_get(&sim->signal_of, step)];
}

static bool follow_other_threads(struct simulation *sim, struct actor *thread)
{
    const edge_list *edges = &sim->graph->hand_offs;
    for (size_t i = edges_find(edges, thread->at);
         i < edges->count && edges->items[i].to == thread->at; i++) {
        struct signal *signal = signal_of(sim, edges->items[i].from);
        bool together = edges->items[i].kind == EDGE_TOGETHER;
        if (!(together ? signal->begun : signal->ended))
            return sleep_on(sim, &signal->sleepers, thread);
        thread->now_ns =
            max_ns(thread->now_ns, together ? signal->span.start_ns : signal->span.end_ns);
    }
    return true;
}

static void note_step_time(struct simulation *sim, uint32_t step, int64_t at_ns, bool ended)
{
    if (sim->schedule)
        *(ended ? &sim->schedule->steps[step].end_ns : &sim->schedule->steps[step].start_ns) =
            at_ns;
    if (!(sim->agenda.step_marks[step] & MARK_SIGNALS))
        return;
    struct signal *signal = signal_of(sim, step);
    *(ended ? &signal->span.end_ns : &signal->span.start_ns) = at_ns;
    *(ended ? &signal->ended : &signal->begun) = true;
    wake_all(sim, &signal->sleepers);
}

static bool begin_step(struct simulation *sim, struct actor *thread)
{
    const struct step *step = &sim->graph->steps.items[thread->at];
    if (sim->agenda.step_marks[thread->at] & MARK_FOLLOWS && !follow_other_threads(sim, thread))
        return false;
    thread->now_ns += (int64_t)step->gap_ns;
    note_step_time(sim, thread->at, thread->now_ns, false);
    thread->now_ns += step->flags & STEP_REMOVED ? 0 : (int64_t)step->issue_ns;
    if (step->wait != WAIT_TASK)
        issue_tasks(sim, thread->at, thread->now_ns);
    thread->begun = true;
    return true;
}

static bool end_step(struct simulation *sim, struct actor *thread)
{
    const struct step *step = &sim->graph->steps.items[thread->at];
    const struct needs *needs = &sim->agenda.step_needs;
    size_t from = 0, to = 0;
    if (sim->agenda.step_marks[thread->at] & MARK_NEEDS &&
        !needs_are_met(sim, thread, needs, &from, &to))
        return false;
    int64_t until_ns = thread->now_ns;
    for (size_t i = from; i < to; i++)
        until_ns = max_ns(until_ns, take_end(sim, needs->list.items[i].task));
    if (!(step->flags & STEP_REMOVED))
        thread->now_ns = max_ns(thread->now_ns, until_ns + (int64_t)step->return_ns);
    if (step->wait == WAIT_TASK)
        issue_tasks(sim, thread->at, thread->now_ns);
    note_step_time(sim, thread->at, thread->now_ns, true);
    sim->end_ns = max_ns(sim->end_ns, thread->now_ns);
    thread->begun = false;
    return true;
}

static void run_thread(struct simulation *sim, struct actor *thread)
{
    for (unsigned steps = 0; thread->at != NONE; steps++) {
        if (steps == STEPS_PER_TURN) {
            heap_push(&sim->ahead, thread->now_ns, (uint32_t)(thread - sim->actors));
            return;
        }
        if (!(thread->begun || begin_step(sim, thread)) || !end_step(sim, thread))
            return;
        thread->at = agenda_next(sim->agenda.next_step, thread->at);
    }
}

/* Goes on to whichever is earliest: an event of the engines, or a thread that had run ahead. */
static bool advance(struct simulation *sim)
{
    if (!sim->ahead.count)
        return engines_advance(sim->engines, INT64_MAX);
    if (!engines_advance(sim->engines, sim->ahead.items[0].key))
        array_push(&sim->awake, heap_pop(&sim->ahead).value);
    return true;
}

static void run_until_stuck(struct simulation *sim)
{
    do {
        while (sim->awake.count) {
            uint32_t actor = sim->awake.items[--sim->awake.count];
            (actor < sim->thread_count ? run_thread : run_stream)(sim, &sim->actors[actor]);
        }
    } while (advance(sim));
}

static void run(struct simulation *sim)
{
    run_until_stuck(sim);
    /* Collectives are matched by guesswork, so unlike other dependencies they can form a cycle. */
    for (bool stuck = true; stuck;) {
        stuck = false;
        for (uint32_t i = 0; i < sim->graph->collective_count; i++) {
            if (sim->collectives[i].arrived != NONE) {
                end_collective(sim, &sim->collectives[i]);
                run_until_stuck(sim);
                stuck = true;
            }
        }
    }
}

static void set_up_actors(struct simulation *sim)
{
    const struct graph *graph = sim->graph;
    size_t count = sim->thread_count + graph->streams.count;
    sim->actors = memory_zeroed(count, sizeof *sim->actors);
    for (uint32_t i = 0; i < count; i++) {
        sim->actors[i].at = i < sim->thread_count ? sim->agenda.first_step[i]
                                                  : sim->agenda.first_task[i - sim->thread_count];
        sim->actors[i].previous = NONE;
        array_push(&sim->awake, i);
    }
    array_each (edge, &graph->hand_offs) {
        if (map_get(&sim->signal_of, edge->from) != NONE)
            continue;
        map_put(&sim->signal_of, edge->from, (uint32_t)sim->signals.count);
        array_push(&sim->signals, (struct signal){.sleepers = NONE});
    }
    sim->collectives = memory_zeroed(graph->collective_count, sizeof *sim->collectives);
    for (uint32_t i = 0; i < graph->collective_count; i++)
        sim->collectives[i].arrived = NONE;
    array_each (member, &graph->members)
        sim->collectives[member->collective].missing++;
}

static void tear_down(struct simulation *sim)
{
    agenda_free(&sim->agenda);
    engines_free(sim->engines);
    free(sim->actors);
    array_free(&sim->awake);
    array_free(&sim->ahead);
    ledger_close(&sim->ledger);
    free(sim->queue_start_ns);
    map_free(&sim->signal_of);
    array_free(&sim->signals);
    free(sim->collectives);
}

int64_t simulate(const struct graph *graph, const struct machine *machine,
                 struct schedule *schedule)
{
    const struct catalog *catalog = graph->timeline->catalog;
    struct simulation sim = {
        .graph = graph,
        .machine = machine,
        .schedule = schedule,
        .thread_count = (uint32_t)catalog->threads.count,
        .queue_start_ns = memory_zeroed(catalog->lanes.count * (NO_QUEUE + 1), sizeof(int64_t)),
    };
    if (schedule)
        *schedule = (struct schedule){memory_zeroed(graph->steps.count, sizeof(struct span)),
                                      memory_zeroed(graph->tasks.count, sizeof(struct span))};
    agenda_make(graph, &sim.agenda);
    ledger_open(&sim.ledger, graph, &sim.agenda);
    sim.engines =
        engines_new(graph, machine, (struct engine_listener){&sim, task_started, task_ended});
    set_up_actors(&sim);
    run(&sim);
    tear_down(&sim);
    return sim.end_ns + (int64_t)graph->tail_ns;
}

void schedule_free(struct schedule *schedule)
{
    free(schedule->steps);
    free(schedule->tasks);
}
