/* Everything in a trace that is not an event: names, processes, GPUs, streams, and what is known
 * about the run. Records refer to these by index; NONE means unknown. Not thread-safe to change. */
#ifndef CUTLINE_CATALOG_H
#define CUTLINE_CATALOG_H

#include "base/array.h"
#include "base/error.h"

/* A longer name is cut to this. */
#define MAX_NAME_BYTES 65536

enum direction {
    DIRECTION_H2D,
    DIRECTION_D2H,
    DIRECTION_COUNT,
};

struct process {
    uint32_t host; /* a name; processes on different hosts share neither clock nor link */
    uint32_t name; /* of the program */
    int64_t pid;
    int32_t rank;        /* -1 outside a job */
    uint32_t max_queues; /* CUDA_DEVICE_MAX_CONNECTIONS; 0 if unset or unknown */
    bool unrecorded;     /* it delivered no records, which is not the same as idle */
};

struct thread {
    uint32_t process;
    uint32_t name;
    int64_t tid;
};

/* One physical GPU, however processes number it. Numbers are 0 where unknown, unless noted. */
struct gpu {
    uint32_t host;
    uint32_t name;
    uint32_t uuid; /* as text */
    uint32_t bus_id;
    uint32_t upstream; /* a name: the PCIe bridges from the root to the GPU, joined by '/' */
    int32_t id;        /* what reports print and --gpu-id selects; unique within a trace */
    int32_t numa_node; /* -1 if unknown */
    uint32_t sm_count;
    uint32_t threads_per_sm;
    uint64_t memory_bytes;
    uint8_t pcie_generation, pcie_width;         /* the narrowest hop, as found */
    uint8_t pcie_max_generation, pcie_max_width; /* what the GPU supports */
};

/* The PCIe generation of the GPUs of an architecture, for a source that has no topology. */
static inline uint8_t gpu_pcie_generation(int64_t compute_major)
{
    return compute_major >= 9 ? 5 : compute_major == 8 ? 4 : compute_major >= 3 ? 3 : 0;
}

/* One CUDA context. */
struct lane {
    uint32_t process;
    uint32_t gpu; /* never NONE */
    uint32_t context_id;
};

enum stream_kind {
    STREAM_UNKNOWN,
    STREAM_LEGACY,   /* the default stream, which fences its lane's blocking streams */
    STREAM_BLOCKING, /* per-thread default streams too */
    STREAM_NON_BLOCKING,
};

struct stream {
    uint32_t lane;
    uint32_t name;
    uint32_t stream_id;
    int32_t priority;
    enum stream_kind kind;
};

/* How a kernel was launched. All 0 where the source does not say. */
struct shape {
    uint32_t grid[3];
    uint32_t block[3];
    uint32_t shared_bytes;
    uint32_t registers;
};

/* A place in the user's code. Without debug information, `file` is the module and `line` is 0. */
struct site {
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint64_t offset; /* into the function, or into the module if that is NONE */
};

enum note_kind {
    NOTE_INCOMPLETE, /* the trace ends early */
    NOTE_LOST,       /* `count` records, or the span, are missing */
    NOTE_SKIPPED,    /* `count` records were unusable */
    NOTE_INFO,
};

/* Something that every reader of a report must be told. */
struct note {
    enum note_kind kind;
    uint32_t text;    /* a name: one clause, such as "killed by SIGKILL" */
    uint32_t process; /* or NONE for the whole trace */
    uint64_t count;
    int64_t start_ns, end_ns; /* both 0 if it has no span */
};

/* What a source cannot tell. A rule that needs it reports "not checked". */
enum lack {
    LACKS_MEMORY_KINDS = 1 << 0,
    LACKS_COPY_SIZES = 1 << 1,
    LACKS_STREAM_KINDS = 1 << 2,
    LACKS_WAITS = 1 << 3, /* which stream or event a wait named */
    LACKS_SITES = 1 << 4,
    LACKS_STARTUP = 1 << 5, /* recording began after the program had initialized CUDA */
    LACKS_MIGRATIONS = 1 << 6,
    LACKS_COMMON_CLOCK = 1 << 7, /* several hosts, whose times cannot be compared */
};

enum origin {
    ORIGIN_RECORDED,
    ORIGIN_PREDICTED,
    ORIGIN_SYNTHETIC,
};

