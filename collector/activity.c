/* A flush fills in the records of a context's operations in the order of issue, up to the first
 * unfinished one, and withholds the whole buffer that holds it. Forcing the buffer out would cost
 * every running or queued operation its times, in healthy runs too. But the buffers are ours, so
 * the filled-in records are read where they lie, and spooled as "early" operations that count only
 * if the process dies before the buffer arrives.
 *
 * That leaves work which ends in one stream while an earlier kernel runs on in another. Only a
 * forced flush gets it out, and only a long stall with proof of such work is worth one. */
#include "activity.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include <utlist.h>

#include "convert.h"
#include "output.h"
#include "session.h"

#define BUFFER_BYTES (256 * 1024)
#define RECORD_ALIGNMENT 8
#define SPARE_BUFFERS 16
#define BATCH_OPS 128
#define STALL_NS 750000000
/* More operations than CUDA queues: most of what these hold must have ended. */
#define STALLED_BUFFERS 64
#define CONTEXT_SLOTS 64

struct buffer {
    struct buffer *prev, *next;
    uint32_t serial;
    size_t peeked_bytes; /* up to the start of the last record that was read in place, plus one */
    _Alignas(RECORD_ALIGNMENT) uint8_t records[BUFFER_BYTES];
};

/* Correlation ids, which rise with time. */
struct progress {
    _Atomic uint32_t reported; /* the latest operation that CUPTI has filled in */
    _Atomic uint32_t awaited;  /* the latest kernel that the program has seen end */
};

/* `pool_lock` is all that a launching thread ever waits for. `reading_lock` keeps a buffer from
 * being reused while it is read in place. */
static pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *lent, *spare;
static unsigned spare_count;
static _Atomic unsigned lent_count;
static uint32_t last_serial;

static struct progress progress[CONTEXT_SLOTS];
static _Atomic bool forcing, recording, driver_ready;
static _Atomic uint32_t ignored_tid;

static const CUpti_ActivityKind optional_kinds[] = {
    CUPTI_ACTIVITY_KIND_MEMCPY,   CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_KIND_MEMSET,
    CUPTI_ACTIVITY_KIND_OVERHEAD, CUPTI_ACTIVITY_KIND_JIT,
};

static void CUPTIAPI lend_buffer(uint8_t **records, size_t *size_bytes, size_t *max_records)
{
    pthread_mutex_lock(&pool_lock);
    struct buffer *buffer = spare;
    if (buffer) {
        LL_DELETE(spare, buffer);
        spare_count--;
    } else {
        buffer = calloc(1, sizeof *buffer);
    }
    if (buffer) {
        buffer->serial = ++last_serial;
        DL_APPEND(lent, buffer);
        lent_count++;
    }
    pthread_mutex_unlock(&pool_lock);
    *records = buffer ? buffer->records : NULL;
    *size_bytes = buffer ? BUFFER_BYTES : 0;
    *max_records = 0;
}

/* NULL if it is not ours, but another client's from before the collector was loaded. */
static struct buffer *take_back(const uint8_t *records)
{
    pthread_mutex_lock(&reading_lock);
    pthread_mutex_lock(&pool_lock);
    struct buffer *buffer = lent;
    while (buffer && buffer->records != records)
        buffer = buffer->next;
    if (buffer) {
        DL_DELETE(lent, buffer);
        lent_count--;
    }
    pthread_mutex_unlock(&pool_lock);
    pthread_mutex_unlock(&reading_lock);
    return buffer;
}

static void recycle(struct buffer *buffer, size_t used_bytes)
{
    memset(buffer, 0, offsetof(struct buffer, records) + used_bytes);
    pthread_mutex_lock(&pool_lock);
    bool keep = spare_count < SPARE_BUFFERS;
    if (keep) {
        LL_PREPEND(spare, buffer);
        spare_count++;
    }
    pthread_mutex_unlock(&pool_lock);
    if (!keep)
        free(buffer);
}

static bool is_later(uint32_t correlation, uint32_t than)
{
    return (int32_t)(correlation - than) > 0; /* they wrap */
}

static bool take_op(const CUpti_Activity *record, struct spool_op *op)
{
    if (!convert_op(record, op))
        return false;
    _Atomic uint32_t *reported = &progress[op->context % CONTEXT_SLOTS].reported;
    if (op->correlation && is_later(op->correlation, *reported))
        atomic_store_explicit(reported, op->correlation, memory_order_relaxed);
    return true;
}

static void spool_buffer(struct buffer *buffer, size_t used_bytes)
{
    struct spool_op ops[BATCH_OPS];
    size_t count = 0;
    uint64_t untimed = 0;
    CUpti_Activity *record = NULL;
    while (cupti.ActivityGetNextRecord(buffer->records, used_bytes, &record) == CUPTI_SUCCESS) {
        struct spool_op *op = &ops[count];
        if (!take_op(record, op)) {
            convert_stream(record);
            convert_overhead(record, ignored_tid);
        } else if (op->flags & SPOOL_OP_UNFINISHED && !forcing) {
            untimed++;
        } else if (++count == BATCH_OPS) {
            output_records(ops, sizeof ops);
            count = 0;
        }
    }
    output_records(ops, count * sizeof *ops);
    if (buffer->peeked_bytes)
        output_event(SPOOL_DELIVERED, buffer->serial, 0);
    if (untimed)
        output_note(SPOOL_NOTE_LOST, untimed, "CUPTI could not time some operations");
}

static void CUPTIAPI receive_buffer(CUcontext context, uint32_t stream, uint8_t *records,
                                    size_t size_bytes, size_t used_bytes)
{
    (void)size_bytes;
    struct buffer *buffer = session_is_forked() ? NULL : take_back(records);
    if (!buffer)
        return;
    spool_buffer(buffer, used_bytes);
    recycle(buffer, used_bytes);

    size_t dropped = 0;
    cupti.ActivityGetNumDroppedRecords(context, stream, &dropped);
    if (dropped)
        output_note(SPOOL_NOTE_LOST, dropped, "CUPTI dropped records");
}

