/* Bandwidth over time: a panel for each direction, stacked by lane under the links' limit. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "render/limit.h"
#include "render/plot.h"
#include "render/route.h"
#include "timeline/labels.h"

enum {
    LAYER_COUNT = SERIES_COUNT + 1, /* the last holds all further lanes */
};

static const char *const route_titles[ROUTE_COUNT] = {"Host to device", "Device to host",
                                                      "Between GPUs"};

struct stack {
    float *rates[LAYER_COUNT]; /* by column; NULL for a layer with no copies */
    double bytes[LAYER_COUNT];
    double total_bytes, peak;
    struct limit limit;
};

/* One subject's copies. A lane has the same layer, and so the same colour, on every route. */
struct traffic_chart {
    struct ruler ruler;
    uint32_t lanes[SERIES_COUNT];
    size_t lane_count; /* all that copied, which may be more than have a layer */
    uint8_t *layer_of_lane;
    struct stack stacks[ROUTE_COUNT];
};

static enum route route_in_view(const struct subject *subject, const struct op *op)
{
    return plot_shows_op(subject, op) ? route_of(op) : ROUTE_NONE;
}

struct lane_traffic {
    uint64_t bytes;
    int32_t gpu_id;
    uint32_t lane;
};

static int most_bytes_first(const void *left, const void *right)
{
    const struct lane_traffic *a = left, *b = right;
    return a->bytes != b->bytes ? COMPARE(b->bytes, a->bytes) : COMPARE(a->lane, b->lane);
}

static int by_gpu(const void *left, const void *right)
{
    const struct lane_traffic *a = left, *b = right;
    return a->gpu_id != b->gpu_id ? COMPARE(a->gpu_id, b->gpu_id) : most_bytes_first(a, b);
}

/* The lanes that moved most get a layer each. */
static void choose_layers(struct traffic_chart *chart, const struct subject *subject)
{
    const struct catalog *catalog = subject->timeline->catalog;
    size_t count = catalog->lanes.count;
    struct lane_traffic *lanes = memory_zeroed(count, sizeof *lanes);
    for (uint32_t lane = 0; lane < count; lane++)
        lanes[lane] =
            (struct lane_traffic){0, catalog->gpus.items[catalog->lanes.items[lane].gpu].id, lane};
    array_each (op, &subject->timeline->ops)
        if (route_in_view(subject, op) != ROUTE_NONE)
            lanes[timeline_lane(subject->timeline, op)].bytes += op->bytes;
    qsort(lanes, count, sizeof *lanes, most_bytes_first);
    while (chart->lane_count < count && lanes[chart->lane_count].bytes)
        chart->lane_count++;
    size_t layers = chart->lane_count < SERIES_COUNT ? chart->lane_count : SERIES_COUNT;
    qsort(lanes, layers, sizeof *lanes, by_gpu);
    chart->layer_of_lane = memset(memory_zeroed(count, 1), SERIES_COUNT, count);
    for (size_t layer = 0; layer < layers; layer++) {
        chart->lanes[layer] = lanes[layer].lane;
        chart->layer_of_lane[lanes[layer].lane] = (uint8_t)layer;
    }
    free(lanes);
}

/* The trace gives no progress within a copy, so its bytes are spread evenly over its time. */
static void add_copy(struct stack *stack, const struct ruler *ruler, int layer, const struct op *op)
{
    int64_t end_ns = max_ns(op->end_ns, op->start_ns + 1);
    double rate = (double)op->bytes / (double)(end_ns - op->start_ns);
    double left = ruler_column(ruler, op->start_ns), right = ruler_column(ruler, end_ns);
    if (!stack->rates[layer])
        stack->rates[layer] = memory_zeroed(ruler->columns, sizeof(float));
    ruler_spread(ruler, stack->rates[layer], left, right, rate);
    double bytes = rate * (right - left) / ruler->columns_per_ns;
    stack->bytes[layer] += bytes;
    stack->total_bytes += bytes;
}

