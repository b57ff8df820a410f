#include "render/rows.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "timeline/labels.h"

struct limits {
    size_t threads;      /* with a row of their own */
    size_t lanes;        /* with a heading of their own */
    size_t lane_streams; /* in one lane, with a row each */
    size_t gpu_rows;
};

static const struct limits picture_limits = {16, 24, 64, 256};
static const struct limits compact_limits = {8, 8, 32, 40};

/* More threads' ranges than this would crowd out the GPUs. */
static const size_t MAX_RANGE_ROWS = 2;
static const size_t MAX_OPS_IN_THIN_ROWS = 20000;

/* What has something in view. */
struct census {
    int64_t *thread_ns; /* in calls; at least 1 for a thread with any */
    bool *thread_has_ranges;
    uint8_t *stream_engines; /* a bit for each */
    struct lane_census {
        uint32_t streams;
        uint8_t engines;
    } * lanes;
    size_t lane_count, stream_count, op_count;
};

enum engine engine_of(const struct op *op)
{
    if (op->kind == OP_KERNEL)
        return ENGINE_KERNEL;
    if (op_kind_is_upload(op->kind))
        return ENGINE_H2D;
    return op_kind_is_download(op->kind) ? ENGINE_D2H : ENGINE_OTHER;
}

bool rows_show_range(const struct subject *subject, const struct range *range)
{
    struct span view = subject->view;
    int64_t shown_ns = min_ns(range->end_ns, view.end_ns) - max_ns(range->start_ns, view.start_ns);
    return range->kind == RANGE_USER && shown_ns > 0 &&
           (double)shown_ns < 0.95 * (double)(view.end_ns - view.start_ns);
}

static struct census take_census(const struct subject *subject)
{
    const struct timeline *timeline = subject->timeline;
    const struct catalog *catalog = timeline->catalog;
    struct census census = {
        .thread_ns = memory_zeroed(catalog->threads.count, sizeof *census.thread_ns),
        .thread_has_ranges = memory_zeroed(catalog->threads.count, sizeof(bool)),
        .stream_engines = memory_zeroed(catalog->streams.count, 1),
        .lanes = memory_zeroed(catalog->lanes.count, sizeof *census.lanes),
    };
    struct span view = subject->view;
    array_each (call, &timeline->calls)
        if (plot_in_view(subject, call->start_ns, call->end_ns))
            census.thread_ns[call->thread] +=
                1 + min_ns(call->end_ns, view.end_ns) - max_ns(call->start_ns, view.start_ns);
    array_each (range, &timeline->ranges)
        census.thread_has_ranges[range->thread] |= rows_show_range(subject, range);
    array_each (op, &timeline->ops) {
        if (!plot_shows_op(subject, op))
            continue;
        census.stream_engines[op->stream] |= 1 << engine_of(op);
        census.op_count++;
    }
    for (size_t stream = 0; stream < catalog->streams.count; stream++) {
        struct lane_census *lane = &census.lanes[catalog->streams.items[stream].lane];
        if (!census.stream_engines[stream])
            continue;
        census.lane_count += !lane->streams++;
        census.stream_count++;
        lane->engines |= census.stream_engines[stream];
    }
    return census;
}

static void census_free(struct census *census)
{
    free(census->thread_ns);
    free(census->thread_has_ranges);
    free(census->stream_engines);
    free(census->lanes);
}

/* Takes the label. */
static uint32_t add_row(struct rows *rows, enum row_kind kind, char *label)
{
    array_push(&rows->all, (struct row){.kind = kind, .label = label});
    return (uint32_t)rows->all.count - 1;
}

static uint32_t add_shared_row(struct rows *rows, enum row_kind kind, char *label)
{
    uint32_t row = add_row(rows, kind, label);
    rows->all.items[row].strip.no_bars = true;
    return row;
}

/* An index into the catalog, with what to order it by. */
struct ranked {
    int64_t major, minor;
    uint32_t index;
};

typedef ARRAY(struct ranked) ranking;

static int compare_ranked(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    if (a->major != b->major)
        return COMPARE(a->major, b->major);
    return a->minor != b->minor ? COMPARE(a->minor, b->minor) : COMPARE(a->index, b->index);
}

static int64_t process_order(const struct catalog *catalog, uint32_t process)
{
    const struct process *entry = &catalog->processes.items[process];
    return entry->rank >= 0 ? entry->rank : entry->pid;
}

