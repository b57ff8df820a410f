#include "replay/wiring.h"

#include "base/map.h"

/* A wait for a whole lane looks this many streams past another thread's such wait. Going on
 * would take quadratic time with many threads, to find work that ended long ago. */
enum {
    MAX_STREAMS_PAST_A_WAIT = 64
};

struct stream_state {
    uint32_t tail;         /* its latest task */
    uint32_t newer, older; /* in its lane's list of streams, most recently used first */
};

struct lane_state {
    uint32_t newest;      /* stream */
    uint32_t legacy_tail; /* task */
    uint32_t waited_to;   /* tasks before this were covered by some thread's wait for the lane */
    uint32_t *queue_tails;
};

struct wiring {
    const struct graph *graph;
    struct stream_state *streams;
    struct lane_state *lanes;
    struct map thread_waited_to; /* by thread and lane */
    size_t next_edge;
    uint32_t next_task;
    dependency_list found;
};

struct wiring *wiring_new(const struct graph *graph)
{
    size_t lane_count = graph->timeline->catalog->lanes.count;
    struct wiring *wiring = memory_zeroed(1, sizeof *wiring);
    wiring->graph = graph;
    wiring->streams = memory_zeroed(graph->streams.count, sizeof *wiring->streams);
    wiring->lanes = memory_zeroed(lane_count, sizeof *wiring->lanes);
    for (size_t i = 0; i < graph->streams.count; i++)
        wiring->streams[i] = (struct stream_state){NONE, NONE, NONE};
    for (size_t i = 0; i < lane_count; i++)
        wiring->lanes[i] = (struct lane_state){.newest = NONE, .legacy_tail = NONE};
    return wiring;
}

void wiring_free(struct wiring *wiring)
{
    for (size_t i = 0; i < wiring->graph->timeline->catalog->lanes.count; i++)
        free(wiring->lanes[i].queue_tails);
    free(wiring->streams);
    free(wiring->lanes);
    map_free(&wiring->thread_waited_to);
    array_free(&wiring->found);
    free(wiring);
}

static void depend(struct wiring *wiring, uint32_t task, enum release reason)
{
    if (task != NONE && !(wiring->graph->tasks.items[task].flags & TASK_REMOVED))
        array_push(&wiring->found, (struct dependency){task, reason});
}

static void make_newest(struct wiring *wiring, struct lane_state *lane, uint32_t stream)
{
    struct stream_state *state = &wiring->streams[stream];
    if (lane->newest == stream)
        return;
    if (state->newer != NONE)
        wiring->streams[state->newer].older = state->older;
    if (state->older != NONE)
        wiring->streams[state->older].newer = state->newer;
    if (lane->newest != NONE)
        wiring->streams[lane->newest].newer = stream;
    state->newer = NONE;
    state->older = lane->newest;
    lane->newest = stream;
}

/* Only the blocking streams used since the last legacy task: that one waited for the rest. */
static void fence_blocking_streams(struct wiring *wiring, const struct lane_state *lane)
{
    for (uint32_t at = lane->newest; at != NONE; at = wiring->streams[at].older) {
        uint32_t tail = wiring->streams[at].tail;
        if (tail == lane->legacy_tail)
            break;
        if (wiring->graph->streams.items[at].kind == STREAM_BLOCKING)
            depend(wiring, tail, RELEASE_FENCE);
    }
}

static void follow_default_stream(struct wiring *wiring, struct lane_state *lane, uint32_t index)
{
    uint32_t stream = wiring->graph->tasks.items[index].stream;
    enum stream_kind kind = wiring->graph->streams.items[stream].kind;
    uint32_t tail = wiring->streams[stream].tail;
    if (kind == STREAM_LEGACY) {
        fence_blocking_streams(wiring, lane);
        lane->legacy_tail = index;
    } else if (kind == STREAM_BLOCKING && (tail == NONE || tail < lane->legacy_tail)) {
        depend(wiring, lane->legacy_tail, RELEASE_FENCE);
    }
}

