/* What a process left in progress, and what the trace must say about its end.
 *
 * Every recorded launch is crossed off when its kernel arrives. Those that remain are the kernels
 * that never ended, or records that were lost on the way. */
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "formats/spool_image.h"

#define MIN_ARRIVALS_TO_CROSS_OFF 4096
/* Several of the collector's flushes should have got through in this time. */
#define STALLED_NS 200000000
#define ESTIMATED                                                                                  \
    "a long kernel held back other work, so a flush was forced, and the times of what was then "   \
    "unfinished are estimates"

enum {
    UNMATCHED,
    MATCHED
};

static void cross_off(struct image *image)
{
    size_t kept = 0;
    array_each (launch, &image->launches) {
        if (map_get(&image->arrivals, launch->correlation) != NONE)
            map_put(&image->arrivals, launch->correlation, MATCHED);
        else
            image->launches.items[kept++] = *launch;
    }
    image->launches.count = kept;

    /* A short kernel can arrive before the call that launched it has returned. */
    struct map early = {0};
    for (size_t i = 0; i < image->arrivals.capacity; i++)
        if (image->arrivals.slots[i].value == UNMATCHED)
            map_put(&early, image->arrivals.slots[i].key, UNMATCHED);
    map_free(&image->arrivals);
    image->arrivals = early;
    image->left_over = kept + early.count;
}

void image_expect_kernel(struct image *image, struct launch launch)
{
    array_push(&image->launches, launch);
}

void image_kernel_arrived(struct image *image, uint32_t correlation)
{
    map_put(&image->arrivals, correlation, UNMATCHED);
    if (image->arrivals.count >= MIN_ARRIVALS_TO_CROSS_OFF + 2 * image->left_over)
        cross_off(image);
}

static void start_after_predecessors(const struct image *image, struct op *op, int64_t issued_ns)
{
    const struct spool_run *run = image->run;
    bool has_predecessor = op->stream < run->stream_ends.count;
    op->start_ns = max_ns(issued_ns, has_predecessor ? run->stream_ends.items[op->stream] : 0);
}

/* The operation lost its times to a forced flush, and then ended after all. */
static void emit_estimate(struct image *image, struct op *op, int64_t ended_by_ns)
{
    int64_t issued_ns = ended_by_ns;
    array_each (launch, &image->launches)
        if (launch->correlation == op->correlation)
            issued_ns = launch->issued_ns;
    start_after_predecessors(image, op, issued_ns);
    op->end_ns = max_ns(op->start_ns, ended_by_ns);
    image_kernel_arrived(image, op->correlation);
    image_emit_op(image, op);
    catalog_note(image->run->catalog, NOTE_LOST, image->process, 1, ESTIMATED);
}

void image_work_ended(struct image *image, uint32_t stream, uint32_t lane, uint32_t correlation,
                      int64_t by_ns)
{
    const struct stream *streams = image->run->catalog->streams.items;
    size_t kept = 0;
    array_each (op, &image->unfinished_ops) {
        bool is_covered = op->stream == stream || streams[op->stream].lane == lane;
        if (is_covered && op->correlation < correlation && image->state != SPOOL_YIELDED)
            emit_estimate(image, op, by_ns);
        else
            image->unfinished_ops.items[kept++] = *op;
    }
    image->unfinished_ops.count = kept;
}

static void note_span(struct image *image, enum note_kind kind, uint64_t count, const char *text,
                      int64_t start_ns)
{
    struct note *note = catalog_note(image->run->catalog, kind, image->process, count, text);
    note->start_ns = start_ns;
    note->end_ns = max_ns(start_ns, image->alive_ns);
}

/* What was launched before the other client came, and had not ended, is given up as well. */
static void note_yield(struct image *image)
{
    int64_t start_ns = image->state_since_ns;
    array_each (launch, &image->launches)
        start_ns = min_ns(start_ns, launch->issued_ns);
    note_span(image, NOTE_LOST, 0, "another profiler, such as torch.profiler, took over CUPTI",
              start_ns);
}

static bool is_stalled(const struct image *image)
{
    return image->alive_ns - STALLED_NS > image->flushed_ns;
}

/* Whether it would have been reported, had it and all before it ended. */
static bool is_overdue(const struct image *image, const struct launch *launch)
{
    if (image->ending == SPOOL_EXITED || image->ending == SPOOL_QUICK_EXIT ||
        launch->stream == NONE)
        return false; /* after the last flush, CUPTI itself lists those */
    return launch->issued_ns < image->flushed_ns ||
           (is_stalled(image) && launch->issued_ns > image->waited_ns);
}

/* CUPTI reports nothing of a context behind its first unfinished kernel. So only that one is known
 * not to have ended, with the first of each thread that is stuck, and what waits in their streams.
 * Call in the order of issue. */
static bool never_ended(const struct image *image, const struct launch *launch, struct map *blocked)
{
    enum {
        LANE,
        THREAD,
        STREAM
    };
    if (!is_overdue(image, launch))
        return false;
    uint64_t lane = map_key(LANE, image->run->catalog->streams.items[launch->stream].lane);
    uint64_t thread = map_key(THREAD, launch->tid), stream = map_key(STREAM, launch->stream);
    bool is_known = map_get(blocked, lane) == NONE || map_get(blocked, stream) != NONE;
    array_each (call, &image->open_calls)
        is_known |= call->tid == launch->tid && map_get(blocked, thread) == NONE;
    map_put(blocked, lane, 1);
    map_put(blocked, thread, 1);
    if (is_known)
        map_put(blocked, stream, 1);
    return is_known;
}

