#include "support/sketch.h"

#include <stdio.h>

uint32_t sketch_process(struct catalog *catalog, uint32_t host, int64_t pid)
{
    for (uint32_t i = 0; i < catalog->processes.count; i++)
        if (catalog->processes.items[i].pid == pid)
            return i;
    return catalog_add_process(catalog, host, pid);
}

/* A record at time 0 would be taken for one that has no time. */
#define ORIGIN_NS 1000

struct sketch sketch_new(void)
{
    return (struct sketch){timeline_new(), 0};
}

struct timeline *sketch_finish(struct sketch *sketch, const struct selection *selection)
{
    struct error err;
    if (!timeline_finish(sketch->timeline, selection, &err)) {
        fprintf(stderr, "sketch: %s\n", err.message);
        abort();
    }
    return sketch->timeline;
}

uint32_t sketch_thread(struct sketch *sketch, int64_t pid, int64_t tid)
{
    struct catalog *catalog = sketch->timeline->catalog;
    return catalog_thread(catalog, sketch_process(catalog, NONE, pid), tid);
}

uint32_t sketch_stream(struct sketch *sketch, int64_t pid, int32_t gpu_id, uint32_t context_id,
                       uint32_t stream_id)
{
    struct catalog *catalog = sketch->timeline->catalog;
    uint32_t lane = catalog_lane(catalog, sketch_process(catalog, NONE, pid),
                                 catalog_gpu(catalog, NONE, NONE, gpu_id), context_id);
    uint32_t stream = catalog_stream(catalog, lane, stream_id);
    catalog->streams.items[stream].kind = STREAM_NON_BLOCKING;
    return stream;
}

void sketch_call(struct sketch *sketch, uint32_t thread, const char *name, struct span span)
{
    struct sink *sink = timeline_sink(sketch->timeline);
    sink->call(sink, &(struct call){.start_ns = ORIGIN_NS + span.start_ns,
                                    .end_ns = ORIGIN_NS + span.end_ns,
                                    .name = catalog_name(sink->catalog, name),
                                    .thread = thread,
                                    .correlation = ++sketch->correlation});
}

static void add_op(struct sketch *sketch, uint32_t stream, struct span span, struct op op)
{
    op.start_ns = ORIGIN_NS + span.start_ns;
    op.end_ns = ORIGIN_NS + span.end_ns;
    op.stream = stream;
    op.correlation = sketch->correlation;
    op.channel = NO_CHANNEL;
    op.src_gpu = op.dst_gpu = NO_PEER;
    struct sink *sink = timeline_sink(sketch->timeline);
    sink->op(sink, &op);
}

void sketch_kernel(struct sketch *sketch, uint32_t stream, const char *name, struct span span)
{
    struct catalog *catalog = sketch->timeline->catalog;
    struct op op = {.kind = OP_KERNEL};
    op.name = catalog_name(catalog, name);
    op.shape = catalog_shape(catalog, &(struct shape){0});
    add_op(sketch, stream, span, op);
}

void sketch_copy(struct sketch *sketch, uint32_t stream, enum op_kind kind,
                 enum memory_kind host_memory, uint64_t bytes, struct span span)
{
    add_op(sketch, stream, span,
           (struct op){.kind = kind,
                       .bytes = bytes,
                       .src_memory = kind == OP_H2D ? host_memory : MEMORY_DEVICE,
                       .dst_memory = kind == OP_D2H ? host_memory : MEMORY_DEVICE});
}

void sketch_range(struct sketch *sketch, uint32_t thread, enum range_kind kind, const char *name,
                  struct span span)
{
    struct sink *sink = timeline_sink(sketch->timeline);
    sink->range(sink, &(struct range){ORIGIN_NS + span.start_ns, ORIGIN_NS + span.end_ns,
                                      catalog_name(sink->catalog, name), thread, kind});
}
