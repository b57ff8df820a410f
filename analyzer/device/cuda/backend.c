#include "device/backend.h"

#include <ctype.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "stand_in.h"

enum {
    MAX_BLOCK_THREADS = 1024,
    FILLING_BLOCK_THREADS = 512, /* divides what a multiprocessor holds, on every architecture */
};

/* What a stand-in takes beyond its spin, on an H100. */
enum {
    LAUNCH_OVERHEAD_NS = 950, /* as a trace times it */
    NODE_OVERHEAD_NS = 810,   /* in a graph, from one start to the next */
    WAVE_OVERHEAD_NS = 330,   /* more for a full wave of blocks than for one block */
};

struct backend_context {
    CUcontext handle;
    int multiprocessors, threads_per_multiprocessor, blocks_per_multiprocessor;
};

struct launch {
    dim3 grid, block;
    uint64_t spin_ns;
    float taper_ns;
};

static atomic_int first_error;
static _Thread_local struct backend_context current;

/* The runtime and the driver number their errors alike. */
static bool check(int status)
{
    int none = 0;

    if (status != 0)
        atomic_compare_exchange_strong(&first_error, &none, status);
    return status == 0;
}

static const char *failure(void)
{
    return first_error ? cudaGetErrorString((cudaError_t)first_error) : NULL;
}

static int gpu_count(void)
{
    int count = 0;

    check(cudaGetDeviceCount(&count));
    return count;
}

