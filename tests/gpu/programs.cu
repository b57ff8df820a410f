/* One small program of each kind that uses the CUDA runtime. Its first argument picks which. */
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" cudaError_t cudaProfilerStart(void);
extern "C" cudaError_t cudaProfilerStop(void);

#define CHECK(call) check(call, __LINE__)

static const size_t BYTES = 1 << 20;
static const long MILLISECOND = 1000000;
static char **arguments;

static void check(cudaError_t result, int line)
{
    if (result == cudaSuccess)
        return;
    fprintf(stderr, "line %d: %s\n", line, cudaGetErrorString(result));
    exit(result == cudaErrorNoDevice || result == cudaErrorInsufficientDriver ? 77 : 1);
}

__global__ void tiny()
{
}

__global__ void touch(char *bytes)
{
    bytes[blockIdx.x * blockDim.x + threadIdx.x]++;
}

__global__ void spin(long duration_ns)
{
    long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < duration_ns);
}

static void launch(int count, cudaStream_t stream = 0)
{
    for (int i = 0; i < count; i++)
        tiny<<<1, 1, 0, stream>>>();
    CHECK(cudaGetLastError());
}

static cudaStream_t new_stream(unsigned flags)
{
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, flags));
    return stream;
}

static void empty()
{
    CHECK(cudaFree(nullptr));
}

/* 11 kernels, 2 uploads, 1 download and 1 memset. */
static void basic()
{
    static char pageable[BYTES];
    char *device, *pinned;
    cudaEvent_t event;
    nvtxRangePushA("basic");
    CHECK(cudaMalloc(&device, BYTES)); /* site: allocation */
    CHECK(cudaMallocHost(&pinned, BYTES));
    CHECK(cudaEventCreate(&event));
    cudaStream_t first = new_stream(cudaStreamDefault), second = new_stream(cudaStreamNonBlocking);
    CHECK(cudaMemcpy(device, pageable, BYTES, cudaMemcpyHostToDevice)); /* site: copy */
    CHECK(cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, first));
    CHECK(cudaEventRecord(event, first));
    CHECK(cudaStreamWaitEvent(second, event));
    touch<<<BYTES / 256, 256, 0, second>>>(device);
    CHECK(cudaMemcpyAsync(pinned, device, BYTES, cudaMemcpyDeviceToHost, second));
    CHECK(cudaStreamSynchronize(second));
    CHECK(cudaMemset(device, 0, BYTES));
    launch(10);
    CHECK(cudaStreamSynchronize(0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(device));
    nvtxRangePop();
}

