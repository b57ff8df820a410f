/* GPUs, contexts, and the ids of the driver's handles. */
#ifndef CUTLINE_COLLECTOR_CONTEXTS_H
#define CUTLINE_COLLECTOR_CONTEXTS_H

#include "threads.h"

/* Writes the record of a new context, after those of the GPUs. Returns its id. Calls the driver. */
uint32_t contexts_describe(CUcontext context);

unsigned contexts_count(void);

/* A stream, a module or a context is going away, so its handles may come to mean others. */
void contexts_forget_handles(void);

/* 0 if CUPTI does not know the stream. */
uint32_t contexts_stream_id(struct thread_state *thread, const CUpti_CallbackData *call,
                            CUstream stream, bool per_thread);

/* The text that names the kernel being launched. */
uint32_t contexts_kernel_name(struct thread_state *thread, const CUpti_CallbackData *call,
                              const void *function);

#endif
