/* Turns the calls that make contexts, and that allocate and free memory, into real ones. */
#include <math.h>

#include "device/writer.h"

static uint32_t lane_of_step(struct writer *writer, const struct step *step)
{
    const struct call_detail *detail = timeline_detail(writer->timeline, step->call);

    if (step->wait == WAIT_LANE && has_work(writer, step->target))
        return step->target;
    return detail && has_work(writer, detail->lane) ? detail->lane : author_of(writer)->lane;
}

/* A trace holds no addresses, so a free takes its thread's newest block of that size. */
static uint64_t block_key(const struct writer *writer, const struct plan_block *block)
{
    return (block->bytes * 2 + block->pinned) * 1048583 + writer->script;
}

static void write_block(struct writer *writer, struct plan_block block, bool frees)
{
    uint64_t key = block_key(writer, &block);
    uint32_t newest = map_get(&writer->live_blocks, key);
    /* The map cannot hold NONE, so it holds each index plus one, and 0 for no block. */
    uint32_t index = newest == NONE ? NONE : newest - 1;

    if (frees && index < writer->older_blocks.count) {
        map_put(&writer->live_blocks, key, writer->older_blocks.items[index] + 1);
    } else {
        block.inherited = frees;
        array_push(&writer->older_blocks, index);
        index = writer->plan->blocks.count;
        array_push(&writer->plan->blocks, block);
        if (!frees)
            map_put(&writer->live_blocks, key, index + 1);
    }
    writer_emit(writer, frees ? ACTION_RELEASE : ACTION_ALLOCATE,
                writer->plan->blocks.items[index].lane, NONE, index);
}

/* An edit that shrinks an allocation, or makes a context beforehand, only shortens the step. */
static bool is_cut_short(const struct step *step, const struct call *call)
{
    return step->wait == WAIT_NONE &&
           step->issue_ns + step->return_ns < (float)(call->end_ns - call->start_ns) / 4;
}

/* The call, the step's own or one inside it, that made a context; or NULL. The step's flag is also
 * on calls that were only stalled by another thread's new context. */
static const struct call *find_creation(const struct timeline *timeline, const struct step *step)
{
    const struct call *outer = &timeline->calls.items[step->call];
    size_t end = (size_t)min_ns((int64_t)timeline->calls.count, step->call + (int64_t)MAX_LOOK);

    if (!(step->flags & STEP_CREATES_CONTEXT) || is_cut_short(step, outer))
        return NULL;
    for (const struct call *call = outer;
         call < timeline->calls.items + end && call->start_ns < outer->end_ns; call++)
        if (call->thread == outer->thread && call->kind == CALL_CONTEXT &&
            call->end_ns - call->start_ns > (outer->end_ns - outer->start_ns) / 2)
            return call;
    return NULL;
}

static bool is_unused_until(const struct writer *writer, uint32_t lane, uint32_t creation)
{
    const struct step *steps = writer->graph->steps.items;
    const struct call *calls = writer->timeline->calls.items;
    uint32_t first = writer->first_steps[lane];

    return first > creation && steps[first].call != NONE &&
           calls[steps[first].call].start_ns >= calls[steps[creation].call].end_ns;
}

/* The lane's own context is made here if the program began to use the lane only afterwards. */
bool write_new_context(struct writer *writer, uint32_t index)
{
    const struct step *step = &writer->graph->steps.items[index];
    const struct call *creation = find_creation(writer->timeline, step);

    if (!creation)
        return false;

    uint32_t lane = lane_of_step(writer, step), context = writer->plan->new_contexts++;
    bool opens = is_unused_until(writer, lane, index);

    writer_emit(writer, ACTION_NEW_CONTEXT, lane, NONE, context);
    if (opens) {
        writer->plan->lanes.items[lane].opener = context;
        writer->opened[lane] = position_of(writer);
    }
    /* A first cudaHostAlloc, for one, goes on to do its own job. */
    author_of(writer)->pending_ns +=
        fmax(0, step->issue_ns + step->return_ns - (double)(creation->end_ns - creation->start_ns));
    return true;
}

bool write_memory_call(struct writer *writer, const struct step *step)
{
    const struct call *call = &writer->timeline->calls.items[step->call];
    bool frees = api_frees(call->kind);
    bool pinned = call->kind == CALL_PIN || call->kind == CALL_UNPIN;

    if (!writer->allocate || call->flags & CALL_FAILED ||
        !(frees || pinned || call->kind == CALL_ALLOC))
        return false;

    const struct call_detail *detail = timeline_detail(writer->timeline, step->call);
    if (!detail || detail->bytes == 0 || (!frees && is_cut_short(step, call)))
        return false;
    write_block(writer,
                (struct plan_block){detail->bytes, lane_of_step(writer, step), pinned, false},
                frees);
    return true;
}