/* Stops at the place of the first unfinished operation, which has no kind yet, or at a record that
 * CUPTI's own thread may still be writing. */
static void peek_buffer(struct buffer *buffer, int64_t flushed_ns)
{
    CUpti_Activity *record =
        buffer->peeked_bytes ? (void *)(buffer->records + buffer->peeked_bytes - 1) : NULL;
    while (cupti.ActivityGetNextRecord(buffer->records, BUFFER_BYTES, &record) == CUPTI_SUCCESS) {
        struct spool_op op;
        if (!take_op(record, &op)) {
            convert_stream(record);
        } else if (op.flags & SPOOL_OP_UNFINISHED || op.end_ns > flushed_ns) {
            break;
        } else {
            op.buffer = buffer->serial;
            output_record(SPOOL_EARLY_OP, &op, sizeof op, NULL);
        }
        buffer->peeked_bytes = (uint8_t *)record - buffer->records + 1;
    }
}

void activity_flush(void)
{
    int64_t now_ns = spool_now();
    cupti.ActivityFlushAll(0);

    pthread_mutex_lock(&reading_lock);
    pthread_mutex_lock(&pool_lock);
    struct buffer *first = lent, *last = lent ? lent->prev : NULL;
    pthread_mutex_unlock(&pool_lock);
    for (struct buffer *buffer = first; buffer; buffer = buffer == last ? NULL : buffer->next)
        peek_buffer(buffer, now_ns);
    pthread_mutex_unlock(&reading_lock);
    output_event(SPOOL_FLUSHED, 0, now_ns);
}

static void force_flush(void)
{
    forcing = true;
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    forcing = false;
}

void activity_kernel_awaited(uint32_t context, uint32_t correlation)
{
    atomic_store_explicit(&progress[context % CONTEXT_SLOTS].awaited, correlation,
                          memory_order_relaxed);
}

void activity_break_stall(void)
{
    static struct {
        uint32_t reported;
        int64_t since_ns; /* 0 unless finished work is being held back */
    } stalls[CONTEXT_SLOTS];
    int64_t now_ns = spool_now();
    bool stalled = false, any_progress = false;
    for (size_t i = 0; i < CONTEXT_SLOTS; i++) {
        uint32_t reported = progress[i].reported, awaited = progress[i].awaited;
        bool moved = reported != stalls[i].reported;
        stalls[i].reported = reported;
        any_progress |= moved;
        if (moved || !awaited || !is_later(awaited, reported))
            stalls[i].since_ns = 0;
        else if (!stalls[i].since_ns)
            stalls[i].since_ns = now_ns;
        stalled |= stalls[i].since_ns && now_ns - stalls[i].since_ns >= STALL_NS;
    }

    /* Behind a persistent kernel, memory would grow for ever. */
    static int64_t crowded_since_ns;
    if (any_progress || lent_count < STALLED_BUFFERS)
        crowded_since_ns = now_ns;
    if (!stalled && now_ns - crowded_since_ns < STALL_NS)
        return;
    force_flush();
    crowded_since_ns = now_ns;
    for (size_t i = 0; i < CONTEXT_SLOTS; i++)
        progress[i].awaited = 0;
}

static void set_zeroed_buffers(uint8_t promised)
{
    size_t size = sizeof promised;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &promised);
}

CUptiResult activity_start(void)
{
    cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    set_zeroed_buffers(1);
    CUptiResult result = cupti.ActivityRegisterCallbacks(lend_buffer, receive_buffer);
    /* Streams made before the recording starts are used during it. */
    return result ? result : cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_STREAM);
}

static void enable_migrations(void)
{
    static const CUpti_ActivityUnifiedMemoryCounterKind kinds[] = {
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD,
    };
    CUpti_ActivityUnifiedMemoryCounterConfig counters[COUNT_OF(kinds)];
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        counters[i] = (CUpti_ActivityUnifiedMemoryCounterConfig){
            .scope = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES,
            .kind = kinds[i],
            .enable = 1,
        };
    CUptiResult result = cupti.ActivityConfigureUnifiedMemoryCounter(counters, COUNT_OF(kinds));
    if (!result)
        result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (result)
        output_note(SPOOL_NOTE_NO_MIGRATIONS, 0, "%s", libraries_error(result));
}

void activity_driver_ready(void)
{
    driver_ready = true;
    if (recording)
        enable_migrations();
}

CUptiResult activity_set_recording(bool on)
{
    if (atomic_exchange(&recording, on) == on)
        return CUPTI_SUCCESS;
    __typeof__(cupti.ActivityEnable) set = on ? cupti.ActivityEnable : cupti.ActivityDisable;
    CUptiResult result = set(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
    for (size_t i = 0; !result && i < COUNT_OF(optional_kinds); i++) {
        CUptiResult refusal = set(optional_kinds[i]);
        if (refusal && on)
            output_note(SPOOL_NOTE_LOST, 0, "CUPTI refused to trace activity kind %d: %s",
                        optional_kinds[i], libraries_error(refusal));
    }
    if (driver_ready && on)
        enable_migrations();
    else if (driver_ready)
        set(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    return result;
}

void activity_stop(bool exiting)
{
    if (!exiting) {
        activity_set_recording(false);
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_STREAM);
    }
    force_flush();
    if (!exiting) { /* leave CUPTI as the next client expects to find it */
        set_zeroed_buffers(0);
        cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    }
}

void activity_ignore_this_thread(void)
{
    ignored_tid = gettid();
}
