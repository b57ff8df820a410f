/* CUPTI withholds a whole buffer while one operation in it is unfinished. Forcing it out would
 * cost every running or queued kernel its times, in healthy runs too. But the buffers are ours, and
 * a flush fills in the records of finished work where they lie. So those are read in place and
 * spooled as "early" operations, which count only if the process dies before the buffer arrives. */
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
#define LARGEST_RECORD_BYTES 512
#define SPARE_BUFFERS 16
#define BATCH_OPS 128

struct buffer {
    struct buffer *prev, *next;
    uint32_t serial;
    bool peeked;
    uint8_t seen[BUFFER_BYTES / RECORD_ALIGNMENT / 8]; /* a bit for each record read in place */
    /* The margin keeps a look at the last words inside the allocation. */
    _Alignas(RECORD_ALIGNMENT) uint8_t records[BUFFER_BYTES + LARGEST_RECORD_BYTES];
};

/* `pool_lock` is all that a launching thread ever waits for. `reading_lock` keeps a buffer from
 * being reused while it is read in place. */
static pthread_mutex_t reading_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static struct buffer *lent, *spare;
static unsigned spare_count;
static uint32_t last_serial;

static int64_t started_ns;
static _Atomic bool stopping, recording, driver_ready;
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
    if (buffer)
        DL_DELETE(lent, buffer);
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

static void spool_buffer(struct buffer *buffer, size_t used_bytes)
{
    struct spool_op ops[BATCH_OPS];
    size_t count = 0;
    uint64_t untimed = 0;
    CUpti_Activity *record = NULL;
    while (cupti.ActivityGetNextRecord(buffer->records, used_bytes, &record) == CUPTI_SUCCESS) {
        struct spool_op *op = &ops[count];
        if (!convert_op(record, op)) {
            convert_stream(record);
            convert_overhead(record, ignored_tid);
        } else if (op->flags & SPOOL_OP_UNFINISHED && !stopping) {
            untimed++;
        } else if (++count == BATCH_OPS) {
            output_records(ops, sizeof ops);
            count = 0;
        }
    }
    output_records(ops, count * sizeof *ops);
    if (buffer->peeked)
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

static void peek_record(struct buffer *buffer, const CUpti_Activity *record, int64_t flushed_ns)
{
    size_t index = ((const uint8_t *)record - buffer->records) / RECORD_ALIGNMENT;
    uint8_t bit = 1 << index % 8;
    struct spool_op op;
    if (buffer->seen[index / 8] & bit)
        return;
    if (convert_ended_between(record, started_ns, flushed_ns) && convert_op(record, &op)) {
        op.buffer = buffer->serial;
        output_record(SPOOL_EARLY_OP, &op, sizeof op, NULL);
        buffer->peeked = true;
    } else if (!convert_stream(record)) {
        return;
    }
    buffer->seen[index / 8] |= bit;
}

/* The place of an unfinished operation has no kind yet, and so no known length. The walk resumes
 * at the next words that read as an operation which ran within this process's life. */
static void peek_buffer(struct buffer *buffer, int64_t flushed_ns)
{
    uint8_t *at = buffer->records, *end = at + BUFFER_BYTES;
    while (at < end) {
        uint8_t *from = at;
        CUpti_Activity *record = NULL;
        while (cupti.ActivityGetNextRecord(from, end - from, &record) == CUPTI_SUCCESS) {
            peek_record(buffer, record, flushed_ns);
            at = (uint8_t *)record;
        }
        do
            at += RECORD_ALIGNMENT;
        while (at < end && !convert_ended_between((CUpti_Activity *)at, started_ns, flushed_ns));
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

static void set_zeroed_buffers(uint8_t promised)
{
    size_t size = sizeof promised;
    cupti.ActivitySetAttribute(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &promised);
}

CUptiResult activity_start(void)
{
    started_ns = spool_now();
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
    stopping = true;
    if (!exiting) {
        activity_set_recording(false);
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_STREAM);
    }
    cupti.ActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (!exiting) { /* leave CUPTI as the next client expects to find it */
        set_zeroed_buffers(0);
        cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    }
}

void activity_ignore_this_thread(void)
{
    ignored_tid = gettid();
}
