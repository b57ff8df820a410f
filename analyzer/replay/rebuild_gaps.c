/* Host time between calls. No trace records locks or joins, so a hand-off is inferred where a
 * thread's long gap ends soon after another thread of its process went quiet. */
#include "base/heap.h"
#include "replay/rebuild.h"

enum {
    LONG_GAP_NS = 100000,
    HAND_OFF_NS = 2000000,
    LONG_SET_UP_NS = 1000000,
    MAX_JOINED = 64,
    /* In a large pool some thread has always just gone quiet, which then proves nothing. Past this
     * many hand-offs, a gap stays the thread's own. */
    HAND_OFFS_ALLOWED = 65536,
    STEPS_PER_HAND_OFF = 16,
};

struct gaps {
    struct model *model;
    uint32_t *previous; /* by thread: its latest step */
    uint8_t *releases;  /* by step: another thread might have been waiting for its end */
    min_heap releasing; /* such steps that are still running, by end */
    uint32_t *newest;   /* by process: a list in `released` */
    edge_list released; /* `from` is the step, `to` the next older entry */
    int64_t last_end_ns;
};

/* Set-up calls hold the driver's locks, so their end releases other threads as well. */
static void mark_releasing_steps(struct gaps *gaps)
{
    const struct model *model = gaps->model;
    size_t thread_count = model->timeline->catalog->threads.count;
    int64_t *next_start_ns = memory_zeroed(thread_count, sizeof *next_start_ns);
    for (size_t i = 0; i < thread_count; i++)
        next_start_ns[i] = INT64_MAX;
    for (uint32_t i = (uint32_t)model->graph.steps.count; i-- > 0;) {
        if (model->graph.steps.items[i].call == NONE)
            continue;
        const struct call *call = model_call(model, i);
        bool sets_up = (call->kind == CALL_CONTEXT || call->kind == CALL_MODULE) &&
                       call->end_ns - call->start_ns > LONG_SET_UP_NS;
        gaps->releases[i] = sets_up || next_start_ns[call->thread] - LONG_GAP_NS > call->end_ns;
        next_start_ns[call->thread] = call->start_ns;
    }
    free(next_start_ns);
}

static void release_until(struct gaps *gaps, int64_t now_ns)
{
    while (gaps->releasing.count && gaps->releasing.items[0].key <= now_ns) {
        uint32_t step = heap_pop(&gaps->releasing).value;
        uint32_t *newest =
            &gaps->newest[timeline_process(gaps->model->timeline, model_call(gaps->model, step))];
        array_push(&gaps->released, (struct edge){step, *newest, EDGE_HAND_OFF});
        *newest = (uint32_t)gaps->released.count - 1;
    }
}

/* A thread that is between calls of its own has not gone quiet, unless the gap spans this moment.
 */
static bool is_still_quiet(const struct gaps *gaps, uint32_t step)
{
    const struct call *call = model_call(gaps->model, step);
    return gaps->previous[call->thread] == step || call->kind == CALL_CONTEXT ||
           call->kind == CALL_MODULE;
}

/* Returns when the gap before the step began: `since_ns`, or the last hand-off. A thread's first
 * call follows whatever its process last did, however long ago. */
static int64_t add_hand_offs(struct gaps *gaps, uint32_t step, int64_t since_ns, bool first)
{
    struct model *model = gaps->model;
    const struct call *call = model_call(model, step);
    int64_t from_ns = since_ns;
    unsigned seen = 0;
    for (uint32_t at = gaps->newest[timeline_process(model->timeline, call)];
         at < gaps->released.count && seen++ < MAX_JOINED; at = gaps->released.items[at].to) {
        uint32_t other = gaps->released.items[at].from;
        int64_t end_ns = model_call(model, other)->end_ns;
        bool found = from_ns != since_ns;
        if (end_ns <= since_ns || (!found && !first && call->start_ns - end_ns > HAND_OFF_NS))
            break;
        if (end_ns > call->start_ns || (!is_still_quiet(gaps, other) && (!first || found)))
            continue;
        array_push(&model->graph.hand_offs, (struct edge){other, step, EDGE_HAND_OFF});
        from_ns = max_ns(from_ns, end_ns);
    }
    return from_ns;
}

static void measure_gap(struct gaps *gaps, uint32_t index)
{
    struct model *model = gaps->model;
    struct step *step = &model->graph.steps.items[index];
    const struct call *call = model_call(model, index);
    uint32_t previous = gaps->previous[call->thread];
    int64_t since_ns = previous == NONE ? model->timeline->window.items[0].start_ns
                                        : model_call(model, previous)->end_ns;
    bool affordable = model->graph.hand_offs.count < HAND_OFFS_ALLOWED + index / STEPS_PER_HAND_OFF;
    if (call->start_ns - since_ns > LONG_GAP_NS && (affordable || previous == NONE)) {
        release_until(gaps, call->start_ns);
        since_ns = add_hand_offs(gaps, index, since_ns, previous == NONE);
    }
    step->gap_ns = (float)model_length_ns(model, since_ns, call->start_ns);
    gaps->previous[call->thread] = index;
    gaps->last_end_ns = max_ns(gaps->last_end_ns, call->end_ns);
    if (gaps->releases[index])
        heap_push(&gaps->releasing, call->end_ns, index);
}

/* The last query of a loop stands for all of it: the loop's length was the work's, not the host's.
 */
void rebuild_polls(struct model *model)
{
    if (!model->has_polls)
        return;
    uint32_t *later = indexes_new(model->timeline->catalog->threads.count);
    for (uint32_t i = (uint32_t)model->graph.steps.count; i-- > 0;) {
        struct step *step = &model->graph.steps.items[i];
        if (step->call == NONE)
            continue;
        const struct call *call = model_call(model, i);
        bool folded = step->flags & STEP_POLLS && later[call->thread] != NONE;
        if (folded)
            model->graph.steps.items[later[call->thread]].gap_ns = step->return_ns = 0;
        else
            step->flags &= ~STEP_POLLS;
        bool ends_loop = call->kind == CALL_QUERY && step->wait != WAIT_NONE;
        later[call->thread] = folded || ends_loop ? i : NONE;
    }
    free(later);
}

void rebuild_gaps(struct model *model)
{
    const struct timeline *timeline = model->timeline;
    struct gaps gaps = {
        .model = model,
        .previous = indexes_new(timeline->catalog->threads.count),
        .releases = memory_zeroed(model->graph.steps.count, sizeof *gaps.releases),
        .newest = indexes_new(timeline->catalog->processes.count),
    };
    mark_releasing_steps(&gaps);
    for (uint32_t i = 0; i < model->graph.steps.count; i++)
        if (model->graph.steps.items[i].call != NONE)
            measure_gap(&gaps, i);
    for (size_t i = 0; i < timeline->ops.count; i++)
        if (model->task_of_op[i] != NONE)
            gaps.last_end_ns = max_ns(gaps.last_end_ns, timeline->ops.items[i].end_ns);
    model->graph.tail_ns = (float)(timeline->wall_ns - model_window_time(model, gaps.last_end_ns));
    free(gaps.previous);
    free(gaps.releases);
    free(gaps.newest);
    array_free(&gaps.releasing);
    array_free(&gaps.released);
}
