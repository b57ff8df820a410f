#include "calls.h"

#include <errno.h>
#include <string.h>

#include "activity.h"
#include "apis.h"
#include "contexts.h"
#include "output.h"
#include "session.h"

#define SLOW_CALL_NS 100000
#define INIT_CORRELATION 0 /* the reader gives it one */
#define RESCUE_INTERVAL_NS 250000000

static struct spool_call init_call;
static struct thread_state *_Atomic init_thread;
static _Atomic int open_captures;

/* Every argument of interest is one word: a handle, an address or a size. */
static uint64_t argument(const CUpti_CallbackData *data, uint8_t place)
{
    uint64_t value;
    memcpy(&value, (const char *)data->functionParams + place - 1, sizeof value);
    return value;
}

/* Calls on a capturing stream build a graph and run nothing. */
static bool is_captured(struct thread_state *thread, CUstream stream, bool per_thread)
{
    if (open_captures <= 0 || stream == CU_STREAM_LEGACY || (!stream && !per_thread))
        return false;
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    thread->in_collector = true;
    driver.StreamIsCapturing(stream ? stream : CU_STREAM_PER_THREAD, &status);
    thread->in_collector = false;
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

static void read_arguments(struct thread_state *thread, const struct api *api,
                           const CUpti_CallbackData *data, struct spool_call *call)
{
    const struct api_arguments *at = api->arguments;
    if (at->stream || at->config) {
        bool per_thread = api->traits & API_PER_THREAD;
        CUstream stream = at->stream ? (CUstream)argument(data, at->stream)
                                     : ((CUlaunchConfig *)argument(data, at->config))->hStream;
        if (is_captured(thread, stream, per_thread))
            return;
        call->stream = contexts_stream_id(thread, data, stream, per_thread);
    }
    call->handle_kind = at->handle_kind;
    if (at->handle)
        call->handle = argument(data, at->handle);
    if (at->handle_out)
        memcpy(&call->handle, (void *)argument(data, at->handle_out), sizeof call->handle);
    if (at->bytes)
        call->bytes = argument(data, at->bytes);
    if (at->handle_kind == SPOOL_HANDLE_KERNEL) {
        call->handle = contexts_kernel_name(thread, data, (void *)call->handle);
        thread->launched = true;
        thread->last_kernel = data->correlationId;
        thread->last_kernel_stream = call->stream;
    } else if (api->traits & API_WAITS && call->stream &&
               call->stream == thread->last_kernel_stream) {
        activity_kernel_awaited(data->contextUid, thread->last_kernel);
        thread->last_kernel_stream = 0;
    }
}

/* While a blocking copy or a free waits for a kernel, the driver keeps the context locked and no
 * flush gets through. Were that kernel to hang, the last work before it would be lost, so flush
 * now. That takes about 0.2 ms, hence only now and then; and only with one context, or this thread
 * could be held by another context's lock. */
static void rescue_finished_work(struct thread_state *thread)
{
    static _Atomic int64_t next_ns;
    if (!thread->launched || contexts_count() != 1)
        return;
    thread->launched = false;
    int64_t now_ns = spool_now();
    if (now_ns < next_ns)
        return;
    next_ns = now_ns + RESCUE_INTERVAL_NS;
    activity_flush();
    output_overhead(SPOOL_TRACING, "flush", thread->tid, now_ns, spool_now());
}

static void enter_call(struct thread_state *thread, struct api *api, bool of_driver,
                       const CUpti_CallbackData *data)
{
    unsigned depth = thread->call_depth++;
    if (depth >= MAX_CALL_DEPTH)
        return;
    if (api->traits & API_DESTROYS) /* its records go with the context */
        activity_flush();
    if (api->traits & API_HOLDS_CONTEXT)
        rescue_finished_work(thread);

    struct spool_call *call = &thread->calls[depth];
    call->start_ns = 0;
    if (depth ? !(api->traits & API_NESTED && thread->calls[0].start_ns) : !session_is_recording())
        return;
    *call = (struct spool_call){
        .head = spool_head(SPOOL_CALL, sizeof *call),
        .name = apis_name_id(api),
        .tid = thread->tid,
        .correlation = data->correlationId,
        .flags = (of_driver ? SPOOL_CALL_DRIVER : 0) |
                 (api->traits & API_PER_THREAD ? SPOOL_CALL_PER_THREAD : 0),
    };
    if (!depth && api->traits & API_SITE)
        call->stack = stacks_capture(&thread->stacks);
    call->start_ns = spool_now();
    if (!depth)
        threads_publish(thread, call);
}

/* Follows the driver's state, whether or not calls are being recorded. */
static void track_state(struct thread_state *thread, const struct api *api, bool succeeded)
{
    if (thread->new_context) {
        thread->in_collector = true;
        thread->calls[0].context = contexts_describe(thread->new_context);
        thread->calls[0].flags |= SPOOL_CALL_ON_CONTEXT;
        thread->in_collector = false;
        thread->new_context = NULL;
    }
    if (api->traits & API_BEGINS_CAPTURE && succeeded)
        open_captures++;
    /* Too high a count only costs time, so a capture that ended in an error stays in it. */
    if (api->traits & API_ENDS_CAPTURE && succeeded)
        open_captures--;
    if (api->traits & (API_STARTS_PROFILER | API_STOPS_PROFILER))
        session_request(api->traits & API_STARTS_PROFILER);
    if (api->traits & API_SYNCS_CONTEXT)
        thread->launched = false;
}

static void leave_call(struct thread_state *thread, const struct api *api,
                       const CUpti_CallbackData *data)
{
    if (!thread->call_depth || --thread->call_depth >= MAX_CALL_DEPTH)
        return;
    struct spool_call *outer = &thread->calls[0], *call = &thread->calls[thread->call_depth];
    if (call->start_ns)
        call->end_ns = spool_now();
    int result = *(const int *)data->functionReturnValue;
    track_state(thread, api, result == CUDA_SUCCESS);
    if (!outer->start_ns)
        return;

    /* What a driver call names belongs to the call that the program made. */
    if (!(outer->flags & SPOOL_CALL_ON_CONTEXT))
        outer->context = data->contextUid;
    if (api->traits & API_SYNCS_CONTEXT)
        outer->flags |= SPOOL_CALL_ON_CONTEXT;
    if (api->traits & (API_WAITS | API_HOLDS_CONTEXT))
        outer->flags |= SPOOL_CALL_WAITED;
    if (api->arguments && (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY))
        read_arguments(thread, api, data, outer);
    if (!call->start_ns)
        return;

    if (result != CUDA_SUCCESS)
        call->flags |= SPOOL_CALL_FAILED;
    if (call == outer) {
        if (!call->stack && call->end_ns - call->start_ns >= SLOW_CALL_NS)
            call->stack = stacks_capture(&thread->stacks);
        threads_publish(thread, NULL);
    }
    output_records(call, sizeof *call);
}

static void end_init(bool succeeded)
{
    struct thread_state *thread = atomic_exchange(&init_thread, NULL);
    if (!thread)
        return;
    if (thread == threads_current())
        threads_publish(thread, NULL);
    init_call.end_ns = spool_now();
    if (!succeeded)
        output_note(SPOOL_NOTE_NO_GPU, 0, "cuInit never finished");
    else if (session_is_recording())
        output_record(SPOOL_CALL, &init_call, sizeof init_call, NULL);
}

static void on_resource(struct thread_state *thread, CUpti_CallbackId id,
                        const CUpti_ResourceData *data)
{
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) {
        activity_driver_ready();
        end_init(true);
    } else if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) {
        thread->new_context = data->context;
    } else {
        contexts_forget_handles();
    }
}

