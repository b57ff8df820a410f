/* Calls are listed by when they began, but a stream runs its work in the order that calls got
 * through the driver's lock. Where threads share a stream, the two differ. */
#include "replay/rebuild.h"

struct stream_order {
    uint32_t thread; /* the first to use it */
    bool shared;
    uint32_t last_call;
    int64_t last_issue_ns;
};

static bool is_ordered_by_stream(const struct op *op)
{
    return op->call != NONE && !(op->flags & OP_IN_GRAPH) && !op_kind_is_migration(op->kind);
}

static bool mark_shared_streams(const struct timeline *timeline, struct stream_order *streams)
{
    bool any = false;
    for (size_t i = 0; i < timeline->catalog->streams.count; i++)
        streams[i] = (struct stream_order){NONE, false, NONE, INT64_MIN};
    array_each (op, &timeline->ops) {
        if (!is_ordered_by_stream(op))
            continue;
        struct stream_order *stream = &streams[op->stream];
        uint32_t thread = timeline->calls.items[op->call].thread;
        stream->thread = stream->thread == NONE ? thread : stream->thread;
        any |= stream->shared |= stream->thread != thread;
    }
    return any;
}

static void set_issue(const struct timeline *timeline, uint32_t *delays_ns, uint32_t call,
                      int64_t at_ns)
{
    int64_t delay_ns = max_ns(0, at_ns - timeline->calls.items[call].start_ns);
    delays_ns[call] = (uint32_t)min_ns(delay_ns, UINT32_MAX);
}

/* A long call whose operation had not begun as it returned was held up before it issued that. */
static int64_t likely_issue_ns(const struct call *call, const struct op *op)
{
    bool held =
        call->end_ns - call->start_ns > 2 * PROMPT_NS && op->start_ns + SKEW_NS > call->end_ns;
    return held ? call->end_ns - SKEW_NS : call->start_ns;
}

static void follow_op(const struct timeline *timeline, const struct op *op,
                      struct stream_order *stream, uint32_t *delays_ns)
{
    const struct call *call = &timeline->calls.items[op->call];
    if (stream->last_call != NONE && stream->last_issue_ns >= call->end_ns)
        set_issue(timeline, delays_ns, stream->last_call, call->end_ns - 1);
    stream->last_issue_ns =
        min_ns(call->end_ns, max_ns(likely_issue_ns(call, op), stream->last_issue_ns + 1));
    stream->last_call = op->call;
    set_issue(timeline, delays_ns, op->call, stream->last_issue_ns);
}

uint32_t *rebuild_order(const struct timeline *timeline)
{
    struct stream_order *streams = memory_zeroed(timeline->catalog->streams.count, sizeof *streams);
    uint32_t *delays_ns = NULL;
    if (mark_shared_streams(timeline, streams)) {
        delays_ns = memory_zeroed(timeline->calls.count, sizeof *delays_ns);
        array_each (op, &timeline->ops)
            if (is_ordered_by_stream(op) && streams[op->stream].shared &&
                streams[op->stream].last_call != op->call)
                follow_op(timeline, op, &streams[op->stream], delays_ns);
    }
    free(streams);
    return delays_ns;
}