/* One measurement by `cutline calibrate`. Times are for an untraced program. */
enum calibration_kind {
    CALIBRATION_PINNED_H2D, /* these five: ns that one copy of `bytes` takes, back to back */
    CALIBRATION_PINNED_D2H,
    CALIBRATION_PAGEABLE_H2D,
    CALIBRATION_PAGEABLE_D2H,
    CALIBRATION_DEVICE_COPY,
    CALIBRATION_BOTH_WAYS_H2D, /* likewise, pinned, while the other direction is busy */
    CALIBRATION_BOTH_WAYS_D2H,
    CALIBRATION_PEER,        /* likewise, from `gpu` to `other_gpu` */
    CALIBRATION_SHARED_H2D,  /* likewise, pinned, while `other_gpu` uploads too */
    CALIBRATION_LAUNCH,      /* ns of host time per launch */
    CALIBRATION_WAIT,        /* ns from an operation's end until a wait for it returns */
    CALIBRATION_TRACED_CALL, /* ns that recording adds to a call */
    CALIBRATION_KIND_COUNT,
};

struct calibration {
    enum calibration_kind kind;
    uint32_t gpu, other_gpu;
    uint64_t bytes;
    double ns;
};

/* What only the whole of a trace shows, for a reader that skips records. */
struct outline {
    int64_t zero_ns;                    /* in the records' time */
    int64_t length_ns;                  /* 0 if the outline is unknown */
    int64_t work_start_ns, work_end_ns; /* from zero_ns */
};

struct catalog_index;

struct catalog {
    ARRAY(struct process) processes;
    ARRAY(struct thread) threads;
    ARRAY(struct gpu) gpus;
    ARRAY(struct lane) lanes;
    ARRAY(struct stream) streams;
    ARRAY(struct shape) shapes;
    ARRAY(struct site) sites;
    ARRAY(struct note) notes;
    ARRAY(struct calibration) machine_profile; /* empty unless the machine was calibrated */
    ARRAY(const char *) names;

    uint32_t tool;   /* a name: what recorded the run, such as "Nsight Systems 2025.3" */
    uint32_t run_id; /* a name, shared by the ranks of one job */
    enum origin origin;
    unsigned lacks;   /* enum lack */
    int64_t epoch_ns; /* Unix time at time 0 of the records; 0 if unknown */
    struct outline outline;

    struct catalog_index *index;
};

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* The text of a name, valid UTF-8 but otherwise the user's own; "" for NONE. Stays valid until
 * catalog_free(). */
static inline const char *catalog_text(const struct catalog *catalog, uint32_t name)
{
    return name == NONE ? "" : catalog->names.items[name];
}

/* Each of these returns the index of the entry with that key, adding it (with its other fields
 * unknown) if it is new. The caller then fills in what it knows. */
uint32_t catalog_name(struct catalog *catalog, const char *text);
uint32_t catalog_name_sized(struct catalog *catalog, const char *text, size_t length);
uint32_t catalog_thread(struct catalog *catalog, uint32_t process, int64_t tid);
/* Keyed by `uuid`, or where that is NONE by `host` and `ordinal`. */
uint32_t catalog_gpu(struct catalog *catalog, uint32_t host, uint32_t uuid, int32_t ordinal);
uint32_t catalog_lane(struct catalog *catalog, uint32_t process, uint32_t gpu, uint32_t context_id);
uint32_t catalog_stream(struct catalog *catalog, uint32_t lane, uint32_t stream_id);
uint32_t catalog_shape(struct catalog *catalog, const struct shape *shape);
uint32_t catalog_site(struct catalog *catalog, const struct site *site);

/* Frees what only catalog_name() needs, which with many names is more than their text. That
 * function makes it again if it has to. */
void catalog_drop_name_index(struct catalog *catalog);

/* These always add, for entries that their keys cannot tell apart: two files' "device 0". */
uint32_t catalog_add_process(struct catalog *catalog, uint32_t host, int64_t pid);
uint32_t catalog_add_gpu(struct catalog *catalog, uint32_t host, int32_t ordinal);

/* Adds a note with no span, or adds `count` to an equal one. Borrowed until the next note. */
struct note *catalog_note(struct catalog *catalog, enum note_kind kind, uint32_t process,
                          uint64_t count, const char *text);

/* False if a note says that records are missing. */
bool catalog_is_complete(const struct catalog *catalog);

static inline const struct lane *catalog_lane_of(const struct catalog *catalog, uint32_t stream)
{
    return &catalog->lanes.items[catalog->streams.items[stream].lane];
}

#endif
