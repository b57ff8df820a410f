/* Times API calls in CUPTI's callbacks. Unlike its API records, these give the arguments and the
 * caller's stack, and show a call that never returns. */
#ifndef CUTLINE_COLLECTOR_CALLS_H
#define CUTLINE_COLLECTOR_CALLS_H

#include "libraries.h"

void CUPTIAPI calls_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data);

void calls_enable(CUpti_SubscriberHandle subscriber);

/* The collector is loaded from inside the first cuInit, which therefore gets no callback. */
void calls_begin_init(int64_t start_ns);

/* Notes it if the driver never said that it had finished. */
void calls_abandon_init(void);

#endif
