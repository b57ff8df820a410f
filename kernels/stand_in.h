/* A kernel that does nothing for a given time, in place of one from a trace. */
#ifndef CUTLINE_STAND_IN_H
#define CUTLINE_STAND_IN_H

#ifdef __cplusplus
extern "C" {
#endif

/* For cudaLaunchKernel(). Its arguments are the nanoseconds that the first block runs, a uint64_t,
 * and how many fewer each further block runs, a float. */
const void *kernel_stand_in(void);

#ifdef __cplusplus
}
#endif

#endif