/* Leaves in each unfinished operation's start the earliest that it can have begun. */
static void gather_unfinished(struct image *image)
{
    struct map listed = {0}, blocked = {0};
    array_each (op, &image->unfinished_ops) {
        op->start_ns = image->flushed_ns;
        map_put(&listed, op->correlation, op - image->unfinished_ops.items);
    }
    uint64_t lost = 0, in_doubt = 0;
    int64_t first_lost_ns = image->alive_ns;
    array_each (launch, &image->launches) {
        uint32_t index = map_get(&listed, launch->correlation);
        if (index != NONE) {
            image->unfinished_ops.items[index].start_ns = launch->issued_ns;
        } else if (never_ended(image, launch, &blocked)) {
            struct op op = {.start_ns = launch->issued_ns,
                            .stream = launch->stream,
                            .correlation = launch->correlation,
                            .channel = NO_CHANNEL,
                            .src_gpu = NO_PEER,
                            .dst_gpu = NO_PEER};
            op.name = launch->name;
            op.shape = catalog_shape(image->run->catalog, &(struct shape){0});
            array_push(&image->unfinished_ops, op);
            in_doubt++;
        } else {
            lost++;
            first_lost_ns = min_ns(first_lost_ns, launch->issued_ns);
        }
    }
    map_free(&listed);
    map_free(&blocked);
    if (lost)
        note_span(image, NOTE_LOST, lost, "kernels were launched but never reported",
                  first_lost_ns);
    if (in_doubt > 1 && is_stalled(image))
        note_span(
            image, NOTE_INFO, 0,
            "a blocked call kept CUPTI from reporting, so some unfinished kernels may have ended",
            image->flushed_ns);
}

static int compare_issue(const void *a, const void *b)
{
    return COMPARE(((const struct op *)a)->correlation, ((const struct op *)b)->correlation);
}

/* The first in each stream runs to the end of the trace; those behind it never start. */
static void emit_unfinished(struct image *image)
{
    if (image->was_forced && image->ending != SPOOL_NO_CUDA && image->unfinished_ops.count)
        catalog_note(image->run->catalog, NOTE_LOST, image->process, image->unfinished_ops.count,
                     ESTIMATED);
    array_sort(&image->unfinished_ops, compare_issue);
    array_each (op, &image->unfinished_ops) {
        start_after_predecessors(image, op, op->start_ns);
        op->end_ns = max_ns(op->start_ns, image->alive_ns);
        op->flags |= OP_UNFINISHED;
        image_emit_op(image, op);
    }
}

char *spool_death(int wait_status)
{
    const char *name = sigabbrev_np(WTERMSIG(wait_status));
    return name ? text_format("killed by SIG%s", name)
                : text_format("killed by signal %d", WTERMSIG(wait_status));
}

/* NULL if it ended in good order. */
static char *describe_ending(const struct image *image, bool still_running)
{
    int status = image->run->wait_status;
    bool is_command = image->header.pid == image->run->header.pid && status >= 0;
    if (image->ending == SPOOL_QUICK_EXIT)
        return text_format("ended with _exit()");
    if (image->ending != SPOOL_NO_CUDA || !image->used_cuda)
        return NULL;
    if (is_command && WIFSIGNALED(status))
        return spool_death(status);
    if (still_running)
        return text_format("still running when the recording ended");
    if (image->header.loss.error)
        return NULL; /* the mark of its end may be among the losses */
    return text_format(is_command ? "ended without running its exit handlers"
                                  : "killed or crashed before its exit handlers ran");
}

static void note_ending(struct image *image, bool still_running)
{
    struct catalog *catalog = image->run->catalog;
    char *ending = describe_ending(image, still_running);
    if (ending)
        catalog_note(catalog, NOTE_INCOMPLETE, image->process, 0, ending);
    free(ending);

    const struct spool_loss *loss = &image->header.loss;
    if (loss->error) {
        char *text = text_format("the spool could not be written: %s", strerror((int)loss->error));
        catalog_note(catalog, NOTE_LOST, image->process, loss->records, text);
        free(text);
    }
    if (image->unusable)
        catalog_note(catalog, NOTE_SKIPPED, image->process, image->unusable,
                     "spool records were damaged or named an unknown context");
    if ((image->used_cuda || loss->error) && !image->delivered && !image->found_no_gpu) {
        catalog->processes.items[image->process].unrecorded = true;
        if (image->state == SPOOL_PAUSED && !image->explained)
            catalog_note(catalog, NOTE_INFO, image->process, 0,
                         "made no CUDA call in the span that was to be recorded");
    }
}

void image_finish(struct image *image, bool still_running)
{
    array_each (op, &image->early_ops)
        image_take_op(image, op);
    cross_off(image);
    /* Where writing failed, what seems to be in progress only lacks its end. */
    if (image->state == SPOOL_YIELDED) {
        note_yield(image);
    } else if (!image->header.loss.error) {
        gather_unfinished(image);
        emit_unfinished(image);
        array_each (call, &image->open_calls)
            if (image->state == SPOOL_RECORDING && !image->found_no_gpu)
                image_emit_call(image, call, CALL_UNFINISHED);
    }
    while (image->open_ranges)
        image_close_range(image, image->open_ranges, image->alive_ns);
    note_ending(image, still_running);
}