static void find_peak(struct stack *stack, size_t columns)
{
    for (size_t column = 0; column < columns; column++) {
        double sum = 0;
        for (int layer = 0; layer < LAYER_COUNT; layer++)
            sum += stack->rates[layer] ? stack->rates[layer][column] : 0;
        stack->peak = fmax(stack->peak, sum);
    }
}

static void measure_chart(struct traffic_chart *chart, const struct subject *subject)
{
    const struct timeline *timeline = subject->timeline;
    size_t gpus = timeline->catalog->gpus.count;
    bool *used = memory_zeroed(ROUTE_COUNT * gpus, sizeof *used);
    array_each (op, &timeline->ops) {
        enum route route = route_in_view(subject, op);
        if (route == ROUTE_NONE)
            continue;
        add_copy(&chart->stacks[route], &chart->ruler,
                 chart->layer_of_lane[timeline_lane(timeline, op)], op);
        used[route * gpus + timeline_gpu(timeline, op)] = true;
    }
    struct links links;
    links_measure(timeline, &links);
    for (int route = 0; route < ROUTE_COUNT; route++) {
        find_peak(&chart->stacks[route], chart->ruler.columns);
        if (route < DIRECTION_COUNT)
            chart->stacks[route].limit = limit_find(&links, used + route * gpus, gpus, route);
    }
    links_free(&links);
    free(used);
}

/* Columns that come out alike at the picture's resolution are one box. */
static void paint_layers(struct panel *panel, const struct stack *stack, const struct ruler *ruler)
{
    double pixel = panel->y.to / panel->height;
    /* Neighbours overlap by half a pixel, or anti-aliasing would leave a seam between them. */
    double lap = figure_size(panel->figure, 0.5, 0) * (double)ruler->columns / panel->width;
    float *floors = memory_zeroed(ruler->columns, sizeof *floors);
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        const float *rates = stack->rates[layer];
        double bottom = 0, top = 0;
        for (size_t column = 0, left = 0; rates && column <= ruler->columns; column++) {
            double next_bottom = 0, next_top = 0;
            if (column < ruler->columns && rates[column] > 0) {
                next_bottom = round(floors[column] / pixel);
                floors[column] += rates[column];
                next_top = fmax(round(floors[column] / pixel), 1);
            }
            if (next_bottom == bottom && next_top == top)
                continue;
            if (top > bottom)
                panel_box(panel, INK_SERIES + layer, plot_column_x(panel, ruler, (double)left),
                          bottom * pixel, plot_column_x(panel, ruler, (double)column + lap),
                          top * pixel);
            left = column;
            bottom = next_bottom;
            top = next_top;
        }
    }
    free(floors);
}

static void draw_legend(struct figure *figure, const struct subject *subject,
                        const struct traffic_chart *chart, const struct stack *stack,
                        double top_rate)
{
    struct legend_entry entries[LAYER_COUNT + 1];
    char *texts[LAYER_COUNT + 1];
    size_t count = 0;
    for (int layer = 0; layer < LAYER_COUNT; layer++) {
        if (!stack->rates[layer])
            continue;
        texts[count] = layer < SERIES_COUNT
                           ? label_lane(subject->timeline->catalog, chart->lanes[layer])
                           : text_format("%zu more contexts", chart->lane_count - SERIES_COUNT);
        text_append(&texts[count], ": %s", text_bytes((uint64_t)round(stack->bytes[layer])).text);
        if (stack->bytes[layer] < stack->total_bytes * (1 - 1e-9))
            text_append(&texts[count], ", %s",
                        text_percent(stack->bytes[layer] / stack->total_bytes).text);
        entries[count] = (struct legend_entry){INK_SERIES + layer, texts[count]};
        count++;
    }
    if (stack->limit.rate > 0) {
        texts[count] = limit_text(&stack->limit);
        if (stack->limit.rate > top_rate)
            text_append(&texts[count], " (off the scale)");
        entries[count] = (struct legend_entry){INK_LIMIT, texts[count]};
        count++;
    }
    figure_legend(figure, entries, count);
    if (stack->limit.rate > 0 && stack->peak > 1.1 * stack->limit.rate)
        figure_note(
            figure,
            "Each copy is drawn at its mean rate, so overlapping ones can seem to pass the limit.");
    while (count)
        free(texts[--count]);
}

