/* Builds a timeline record by record, for tests that state every time themselves. */
#ifndef CUTLINE_TEST_SKETCH_H
#define CUTLINE_TEST_SKETCH_H

#include "timeline/timeline.h"

struct sketch {
    struct timeline *timeline;
    uint32_t correlation; /* of the latest call, which issues the operations that follow it */
};

struct sketch sketch_new(void);

/* The caller frees the timeline. Its time 0 is the earliest record's. */
struct timeline *sketch_finish(struct sketch *sketch, const struct selection *selection);

/* Each returns an index into the catalog. Streams are non-blocking. */
uint32_t sketch_thread(struct sketch *sketch, int64_t pid, int64_t tid);
uint32_t sketch_stream(struct sketch *sketch, int64_t pid, int32_t gpu_id, uint32_t context_id,
                       uint32_t stream_id);

void sketch_call(struct sketch *sketch, uint32_t thread, const char *name, struct span span);
void sketch_kernel(struct sketch *sketch, uint32_t stream, const char *name, struct span span);
void sketch_copy(struct sketch *sketch, uint32_t stream, enum op_kind kind,
                 enum memory_kind host_memory, uint64_t bytes, struct span span);
void sketch_range(struct sketch *sketch, uint32_t thread, enum range_kind kind, const char *name,
                  struct span span);

/* Finds the process with this id, or adds it. */
uint32_t sketch_process(struct catalog *catalog, uint32_t host, int64_t pid);

#endif
