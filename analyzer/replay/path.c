/* Walks back from the end of the window through whatever released each thing. A cursor only ever
 * moves back, and each move is charged to one kind, so the kinds add up to the window. */
#include "replay/path.h"

#include "replay/model.h"

enum {
    MAX_LATENCY_NS = 200000,
    MAX_SEGMENTS = 20000
};

static const struct {
    const char *key, *label;
} kinds[PATH_KIND_COUNT] = {
    [PATH_KERNEL] = {"kernel", "kernels"},
    [PATH_COLLECTIVE] = {"collective", "collectives"},
    [PATH_H2D] = {"h2d", "H2D copies"},
    [PATH_D2H] = {"d2h", "D2H copies"},
    [PATH_DEVICE_COPY] = {"device_copy", "device copies and memsets"},
    [PATH_MIGRATION] = {"migration", "page migration"},
    [PATH_LATENCY] = {"latency", "latency between operations"},
    [PATH_CALLS] = {"calls", "API calls"},
    [PATH_ALLOCATION] = {"allocation", "allocation"},
    [PATH_DRIVER] = {"driver", "driver start-up"},
    [PATH_CONTEXT] = {"context", "context creation"},
    [PATH_MODULE_LOAD] = {"module_load", "module loading"},
    [PATH_HOST] = {"host", "host code"},
    [PATH_TRACING] = {"tracing", "tracing"},
    [PATH_UNEXPLAINED] = {"unexplained", "unexplained waits"},
};

/* Where the walk is: in a task, in a step, or with both NONE at the start of the window. */
struct place {
    uint32_t task, step;
    bool at_issue; /* it came to the step from a task that this issued */
};

struct walk {
    const struct model *model;
    struct path *path;
    int64_t cursor_ns;
    struct path_segment segment;
};

const char *path_kind_key(enum path_kind kind)
{
    return kinds[kind].key;
}

const char *path_kind_label(enum path_kind kind)
{
    return kinds[kind].label;
}

static void charge(struct walk *walk, enum path_kind kind, int64_t from_ns)
{
    const struct phases *phases = &walk->model->timeline->phases;
    const int64_t starts_ns[] = {INT64_MIN, phases->work_start_ns, phases->work_end_ns};
    for (size_t phase = PHASE_COUNT; phase-- > 0 && from_ns < walk->cursor_ns;) {
        int64_t start_ns = max_ns(from_ns, starts_ns[phase]);
        if (start_ns >= walk->cursor_ns)
            continue;
        int64_t length_ns = model_length_ns(walk->model, start_ns, walk->cursor_ns);
        walk->path->phase_ns[phase][kind] += length_ns;
        walk->path->ns[kind] += length_ns;
        walk->cursor_ns = start_ns;
    }
}

/* Charges up to `amount_ns`, going back no further than `limit_ns`. */
static void charge_part(struct walk *walk, enum path_kind kind, float amount_ns, int64_t limit_ns)
{
    if (amount_ns > 0)
        charge(walk, kind, max_ns(limit_ns, walk->cursor_ns - (int64_t)amount_ns));
}

static void move_to(struct walk *walk, uint32_t stream, uint32_t thread)
{
    struct path_segment *segment = &walk->segment;
    if (segment->stream == stream && segment->thread == thread)
        return;
    segment->start_ns = walk->cursor_ns;
    if ((segment->stream != NONE || segment->thread != NONE) &&
        model_length_ns(walk->model, segment->start_ns, segment->end_ns) >
            walk->model->timeline->wall_ns / MAX_SEGMENTS)
        array_push(&walk->path->segments, *segment);
    *segment = (struct path_segment){walk->cursor_ns, walk->cursor_ns, stream, thread};
}

static enum path_kind kind_of_task(const struct task *task)
{
    if (task->op_kind == OP_KERNEL)
        return task->flags & TASK_COLLECTIVE ? PATH_COLLECTIVE : PATH_KERNEL;
    if (task_crosses_link(task))
        return task->op_kind == OP_H2D ? PATH_H2D : PATH_D2H;
    return op_kind_is_migration(task->op_kind) ? PATH_MIGRATION : PATH_DEVICE_COPY;
}

