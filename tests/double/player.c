/* A CUDA program that does what its arguments say, such as `player gpu 0 launch 100 sync`. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <nvtx3/nvToolsExt.h>

#include "machine.h"

#define THREADS 8
#define GUEST_BUFFER_BYTES (1 << 20)

static char **words;
static _Thread_local CUstream stream;
static unsigned long guest_kernels;

static long number(void)
{
    return strtol(*words++, NULL, 10);
}

static void launch_one(const struct CUfunc_st *function)
{
    cudaLaunchKernel(function, (dim3){2, 1, 1}, (dim3){64, 1, 1}, NULL, 0, stream);
}

static void launch_many(long count)
{
    static const struct CUfunc_st tiny = {"_Z4tinyv", 100};
    for (long i = 0; i < count; i++)
        launch_one(&tiny);
}

static void play_gpu(void)
{
    stream = NULL;
    if (cudaSetDevice((int)number()) != cudaSuccess)
        exit(3);
}

static void play_launch(void)
{
    launch_many(number());
}

static void play_spin(void)
{
    static struct CUfunc_st spin = {"_Z4spinl", 0};
    spin.duration_ns = number() * 1000000;
    launch_one(&spin);
}

static void play_stream(void)
{
    cuStreamCreate(&stream, number());
}

static void play_per_thread(void)
{
    stream = CU_STREAM_PER_THREAD;
}

static void play_sync(void)
{
    cudaDeviceSynchronize();
}

static void play_stream_sync(void)
{
    cuStreamSynchronize(stream);
}

static void play_query(void)
{
    cuStreamQuery(stream);
}

/* Two places that only the outer frames tell apart. */
static inline __attribute__((always_inline)) void upload(size_t bytes)
{
    cuMemcpyHtoDAsync(0, NULL, bytes, stream); /* site: upload */
}

static void play_upload(void)
{
    size_t bytes = number();
    for (int i = 0; i < 2; i++) {
        upload(bytes);
        cuMemcpyHtoDAsync(0, NULL, bytes + 1, stream); /* site: play_upload */
    }
}

static void play_download(void)
{
    cuMemcpyDtoH(NULL, 0, number());
}

static void play_peer(void)
{
    cuMemcpyPeerAsync(0, NULL, 0, NULL, number(), stream);
}

static void play_allocate(void)
{
    CUdeviceptr address;
    size_t bytes = number();
    cuMemAlloc(&address, bytes);
    cuMemsetD8(address, 0, bytes);
    cuMemFree(address);
}

/* A new stream waits for the present one. */
static void play_hand_over(void)
{
    CUevent event;
    cuEventCreate(&event, 0);
    cuEventRecord(event, stream);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    cuStreamWaitEvent(stream, event, 0);
}

static void play_capture(void)
{
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    launch_many(number());
    cuStreamEndCapture(stream, &(CUgraph){NULL});
}

static void *run_thread(void *count)
{
    static _Atomic int started;
    cudaSetDevice(started++ % GPU_COUNT);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    nvtxRangePushA("thread");
    launch_many(*(long *)count);
    cuStreamSynchronize(stream);
    nvtxRangePop();
    return NULL;
}

static void play_threads(void)
{
    long count = number();
    pthread_t threads[THREADS];
    nvtxInitialize(NULL); /* its own first use from several threads is a race */
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, run_thread, &count);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

static void play_push(void)
{
    nvtxRangePushA(*words++);
}

static void play_pop(void)
{
    nvtxRangePop();
}

static void play_all_of_nvtx(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, "registered");
    nvtxNameOsThreadA(gettid(), "feeder");
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangeId_t range = nvtxRangeStartW(L"wide \u00e9\u4e16");
    nvtxRangePushA("crossing");
    nvtxDomainRangePop(nvtxDomainCreateA("library"));
    nvtxRangeEnd(range);
    nvtxRangePop();
    nvtxRangePop(); /* one too many */
}

static void play_profiler_start(void)
{
    cuProfilerStart();
}

static void play_profiler_stop(void)
{
    cuProfilerStop();
}

static void *guest_function(const char *name)
{
    return dlsym(dlopen("libcupti.so.13", RTLD_NOW), name);
}

#define GUEST(function) (__extension__(__typeof__(function) *) guest_function(#function))