static char *thread_row_label(const struct catalog *catalog, uint32_t thread)
{
    char *label = label_thread(catalog, thread);
    if (catalog->processes.count == 1)
        return label;
    char *process = label_process(catalog, catalog->threads.items[thread].process);
    text_append(&process, " %s", label);
    free(label);
    return process;
}

static void plan_threads(struct rows *rows, const struct catalog *catalog,
                         const struct census *census, const struct limits *limits)
{
    ranking threads = {0};
    for (uint32_t thread = 0; thread < catalog->threads.count; thread++)
        if (census->thread_ns[thread])
            array_push(&threads, (struct ranked){-census->thread_ns[thread], 0, thread});
    if (!threads.count)
        return;
    add_row(rows, ROW_HEADING, text_format("Host"));
    array_sort(&threads, compare_ranked);
    size_t all = threads.count;
    threads.count = all > limits->threads ? limits->threads / 2 : all;
    array_each (entry, &threads) {
        const struct thread *thread = &catalog->threads.items[entry->index];
        *entry =
            (struct ranked){process_order(catalog, thread->process), thread->tid, entry->index};
    }
    array_sort(&threads, compare_ranked);
    size_t range_rows = 0;
    array_each (entry, &threads) {
        if (census->thread_has_ranges[entry->index] && range_rows++ < MAX_RANGE_ROWS)
            rows->of_ranges[entry->index] = add_row(rows, ROW_RANGES, text_format("ranges"));
        rows->of_calls[entry->index] =
            add_row(rows, ROW_CALLS, thread_row_label(catalog, entry->index));
    }
    if (threads.count < all) {
        uint32_t rest =
            add_shared_row(rows, ROW_CALLS, text_format("%zu more threads", all - threads.count));
        for (size_t i = threads.count; i < all; i++)
            rows->of_calls[threads.items[i].index] = rest;
    }
    array_free(&threads);
}

static void put_stream_on(struct rows *rows, uint32_t stream, uint32_t row)
{
    for (int engine = 0; engine < ENGINE_COUNT; engine++)
        rows->of_ops[stream][engine] = row;
}

static void plan_engines(struct rows *rows, const struct ranked *streams,
                         const struct lane_census *lane)
{
    static const char *const labels[ENGINE_COUNT] = {"H2D", "kernels", "D2H", "other copies"};
    for (int engine = 0; engine < ENGINE_COUNT; engine++) {
        if (!(lane->engines >> engine & 1))
            continue;
        uint32_t row = add_shared_row(rows, ROW_OPS, text_format("%s", labels[engine]));
        for (size_t i = 0; i < lane->streams; i++)
            rows->of_ops[streams[i].index][engine] = row;
    }
}

/* `streams` are the lane's own. */
static void plan_lane(struct rows *rows, const struct catalog *catalog,
                      const struct ranked *streams, const struct lane_census *census,
                      bool by_stream)
{
    uint32_t lane = catalog->streams.items[streams->index].lane;
    const char *gpu =
        catalog_text(catalog, catalog->gpus.items[catalog->lanes.items[lane].gpu].name);
    add_row(rows, ROW_HEADING, label_lane(catalog, lane));
    array_last(&rows->all)->detail =
        text_format("%s%s%u stream%s%s", gpu, *gpu ? ", " : "", census->streams,
                    text_plural(census->streams), by_stream ? "" : ", shown together");
    if (!by_stream)
        plan_engines(rows, streams, census);
    for (size_t i = 0; by_stream && i < census->streams; i++)
        put_stream_on(rows, streams[i].index,
                      add_row(rows, ROW_OPS, label_stream(catalog, streams[i].index)));
}

/* A row for each lane, or for several where even that is too many. */
static void plan_lanes_together(struct rows *rows, const struct catalog *catalog,
                                const ranking *streams, const struct census *census,
                                const struct limits *limits)
{
    size_t per_row = (census->lane_count + limits->gpu_rows - 1) / limits->gpu_rows;
    add_row(rows, ROW_HEADING, text_format("GPUs"));
    array_last(&rows->all)->detail = text_format("%zu contexts, %zu to a row; %zu streams",
                                                 census->lane_count, per_row, census->stream_count);
    uint32_t row = NONE;
    for (size_t i = 0, lanes = 0; i < streams->count; lanes++) {
        uint32_t lane = catalog->streams.items[streams->items[i].index].lane;
        if (lanes % per_row == 0)
            row = add_shared_row(rows, ROW_OPS, label_lane(catalog, lane));
        for (size_t end = i + census->lanes[lane].streams; i < end; i++)
            put_stream_on(rows, streams->items[i].index, row);
    }
}

