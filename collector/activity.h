/* GPU work, from CUPTI's activity buffers. */
#ifndef CUTLINE_COLLECTOR_ACTIVITY_H
#define CUTLINE_COLLECTOR_ACTIVITY_H

#include "libraries.h"

/* Hands CUPTI the buffer callbacks. Nothing is traced until activity_set_recording(). */
CUptiResult activity_start(void);

CUptiResult activity_set_recording(bool on);

/* Unified memory can be traced only once cuInit has finished. */
void activity_driver_ready(void);

/* Spools all work that has ended. Blocks while a thread holds a context's lock. */
void activity_flush(void);

/* Takes every buffer back, marking running work as unfinished, and turns tracing off if the
 * process goes on. */
void activity_stop(bool exiting);

/* Overhead on the calling thread is no stall of the program's. */
void activity_ignore_this_thread(void);

#endif
