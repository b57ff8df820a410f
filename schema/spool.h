/* The spool: how the collector, inside a recorded process, hands its records to cutline.
 *
 * A spool is a folder of append-only files: SPOOL_RUN_FILE, written by `record`, and one for each
 * process image, named so that they sort by age. A file is a spool_header and then records, in the
 * host's byte order. A reader skips types that it does not know and ignores a torn last record.
 * Times are nanoseconds of CLOCK_REALTIME, which is CUPTI's clock. Id 0 always means "none". */
#ifndef CUTLINE_SCHEMA_SPOOL_H
#define CUTLINE_SCHEMA_SPOOL_H

#include <stdint.h>
#include <stdlib.h>
#include <time.h>

#define SPOOL_MAGIC "cutspool"
#define SPOOL_VERSION 1
#define SPOOL_SUFFIX ".spool"
#define SPOOL_RUN_FILE "run" SPOOL_SUFFIX

/* What `record` tells the collector, through the environment. */
#define SPOOL_ENV_FOLDER "CUTLINE_SPOOL"
#define SPOOL_ENV_START "CUTLINE_START_NS"
#define SPOOL_ENV_STOP "CUTLINE_STOP_NS"
#define SPOOL_ENV_ON_REQUEST "CUTLINE_ON_REQUEST"

#define SPOOL_WORD 8 /* records start and end on multiples of this */
#define SPOOL_MAX_TEXT (256 * 1024)
#define SPOOL_MAX_FRAMES 32

/* The writer holds a flock() on the file for as long as it lives. */
struct spool_header {
    char magic[8];
    uint32_t version;
    int32_t pid;
    int64_t start_ns;
    int32_t rank; /* -1 outside a job */
    uint32_t max_queues;
    /* Rewritten in place, which still works on a full disk. */
    struct spool_loss {
        uint64_t records;
        int64_t error; /* the errno that ended writing */
    } loss;
    char host[72];
    char program[64];
    char run_id[24]; /* in SPOOL_RUN_FILE only */
};

/* The values are part of the format: add at the end. */
enum spool_type {
    SPOOL_TEXT = 1,    /* spool_text: defines the text `id` */
    SPOOL_MODULE,      /* spool_module */
    SPOOL_STACK,       /* spool_stack */
    SPOOL_DEVICE,      /* spool_device */
    SPOOL_CONTEXT,     /* spool_context */
    SPOOL_STREAM,      /* spool_stream */
    SPOOL_THREAD_NAME, /* spool_text: names the thread `id` */
    SPOOL_STREAM_NAME, /* spool_text: names the stream `id` */
    SPOOL_CALL,        /* spool_call */
    SPOOL_OPEN_CALL,   /* spool_call: in progress at the last SPOOL_TICK */
    SPOOL_OP,          /* spool_op */
    SPOOL_EARLY_OP,    /* spool_op: seen in a withheld buffer; stands only if that never arrives */
    SPOOL_DELIVERED,   /* spool_event: the buffer `value` has arrived */
    SPOOL_RANGE_BEGIN, /* spool_range */
    SPOOL_RANGE_END,   /* spool_range, with no text */
    SPOOL_OVERHEAD,    /* spool_overhead */
    SPOOL_TICK,        /* spool_event: the process was alive */
    SPOOL_FLUSHED,     /* spool_event: operations that had ended by then are all in the spool */
    SPOOL_STATE,       /* spool_event: `value` is an enum spool_state */
    SPOOL_NOTE,        /* spool_note */
    SPOOL_EXIT,        /* spool_event, in SPOOL_RUN_FILE: `value` is the command's wait status */
};

struct spool_head {
    uint16_t type;
    uint16_t words; /* the whole record's length */
};

struct spool_text {
    struct spool_head head;
    uint32_t id;
    char text[];
};

struct spool_module {
    struct spool_head head;
    uint32_t id;
    int64_t modified_s, size_bytes; /* to notice a file that was rebuilt since */
    char path[];
};

struct spool_frame {
    uint64_t address; /* a return address, as the module's ELF file numbers it */
    uint64_t module;
};

struct spool_stack {
    struct spool_head head;
    uint32_t id;
    struct spool_frame frames[]; /* innermost first */
};

struct spool_device {
    struct spool_head head;
    uint32_t ordinal;
    uint64_t memory_bytes;
    uint32_t sm_count, threads_per_sm;
    uint8_t uuid[16];
    char bus_id[24];
    char name[96];
};

struct spool_context {
    struct spool_head head;
    uint32_t context;
    uint32_t ordinal;
    uint32_t legacy_stream;
};

enum spool_stream_kind {
    SPOOL_STREAM_UNKNOWN,
    SPOOL_STREAM_LEGACY,
    SPOOL_STREAM_BLOCKING,
    SPOOL_STREAM_NON_BLOCKING,
};

struct spool_stream {
    struct spool_head head;
    uint32_t context, stream;
    int32_t priority;
    uint32_t kind, unused;
};