/* Every member of a collective was waiting for the one that started last. */
static uint32_t last_to_arrive(const struct model *model, uint32_t task)
{
    uint32_t collective = graph_collective(&model->graph, task);
    return collective == NONE ? task : model->last_members.items[collective];
}

static void charge_delay(struct walk *walk, const struct task *task, int64_t from_ns)
{
    if (task_crosses_link(task) && task->host_memory == MEMORY_PAGEABLE &&
        walk->cursor_ns - from_ns > MAX_LATENCY_NS)
        charge(walk, kind_of_task(task), from_ns);
    if (walk->cursor_ns - from_ns > MAX_LATENCY_NS)
        charge(walk, PATH_UNEXPLAINED, from_ns);
    if (task_crosses_link(task))
        charge_part(walk, PATH_TRACING, walk->model->copy_tracing_ns, from_ns);
    charge(walk, PATH_LATENCY, from_ns);
}

/* With no call to go back to, the walk goes on from the lane's operation before. */
static struct place leave_unrecorded_launch(struct walk *walk, uint32_t task)
{
    const struct model *model = walk->model;
    const struct op *ops = model->timeline->ops.items, *op = model_op(model, task);
    for (size_t i = (size_t)(op - ops); i-- > 0;) {
        if (model->task_of_op[i] != NONE &&
            timeline_lane(model->timeline, &ops[i]) == timeline_lane(model->timeline, op)) {
            charge(walk, PATH_UNEXPLAINED, ops[i].end_ns);
            return (struct place){model->task_of_op[i], NONE, false};
        }
    }
    return (struct place){NONE, NONE, false};
}

static struct place leave_task(struct walk *walk, uint32_t index)
{
    const struct model *model = walk->model;
    if (model->graph.tasks.items[index].flags & TASK_COLLECTIVE)
        index = last_to_arrive(model, index);
    const struct task *task = &model->graph.tasks.items[index];
    const struct step *step = &model->graph.steps.items[task->step];
    if (task->kind == TASK_OP) {
        move_to(walk, task->stream, NONE);
        int64_t start_ns = model_op(model, index)->start_ns;
        charge_part(walk, PATH_TRACING, model_fault_tracing_ns(model, index), start_ns);
        charge(walk, kind_of_task(task), start_ns);
    }
    uint32_t releaser = model->releaser[index];
    if (releaser != NONE) {
        if (!op_kind_is_migration(model->graph.tasks.items[releaser].op_kind))
            charge_delay(walk, task, model_task_span(model, releaser).end_ns);
        return (struct place){releaser, NONE, false};
    }
    if (step->call == NONE)
        return leave_unrecorded_launch(walk, index);
    const struct call *call = model_call(model, task->step);
    bool issues_last = step->wait == WAIT_TASK;
    charge_delay(walk, task, issues_last ? call->end_ns : call->start_ns + (int64_t)step->issue_ns);
    return (struct place){NONE, task->step, !issues_last};
}

static void charge_call(struct walk *walk, uint32_t index, int64_t from_ns, bool issues)
{
    const struct call *call = model_call(walk->model, index);
    struct overhead overhead = model_overhead(walk->model, index);
    charge_part(walk, PATH_TRACING, overhead.tracing_ns, from_ns);
    charge_part(walk, PATH_MODULE_LOAD, overhead.module_ns, from_ns);
    charge_part(walk, PATH_CONTEXT, overhead.context_ns, from_ns);
    charge_part(walk, PATH_DRIVER, overhead.driver_ns, from_ns);
    if (issues)
        charge_part(walk, PATH_TRACING, walk->model->call_tracing_ns, from_ns);
    bool allocates = api_manages_memory(call->kind);
    charge(walk, allocates ? PATH_ALLOCATION : PATH_CALLS, from_ns);
}