/* The streams in view, lane by lane. */
static ranking order_streams(const struct catalog *catalog, const struct census *census)
{
    ranking lanes = {0}, streams = {0};
    for (uint32_t lane = 0; lane < catalog->lanes.count; lane++) {
        const struct lane *entry = &catalog->lanes.items[lane];
        int64_t gpu_first = catalog->gpus.items[entry->gpu].id * (INT64_C(1) << 32);
        uint32_t then_process = (uint32_t)process_order(catalog, entry->process);
        array_push(&lanes, (struct ranked){gpu_first + then_process, entry->context_id, lane});
    }
    array_sort(&lanes, compare_ranked);
    uint32_t *places = memory_zeroed(lanes.count, sizeof *places);
    for (uint32_t place = 0; place < lanes.count; place++)
        places[lanes.items[place].index] = place;
    for (uint32_t stream = 0; stream < catalog->streams.count; stream++) {
        const struct stream *entry = &catalog->streams.items[stream];
        if (census->stream_engines[stream])
            array_push(&streams, (struct ranked){places[entry->lane], entry->stream_id, stream});
    }
    array_sort(&streams, compare_ranked);
    array_free(&lanes);
    free(places);
    return streams;
}

static void plan_gpus(struct rows *rows, const struct catalog *catalog, const struct census *census,
                      const struct limits *limits)
{
    ranking streams = order_streams(catalog, census);
    /* Rows that are both thin and dense would be a blur. */
    bool all_fit =
        census->stream_count <=
        (census->op_count > MAX_OPS_IN_THIN_ROWS ? limits->lane_streams : limits->gpu_rows);
    bool together = census->lane_count > limits->lanes;
    if (together)
        plan_lanes_together(rows, catalog, &streams, census, limits);
    for (size_t i = 0; !together && i < streams.count;) {
        const struct ranked *first = &streams.items[i];
        const struct lane_census *lane = &census->lanes[catalog->streams.items[first->index].lane];

        plan_lane(rows, catalog, first, lane,
                  lane->streams <= (all_fit ? limits->lane_streams : ENGINE_COUNT));
        i += lane->streams;
    }
    array_free(&streams);
}

/* The GPUs' rows shrink to fit `height`, down to a floor. There are never many of the others. */
static void stack_rows(struct rows *rows, const struct figure *figure, double height)
{
    static const double heights[] = {
        [ROW_HEADING] = 24, [ROW_FINDING] = 14, [ROW_RANGES] = 18, [ROW_CALLS] = 22};
    size_t op_rows = 0, call_rows = 0;
    array_each (row, &rows->all) {
        op_rows += row->kind == ROW_OPS;
        call_rows += row->kind == ROW_CALLS;
    }
    double op_height = fmax(6, fmin(26, floor(height / fmax(1, (double)op_rows))));
    array_each (row, &rows->all) {
        double pixels = row->kind == ROW_OPS ? op_height : heights[row->kind];
        if (row->kind == ROW_CALLS && call_rows > 6)
            pixels = 16;
        row->strip.no_bars |= figure->is_text;
        row->top = rows->height;
        row->height = figure_size(figure, pixels, 1);
        rows->height += row->height;
    }
}

void rows_plan(struct rows *rows, const struct figure *figure, const struct scene *scene,
               const struct subject *subject, const size_t *findings, size_t finding_count)
{
    const struct catalog *catalog = subject->timeline->catalog;
    const struct limits *limits =
        figure->is_text || scene->focus ? &compact_limits : &picture_limits;
    *rows = (struct rows){.of_calls = indexes_new(catalog->threads.count),
                          .of_ranges = indexes_new(catalog->threads.count),
                          .of_ops = (void *)indexes_new(catalog->streams.count * ENGINE_COUNT)};
    for (size_t i = 0; i < finding_count; i++)
        add_row(rows, ROW_FINDING, text_format("finding %zu", findings[i] + 1));
    struct census census = take_census(subject);
    plan_threads(rows, catalog, &census, limits);
    plan_gpus(rows, catalog, &census, limits);
    census_free(&census);
    stack_rows(rows, figure, scene->focus ? 200 : scene->count > 1 ? 340 : 520);
}

void rows_free(struct rows *rows)
{
    array_each (row, &rows->all) {
        free(row->label);
        free(row->detail);
        strip_free(&row->strip);
    }
    array_free(&rows->all);
    free(rows->of_calls);
    free(rows->of_ranges);
    free(rows->of_ops);
}