enum spool_call_flag {
    SPOOL_CALL_DRIVER = 1 << 0,
    SPOOL_CALL_FAILED = 1 << 1,
    SPOOL_CALL_PER_THREAD = 1 << 2,
    SPOOL_CALL_ON_CONTEXT = 1 << 3, /* it created `context`, or waited for all of it */
    SPOOL_CALL_WAITED = 1 << 4,     /* it is of a kind that waits for the GPU */
};

/* What a call's `handle` holds. */
enum spool_handle {
    SPOOL_HANDLE_NONE,
    SPOOL_HANDLE_EVENT,
    SPOOL_HANDLE_NEW_EVENT,
    SPOOL_HANDLE_ALLOCATED, /* an address */
    SPOOL_HANDLE_FREED,
    SPOOL_HANDLE_KERNEL, /* the text that names the kernel it launched */
};

struct spool_call {
    struct spool_head head;
    uint32_t name;
    int64_t start_ns, end_ns;
    uint64_t handle, bytes;
    uint32_t tid, correlation;
    uint32_t context, stream;
    uint32_t stack;
    uint16_t flags, handle_kind;
};

enum spool_op_kind {
    SPOOL_KERNEL,
    SPOOL_H2D,
    SPOOL_D2H,
    SPOOL_D2D,
    SPOOL_PEER,
    SPOOL_H2H,
    SPOOL_MEMSET,
    SPOOL_MIGRATE_H2D,
    SPOOL_MIGRATE_D2H,
    SPOOL_MIGRATE_PEER,
    SPOOL_OP_KINDS,
};

enum spool_memory {
    SPOOL_MEMORY_UNKNOWN,
    SPOOL_PAGEABLE,
    SPOOL_PINNED,
    SPOOL_DEVICE_MEMORY,
    SPOOL_ARRAY,
    SPOOL_MANAGED,
    SPOOL_MEMORY_KINDS,
};

enum spool_op_flag {
    SPOOL_OP_UNFINISHED = 1 << 0, /* a forced flush took it, without its times */
    SPOOL_OP_IN_GRAPH = 1 << 1,
    SPOOL_OP_PREFETCH = 1 << 2,
};

struct spool_op {
    struct spool_head head;
    uint8_t kind, flags, src_memory, dst_memory;
    int64_t start_ns, end_ns;
    uint32_t context, stream; /* both 0 for a migration */
    uint32_t correlation;
    uint16_t ordinal;
    uint16_t channel; /* counted from 1 */
    uint32_t buffer;
    uint32_t name;
    union {
        struct {
            uint32_t grid[3], block[3];
            uint32_t shared_bytes, registers;
        } kernel;
        struct {
            uint64_t bytes;
            uint32_t src_ordinal, dst_ordinal;
        } copy;
    };
};

struct spool_range {
    struct spool_head head;
    uint32_t tid;
    int64_t time_ns;
    uint64_t id;
    char text[];
};

enum spool_overhead_kind {
    SPOOL_TRACING,
    SPOOL_MODULE_LOAD,
    SPOOL_JIT,
    SPOOL_QUEUE_FULL,
    SPOOL_OVERHEAD_KINDS,
};

struct spool_overhead {
    struct spool_head head;
    uint32_t tid;
    int64_t start_ns, end_ns;
    uint32_t kind, name;
};

enum spool_state {
    SPOOL_NO_CUDA, /* the process has used only NVTX so far */
    SPOOL_RECORDING,
    SPOOL_PAUSED,
    SPOOL_YIELDED, /* another CUPTI client has taken over */
    SPOOL_FAILED,  /* a note says why */
    SPOOL_EXITED,
    SPOOL_QUICK_EXIT, /* it called _exit() */
    SPOOL_EXEC,
    SPOOL_STATES,
};

struct spool_event {
    struct spool_head head;
    uint32_t value;
    int64_t time_ns;
};

enum spool_note_kind {
    SPOOL_NOTE_INFO,
    SPOOL_NOTE_LOST,
    SPOOL_NOTE_FAILURE,
    SPOOL_NOTE_NO_MIGRATIONS,
    SPOOL_NOTE_NO_GPU, /* cuInit never finished */
};

struct spool_note {
    struct spool_head head;
    uint32_t kind;
    uint64_t count;
    char text[];
};

static inline struct spool_head spool_head(enum spool_type type, size_t size_bytes)
{
    return (struct spool_head){type, (size_bytes + SPOOL_WORD - 1) / SPOOL_WORD};
}

static inline int64_t spool_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static inline int64_t spool_setting(const char *variable, int64_t otherwise)
{
    const char *value = getenv(variable);
    return value && *value ? strtoll(value, NULL, 10) : otherwise;
}

/* This process's rank, or -1. A launcher that runs inside another comes before it. */
static inline int32_t spool_rank(void)
{
    static const char *const variables[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK",
                                            "PMI_RANK"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
        if (spool_setting(variables[i], -1) >= 0)
            return (int32_t)spool_setting(variables[i], -1);
    /* A batch script has SLURM_PROCID too, but only a task of srun is a rank. */
    return getenv("SLURM_STEP_NUM_TASKS") ? (int32_t)spool_setting("SLURM_PROCID", -1) : -1;
}

#endif
