/* The events of a run, as every reader emits them, and the sink that takes them.
 *
 * Records may come in any order. Times are nanoseconds since catalog->epoch_ns. A call, its
 * details and its operations are tied together by process and correlation id; 0 is no id. */
#ifndef CUTLINE_RECORDS_H
#define CUTLINE_RECORDS_H

#include "timeline/catalog.h"

enum call_flag {
    CALL_DRIVER = 1 << 0,     /* of the driver API */
    CALL_FAILED = 1 << 1,     /* it returned an error, or a query found the work not ready */
    CALL_UNFINISHED = 1 << 2, /* the thread was still in it when the trace ended, at end_ns */
    CALL_PER_THREAD = 1 << 3, /* stream 0 meant the per-thread default stream */
    /* Set by the timeline: */
    CALL_NESTED = 1 << 4, /* made by an enclosing call on the same thread */
    CALL_HAS_DETAIL = 1 << 5,
};

struct call {
    int64_t start_ns, end_ns;
    uint32_t name; /* without version or _ptsz suffixes: "cudaMemcpyAsync" */
    uint32_t thread;
    uint32_t correlation;
    uint8_t flags; /* enum call_flag */
    uint8_t kind;  /* enum call_kind, set by the timeline */
};

/* The arguments of a call that matter. Unknown fields are NONE (bytes: 0); several details of one
 * call are merged, so a reader emits each fact as it finds it. */
struct call_detail {
    union {
        uint32_t correlation; /* in a record */
        uint32_t call;        /* in a timeline */
    };
    uint32_t process;
    uint32_t stream; /* recorded into, made to wait, or waited for */
    uint32_t lane;   /* created, or waited for as a whole */
    uint32_t event;  /* any key: a wait awaits the process's latest record with the same one */
    uint32_t site;
    uint64_t bytes; /* allocated, pinned or freed */
};

static inline struct call_detail call_detail_for(uint32_t process, uint32_t correlation)
{
    return (struct call_detail){{correlation}, process, NONE, NONE, NONE, NONE, 0};
}

enum op_kind {
    OP_KERNEL,
    OP_H2D, /* to arrays too */
    OP_D2H,
    OP_D2D, /* within one GPU */
    OP_PEER,
    OP_H2H,
    OP_MEMSET,
    OP_MIGRATE_H2D, /* unified memory moved by the driver; on a stream of its own, with id NONE */
    OP_MIGRATE_D2H,
    OP_MIGRATE_PEER,
    OP_KIND_COUNT,
};

static inline bool op_kind_is_migration(enum op_kind kind)
{
    return kind >= OP_MIGRATE_H2D;
}

/* Which way the bytes go, whether the program copied them or the driver migrated them. */
static inline bool op_kind_is_upload(enum op_kind kind)
{
    return kind == OP_H2D || kind == OP_MIGRATE_H2D;
}

static inline bool op_kind_is_download(enum op_kind kind)
{
    return kind == OP_D2H || kind == OP_MIGRATE_D2H;
}

static inline bool op_kind_is_peer(enum op_kind kind)
{
    return kind == OP_PEER || kind == OP_MIGRATE_PEER;
}

enum memory_kind {
    MEMORY_UNKNOWN,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_ARRAY,
    MEMORY_MANAGED,
    MEMORY_KIND_COUNT,
};

enum op_flag {
    OP_UNFINISHED = 1 << 0,  /* still running when the trace ended, at end_ns */
    OP_IN_GRAPH = 1 << 1,    /* a node of a CUDA graph, ordered by the graph and not its stream */
    OP_WHOLE_GRAPH = 1 << 2, /* an OP_KERNEL that stands for a graph whose nodes were not traced */
    OP_PREFETCH = 1 << 3,    /* a migration that the program asked for */
    /* Set by the timeline: */
    OP_BACKGROUND = 1 << 4, /* it runs during the window but belongs outside: not counted */
};

#define NO_CHANNEL UINT8_MAX
#define NO_PEER UINT16_MAX

struct op {
    int64_t start_ns, end_ns;
    union {
        uint64_t bytes; /* of anything but a kernel; 0 with LACKS_COPY_SIZES */
        struct {
            uint32_t name; /* as recorded, perhaps mangled */
            uint32_t shape;
        };
    };
    uint32_t stream; /* never NONE */
    union {
        uint32_t correlation; /* in a record */
        uint32_t call;        /* in a timeline: the outermost call that issued it, or NONE */
    };
    uint8_t kind;                           /* enum op_kind */
    uint8_t flags;                          /* enum op_flag */
    uint8_t src_memory : 4, dst_memory : 4; /* enum memory_kind */
    uint8_t channel;                        /* the hardware queue's low bits, or NO_CHANNEL */
    uint16_t src_gpu, dst_gpu;              /* of peer copies and peer migrations; else NO_PEER */
};

/* Whether it is a copy between host and GPU, which the next two functions take. */
static inline bool op_crosses_host_link(const struct op *op)
{
    return op->kind == OP_H2D || op->kind == OP_D2H;
}

static inline enum direction op_direction(const struct op *op)
{
    return op->kind == OP_H2D ? DIRECTION_H2D : DIRECTION_D2H;
}

static inline enum memory_kind op_host_memory(const struct op *op)
{
    return op->kind == OP_H2D ? op->src_memory : op->dst_memory;
}

/* A GPU's index, as src_gpu and dst_gpu hold it. */
static inline uint16_t op_peer(uint32_t gpu)
{
    return gpu < NO_PEER ? gpu : NO_PEER;
}

enum range_kind {
    RANGE_USER,     /* an NVTX range or profiler annotation */
    RANGE_OPERATOR, /* a framework's operator */
    RANGE_TRACING,  /* the profiler's own work */
    RANGE_MODULE_LOAD,
    RANGE_JIT,
    RANGE_QUEUE_FULL, /* a launch waited for room in the command buffer */
};

/* A stretch of time on a host thread that is not an API call. */
struct range {
    int64_t start_ns, end_ns;
    uint32_t name;
    uint32_t thread; /* never NONE; where only the process is known, its thread with tid 0 */
    enum range_kind kind;
};

/* A reader adds to `catalog` whatever a record refers to before it emits the record. A sink that
 * fails remembers why, and says so when it is closed. */
struct sink {
    struct catalog *catalog;
    void (*call)(struct sink *sink, const struct call *call);
    void (*detail)(struct sink *sink, const struct call_detail *detail);
    void (*op)(struct sink *sink, const struct op *op);
    void (*range)(struct sink *sink, const struct range *range);
};

#endif
