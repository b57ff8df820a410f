/* Plays a small CUDA program on a toy machine, to make synthetic runs with known answers. It shares
 * no code with the simulator: each GPU has an engine for each direction, taken in issue order. */
#ifndef CUTLINE_TEST_STORY_H
#define CUTLINE_TEST_STORY_H

#include "support/sketch.h"

#define US INT64_C(1000)
#define MS INT64_C(1000000)
#define MIB (UINT64_C(1) << 20)

/* A PCIe 3 x16 link, in GB/s. */
#define STORY_PINNED_RATE 12.6
#define STORY_PAGEABLE_RATE 4.0

enum {
    STORY_MAX = 64,
    STORY_CALL_NS = 4000
};

/* Threads, streams and GPUs are numbered from 0, in the order that they are added. */
struct story {
    struct sketch sketch;
    int64_t now_ns[STORY_MAX];         /* by thread */
    int64_t stream_free_ns[STORY_MAX]; /* by stream */
    int64_t engine_free_ns[STORY_MAX][DIRECTION_COUNT];
    int64_t event_ns[STORY_MAX];
    double pinned_rate;
    uint32_t thread; /* the one that the calls below are made on */
};

/* One process with one thread, and a legacy stream on each GPU: stream i is on GPU i. Each group of
 * `gpus_per_port` GPUs is behind one PCIe root port. */
struct story story_new(uint32_t gpus, uint32_t gpus_per_port);

/* Marks everything so far as the range "timed", and selects that. The caller frees the timeline. */
struct timeline *story_finish(struct story *story);

uint32_t story_add_stream(struct story *story, uint32_t gpu, enum stream_kind kind);

/* Switches to a new thread that starts at that time. */
void story_add_thread(struct story *story, int64_t at_ns);

int64_t story_now(const struct story *story);
void story_pause(struct story *story, int64_t ns);
void story_call(struct story *story, const char *name, int64_t ns);
void story_launch(struct story *story, uint32_t stream, int64_t ns);
void story_launch_named(struct story *story, uint32_t stream, const char *name, int64_t ns);

/* cudaMemcpyAsync, which holds the thread if the memory is pageable. */
void story_copy(struct story *story, uint32_t stream, enum op_kind kind, enum memory_kind memory,
                uint64_t bytes);
/* cudaMemcpy of pinned memory. */
void story_blocking_copy(struct story *story, uint32_t stream, enum op_kind kind, uint64_t bytes);

void story_record(struct story *story, uint32_t stream, uint32_t event);
void story_await(struct story *story, uint32_t stream, uint32_t event);
void story_sync(struct story *story, uint32_t stream);
/* A call of that name that waits for all of a GPU's work. */
void story_drain(struct story *story, const char *name, uint32_t gpu);
void story_drain_all(struct story *story);

static inline int64_t story_copy_ns(uint64_t bytes, double rate)
{
    return (int64_t)((double)bytes / rate);
}

#endif
