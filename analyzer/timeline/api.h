/* What an API call does, told from its name: runtime, driver and HIP spellings alike. */
#ifndef CUTLINE_API_H
#define CUTLINE_API_H

#include <stdbool.h>
#include <stddef.h>

enum call_kind {
    CALL_OTHER,
    CALL_LAUNCH,
    CALL_GRAPH_LAUNCH,
    CALL_COPY, /* with no Async in its name */
    CALL_COPY_ASYNC,
    CALL_MEMSET,
    CALL_PREFETCH,
    CALL_EVENT_RECORD,
    CALL_STREAM_WAIT, /* cudaStreamWaitEvent */
    CALL_STREAM_SYNC,
    CALL_EVENT_SYNC,
    CALL_DEVICE_SYNC,
    CALL_QUERY,   /* of a stream or an event */
    CALL_ALLOC,   /* device or managed memory, or an array; not stream-ordered */
    CALL_FREE,    /* likewise */
    CALL_PIN,     /* allocates or registers pinned host memory */
    CALL_UNPIN,   /* frees or unregisters it */
    CALL_INIT,    /* cuInit */
    CALL_CONTEXT, /* creates or retains a context, by name; others may do so on first use */
    CALL_MODULE,  /* loads or links code */
    CALL_DESTROY, /* destroys or resets a context */
};

enum call_kind api_call_kind(const char *name);

/* Device and pinned memory alike. */
static inline bool api_allocates(enum call_kind kind)
{
    return kind == CALL_ALLOC || kind == CALL_PIN;
}

static inline bool api_frees(enum call_kind kind)
{
    return kind == CALL_FREE || kind == CALL_UNPIN;
}

static inline bool api_manages_memory(enum call_kind kind)
{
    return api_allocates(kind) || api_frees(kind);
}

static inline bool api_synchronizes(enum call_kind kind)
{
    return kind == CALL_STREAM_SYNC || kind == CALL_EVENT_SYNC || kind == CALL_DEVICE_SYNC;
}

bool api_is_driver(const char *name);

/* The length of the name without its version and per-thread suffixes ("_ptsz_v7000"). */
size_t api_plain_length(const char *name, bool *per_thread);

#endif
