/* What every workload shares: flags, error checks, threads and the timed range.
 *
 * These are short-lived programs: a failure prints one line and exits, and what lasts until exit
 * is left for the exit to release. */
#ifndef CUTLINE_WORKLOAD_H
#define CUTLINE_WORKLOAD_H

#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum {
    EXIT_USAGE = 2,
    EXIT_NO_GPU = 77, /* test runners read this as "skipped" */
    MAX_THREADS = 64
};

/* Exits unless a runtime or driver call succeeded. A macro, so that the call's line is the one that
 * a profiler sees. */
#define CHECK(call) workload_check((int)(call), #call, __FILE__, __LINE__)
void workload_check(int status, const char *call, const char *file, int line);

_Noreturn void workload_fail(int status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* --name VALUE. Unless it is given, the value is that of the form chosen. */
struct flag {
    const char *name;
    const char *help;
    int *value;
    int faulty, tuned;
    int min, max;           /* for a number */
    const char *choices[4]; /* or these words, the value being the index */
};

struct options {
    bool faulty;
    int repeat;
    const char *operand; /* NULL unless the usage names one */
};

struct usage {
    const char *summary;
    const char *operand;         /* name of the one required operand, or NULL */
    void (*list_operands)(void); /* for --help */
    const struct flag *flags;    /* ends at a NULL name; may be NULL */
};

/* Handles --faulty, --tuned, --repeat, --help and the flags. Exits on bad usage. */
struct options workload_parse(int argc, char **argv, const struct usage *usage);

struct workload {
    void *state;
    void (*reset)(void *state); /* before each pass, untimed; may be NULL */
    void (*run)(void *state);   /* one pass; returns when its GPU work has ended */
    bool (*is_correct)(void *state, unsigned passes);
    bool cold;   /* no warm-up pass */
    bool silent; /* another process prints the time */
};

/* Warms up, runs each pass inside the NVTX range "timed", checks the result and prints the median
 * time. Returns the exit status. */
int workload_measure(const struct workload *workload, const struct options *options);

/* Exits with EXIT_NO_GPU if there is none. Starts the driver, but makes no context. */
int workload_gpu_count(void);

/* Calls body(state, 0) to body(state, count - 1), each on a new thread, and joins them. */
void workload_on_threads(int count, void (*body)(void *state, int index), void *state);

/* Polls *turn, sleeping 1.5 ms between looks, until it reaches mine. */
void workload_await_turn(const _Atomic int *turn, int mine);

double workload_now_ms(void);

void *host_alloc(size_t bytes, bool pinned);
void *device_alloc_zeroed(size_t bytes);
cudaStream_t stream_new(unsigned flags);
cudaEvent_t event_new(unsigned flags);

#endif
