/* A fault is one small program with a faulty form, and a tuned form that differs only by the fix.
 *
 * They all do the same job: advance a number of chunks of words on the GPU and sum the results.
 * Most stream each chunk through a device buffer that belongs to one stream. */
#ifndef CUTLINE_FAULT_H
#define CUTLINE_FAULT_H

#include "kernels.h"
#include "workload.h"

enum {
    /* Prime, so that no stream meets the same input twice running and stale data shows. */
    JOB_INPUTS = 7,
    JOB_MAX_STREAMS = 8
};

struct shape {
    int chunks;
    size_t chunk_bytes;
    int streams;
    unsigned kernel_us; /* per chunk, roughly, on an H100 */
    int inputs;         /* distinct chunks on the host; 0 means JOB_INPUTS */
    bool pageable;
    bool blocking_streams;
    bool resident; /* the inputs are on the device too */
};

struct job {
    struct shape shape;
    bool faulty;
    size_t words; /* in a chunk */
    unsigned steps;
    uint32_t *inputs, *resident_inputs;
    cudaStream_t streams[JOB_MAX_STREAMS];
    uint32_t *buffers[JOB_MAX_STREAMS];
    uint32_t *device_total;
    uint32_t host_total; /* the part of the sum that did not go to device_total */
    uint32_t expected;   /* what a pass adds to the two */
};

/* A chunk's input, and the stream and device buffer that it goes through. */
struct chunk {
    uint32_t *input, *resident_input, *buffer;
    size_t bytes;
    cudaStream_t stream;
};

struct fault {
    const char *cause;
    const char *summary;
    void (*prepare)(struct job *job); /* calls job_open() */
    void (*reset)(struct job *job);   /* before each pass, untimed; may be NULL */
    void (*run)(struct job *job);     /* one pass; the caller then waits for the device */
};

void job_open(struct job *job, struct shape shape);
struct chunk job_chunk(const struct job *job, int index);
bool job_is_correct(const struct job *job, unsigned passes);

/* Macros, so that a profiler names the fault's own line. */
#define UPLOAD(chunk)                                                                              \
    CHECK(cudaMemcpyAsync((chunk).buffer, (chunk).input, (chunk).bytes, cudaMemcpyHostToDevice,    \
                          (chunk).stream))
#define COMPUTE(job, chunk, source)                                                                \
    CHECK(kernel_advance((chunk).buffer, source, (job)->words, (job)->steps, (job)->device_total,  \
                         (chunk).stream))

extern const struct fault fault_pageable_copy, fault_blocking_copy, fault_early_sync,
    fault_default_stream, fault_single_stream, fault_issue_order, fault_turn_taking,
    fault_alloc_in_loop, fault_small_copies, fault_host_bounce, fault_page_migration,
    fault_unfair_share, fault_context_creation, fault_module_load, fault_slow_allocation,
    fault_input_wait, fault_launch_bound;

#endif
