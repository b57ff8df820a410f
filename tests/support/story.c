#include "support/story.h"

#include "base/text.h"

enum {
    PID = 100,
    LATENCY_NS = 2000
};

static struct catalog *catalog_of(const struct story *story)
{
    return story->sketch.timeline->catalog;
}

struct story story_new(uint32_t gpus, uint32_t gpus_per_port)
{
    struct story story = {.sketch = sketch_new(), .pinned_rate = STORY_PINNED_RATE};
    struct catalog *catalog = catalog_of(&story);
    catalog->origin = ORIGIN_SYNTHETIC;
    story_add_thread(&story, 0);
    for (uint32_t i = 0; i < gpus; i++) {
        story_add_stream(&story, i, STREAM_LEGACY);
        char *upstream = text_format("port%u/switch%u", i / gpus_per_port, i);
        struct gpu *gpu = &catalog->gpus.items[i];
        gpu->upstream = catalog_name(catalog, upstream);
        gpu->pcie_generation = gpu->pcie_max_generation = 3;
        gpu->pcie_width = gpu->pcie_max_width = 16;
        free(upstream);
    }
    return story;
}

struct timeline *story_finish(struct story *story)
{
    int64_t end_ns = 0;
    for (size_t i = 0; i < STORY_MAX; i++)
        end_ns = max_ns(end_ns, story->now_ns[i]);
    sketch_range(&story->sketch, 0, RANGE_USER, "timed", (struct span){0, end_ns});
    struct selection selection = SELECT_ALL;
    selection.range = "timed";
    return sketch_finish(&story->sketch, &selection);
}

uint32_t story_add_stream(struct story *story, uint32_t gpu, enum stream_kind kind)
{
    uint32_t id = (uint32_t)catalog_of(story)->streams.count;
    uint32_t stream = sketch_stream(&story->sketch, PID, (int32_t)gpu, gpu + 1, id);
    catalog_of(story)->streams.items[stream].kind = kind;
    return stream;
}

void story_add_thread(struct story *story, int64_t at_ns)
{
    story->thread =
        sketch_thread(&story->sketch, PID, PID + (int64_t)catalog_of(story)->threads.count);
    story->now_ns[story->thread] = at_ns;
}

int64_t story_now(const struct story *story)
{
    return story->now_ns[story->thread];
}

void story_pause(struct story *story, int64_t ns)
{
    story->now_ns[story->thread] += ns;
}

void story_call(struct story *story, const char *name, int64_t ns)
{
    sketch_call(&story->sketch, story->thread, name,
                (struct span){story_now(story), story_now(story) + ns});
    story_pause(story, ns);
}

static void call_until(struct story *story, const char *name, int64_t until_ns)
{
    story_call(story, name, max_ns(0, until_ns - story_now(story)) + STORY_CALL_NS);
}

static uint32_t gpu_of(const struct story *story, uint32_t stream)
{
    return catalog_lane_of(catalog_of(story), stream)->gpu;
}

/* When the stream is free for a command, the legacy stream's fences included. */
static int64_t free_at(const struct story *story, uint32_t stream)
{
    const struct catalog *catalog = catalog_of(story);
    enum stream_kind kind = catalog->streams.items[stream].kind;
    int64_t at_ns = story->stream_free_ns[stream];
    for (uint32_t i = 0; i < catalog->streams.count; i++) {
        enum stream_kind other = catalog->streams.items[i].kind;
        bool fences = (kind == STREAM_LEGACY && other == STREAM_BLOCKING) ||
                      (kind == STREAM_BLOCKING && other == STREAM_LEGACY);
        if (fences && gpu_of(story, i) == gpu_of(story, stream))
            at_ns = max_ns(at_ns, story->stream_free_ns[i]);
    }
    return at_ns;
}