/* 5 launches of a graph of 1 upload and 3 kernels. */
static void graph()
{
    char *device, *pinned;
    cudaGraph_t captured;
    cudaGraphExec_t executable;
    CHECK(cudaMalloc(&device, BYTES));
    CHECK(cudaMallocHost(&pinned, BYTES));
    cudaStream_t stream = new_stream(cudaStreamNonBlocking);
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    CHECK(cudaMemcpyAsync(device, pinned, BYTES, cudaMemcpyHostToDevice, stream));
    launch(3, stream);
    usleep(120000); /* flushes must not spoil a capture */
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiateWithFlags(&executable, captured, 0));
    for (int i = 0; i < 5; i++)
        CHECK(cudaGraphLaunch(executable, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void managed()
{
    char *bytes;
    CHECK(cudaMallocManaged(&bytes, BYTES));
    memset(bytes, 1, BYTES);
    touch<<<BYTES / 256, 256>>>(bytes);
    CHECK(cudaDeviceSynchronize());
    for (size_t i = 0; i < BYTES; i++)
        CHECK(bytes[i] == 2 ? cudaSuccess : cudaErrorUnknown);
}

static void reset()
{
    for (int round = 0; round < 2; round++) {
        launch(10);
        spin<<<1, 1>>>(20 * MILLISECOND);
        CHECK(cudaDeviceReset());
    }
}

static void every_gpu()
{
    int count;
    CHECK(cudaGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        CHECK(cudaSetDevice(device));
        basic();
    }
}

static void forks()
{
    pid_t child = fork();
    basic();
    if (child)
        waitpid(child, nullptr, 0);
}

static void forks_late()
{
    basic();
    if (fork() != 0)
        wait(nullptr);
}

static void execs()
{
    basic();
    execl(arguments[0], arguments[0], "basic", nullptr);
    exit(1);
}

static void profiler_api()
{
    launch(3);
    for (int round = 0; round < 2; round++) {
        CHECK(cudaProfilerStart());
        launch(10);
        CHECK(cudaProfilerStop());
        launch(3);
    }
    CHECK(cudaDeviceSynchronize());
}

static void steady()
{
    for (int i = 0; i < 200; i++) {
        launch(1);
        usleep(10000);
    }
}

static void long_kernel()
{
    launch(5);
    spin<<<1, 1>>>(600 * MILLISECOND);
    launch(5);
    CHECK(cudaDeviceSynchronize());
}

/* dies SIGNAL, or 0 for _exit: after 20,000 kernels. */
static void dies()
{
    launch(20000);
    CHECK(cudaDeviceSynchronize());
    usleep(250000);
    int signal_number = atoi(arguments[2]);
    if (signal_number == SIGSEGV)
        *(volatile int *)(uintptr_t)(signal_number - SIGSEGV) = 0;
    if (signal_number == SIGABRT)
        abort();
    if (signal_number)
        kill(signal_number == SIGINT ? 0 : getpid(), signal_number);
    _exit(0);
}

/* hangs sync|copy: killed in a ten-second kernel, with 100 ended before it and 50 beside it. */
static void hangs()
{
    char *device, host[8];
    CHECK(cudaMalloc(&device, sizeof host));
    cudaStream_t beside = new_stream(cudaStreamNonBlocking);
    launch(100);
    CHECK(cudaDeviceSynchronize());
    spin<<<1, 1>>>(10000 * MILLISECOND);
    launch(50, beside);
    CHECK(cudaStreamSynchronize(beside));
    std::thread([] {
        usleep(1500000);
        kill(getpid(), SIGKILL);
    }).detach();
    if (strcmp(arguments[2], "copy") == 0)
        CHECK(cudaMemcpy(host, device, sizeof host, cudaMemcpyDeviceToHost));
    CHECK(cudaDeviceSynchronize());
}

/* launches N: prints what one took, and the peak memory. */
static void launches()
{
    int count = atoi(arguments[2]);
    launch(1);
    CHECK(cudaDeviceSynchronize());
    auto start = std::chrono::steady_clock::now();
    launch(count);
    CHECK(cudaDeviceSynchronize());
    std::chrono::duration<double, std::nano> took = std::chrono::steady_clock::now() - start;
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("launch_ns=%.0f peak_bytes=%ld\n", took.count() / count, usage.ru_maxrss * 1024);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
        int argument_count;
    } programs[] = {
        {"empty", empty, 0},       {"basic", basic, 0},
        {"graph", graph, 0},       {"managed", managed, 0},
        {"reset", reset, 0},       {"every-gpu", every_gpu, 0},
        {"forks", forks, 0},       {"forks-late", forks_late, 0},
        {"execs", execs, 0},       {"profiler-api", profiler_api, 0},
        {"steady", steady, 0},     {"long-kernel", long_kernel, 0},
        {"dies", dies, 1},         {"hangs", hangs, 1},
        {"launches", launches, 1},
    };
    arguments = argv;
    for (const auto &program : programs) {
        if (argc == program.argument_count + 2 && strcmp(argv[1], program.name) == 0) {
            program.run();
            return 0;
        }
    }
    fprintf(stderr, "usage: %s PROGRAM [ARGUMENT]; see programs.cu\n", argv[0]);
    return 2;
}
