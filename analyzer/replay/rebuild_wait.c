/* Decides what a call waited for: from its arguments where the trace has them, and otherwise from
 * what ended just before it returned. */
#include "replay/rebuild.h"

enum {
    SLOW_CALL_NS = 200000,  /* longer than any ordinary call that does not wait */
    SLOW_LAUNCH_NS = 12000, /* likewise for a launch */
    FULL_QUEUE = 900,       /* the driver holds about 1,024 commands */
    LONG_OWN_OP_NS = 20000, /* a shorter one may end before its launch returns by chance */
    MAX_LANES_TRIED = 256,
};

struct subject {
    struct history *history;
    const struct model *model;
    struct step *step;
    const struct call *call;
    struct thread_history *thread;
    uint32_t process;
    uint32_t first_task;
};

static void set_wait(const struct subject *subject, enum wait_kind wait, uint32_t target)
{
    if (target == NONE)
        return;
    subject->step->wait = wait;
    subject->step->target = target;
}

static bool ended_in_time(const struct subject *subject, int64_t end_ns)
{
    return end_ns <= subject->call->end_ns + SKEW_NS;
}

static uint32_t last_ended_since(const struct subject *subject, int64_t from_ns)
{
    return rebuild_last_ended(subject->model, subject->process, subject->first_task,
                              max_ns(from_ns, subject->call->start_ns), subject->call->end_ns);
}

static struct call_detail detail_of(const struct subject *subject)
{
    const struct call_detail *detail =
        timeline_detail(subject->model->timeline, subject->step->call);
    return detail ? *detail : call_detail_for(subject->process, 0);
}

static void wait_for_stream(const struct subject *subject)
{
    uint32_t stream = detail_of(subject).stream;
    if (stream != NONE) {
        set_wait(subject, WAIT_STREAM, stream);
        return;
    }
    const struct task *tasks = subject->model->graph.tasks.items;
    const struct stream_history *streams = subject->history->streams;
    uint32_t own = subject->thread->last_op_task;
    uint32_t ended = last_ended_since(subject, 0);
    if (own != NONE && ended_in_time(subject, streams[tasks[own].stream].end_ns) &&
        (ended == NONE || streams[tasks[own].stream].end_ns + PROMPT_NS >= subject->call->end_ns))
        set_wait(subject, WAIT_STREAM, tasks[own].stream);
    else if (ended != NONE && ended_in_time(subject, streams[tasks[ended].stream].end_ns))
        set_wait(subject, WAIT_STREAM, tasks[ended].stream);
    else
        set_wait(subject, WAIT_TASK, ended);
}

static void wait_for_event(const struct subject *subject)
{
    uint32_t event = detail_of(subject).event;
    if (event != NONE)
        set_wait(subject, WAIT_EVENT,
                 map_get(&subject->history->events, map_key(subject->process, event)));
    if (subject->step->wait != WAIT_NONE)
        return;
    uint32_t task = last_ended_since(subject, 0);
    if (task == NONE && subject->thread->recorded_task != NONE &&
        ended_in_time(subject, model_op(subject->model, subject->thread->recorded_task)->end_ns))
        task = subject->thread->recorded_task;
    set_wait(subject, WAIT_TASK, task);
}

/* Among the lanes with new work that had all ended by the return: one that the thread itself
 * feeds, and then the one that ended last. */
static uint32_t guess_lane(const struct subject *subject)
{
    const struct lane_history *lanes = subject->history->lanes;
    uint32_t best = NONE;
    bool best_is_own = false;
    unsigned tried = 0;
    for (uint32_t at = subject->history->first_lane[subject->process];
         at != NONE && tried++ < MAX_LANES_TRIED; at = lanes[at].next) {
        bool own = lanes[at].last_thread == subject->call->thread;
        bool pending = lanes[at].end_ns > subject->call->start_ns;
        if ((lanes[at].waited_for && !pending) || !ended_in_time(subject, lanes[at].end_ns))
            continue;
        if (best == NONE || own > best_is_own ||
            (own == best_is_own && lanes[at].end_ns > lanes[best].end_ns)) {
            best = at;
            best_is_own = own;
        }
    }
    return best;
}

static void wait_for_lane(const struct subject *subject, uint32_t lane)
{
    set_wait(subject, WAIT_LANE, lane);
    if (lane != NONE)
        subject->history->lanes[lane].waited_for = true;
}

static void wait_for_device(const struct subject *subject)
{
    uint32_t lane = detail_of(subject).lane;
    wait_for_lane(subject, lane != NONE ? lane : guess_lane(subject));
    if (subject->step->wait == WAIT_NONE)
        set_wait(subject, WAIT_TASK, last_ended_since(subject, 0));
}

/* A loop of queries that ends in success is one wait, however often it got to ask. */
static void wait_by_polling(const struct subject *subject)
{
    uint32_t previous = subject->thread->last_poll;
    if (previous != NONE) {
        subject->history->model->graph.steps.items[previous].flags |= STEP_POLLS;
        subject->history->model->has_polls = true;
    }
    if (subject->call->flags & CALL_FAILED) {
        subject->thread->last_poll = (uint32_t)subject->model->graph.steps.count - 1;
        return;
    }
    subject->thread->last_poll = NONE;
    if (previous == NONE)
        return;
    struct call_detail detail = detail_of(subject);
    if (detail.event != NONE)
        wait_for_event(subject);
    else if (detail.stream != NONE)
        wait_for_stream(subject);
    else
        set_wait(subject, WAIT_TASK,
                 rebuild_last_ended(subject->model, subject->process, subject->first_task,
                                    model_call(subject->model, previous)->start_ns,
                                    subject->call->end_ns));
}

