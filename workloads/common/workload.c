#include "workload.h"

#include <errno.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

void workload_fail(int status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(status);
}

/* The runtime and the driver number their errors alike. */
void workload_check(int status, const char *call, const char *file, int line)
{
    if (status != 0)
        workload_fail(EXIT_FAILURE, "%s:%d: %s: %s", basename(file), line, call,
                      cudaGetErrorString((cudaError_t)status));
}

int workload_gpu_count(void)
{
    int count = 0;
    cudaError_t status = cudaGetDeviceCount(&count);

    if (status != cudaSuccess)
        workload_fail(EXIT_NO_GPU, "no usable GPU: %s", cudaGetErrorString(status));
    return count;
}

double workload_now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

static double run_pass(const struct workload *workload, const char *range)
{
    if (workload->reset)
        workload->reset(workload->state);
    nvtxRangePushA(range);
    double start_ms = workload_now_ms();
    workload->run(workload->state);
    double elapsed_ms = workload_now_ms() - start_ms;
    nvtxRangePop();
    return elapsed_ms;
}

static int compare_doubles(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;

    return (x > y) - (x < y);
}

int workload_measure(const struct workload *workload, const struct options *options)
{
    int count = options->repeat;
    double *times_ms = host_alloc(count * sizeof *times_ms, false);

    if (!workload->cold)
        run_pass(workload, "warm-up");
    for (int i = 0; i < count; i++)
        times_ms[i] = run_pass(workload, "timed");
    qsort(times_ms, count, sizeof *times_ms, compare_doubles);
    double median_ms = (times_ms[(count - 1) / 2] + times_ms[count / 2]) / 2;
    free(times_ms);

    if (!workload->is_correct(workload->state, count + !workload->cold))
        workload_fail(EXIT_FAILURE, "the GPU's result differs from the CPU's");
    if (!workload->silent)
        printf("timed: %.3f ms (median of %d), result correct\n", median_ms, count);
    return EXIT_SUCCESS;
}

struct thread {
    pthread_t id;
    void (*body)(void *state, int index);
    void *state;
    int index;
};

static void *thread_main(void *argument)
{
    struct thread *thread = argument;

    thread->body(thread->state, thread->index);
    return NULL;
}

void workload_on_threads(int count, void (*body)(void *state, int index), void *state)
{
    struct thread threads[MAX_THREADS];

    for (int i = 0; i < count; i++) {
        threads[i] = (struct thread){.body = body, .state = state, .index = i};
        int status = pthread_create(&threads[i].id, NULL, thread_main, &threads[i]);
        if (status != 0)
            workload_fail(EXIT_FAILURE, "cannot start a thread: %s", strerror(status));
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i].id, NULL);
}

void workload_await_turn(const _Atomic int *turn, int mine)
{
    while (*turn != mine)
        usleep(1500);
}

void *host_alloc(size_t bytes, bool pinned)
{
    void *memory = NULL;

    if (pinned)
        CHECK(cudaHostAlloc(&memory, bytes, cudaHostAllocPortable));
    else if (!(memory = malloc(bytes)))
        workload_fail(EXIT_FAILURE, "out of host memory");
    return memory;
}

void *device_alloc_zeroed(size_t bytes)
{
    void *memory;

    CHECK(cudaMalloc(&memory, bytes));
    CHECK(cudaMemset(memory, 0, bytes));
    /* Non-blocking streams would not wait for the memset. */
    CHECK(cudaStreamSynchronize(NULL));
    return memory;
}

cudaStream_t stream_new(unsigned flags)
{
    cudaStream_t stream;

    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

cudaEvent_t event_new(unsigned flags)
{
    cudaEvent_t event;

    CHECK(cudaEventCreateWithFlags(&event, flags));
    return event;
}
