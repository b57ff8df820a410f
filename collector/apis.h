/* What the collector does for each function of the runtime and driver APIs. */
#ifndef CUTLINE_COLLECTOR_APIS_H
#define CUTLINE_COLLECTOR_APIS_H

#include <stdatomic.h>

#include "libraries.h"

enum api_trait {
    API_SITE = 1 << 0,   /* always gets a call site */
    API_NESTED = 1 << 1, /* recorded even inside another call */
    API_PER_THREAD = 1 << 2,
    API_HOLDS_CONTEXT = 1 << 3, /* may wait for the GPU with the context locked */
    API_DESTROYS = 1 << 4,      /* may destroy a context */
    API_SYNCS_CONTEXT = 1 << 5,
    API_BEGINS_CAPTURE = 1 << 6,
    API_ENDS_CAPTURE = 1 << 7,
    API_STARTS_PROFILER = 1 << 8,
    API_STOPS_PROFILER = 1 << 9,
    API_WAITS = 1 << 10,
};

/* Where a driver function keeps the arguments that matter: offsets into its parameters plus one,
 * so that 0 is "none". The runtime's functions need no rows, since they call these. */
struct api_arguments {
    const char *name;
    uint8_t handle_kind; /* enum spool_handle */
    uint8_t handle, handle_out;
    uint8_t stream, config; /* `config` is a CUlaunchConfig, which holds the stream */
    uint8_t bytes;
};

struct api {
    char name[64]; /* without suffixes */
    _Atomic uint32_t name_id;
    unsigned traits; /* enum api_trait */
    const struct api_arguments *arguments;
};

/* Classifies every function that this CUPTI knows, and subscribes to those worth recording. */
void apis_enable(CUpti_SubscriberHandle subscriber);

/* Only for functions that were subscribed to. */
struct api *apis_find(CUpti_CallbackDomain domain, CUpti_CallbackId id);

uint32_t apis_name_id(struct api *api);

#endif
