/* One file of a spool, which is one process image: the state that its reader's parts share. */
#ifndef CUTLINE_SPOOL_IMAGE_H
#define CUTLINE_SPOOL_IMAGE_H

#include <uthash.h>

#include "base/map.h"
#include "schema/spool.h"
#include "timeline/records.h"

/* What all the images of a run share. */
struct spool_run {
    struct sink *sink;
    struct catalog *catalog;
    struct symbols *symbols;
    struct spool_header header;
    bool live, on_this_host;
    uint32_t gpuless;           /* a process that found no GPU, or NONE */
    int wait_status;            /* the command's, or -1 */
    struct map busy_gpus;       /* those with work since their links were last looked at */
    ARRAY(int64_t) stream_ends; /* when each of the catalog's streams last finished something */

    const char *discarding; /* why events are not being emitted, or NULL */
    uint64_t discarded;
    int64_t discarded_from_ns, discarded_to_ns;
};

/* A kernel launch whose kernel has not been seen. */
struct launch {
    int64_t issued_ns;
    uint32_t correlation, name, stream, tid;
};

struct open_range {
    UT_hash_handle hh;
    uint64_t id;
    struct range range;
};

struct known_stack {
    uint32_t first_frame, frame_count;
    uint32_t site;
    bool resolved;
};

/* Times here are the trace's, not the spool's. */
struct image {
    struct spool_run *run;
    struct spool_header header;
    uint32_t process;

    /* From the spool's ids. */
    struct map names, modules, stack_ids, gpus, lanes, streams, stream_ids;
    struct map tids;                /* of the program's own threads */
    struct map stream_names;        /* of streams that were named before they were seen */
    struct map events, allocations; /* by handle */
    ARRAY(struct known_stack) stacks;
    ARRAY(struct spool_frame) frames;
    ARRAY(uint64_t) allocation_sizes;
    uint32_t event_count;

    enum spool_state state;
    enum spool_state ending; /* SPOOL_NO_CUDA until it has marked its end */
    int64_t state_since_ns;
    int64_t stopped_ns; /* when it last stopped recording */
    int64_t alive_ns, flushed_ns;
    int64_t waited_ns; /* the end of its last call that waited for the GPU */
    bool used_cuda, was_recording, delivered;
    bool found_no_gpu; /* like a launcher that only looks at the hardware */
    bool was_forced;   /* it went on after a flush that took unfinished operations */
    bool explained;    /* a note says why it could not be recorded */
    uint64_t unusable;

    /* In progress, should the file end here. */
    ARRAY(struct spool_call) open_calls;
    ARRAY(struct spool_op) early_ops;
    ARRAY(struct op) unfinished_ops;
    struct open_range *open_ranges;
    ARRAY(struct launch) launches;
    struct map arrivals; /* correlation ids of kernels, until their launches are crossed off */
    size_t left_over;    /* launches and arrivals that the last crossing off kept */
};

struct image *image_new(struct spool_run *run, const struct spool_header *header);
void image_free(struct image *image);

/* Takes one whole record, which may hold anything. */
void image_take(struct image *image, const struct spool_head *record);

/* From spool_ids.c. Each `record` is of the type in the name, and long enough for it. */
void image_take_text(struct image *image, const void *record);
void image_take_module(struct image *image, const void *record);
void image_take_stack(struct image *image, const void *record);
void image_take_device(struct image *image, const void *record);
void image_take_stream(struct image *image, const void *record);
void image_take_context(struct image *image, const void *record);
void image_take_thread_name(struct image *image, const void *record);
void image_take_stream_name(struct image *image, const void *record);
uint32_t image_site(struct image *image, const struct spool_call *call);
uint32_t image_named_stream(struct image *image, const struct spool_call *call);
uint32_t image_op_stream(struct image *image, const struct spool_op *op);

/* For spool_ending.c. */
void image_emit_call(struct image *image, const struct spool_call *call, uint8_t flags);
void image_take_op(struct image *image, const struct spool_op *op);
void image_emit_op(struct image *image, const struct op *op);
void image_close_range(struct image *image, struct open_range *open, int64_t end_ns);

/* From spool_ending.c. */
void image_expect_kernel(struct image *image, struct launch launch);
void image_kernel_arrived(struct image *image, uint32_t correlation);
/* Whatever was issued to `stream`, or to any stream of `lane`, before `correlation` had ended by
 * then. One of the two may be NONE. */
void image_work_ended(struct image *image, uint32_t stream, uint32_t lane, uint32_t correlation,
                      int64_t by_ns);
void image_finish(struct image *image, bool still_running);

/* "killed by SIGKILL". The caller frees it. */
char *spool_death(int wait_status);

#endif
