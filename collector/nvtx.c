/* NVTX ranges and names. Taking them directly, rather than through CUPTI, works before cuInit and
 * keeps the ranges that are open when a program dies. */
#include <stdio.h>
#include <string.h>

#include <nvtx3/nvToolsExt.h>

#include "output.h"
#include "session.h"
#include "threads.h"

#define WIDE_TEXT_BYTES 1024
#define WRITE_PERIOD_NS 50000000
#define WRITES_PER_PERIOD 100
/* What a push or pop returns when no tool is attached. */
#define DEPTH_UNTRACKED (-2)

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

static _Atomic uint64_t last_range;

/* As UTF-8 whatever the program's locale, which rules out wcstombs. */
static const char *narrow(const wchar_t *wide, char text[static WIDE_TEXT_BYTES])
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t length = 0;
    for (; wide && *wide && length + 5 <= WIDE_TEXT_BYTES; wide++) {
        uint32_t code = *wide & 0x1fffff;
        int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        text[length++] = (char)(leads[extra] | code >> 6 * extra);
        while (extra--)
            text[length++] = (char)(0x80 | (code >> 6 * extra & 0x3f));
    }
    text[length] = '\0';
    return text;
}

#define NARROW(wide) narrow(wide, (char[WIDE_TEXT_BYTES]){""})

static const char *message_of(const nvtxEventAttributes_t *event, char text[static WIDE_TEXT_BYTES])
{
    switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return narrow(event->message.unicode, text);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const char *)event->message.registered;
    default:
        return NULL;
    }
}

static nvtxRangeId_t start_range(const char *text)
{
    struct thread_state *thread = session_wants_ranges() ? threads_current() : NULL;
    if (!thread)
        return 0;
    struct spool_range range = {.tid = thread->tid, .time_ns = spool_now(), .id = ++last_range};
    output_record(SPOOL_RANGE_BEGIN, &range, sizeof range, text ? text : "");
    return range.id;
}

/* The child of a process that had started CUDA, such as a data loader's worker, has no thread to
 * write for it, and seldom runs its exit handlers. So it writes at once, while that costs little.
 */
static void write_through(int64_t now_ns)
{
    static _Atomic int64_t period;
    static _Atomic unsigned writes;
    if (atomic_exchange(&period, now_ns / WRITE_PERIOD_NS) != now_ns / WRITE_PERIOD_NS)
        writes = 0;
    if (writes++ < WRITES_PER_PERIOD)
        output_drain();
}

static void end_range(nvtxRangeId_t id)
{
    if (!id)
        return;
    struct spool_range range = {.time_ns = spool_now(), .id = id};
    output_record(SPOOL_RANGE_END, &range, sizeof range, NULL);
    if (session_is_forked())
        write_through(range.time_ns);
}

static bool make_room_to_push(struct thread_state *thread)
{
    if (thread->range_depth < thread->range_capacity)
        return true;
    size_t capacity = 2 * thread->range_capacity + 16;
    struct pushed_range *ranges = reallocarray(thread->ranges, capacity, sizeof *ranges);
    if (ranges) {
        thread->ranges = ranges;
        thread->range_capacity = capacity;
    }
    return ranges;
}

static int push_in(nvtxDomainHandle_t domain, const char *text)
{
    struct thread_state *thread = threads_current();
    if (thread && make_room_to_push(thread))
        thread->ranges[thread->range_depth++] = (struct pushed_range){domain, start_range(text)};
    return DEPTH_UNTRACKED;
}

/* Each domain has a stack of its own; here they share one array. */
static int pop_in(nvtxDomainHandle_t domain)
{
    struct thread_state *thread = threads_current();
    for (size_t i = thread ? thread->range_depth : 0; i-- > 0;) {
        struct pushed_range *range = &thread->ranges[i];
        if (range->domain == domain) {
            end_range(range->id);
            memmove(range, range + 1, (--thread->range_depth - i) * sizeof *range);
            break;
        }
    }
    return DEPTH_UNTRACKED;
}

static int push_event_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    char text[WIDE_TEXT_BYTES];
    return push_in(domain, message_of(event, text));
}

static int push_event(const nvtxEventAttributes_t *event)
{
    return push_event_in(NULL, event);
}

static int push_text(const char *text)
{
    return push_in(NULL, text);
}

static int push_wide(const wchar_t *text)
{
    return push_in(NULL, NARROW(text));
}

static int pop(void)
{
    return pop_in(NULL);
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
    char text[WIDE_TEXT_BYTES];
    return start_range(message_of(event, text));
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
    return start_range(NARROW(text));
}

static nvtxRangeId_t start_event_in(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    (void)domain;
    return start_event(event);
}

static void end_range_in(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    end_range(id);
}

/* A handle is the text itself, kept for good. Equal names give the same domain. */
static const char *create_handle(const char *text)
{
    return output_keep(text ? text : "");
}

static const char *create_wide_handle(const wchar_t *text)
{
    return create_handle(NARROW(text));
}

static const char *register_text(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return create_handle(text);
}

static const char *register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    return register_text(domain, NARROW(text));
}

static void name_thread(uint32_t tid, const char *name)
{
    threads_current(); /* first, since it names the thread as the system does */
    output_text(SPOOL_THREAD_NAME, tid, name);
}

static void name_stream(CUstream stream, const char *name)
{
    uint32_t id = 0;
    if ((uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD && session_owns_cupti() &&
        cupti.GetStreamIdEx(NULL, stream, 0, &id) == CUPTI_SUCCESS)
        output_text(SPOOL_STREAM_NAME, id, name);
}

#define ENTRY(module, name, function)                                                              \
    {                                                                                              \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##name, (NvtxFunctionPointer)(function)      \
    }

/* Called once by each library that has NVTX compiled in, through NVTX_INJECTION64_PATH. */
int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    static const struct {
        NvtxCallbackModule module;
        unsigned id;
        NvtxFunctionPointer function;
    } entries[] = {
        ENTRY(CORE, RangeStartEx, start_event),
        ENTRY(CORE, RangeStartA, start_range),
        ENTRY(CORE, RangeStartW, start_wide),
        ENTRY(CORE, RangeEnd, end_range),
        ENTRY(CORE, RangePushEx, push_event),
        ENTRY(CORE, RangePushA, push_text),
        ENTRY(CORE, RangePushW, push_wide),
        ENTRY(CORE, RangePop, pop),
        ENTRY(CORE, NameOsThreadA, name_thread),
        ENTRY(CORE2, DomainRangeStartEx, start_event_in),
        ENTRY(CORE2, DomainRangeEnd, end_range_in),
        ENTRY(CORE2, DomainRangePushEx, push_event_in),
        ENTRY(CORE2, DomainRangePop, pop_in),
        ENTRY(CORE2, DomainRegisterStringA, register_text),
        ENTRY(CORE2, DomainRegisterStringW, register_wide),
        ENTRY(CORE2, DomainCreateA, create_handle),
        ENTRY(CORE2, DomainCreateW, create_wide_handle),
        ENTRY(CUDA, NameCuStreamA, name_stream),
        ENTRY(CUDART, NameCudaStreamA, name_stream),
    };
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    if (!callbacks)
        return 0;
    session_prepare();
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(entries[i].module, &table, &size) &&
            entries[i].id < size && table[entries[i].id])
            *table[entries[i].id] = entries[i].function;
    }
    return 1;
}