void CUPTIAPI calls_callback(void *unused, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                             const void *data)
{
    (void)unused;
    if (!session_owns_cupti())
        return;
    int saved_errno = errno;
    struct thread_state *thread = threads_current();
    if (!thread || thread->in_collector)
        return;
    if (domain == CUPTI_CB_DOMAIN_RESOURCE)
        on_resource(thread, id, data);
    else if (domain != CUPTI_CB_DOMAIN_DRIVER_API && domain != CUPTI_CB_DOMAIN_RUNTIME_API)
        session_fail("CUPTI stopped after an internal error");
    else if (((const CUpti_CallbackData *)data)->callbackSite == CUPTI_API_ENTER)
        enter_call(thread, apis_find(domain, id), domain == CUPTI_CB_DOMAIN_DRIVER_API, data);
    else
        leave_call(thread, apis_find(domain, id), data);
    errno = saved_errno;
}

void calls_enable(CUpti_SubscriberHandle subscriber)
{
    static const CUpti_CallbackId resources[] = {
        CUPTI_CBID_RESOURCE_CU_INIT_FINISHED,         CUPTI_CBID_RESOURCE_CONTEXT_CREATED,
        CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING,
        CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
    };
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, resources[i]);
#if CUPTI_API_VERSION >= 22
    cupti.EnableCallback(1, subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
#endif
    apis_enable(subscriber);
}

void calls_begin_init(int64_t start_ns)
{
    struct thread_state *thread = threads_current();
    if (!thread)
        return;
    init_call = (struct spool_call){
        .name = output_name("cuInit"),
        .start_ns = start_ns,
        .tid = thread->tid,
        .correlation = INIT_CORRELATION,
        .stack = stacks_capture(&thread->stacks),
        .flags = SPOOL_CALL_DRIVER,
    };
    init_thread = thread;
    if (session_is_recording()) {
        threads_publish(thread, &init_call);
        output_overhead(SPOOL_TRACING, "start the collector", thread->tid, start_ns, spool_now());
    }
}

void calls_abandon_init(void)
{
    end_init(false);
}
