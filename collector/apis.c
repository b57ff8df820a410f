#include "apis.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "output.h"

#define MAX_CALLBACK_ID 2048

static struct api runtime_apis[MAX_CALLBACK_ID], driver_apis[MAX_CALLBACK_ID];

#define IGNORED UINT32_MAX

/* The first pattern that matches a name decides. Queries that only read the driver's own state are
 * ignored: frameworks make several for each launch, and they explain no wait. */
static const struct {
    const char *pattern;
    unsigned traits;
} rules[] = {
    {"cu*MemGetInfo", API_SITE},
    {"cudaGetDeviceProperties", API_SITE},
    {"cudaGetSymbolAddress", 0},
    {"cudaFuncGetAttributes", 0},
    {"cuModuleGetFunction", 0},
    {"*Get*", IGNORED},
    {"__*", IGNORED},
    {"*PeekAtLastError", IGNORED},
    {"*IsCapturing", IGNORED},
    {"*CaptureMode", IGNORED},
    {"*Current", IGNORED},
    {"*Occupancy*", IGNORED},
    {"*ChannelDesc", IGNORED},
    {"cuTensorMap*", IGNORED},
    {"cuDeviceTotalMem", IGNORED},
    {"cuInit", IGNORED}, /* the first is timed from the injection; the rest do nothing */

    {"cuProfilerStart", API_STARTS_PROFILER},
    {"cuProfilerStop", API_STOPS_PROFILER},
    {"cuStreamBeginCapture*", API_BEGINS_CAPTURE},
    {"cuStreamEndCapture", API_ENDS_CAPTURE},
    {"cuCtxSynchronize", API_SITE | API_WAITS | API_SYNCS_CONTEXT},
    {"cu*CtxCreate", API_SITE | API_NESTED},
    {"cuDevicePrimaryCtxRetain", API_SITE | API_NESTED},
    {"cu*CtxDestroy", API_SITE | API_DESTROYS},
    {"cuDevicePrimaryCtxRe*", API_SITE | API_DESTROYS},
    {"cuModuleLoad*", API_SITE | API_NESTED},
    {"cuLibraryLoad*", API_SITE | API_NESTED},
    {"cuGraph*Node*", 0},
    {"cudaGraph*Node*", 0},
    {"*Memcpy*Async", API_SITE},
    {"cuMemcpy*", API_SITE | API_HOLDS_CONTEXT},
    {"cuMemFree", API_SITE | API_HOLDS_CONTEXT},
    {"*Mem*", API_SITE},
    {"*Malloc*", API_SITE},
    {"*Free*", API_SITE},
    {"*Host*", API_SITE},
    {"*Array*", API_SITE},
    {"*Tex*", API_SITE},
    {"*Synchronize", API_SITE | API_WAITS},
    {"*Query", API_SITE},
    {"*Wait*", API_SITE},
    {"*StreamCreate*", API_SITE},
    {"*Instantiate*", API_SITE},
    {"*PeerAccess", API_SITE},
    {"cuLink*", API_SITE},
    {"cudaInitDevice", API_SITE},
    {"cudaDeviceReset", API_SITE},
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define AT(function, member) (offsetof(function##_params, member) + 1)
#define ON_STREAM(function, member) .name = #function, .stream = AT(function, member)
#define HANDLE(function, kind, member)                                                             \
    .handle_kind = SPOOL_HANDLE_##kind, .handle = AT(function, member)
#define ON_HANDLE(function, kind, member) .name = #function, HANDLE(function, kind, member)
#define ALLOCATES(function, address, size)                                                         \
    .name = #function, .handle_kind = SPOOL_HANDLE_ALLOCATED, .handle_out = AT(function, address), \
    .bytes = AT(function, size)
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct api_arguments arguments[] = {
    {ON_STREAM(cuLaunchKernel, hStream), HANDLE(cuLaunchKernel, KERNEL, f)},
    {ON_STREAM(cuLaunchCooperativeKernel, hStream), HANDLE(cuLaunchCooperativeKernel, KERNEL, f)},
    {ON_HANDLE(cuLaunchKernelEx, KERNEL, f), .config = AT(cuLaunchKernelEx, config)},
    {ON_STREAM(cuGraphLaunch, hStream)},
    {ON_STREAM(cuLaunchHostFunc, hStream)},
    {ON_STREAM(cuStreamAddCallback, hStream)},
    {ON_STREAM(cuStreamSynchronize, hStream)},
    {ON_STREAM(cuStreamQuery, hStream)},
    {ON_STREAM(cuStreamWaitValue32_v2, stream)},
    {ON_STREAM(cuStreamWaitValue64_v2, stream)},
    {ON_STREAM(cuStreamWaitEvent, hStream), HANDLE(cuStreamWaitEvent, EVENT, hEvent)},
    {ON_STREAM(cuEventRecord, hStream), HANDLE(cuEventRecord, EVENT, hEvent)},
    {ON_STREAM(cuEventRecordWithFlags, hStream), HANDLE(cuEventRecordWithFlags, EVENT, hEvent)},
    {ON_HANDLE(cuEventSynchronize, EVENT, hEvent)},
    {ON_HANDLE(cuEventQuery, EVENT, hEvent)},
    {"cuEventCreate", SPOOL_HANDLE_NEW_EVENT, .handle_out = AT(cuEventCreate, phEvent)},
    {ALLOCATES(cuMemAlloc_v2, dptr, bytesize)},
    {ALLOCATES(cuMemAllocManaged, dptr, bytesize)},
    {ALLOCATES(cuMemAllocHost_v2, pp, bytesize)},
    {ALLOCATES(cuMemHostAlloc, pp, bytesize)},
    {ALLOCATES(cuMemCreate, handle, size)},
    {ALLOCATES(cuMemAllocAsync, dptr, bytesize), .stream = AT(cuMemAllocAsync, hStream)},
    {ALLOCATES(cuMemAllocFromPoolAsync, dptr, bytesize),
     .stream = AT(cuMemAllocFromPoolAsync, hStream)},
    {ON_HANDLE(cuMemHostRegister_v2, ALLOCATED, p), .bytes = AT(cuMemHostRegister_v2, bytesize)},
    {ON_HANDLE(cuMemFree_v2, FREED, dptr)},
    {ON_HANDLE(cuMemFreeHost, FREED, p)},
    {ON_HANDLE(cuMemHostUnregister, FREED, p)},
    {ON_HANDLE(cuMemRelease, FREED, handle)},
    {ON_HANDLE(cuMemFreeAsync, FREED, dptr), .stream = AT(cuMemFreeAsync, hStream)},
};

static unsigned traits_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (fnmatch(rules[i].pattern, name, 0) == 0)
            return rules[i].traits;
    return 0;
}

/* CUPTI's names look like cudaMemcpy_ptds_v7000 and cuMemcpyHtoD_v2_ptds. */
static bool classify(struct api *api, const char *full_name)
{
    static const char internal_launch[] = "__cudaLaunchKernel";
    if (strncmp(full_name, internal_launch, sizeof internal_launch - 1) == 0)
        full_name += 2;
    snprintf(api->name, sizeof api->name, "%s", full_name);

    char *per_thread = strstr(api->name, "_pt");
    if (per_thread)
        *per_thread = '\0';
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        if (strcmp(api->name, arguments[i].name) == 0)
            api->arguments = &arguments[i];

    char *version = strstr(api->name, "_v");
    if (version)
        *version = '\0';
    api->traits = traits_of(api->name) | (per_thread ? API_PER_THREAD : 0);
    return api->traits != IGNORED;
}

struct api *apis_find(CUpti_CallbackDomain domain, CUpti_CallbackId id)
{
    return domain == CUPTI_CB_DOMAIN_DRIVER_API ? &driver_apis[id] : &runtime_apis[id];
}

void apis_enable(CUpti_SubscriberHandle subscriber)
{
    static const CUpti_CallbackDomain domains[] = {CUPTI_CB_DOMAIN_RUNTIME_API,
                                                   CUPTI_CB_DOMAIN_DRIVER_API};
    for (size_t i = 0; i < COUNT_OF(domains); i++) {
        for (CUpti_CallbackId id = 1; id < MAX_CALLBACK_ID; id++) {
            const char *name = NULL;
            if (cupti.GetCallbackName(domains[i], id, &name) == CUPTI_SUCCESS && name &&
                classify(apis_find(domains[i], id), name))
                cupti.EnableCallback(1, subscriber, domains[i], id);
        }
    }
}

uint32_t apis_name_id(struct api *api)
{
    uint32_t id = atomic_load_explicit(&api->name_id, memory_order_acquire);
    if (!id) {
        id = output_name(api->name);
        atomic_store_explicit(&api->name_id, id, memory_order_release);
    }
    return id;
}
