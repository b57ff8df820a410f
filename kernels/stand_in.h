/* A kernel that does nothing for a given time, in place of one from a trace. */
#ifndef CUTLINE_STAND_IN_H
#define CUTLINE_STAND_IN_H

#ifdef __cplusplus
extern "C" {
#endif

/* For cudaLaunchKernel(). Its one argument is a uint64_t: the nanoseconds that each block runs. */
const void *kernel_stand_in(void);

#ifdef __cplusplus
}
#endif

#endif
