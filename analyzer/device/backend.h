/* The few things that calibration and re-execution ask of a GPU, free of CUDA's types.
 *
 * cuda/backend.c implements them in a module loaded at run time, so cutline itself needs no NVIDIA
 * library. No function returns an error: the first failure on any thread is kept for failure(), and
 * later calls are harmless, provided that no memory is used before that has been checked. */
#ifndef CUTLINE_BACKEND_H
#define CUTLINE_BACKEND_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct backend_context;
struct backend_stream; /* NULL is the legacy default stream */
struct backend_event;
struct backend_graph;

struct backend_gpu {
    char name[256];
    char uuid[48];
    char bus_id[32]; /* as sysfs spells it */
};

enum backend_op_kind {
    BACKEND_KERNEL,
    BACKEND_COPY, /* its pointers say in which direction */
    BACKEND_MEMSET,
};

struct backend_op {
    enum backend_op_kind kind;
    union {
        struct {
            uint64_t duration_ns;
            uint32_t blocks, threads; /* cut to what the GPU holds at once; 0 blocks fill it */
            float idle_share;         /* of the SMs' time, which its tail leaves to other kernels */
        };
        struct {
            void *destination;
            const void *source;
            uint64_t bytes;
        };
    };
};

/* Whatever a function makes or takes belongs to the calling thread's current context. */
struct backend {
    const char *(*failure)(void); /* NULL while all is well */
    int (*gpu_count)(void);       /* starts the driver; call it first */
    void (*describe)(int gpu, struct backend_gpu *description);

    struct backend_context *(*context_new)(int gpu); /* and enters it */
    void (*context_enter)(struct backend_context *context);
    void (*context_connect)(struct backend_context *peer); /* if the hardware can */
    void (*context_wait)(void);
    void (*context_free)(struct backend_context *context); /* with all that belongs to it */

    uint64_t (*available_bytes)(void);
    void *(*allocate)(uint64_t bytes, bool pinned); /* pinned host memory, or device memory */
    void (*release)(void *memory, bool pinned);

    struct backend_stream *(*stream_new)(bool blocking, int priority);
    void (*stream_await)(struct backend_stream *stream, struct backend_event *event);
    void (*stream_wait)(struct backend_stream *stream);
    struct backend_event *(*event_new)(void);
    void (*event_record)(struct backend_event *event, struct backend_stream *stream);
    void (*event_wait)(struct backend_event *event);
    void (*issue)(const struct backend_op *op, struct backend_stream *stream);

    /* Each of `edges` is a pair of indexes into `ops`: from, then to. */
    struct backend_graph *(*graph_new)(const struct backend_op *ops, size_t op_count,
                                       const uint32_t *edges, size_t edge_count);
    void (*graph_launch)(struct backend_graph *graph, struct backend_stream *stream);
};

/* The module's one export. */
extern const struct backend cutline_backend;

/* Loads the module for good, and fails unless there is a GPU. */
bool backend_load(const struct backend **out, struct error *err);

/* Turns failure() into an error. */
bool backend_check(const struct backend *backend, struct error *err);

#endif