/* Never by the call's name alone: what counts is whether it returned before its operation ran. */
static bool waits_for_own_op(const struct subject *subject)
{
    const struct call *call = subject->call;
    uint32_t last = (uint32_t)subject->model->graph.tasks.count - 1;
    const struct task *task = &subject->model->graph.tasks.items[last];
    const struct op *op = model_op(subject->model, last);
    bool copies = (call->kind == CALL_COPY || call->kind == CALL_COPY_ASYNC) &&
                  task_crosses_link(task) && task->host_memory != MEMORY_DEVICE;
    bool unpinned = copies && task->host_memory != MEMORY_PINNED;
    bool should_block = (copies && call->kind == CALL_COPY && !unpinned) ||
                        (op->kind == OP_D2H && copies &&
                         (call->kind == CALL_COPY || task->host_memory == MEMORY_PAGEABLE));
    if (should_block)
        return ended_in_time(subject, op->end_ns);
    if (unpinned && call->end_ns + SKEW_NS > op->start_ns &&
        (op->bytes > STAGED_COPY_BYTES || call->end_ns - call->start_ns > SLOW_CALL_NS))
        return true;
    return op->end_ns - op->start_ns > LONG_OWN_OP_NS && op->end_ns <= call->end_ns &&
           call->end_ns - op->end_ns < PROMPT_NS;
}

/* Any call may block. It did if the lane's pending work ended just before the call returned; or,
 * for a kernel's first launch, at any time during it, since loading then follows. */
static bool wait_if_lane_drained(const struct subject *subject)
{
    const struct call *call = subject->call;
    uint32_t lane = guess_lane(subject);
    if (lane == NONE)
        return false;
    int64_t end_ns = subject->history->lanes[lane].end_ns;
    bool loads = subject->step->flags & STEP_FIRST_LAUNCH || call->kind == CALL_MODULE;
    bool prompt = call->end_ns - end_ns < max_ns(SLOW_CALL_NS, (end_ns - call->start_ns) / 4);
    if (end_ns < call->start_ns + PROMPT_NS || !(prompt || loads))
        return false;
    set_wait(subject, WAIT_TASK, subject->history->lanes[lane].last_task);
    subject->step->flags |= loads ? STEP_LOADS_CODE : 0;
    return true;
}

/* A small synchronous upload returns before it runs, but not before the thread's earlier work has
 * ended. That holds even where another wait came first, and left it nothing to wait for. */
static uint32_t work_before_small_upload(const struct subject *subject)
{
    const struct graph *graph = &subject->model->graph;
    uint32_t last = subject->thread->last_op_task;
    if (subject->call->kind != CALL_COPY || last == NONE)
        return NONE;
    const struct task *upload = array_last(&graph->tasks), *earlier = &graph->tasks.items[last];
    bool fenced = graph->streams.items[upload->stream].kind == STREAM_LEGACY &&
                  graph->streams.items[earlier->stream].kind == STREAM_BLOCKING &&
                  graph_lane(graph, upload) == graph_lane(graph, earlier);
    bool waits = task_is(upload, OP_H2D) && task_is(earlier, OP_KERNEL) &&
                 (earlier->stream == upload->stream || fenced);
    return waits && ended_in_time(subject, model_op(subject->model, last)->end_ns) ? last : NONE;
}

static void wait_in_other_call(const struct subject *subject)
{
    const struct graph *graph = &subject->model->graph;
    const struct call *call = subject->call;
    int64_t duration_ns = call->end_ns - call->start_ns;
    bool issues = subject->first_task < graph->tasks.count;
    if (issues && array_last(&graph->tasks)->kind == TASK_OP && waits_for_own_op(subject)) {
        subject->step->wait = WAIT_OWN;
    } else if (issues && duration_ns > SLOW_LAUNCH_NS &&
               subject->history->lanes[graph_lane(graph, array_last(&graph->tasks))].outstanding >=
                   FULL_QUEUE) {
        set_wait(subject, WAIT_TASK, last_ended_since(subject, 0));
    } else if (duration_ns > SLOW_CALL_NS && !wait_if_lane_drained(subject) &&
               !api_allocates(call->kind)) {
        set_wait(subject, WAIT_TASK, last_ended_since(subject, call->end_ns - PROMPT_NS));
    }
    if (issues && subject->step->wait == WAIT_NONE)
        set_wait(subject, WAIT_TASK, work_before_small_upload(subject));
}

void rebuild_wait(struct history *history, uint32_t first_task)
{
    struct model *model = history->model;
    struct step *step = array_last(&model->graph.steps);
    const struct call *call = &model->timeline->calls.items[step->call];
    const struct subject subject = {history,
                                    model,
                                    step,
                                    call,
                                    &history->threads[call->thread],
                                    timeline_process(model->timeline, call),
                                    first_task};
    if (call->kind != CALL_QUERY)
        subject.thread->last_poll = NONE;
    switch (call->kind) {
    case CALL_STREAM_SYNC:
        wait_for_stream(&subject);
        break;
    case CALL_EVENT_SYNC:
        wait_for_event(&subject);
        break;
    case CALL_DEVICE_SYNC:
        wait_for_device(&subject);
        break;
    case CALL_QUERY:
        wait_by_polling(&subject);
        break;
    case CALL_FREE:
    case CALL_UNPIN:
    case CALL_DESTROY:
        /* Freeing nothing returns at once, and waits for nothing. */
        if (call->end_ns - call->start_ns > SLOW_LAUNCH_NS)
            wait_for_lane(&subject, guess_lane(&subject));
        break;
    default:
        wait_in_other_call(&subject);
    }
}
