/* Takes contention out of recorded durations, so that the simulator can put it back where an
 * edited run would have it. Each engine has a clock of the work done on each of its users. */
#include "base/heap.h"
#include "replay/rebuild.h"

enum {
    USUAL_SM_COUNT = 80
};

struct usage {
    double clock;
    double pace; /* of the clock */
    int64_t updated_ns;
    uint32_t intruders;    /* kernels that stop the clock: see intrudes() */
    uint32_t last_op;      /* the one that will end last */
    ARRAY(uint32_t) spell; /* the copies since it was last idle */
};

/* An operation in progress. */
struct user {
    uint32_t task, engine;
    bool intrudes;
    float own_share; /* of its span: the rest overlapped the tail of the kernel before it */
    double start_clock;
};

struct sweep {
    struct model *model;
    struct usage *usage;
    uint32_t *parties;           /* by engine: how many take turns on it */
    uint32_t *lane_users;        /* by lane: kernels running on a GPU that lanes share */
    int64_t *lane_full_until_ns; /* likewise: when the last that fills it ends */
    ARRAY(struct user) users;
    ARRAY(uint32_t) free_users;
    min_heap ends; /* users */
};

static bool fills_gpu(const struct model *model, const struct op *op)
{
    const struct catalog *catalog = model->timeline->catalog;
    if (op->shape == NONE)
        return false;
    const uint32_t *grid = catalog->shapes.items[op->shape].grid;
    uint32_t sm_count = catalog->gpus.items[timeline_gpu(model->timeline, op)].sm_count;
    return (double)grid[0] * grid[1] * grid[2] >= (sm_count ? sm_count : USUAL_SM_COUNT);
}

static void catch_up(struct usage *usage, int64_t now_ns)
{
    usage->clock += (double)(now_ns - usage->updated_ns) * usage->pace;
    usage->updated_ns = now_ns;
}

static void update_paces(struct sweep *sweep, uint32_t engine, int64_t now_ns)
{
    const struct machine *machine = &sweep->model->machine;
    for (uint32_t at = engine; at != NONE; at = machine_next_affected(machine, engine, at)) {
        struct usage *usage = &sweep->usage[at];
        catch_up(usage, now_ns);
        usage->pace = sweep->parties[at] && !usage->intruders
                          ? machine_speed(machine, sweep->parties, at) / sweep->parties[at]
                          : 0;
    }
}

static uint32_t *lane_users(const struct sweep *sweep, uint32_t task)
{
    const struct graph *graph = &sweep->model->graph;
    return &sweep->lane_users[graph_lane(graph, &graph->tasks.items[task])];
}

/* A context's kernels run together in its time slice, so there the parties are lanes. */
static void change_parties(struct sweep *sweep, struct user user, int change, int64_t now_ns)
{
    if (user.intrudes) {
        sweep->usage[user.engine].intruders += (uint32_t)change;
    } else if (machine_is_time_sliced(&sweep->model->machine, user.engine)) {
        uint32_t *count = lane_users(sweep, user.task);
        bool was_party = *count > 0;
        *count += (uint32_t)change;
        sweep->parties[user.engine] += (uint32_t)((*count > 0) - was_party);
    } else {
        sweep->parties[user.engine] += (uint32_t)change;
    }
    update_paces(sweep, user.engine, now_ns);
}

/* A kernel that starts during another lane's, and takes less than a time slice, had the SMs to
 * itself: the other was switched out. */
static bool intrudes(const struct sweep *sweep, uint32_t task, uint32_t engine, struct span span)
{
    return machine_is_time_sliced(&sweep->model->machine, engine) && sweep->parties[engine] &&
           !*lane_users(sweep, task) && span.end_ns - span.start_ns < COMPUTE_SLICE_NS;
}

/* Within a lane's time slice too, kernels that fill the GPU take turns. */
static float own_share(const struct sweep *sweep, uint32_t task, uint32_t engine, struct span span)
{
    const struct graph *graph = &sweep->model->graph;
    if (!machine_is_time_sliced(&sweep->model->machine, engine) ||
        !(graph->tasks.items[task].flags & TASK_FILLS_GPU))
        return 1;
    int64_t *full_until_ns =
        &sweep->lane_full_until_ns[graph_lane(graph, &graph->tasks.items[task])];
    int64_t own_ns = span.end_ns - max_ns(span.start_ns, *full_until_ns);
    *full_until_ns = max_ns(*full_until_ns, span.end_ns);
    return own_ns > 0 ? (float)own_ns / (float)(span.end_ns - span.start_ns) : 1;
}

/* Records do not show who had which time slice, but the link moved everyone's bytes at one rate. */
static void share_work_by_bytes(struct graph *graph, struct usage *usage)
{
    double work_ns = 0, bytes = 0;
    array_each (task, &usage->spell) {
        work_ns += graph->tasks.items[*task].work_ns;
        bytes += (double)graph_task_bytes(graph, *task);
    }
    array_each (task, &usage->spell)
        if (bytes > 0)
            graph->tasks.items[*task].work_ns =
                (float)(work_ns * (double)graph_task_bytes(graph, *task) / bytes);
}