static void draw_stack(struct figure *figure, const struct scene *scene, size_t index,
                       const struct traffic_chart *chart, int route, double top_rate)
{
    const struct subject *subject = &scene->items[index];
    const struct stack *stack = &chart->stacks[route];
    if (!(stack->total_bytes > 0)) {
        plot_heading(figure, scene, subject, route_titles[route], text_format("no copies"));
        return;
    }
    int64_t view_ns =
        spans_overlap_ns(&subject->timeline->window, subject->view.start_ns, subject->view.end_ns);
    char *detail = plot_view_text(subject);
    text_append(&detail, "; %s on average",
                text_rate(stack->total_bytes / fmax(1, (double)view_ns)).text);
    plot_heading(figure, scene, subject, route_titles[route], detail);
    figure->y += figure_size(figure, 8, 0);

    struct panel panel;
    panel_begin(&panel, figure, figure_size(figure, scene->count > 1 ? 130 : 180, 10),
                plot_time_axis(scene), (struct axis){SCALE_RATE, 0, top_rate * 1.08});
    plot_shade_outside(&panel, subject, &chart->ruler);
    paint_layers(&panel, stack, &chart->ruler);
    if (stack->limit.rate > 0 && stack->limit.rate <= top_rate)
        panel_line(&panel, INK_LIMIT, panel.x.from, stack->limit.rate, panel.x.to,
                   stack->limit.rate);
    panel_end(&panel);
    draw_legend(figure, subject, chart, stack, top_rate);
}

/* 0 for a route that carried next to nothing. A limit far above the rates would flatten them, and
 * is left off the scale. */
static double top_rate_of(const struct traffic_chart *charts, size_t count, int route)
{
    double peak = 0, limit = 0, bytes = 0, all_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const struct stack *stack = &charts[i].stacks[route];
        peak = fmax(peak, stack->peak);
        limit = fmax(limit, stack->limit.rate);
        bytes += stack->total_bytes;
        for (int other = 0; other < ROUTE_COUNT; other++)
            all_bytes += charts[i].stacks[other].total_bytes;
    }
    if (bytes <= all_bytes / 1000)
        return 0;
    return limit > 12 * peak ? peak : fmax(peak, limit);
}

static void free_chart(struct traffic_chart *chart)
{
    for (int route = 0; route < ROUTE_COUNT; route++)
        for (int layer = 0; layer < LAYER_COUNT; layer++)
            free(chart->stacks[route].rates[layer]);
    free(chart->layer_of_lane);
}

bool plot_bandwidth(struct figure *figure, const struct scene *scene)
{
    struct traffic_chart charts[MAX_SUBJECTS] = {0};
    bool lacks_sizes = false, drew = false;
    for (size_t i = 0; i < scene->count; i++) {
        const struct subject *subject = &scene->items[i];
        choose_layers(&charts[i], subject);
        double layers = fmin((double)charts[i].lane_count + 1, LAYER_COUNT);
        double affordable = (double)figure->max_boxes / (double)scene->count / ROUTE_COUNT / layers;
        charts[i].ruler = plot_ruler(
            scene, subject, fmin(panel_width(figure) / figure_size(figure, 3, 1), affordable + 1));
        measure_chart(&charts[i], subject);
        lacks_sizes |= (subject->timeline->catalog->lacks & LACKS_COPY_SIZES) != 0;
    }
    for (int route = 0; route < ROUTE_COUNT; route++) {
        double top_rate = top_rate_of(charts, scene->count, route);
        for (size_t i = 0; top_rate > 0 && i < scene->count; i++)
            draw_stack(figure, scene, i, &charts[i], route, top_rate);
        drew |= top_rate > 0;
    }
    if (lacks_sizes)
        figure_paragraph(figure, TYPE_BODY,
                         "Bandwidth is unknown where a trace has no copy sizes.");
    else if (!drew)
        figure_paragraph(figure, TYPE_BODY, "Bandwidth: no copy crossed a link in this view.");
    for (size_t i = 0; i < scene->count; i++)
        free_chart(&charts[i]);
    return drew;
}