static void guest_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                           const void *data)
{
    (void)unused, (void)domain, (void)id, (void)data;
}

static void guest_request(uint8_t **buffer, size_t *size_bytes, size_t *max_records)
{
    *buffer = calloc(1, *size_bytes = GUEST_BUFFER_BYTES);
    *max_records = 0;
}

static void guest_complete(CUcontext context, uint32_t id, uint8_t *buffer, size_t size_bytes,
                           size_t used_bytes)
{
    (void)context, (void)id, (void)size_bytes;
    CUpti_Activity *record = NULL;
    while (GUEST(cuptiActivityGetNextRecord)(buffer, used_bytes, &record) == CUPTI_SUCCESS) {
        if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
            abort();
        guest_kernels++;
    }
    free(buffer);
}

/* Profiles some launches, as torch.profiler would, and prints how many it saw. */
static void play_guest(void)
{
    if (GUEST(cuptiSubscribe)(&(CUpti_SubscriberHandle){NULL}, guest_callback, NULL))
        exit(4);
    GUEST(cuptiActivityRegisterCallbacks)(guest_request, guest_complete);
    GUEST(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    launch_many(number());
    cudaDeviceSynchronize();
    GUEST(cuptiActivityDisable)(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    GUEST(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("guest saw %lu\n", guest_kernels);
}

static void play_sleep(void)
{
    usleep(number() * 1000);
}

static void play_say(void)
{
    puts(*words++);
    fflush(stdout);
}

static void play_read_line(void)
{
    while (getchar() > '\n')
        continue;
}

/* The child plays the next N words. */
static void play_fork(void)
{
    long count = number();
    pid_t child = fork();
    if (child == 0) {
        words[count] = NULL;
        return;
    }
    waitpid(child, NULL, 0);
    words += count;
}

/* As a daemon does. The program's own file then takes over the numbers. */
static void play_close_all(void)
{
    const char *path = *words++;
    closefrom(STDERR_FILENO + 1);
    for (int i = 0; i < 8; i++)
        if (!fopen(path, "a")) /* NOLINT(clang-analyzer-*): left open on purpose */
            exit(5);
}

static void play_exec(void)
{
    execlp(words[0], words[0], words[1], words[2], NULL);
    words += 3;
}

static void play_raise(void)
{
    int signal_number = (int)number();
    signal(signal_number, SIG_DFL); /* a sanitizer would turn it into an exit status */
    raise(signal_number);
}

static void play_exit(void)
{
    exit((int)number());
}

static void play_quick_exit(void)
{
    _exit((int)number());
}

static void exit_from_handler(int signal_number)
{
    exit(signal_number); /* NOLINT(*-signal-handler,cert-*): as programs do */
}

/* Pushes and pops ranges until a timer's handler calls exit(). */
static void play_interrupted(void)
{
    signal(SIGALRM, exit_from_handler);
    for (long i = 0;; i++) {
        nvtxRangePushA("busy");
        nvtxRangePop();
        if (i == 0)
            ualarm(2000, 0);
    }
}

#define STEP(name)                                                                                 \
    {                                                                                              \
#name, play_##name                                                                         \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } steps[] = {
        STEP(gpu),
        STEP(launch),
        STEP(spin),
        STEP(stream),
        STEP(per_thread),
        STEP(sync),
        STEP(stream_sync),
        STEP(query),
        STEP(upload),
        STEP(download),
        STEP(peer),
        STEP(allocate),
        STEP(hand_over),
        STEP(capture),
        STEP(threads),
        STEP(push),
        STEP(pop),
        STEP(all_of_nvtx),
        STEP(profiler_start),
        STEP(profiler_stop),
        STEP(guest),
        STEP(sleep),
        STEP(say),
        STEP(read_line),
        STEP(fork),
        STEP(close_all),
        STEP(exec),
        STEP(raise),
        STEP(exit),
        STEP(quick_exit),
        STEP(interrupted),
        {NULL, NULL},
    };
    for (words = argv + (argc > 0); *words;) {
        size_t i = 0;
        while (steps[i].name && strcmp(steps[i].name, *words) != 0)
            i++;
        if (!steps[i].name) {
            fprintf(stderr, "player: unknown step %s\n", *words);
            return 2;
        }
        words++;
        steps[i].play();
    }
    return 0;
}
