/* The time, for measuring and for deadlines. */
#ifndef CUTLINE_CLOCK_H
#define CUTLINE_CLOCK_H

#include <stdint.h>
#include <time.h>

/* Monotonic, from an arbitrary start. */
static inline int64_t clock_now_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

#endif