static void describe(int gpu, struct backend_gpu *description)
{
    CUuuid uuid = {{0}};
    char *text = description->uuid;

    *description = (struct backend_gpu){0};
    check(cuDeviceGetName(description->name, sizeof description->name, gpu));
    check(cuDeviceGetPCIBusId(description->bus_id, sizeof description->bus_id, gpu));
    for (char *c = description->bus_id; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    check(cuDeviceGetUuid(&uuid, gpu));
    for (size_t i = 0; i < sizeof uuid.bytes; i++)
        text += sprintf(text, "%02x", (unsigned char)uuid.bytes[i]);
}

static void context_enter(struct backend_context *context)
{
    if (context && check(cuCtxSetCurrent(context->handle)))
        current = *context;
}

static struct backend_context *context_new(int gpu)
{
    struct backend_context *context = calloc(1, sizeof *context);

    if (!context) {
        check(cudaErrorMemoryAllocation);
        return NULL;
    }
#if CUDA_VERSION >= 13000
    check(cuCtxCreate(&context->handle, NULL, 0, gpu));
#else
    check(cuCtxCreate(&context->handle, 0, gpu));
#endif
    check(cudaDeviceGetAttribute(&context->multiprocessors, cudaDevAttrMultiProcessorCount, gpu));
    check(cudaDeviceGetAttribute(&context->threads_per_multiprocessor,
                                 cudaDevAttrMaxThreadsPerMultiProcessor, gpu));
    check(cudaDeviceGetAttribute(&context->blocks_per_multiprocessor,
                                 cudaDevAttrMaxBlocksPerMultiprocessor, gpu));
    /* Creation put it on this thread's stack of contexts, where it would outlive its destruction.
     */
    if (context->handle)
        check(cuCtxPopCurrent(NULL));
    context_enter(context);
    return context;
}

/* A refusal is no failure: the driver then stages the copies, as it would for the program. */
static void context_connect(struct backend_context *peer)
{
    if (peer)
        cuCtxEnablePeerAccess(peer->handle, 0);
}

static void context_wait(void)
{
    check(cudaDeviceSynchronize());
}

static void context_free(struct backend_context *context)
{
    if (context && context->handle)
        check(cuCtxDestroy(context->handle));
    free(context);
}

static uint64_t available_bytes(void)
{
    size_t available = 0, total;

    check(cudaMemGetInfo(&available, &total));
    return available;
}

static void *allocate(uint64_t bytes, bool pinned)
{
    void *memory = NULL;

    check(pinned ? cudaHostAlloc(&memory, bytes, cudaHostAllocPortable)
                 : cudaMalloc(&memory, bytes));
    return memory;
}

static void release(void *memory, bool pinned)
{
    check(pinned ? cudaFreeHost(memory) : cudaFree(memory));
}

static struct backend_stream *stream_new(bool blocking, int priority)
{
    cudaStream_t stream = NULL;

    check(cudaStreamCreateWithPriority(
        &stream, blocking ? cudaStreamDefault : cudaStreamNonBlocking, priority));
    return (struct backend_stream *)stream;
}

static void stream_await(struct backend_stream *stream, struct backend_event *event)
{
    check(cudaStreamWaitEvent((cudaStream_t)stream, (cudaEvent_t)event, 0));
}

static void stream_wait(struct backend_stream *stream)
{
    check(cudaStreamSynchronize((cudaStream_t)stream));
}

static struct backend_event *event_new(void)
{
    cudaEvent_t event = NULL;

    check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
    return (struct backend_event *)event;
}

static void event_record(struct backend_event *event, struct backend_stream *stream)
{
    check(cudaEventRecord((cudaEvent_t)event, (cudaStream_t)stream));
}

static void event_wait(struct backend_event *event)
{
    check(cudaEventSynchronize((cudaEvent_t)event));
}

/* One wave of blocks, so that the kernel takes as long as its first block does. The later ones end
 * sooner, which lets a kernel from another stream start, as the real kernel's tail did. */
static struct launch launch_for(const struct backend_op *op, uint64_t overhead_ns)
{
    unsigned threads = op->blocks == 0 ? FILLING_BLOCK_THREADS : op->threads;

    threads = threads < 1 ? 1 : threads > MAX_BLOCK_THREADS ? MAX_BLOCK_THREADS : threads;
    int resident = current.threads_per_multiprocessor / (int)((threads + 31) / 32 * 32);
    if (resident > current.blocks_per_multiprocessor)
        resident = current.blocks_per_multiprocessor;
    unsigned wave = resident * current.multiprocessors;
    unsigned blocks = op->blocks == 0 || op->blocks > wave ? wave : op->blocks;
    overhead_ns += wave ? WAVE_OVERHEAD_NS * blocks / wave : 0;
    uint64_t spin_ns = op->duration_ns > overhead_ns ? op->duration_ns - overhead_ns : 0;

    return (struct launch){{blocks, 1, 1},
                           {threads, 1, 1},
                           spin_ns,
                           2 * op->idle_share * (float)spin_ns / (float)blocks};
}

static void issue(const struct backend_op *op, struct backend_stream *handle)
{
    cudaStream_t stream = (cudaStream_t)handle;

    if (op->kind == BACKEND_KERNEL) {
        struct launch launch = launch_for(op, LAUNCH_OVERHEAD_NS);
        void *arguments[] = {&launch.spin_ns, &launch.taper_ns};

        check(cudaLaunchKernel(kernel_stand_in(), launch.grid, launch.block, arguments, 0, stream));
    } else if (op->kind == BACKEND_COPY) {
        check(cudaMemcpyAsync(op->destination, op->source, op->bytes, cudaMemcpyDefault, stream));
    } else {
        check(cudaMemsetAsync(op->destination, 0, op->bytes, stream));
    }
}

static void add_node(cudaGraph_t graph, const struct backend_op *op, cudaGraphNode_t *node)
{
    if (op->kind == BACKEND_KERNEL) {
        struct launch launch = launch_for(op, NODE_OVERHEAD_NS);
        void *arguments[] = {&launch.spin_ns, &launch.taper_ns};
        struct cudaKernelNodeParams kernel = {.func = (void *)kernel_stand_in(),
                                              .gridDim = launch.grid,
                                              .blockDim = launch.block,
                                              .kernelParams = arguments};

        check(cudaGraphAddKernelNode(node, graph, NULL, 0, &kernel));
    } else if (op->kind == BACKEND_COPY) {
        check(cudaGraphAddMemcpyNode1D(node, graph, NULL, 0, op->destination, op->source, op->bytes,
                                       cudaMemcpyDefault));
    } else {
        struct cudaMemsetParams fill = {
            .dst = op->destination, .elementSize = 1, .width = op->bytes, .height = 1};

        check(cudaGraphAddMemsetNode(node, graph, NULL, 0, &fill));
    }
}

static void add_edge(cudaGraph_t graph, const cudaGraphNode_t *from, const cudaGraphNode_t *to)
{
#if CUDART_VERSION >= 13000
    check(cudaGraphAddDependencies(graph, from, to, NULL, 1));
#else
    check(cudaGraphAddDependencies(graph, from, to, 1));
#endif
}

static struct backend_graph *graph_new(const struct backend_op *ops, size_t op_count,
                                       const uint32_t *edges, size_t edge_count)
{
    cudaGraphNode_t *nodes = calloc(op_count, sizeof *nodes);
    cudaGraphExec_t executable = NULL;
    cudaGraph_t graph = NULL;

    if (!nodes) {
        check(cudaErrorMemoryAllocation);
    } else if (check(cudaGraphCreate(&graph, 0))) {
        for (size_t i = 0; i < op_count; i++)
            add_node(graph, &ops[i], &nodes[i]);
        for (size_t i = 0; i < edge_count; i++)
            add_edge(graph, &nodes[edges[2 * i]], &nodes[edges[2 * i + 1]]);
        if (check(cudaGraphInstantiate(&executable, graph, 0)))
            check(cudaGraphUpload(executable, NULL));
        check(cudaGraphDestroy(graph));
    }
    free(nodes);
    return (struct backend_graph *)executable;
}

static void graph_launch(struct backend_graph *graph, struct backend_stream *stream)
{
    check(cudaGraphLaunch((cudaGraphExec_t)graph, (cudaStream_t)stream));
}

const struct backend cutline_backend = {
    .failure = failure,
    .gpu_count = gpu_count,
    .describe = describe,
    .context_new = context_new,
    .context_enter = context_enter,
    .context_connect = context_connect,
    .context_wait = context_wait,
    .context_free = context_free,
    .available_bytes = available_bytes,
    .allocate = allocate,
    .release = release,
    .stream_new = stream_new,
    .stream_await = stream_await,
    .stream_wait = stream_wait,
    .event_new = event_new,
    .event_record = event_record,
    .event_wait = event_wait,
    .issue = issue,
    .graph_new = graph_new,
    .graph_launch = graph_launch,
};