static void follow_queue(struct wiring *wiring, struct lane_state *lane, uint32_t index)
{
    const struct task *tasks = wiring->graph->tasks.items;
    if (tasks[index].queue == NO_QUEUE)
        return;
    if (!lane->queue_tails)
        lane->queue_tails = indexes_new(NO_QUEUE);
    uint32_t *tail = &lane->queue_tails[tasks[index].queue];
    if (*tail != NONE && tasks[*tail].stream != tasks[index].stream)
        depend(wiring, *tail, RELEASE_QUEUE);
    *tail = index;
}

const dependency_list *wiring_task(struct wiring *wiring, uint32_t index)
{
    const struct graph *graph = wiring->graph;
    const struct task *task = &graph->tasks.items[index];
    wiring->found.count = 0;
    wiring->next_task = index + 1;
    if (task->flags & TASK_REMOVED)
        return &wiring->found;

    struct lane_state *lane = &wiring->lanes[graph_lane(graph, task)];
    depend(wiring, wiring->streams[task->stream].tail, RELEASE_STREAM);
    follow_default_stream(wiring, lane, index);
    follow_queue(wiring, lane, index);
    if (task->kind == TASK_AWAIT)
        depend(wiring, task->awaited, RELEASE_EVENT);
    const edge_list *edges = &graph->task_edges;
    for (; wiring->next_edge < edges->count && edges->items[wiring->next_edge].to <= index;
         wiring->next_edge++)
        if (edges->items[wiring->next_edge].to == index)
            depend(wiring, edges->items[wiring->next_edge].from, RELEASE_EVENT);
    wiring->streams[task->stream].tail = index;
    make_newest(wiring, lane, task->stream);
    return &wiring->found;
}

static void wait_for_lane(struct wiring *wiring, const struct step *step)
{
    struct lane_state *lane = &wiring->lanes[step->target];
    uint64_t key = map_key(graph_thread(wiring->graph, step), step->target);
    uint32_t own = map_get(&wiring->thread_waited_to, key);
    unsigned past_a_wait = 0;
    for (uint32_t at = lane->newest; at != NONE; at = wiring->streams[at].older) {
        uint32_t tail = wiring->streams[at].tail;
        past_a_wait += tail < lane->waited_to;
        if ((own != NONE && tail < own) || past_a_wait > MAX_STREAMS_PAST_A_WAIT)
            break;
        depend(wiring, tail, RELEASE_STREAM);
    }
    lane->waited_to = wiring->next_task;
    map_put(&wiring->thread_waited_to, key, wiring->next_task);
}

static void wait_for_stream(struct wiring *wiring, uint32_t stream)
{
    const struct graph_stream *info = &wiring->graph->streams.items[stream];
    depend(wiring, wiring->streams[stream].tail, RELEASE_STREAM);
    if (info->kind == STREAM_LEGACY)
        fence_blocking_streams(wiring, &wiring->lanes[info->lane]);
}

const dependency_list *wiring_step(struct wiring *wiring, uint32_t index)
{
    const struct step *step = &wiring->graph->steps.items[index];
    const struct task *tasks = wiring->graph->tasks.items;
    wiring->found.count = 0;
    switch (step->flags & STEP_REMOVED ? WAIT_NONE : step->wait) {
    case WAIT_OWN:
        for (uint32_t i = wiring->next_task; i > 0 && tasks[i - 1].step == index; i--)
            depend(wiring, i - 1, RELEASE_STREAM);
        break;
    case WAIT_STREAM:
        wait_for_stream(wiring, step->target);
        break;
    case WAIT_LANE:
        wait_for_lane(wiring, step);
        break;
    case WAIT_EVENT:
    case WAIT_TASK:
        depend(wiring, step->target, RELEASE_EVENT);
        break;
    default:
        break;
    }
    return &wiring->found;
}
