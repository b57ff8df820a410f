/* What the readers of other tools' traces share. All of those tools are built on CUPTI. */
#ifndef CUTLINE_FOREIGN_H
#define CUTLINE_FOREIGN_H

#include "base/map.h"
#include "formats/database.h"
#include "timeline/timeline.h"

/* catalog->epoch_ns where records hold Unix times; 0 itself would mean unknown. */
#define UNIX_EPOCH_NS 1

#define ACTIVITY "CUPTI_ACTIVITY_KIND_"
#define SHAPE_COLUMNS                                                                              \
    "gridX gridY gridZ blockX blockY blockZ staticSharedMemory dynamicSharedMemory "               \
    "registersPerThread"

/* An API function, worked out once from its name. */
struct function {
    uint32_t name;
    uint8_t flags; /* enum call_flag */
    uint8_t kind;  /* enum call_kind */
};

/* The functions that a trace calls, by whatever key its format has. Zeroed, it is empty. */
struct functions {
    struct map index;
    ARRAY(struct function) known;
    unsigned kinds;   /* a bit for each enum call_kind seen */
    bool has_managed; /* one of them allocates unified memory */
};

/* NULL if the key is new. */
const struct function *functions_find(const struct functions *functions, uint64_t key);

/* `name` may carry version and per-thread suffixes. The result lasts until the next addition. */
const struct function *functions_add(struct functions *functions, struct catalog *catalog,
                                     uint64_t key, const char *name);

void functions_free(struct functions *functions);

/* Marks call sites as lacking, and waits and stream kinds if they are. The flags say whether the
 * trace has any record of the stream that a wait named, and of the stream that an event was in. */
void foreign_say_lacks(struct catalog *catalog, const struct functions *functions,
                       bool knows_streams, bool knows_events);

/* An operation of which nothing else is known yet. */
struct op foreign_op(enum op_kind kind, int64_t start_ns, int64_t end_ns, uint32_t stream,
                     uint32_t correlation);

/* From CUPTI's numbers. An unknown kind of copy is OP_KIND_COUNT. */
enum op_kind foreign_copy_kind(int64_t copy_kind);
enum memory_kind foreign_memory_kind(int64_t memory_kind);
enum stream_kind foreign_stream_kind(int64_t stream_flag);

/* False for time that may well be the program's own: its dlopen, or a cause that is not named. */
bool foreign_overhead_kind(const char *name, enum range_kind *kind);

/* From SHAPE_COLUMNS. */
uint32_t foreign_shape(struct catalog *catalog, const union cell *cells);

/* Copies the model's name and sizes, and the bus id. */
void foreign_describe_gpu(struct gpu *gpu, const struct gpu *described);

/* Counts a copy of unknown kind. */
void foreign_skip_copy(struct catalog *catalog);

/* Whether a trace that has a call with this correlation id saw CUDA start. Ids count a process's
 * calls from 1, and tools leave out the runtime's first few hundred. */
static inline bool foreign_is_early_call(uint32_t correlation)
{
    return 0 < correlation && correlation < 1000;
}

#endif