static void end_users_until(struct sweep *sweep, int64_t now_ns)
{
    while (sweep->ends.count && sweep->ends.items[0].key <= now_ns) {
        struct heap_item end = heap_pop(&sweep->ends);
        struct user user = sweep->users.items[end.value];
        change_parties(sweep, user, -1, end.key);
        double clock = user.intrudes ? (double)end.key : sweep->usage[user.engine].clock;
        sweep->model->graph.tasks.items[user.task].work_ns =
            (float)(clock - user.start_clock) * user.own_share;
        array_push(&sweep->free_users, end.value);
        struct usage *usage = &sweep->usage[user.engine];
        if (!sweep->parties[user.engine] && usage->spell.count > 1)
            share_work_by_bytes(&sweep->model->graph, usage);
        if (!sweep->parties[user.engine])
            usage->spell.count = 0;
    }
}

static void start_user(struct sweep *sweep, uint32_t task, uint32_t engine, struct span span)
{
    struct user user = {task, engine, intrudes(sweep, task, engine, span),
                        .own_share = own_share(sweep, task, engine, span)};
    change_parties(sweep, user, 1, span.start_ns);
    user.start_clock = user.intrudes ? (double)span.start_ns : sweep->usage[user.engine].clock;
    if (!sweep->free_users.count) {
        array_push(&sweep->free_users, (uint32_t)sweep->users.count);
        array_push(&sweep->users, user);
    }
    uint32_t slot = sweep->free_users.items[--sweep->free_users.count];
    sweep->users.items[slot] = user;
    heap_push(&sweep->ends, span.end_ns, slot);
}

/* A large kernel that ran mostly beside another of its lane has shown that it can. The first user
 * of a shared GPU is taken to follow another context: if it did not, that only lowers the mean. */
static void classify_on_sms(struct model *model, uint32_t task, const struct op *other, bool shared)
{
    const struct op *op = model_op(model, task);
    bool same_lane =
        other && timeline_lane(model->timeline, other) == timeline_lane(model->timeline, op);
    bool ran_beside = same_lane && other->stream != op->stream && other->kind == OP_KERNEL &&
                      other->end_ns - op->start_ns > (op->end_ns - op->start_ns) / 2;
    if (op->kind == OP_KERNEL && fills_gpu(model, op) && !ran_beside)
        model->graph.tasks.items[task].flags |= TASK_FILLS_GPU;
    if (shared && !same_lane && (!other || other->end_ns <= op->start_ns))
        model->release[task] = RELEASE_ENGINE;
}

static void sweep_op(struct sweep *sweep, uint32_t index)
{
    struct model *model = sweep->model;
    const struct op *ops = model->timeline->ops.items, *op = &ops[index];
    uint32_t task = model->task_of_op[index];
    bool on_sms = task_runs_on_sms(&model->graph.tasks.items[task]);
    if (on_sms && !(model->graph.tasks.items[task].flags & TASK_COLLECTIVE)) {
        uint32_t sms = timeline_gpu(model->timeline, op) * ENGINES_PER_GPU + ENGINE_COMPUTE;
        uint32_t last = sweep->usage[sms].last_op;
        classify_on_sms(model, task, last == NONE ? NULL : &ops[last],
                        model->machine.engines.items[sms].shared_by_lanes);
    }
    uint32_t engine = machine_engine(&model->machine, &model->graph, task);
    if (engine == NONE)
        return;
    uint32_t *last = &sweep->usage[engine].last_op;
    /* Overlap within a stream is trimmed later, as one task's head start on the other. */
    bool head_start =
        *last != NONE && ops[*last].stream == op->stream && ops[*last].end_ns > op->start_ns;
    if (*last == NONE || op->end_ns > ops[*last].end_ns)
        *last = index;
    if (head_start)
        return;
    struct span span = {model_window_time(model, op->start_ns),
                        model_window_time(model, op->end_ns)};
    end_users_until(sweep, span.start_ns);
    start_user(sweep, task, engine, span);
    bool whole = span.end_ns - span.start_ns == op->end_ns - op->start_ns;
    if (!on_sms && op->bytes > STAGED_COPY_BYTES && whole &&
        model->machine.engines.items[engine].shared_by_lanes)
        array_push(&sweep->usage[engine].spell, task);
}

void rebuild_work(struct model *model)
{
    size_t engine_count = model->machine.engines.count;
    struct sweep sweep = {
        .model = model,
        .usage = memory_zeroed(engine_count, sizeof *sweep.usage),
        .parties = memory_zeroed(engine_count, sizeof *sweep.parties),
        .lane_users = memory_zeroed(model->timeline->catalog->lanes.count, sizeof(uint32_t)),
        .lane_full_until_ns = memory_zeroed(model->timeline->catalog->lanes.count, sizeof(int64_t)),
    };
    for (size_t i = 0; i < engine_count; i++)
        sweep.usage[i].last_op = NONE;
    for (uint32_t i = 0; i < model->timeline->ops.count; i++)
        if (model->task_of_op[i] != NONE)
            sweep_op(&sweep, i);
    end_users_until(&sweep, INT64_MAX);
    for (size_t i = 0; i < engine_count; i++)
        array_free(&sweep.usage[i].spell);
    free(sweep.usage);
    free(sweep.parties);
    free(sweep.lane_users);
    free(sweep.lane_full_until_ns);
    array_free(&sweep.users);
    array_free(&sweep.free_users);
    array_free(&sweep.ends);
}
