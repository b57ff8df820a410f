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

/* The program has seen this kernel end, whether or not CUPTI reports it. */
void activity_kernel_awaited(uint32_t context, uint32_t correlation);

/* Forces a flush if a long kernel has held back finished work for too long. Call from one thread,
 * after each activity_flush(). */
void activity_break_stall(void);

/* Takes every buffer back, marking running work as unfinished, and turns tracing off if the
 * process goes on. */
void activity_stop(bool exiting);

/* Overhead on the calling thread is no stall of the program's. */
void activity_ignore_this_thread(void);

#endif