/* The step whose end began the gap before this one: its thread's last, or a later hand-off. */
static uint32_t step_before(const struct model *model, uint32_t index)
{
    const edge_list *edges = &model->graph.hand_offs;
    uint32_t before = NONE;
    for (size_t i = edges_find(edges, index); i < edges->count && edges->items[i].to == index; i++)
        if (before == NONE ||
            model_call(model, edges->items[i].from)->end_ns > model_call(model, before)->end_ns)
            before = edges->items[i].from;
    uint32_t thread = model_call(model, index)->thread;
    for (uint32_t i = index; before == NONE && i-- > 0;)
        if (graph_thread(&model->graph, &model->graph.steps.items[i]) == thread)
            before = i;
    return before;
}

static struct place leave_step(struct walk *walk, struct place place)
{
    const struct model *model = walk->model;
    const struct call *call = model_call(model, place.step);
    uint32_t blocker = place.at_issue ? NONE : model_blocker(model, place.step);
    bool issues = call->kind >= CALL_LAUNCH && call->kind <= CALL_EVENT_RECORD;
    move_to(walk, NONE, call->thread);
    if (blocker != NONE) {
        charge_call(walk, place.step, model_task_span(model, blocker).end_ns, false);
        return (struct place){blocker, NONE, false};
    }
    charge_call(walk, place.step, call->start_ns, issues);
    uint32_t before = step_before(model, place.step);
    int64_t from_ns = before == NONE ? model->timeline->window.items[0].start_ns
                                     : model_call(model, before)->end_ns;
    charge_part(walk, PATH_TRACING, model_overhead(model, place.step).gap_tracing_ns, from_ns);
    charge(walk, PATH_HOST, from_ns);
    return (struct place){NONE, before, false};
}

static struct place last_to_end(const struct model *model, int64_t *end_ns)
{
    struct place last = {NONE, NONE, false};
    int64_t window_end_ns = array_last(&model->timeline->window)->end_ns;
    *end_ns = INT64_MIN;
    for (uint32_t i = 0; i < model->timeline->ops.count; i++) {
        int64_t at_ns = min_ns(model->timeline->ops.items[i].end_ns, window_end_ns);
        if (at_ns >= *end_ns && model->task_of_op[i] != NONE) {
            *end_ns = at_ns;
            last.task = model->task_of_op[i];
        }
    }
    for (uint32_t i = 0; i < model->graph.steps.count; i++) {
        if (model->graph.steps.items[i].call != NONE &&
            min_ns(model_call(model, i)->end_ns, window_end_ns) > *end_ns) {
            *end_ns = min_ns(model_call(model, i)->end_ns, window_end_ns);
            last = (struct place){NONE, i, false};
        }
    }
    return last;
}

static void reverse_segments(struct path *path)
{
    for (size_t i = 0, j = path->segments.count; i + 1 < j; i++) {
        struct path_segment segment = path->segments.items[i];
        path->segments.items[i] = path->segments.items[--j];
        path->segments.items[j] = segment;
    }
}

void path_find(const struct model *model, struct path *path)
{
    const span_set *window = &model->timeline->window;
    int64_t start_ns = window->items[0].start_ns, end_ns;
    *path = (struct path){0};
    struct walk walk = {model, path, array_last(window)->end_ns, {0, 0, NONE, NONE}};
    struct place place = last_to_end(model, &end_ns);
    charge_part(&walk, PATH_TRACING, (float)model->tail_tracing_ns, max_ns(end_ns, start_ns));
    charge(&walk, PATH_HOST, max_ns(end_ns, start_ns));
    /* Things that took no time could release one another in a circle. */
    size_t moves_left = 2 * (model->graph.steps.count + model->graph.tasks.count);
    while (walk.cursor_ns > start_ns && (place.task != NONE || place.step != NONE) && moves_left--)
        place = place.task != NONE ? leave_task(&walk, place.task) : leave_step(&walk, place);
    move_to(&walk, NONE, NONE);
    charge(&walk, PATH_UNEXPLAINED, start_ns);
    reverse_segments(path);
}

void path_free(struct path *path)
{
    array_free(&path->segments);
}
