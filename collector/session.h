/* The life of the recording in one process: its start inside cuInit, its pauses and its end. */
#ifndef CUTLINE_COLLECTOR_SESSION_H
#define CUTLINE_COLLECTOR_SESSION_H

#include <stdbool.h>

#include "schema/spool.h"

#define EXPORTED __attribute__((visibility("default")))

/* Called by the driver, which finds the collector through CUDA_INJECTION64_PATH. */
EXPORTED int InitializeInjection(void);

/* Reads the settings. NVTX can be the first to load the collector, long before cuInit. */
void session_prepare(void);

bool session_is_recording(void);
bool session_wants_ranges(void);

/* Recording or paused. */
bool session_owns_cupti(void);

/* In the child of a process that had initialized CUDA, where CUPTI must not be called. */
bool session_is_forked(void);

/* The program called cudaProfilerStart or cudaProfilerStop. */
void session_request(bool start);

/* Leaves CUPTI to another client, for the rest of the process. */
void session_yield(void);

void session_fail(const char *reason);

/* Spools everything before the process image goes. Safe in a signal handler and after vfork. */
void session_leave(enum spool_state how);

/* The exec failed. */
void session_stay(void);

#endif