static struct span occupy(struct story *story, uint32_t stream, int64_t not_before_ns, int64_t ns)
{
    int64_t start_ns =
        max_ns(max_ns(story_now(story) + STORY_CALL_NS, free_at(story, stream)), not_before_ns) +
        LATENCY_NS;
    story->stream_free_ns[stream] = start_ns + ns;
    return (struct span){start_ns, start_ns + ns};
}

void story_launch_named(struct story *story, uint32_t stream, const char *name, int64_t ns)
{
    struct span span = occupy(story, stream, 0, ns);
    story_call(story, "cudaLaunchKernel", STORY_CALL_NS);
    sketch_kernel(&story->sketch, stream, name, span);
}

void story_launch(struct story *story, uint32_t stream, int64_t ns)
{
    story_launch_named(story, stream, "work", ns);
}

static void copy(struct story *story, const char *name, bool blocks, uint32_t stream,
                 enum op_kind kind, enum memory_kind memory, uint64_t bytes)
{
    int64_t *engine_ns = &story->engine_free_ns[gpu_of(story, stream)][kind == OP_D2H];
    double rate = memory == MEMORY_PINNED ? story->pinned_rate : STORY_PAGEABLE_RATE;
    struct span span = occupy(story, stream, *engine_ns, LATENCY_NS + story_copy_ns(bytes, rate));
    *engine_ns = span.end_ns;
    call_until(story, name, blocks ? span.end_ns : 0);
    sketch_copy(&story->sketch, stream, kind, memory, bytes, span);
}

void story_copy(struct story *story, uint32_t stream, enum op_kind kind, enum memory_kind memory,
                uint64_t bytes)
{
    copy(story, "cudaMemcpyAsync", memory == MEMORY_PAGEABLE, stream, kind, memory, bytes);
}

void story_blocking_copy(struct story *story, uint32_t stream, enum op_kind kind, uint64_t bytes)
{
    copy(story, "cudaMemcpy", true, stream, kind, MEMORY_PINNED, bytes);
}

static void add_detail(struct story *story, uint32_t stream, uint32_t event, uint32_t lane)
{
    struct call_detail detail = call_detail_for(0, story->sketch.correlation);
    detail.stream = stream;
    detail.event = event;
    detail.lane = lane;
    struct sink *sink = timeline_sink(story->sketch.timeline);
    sink->detail(sink, &detail);
}

void story_record(struct story *story, uint32_t stream, uint32_t event)
{
    story_call(story, "cudaEventRecord", STORY_CALL_NS);
    story->event_ns[event] = story->stream_free_ns[stream] =
        max_ns(story_now(story), free_at(story, stream));
    add_detail(story, stream, event, NONE);
}

void story_await(struct story *story, uint32_t stream, uint32_t event)
{
    story_call(story, "cudaStreamWaitEvent", STORY_CALL_NS);
    story->stream_free_ns[stream] =
        max_ns(max_ns(story_now(story), story->event_ns[event]), free_at(story, stream));
    add_detail(story, stream, event, NONE);
}

void story_sync(struct story *story, uint32_t stream)
{
    bool legacy = catalog_of(story)->streams.items[stream].kind == STREAM_LEGACY;
    call_until(story, "cudaStreamSynchronize",
               legacy ? free_at(story, stream) : story->stream_free_ns[stream]);
    add_detail(story, stream, NONE, NONE);
}

void story_drain(struct story *story, const char *name, uint32_t gpu)
{
    int64_t until_ns = 0;
    for (uint32_t i = 0; i < catalog_of(story)->streams.count; i++)
        if (gpu_of(story, i) == gpu)
            until_ns = max_ns(until_ns, story->stream_free_ns[i]);
    call_until(story, name, until_ns);
    add_detail(story, NONE, NONE, catalog_of(story)->streams.items[gpu].lane);
}

void story_drain_all(struct story *story)
{
    for (uint32_t gpu = 0; gpu < catalog_of(story)->gpus.count; gpu++)
        story_drain(story, "cudaDeviceSynchronize", gpu);
}
