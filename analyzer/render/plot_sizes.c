/* Rate against copy size: where small copies or pageable memory leave the link underused. */
#include <math.h>

#include "base/text.h"
#include "measure/bandwidth.h"
#include "render/limit.h"
#include "render/plot.h"

static double mean_bytes(const struct size_class *class)
{
    return (double)class->flow.bytes / (double)class->flow.copies;
}

static bool has_rate(const struct size_class *class)
{
    return class->flow.bytes && flow_rate(&class->flow) > 0;
}

static enum ink ink_of_class(const struct size_class *class)
{
    bool pageable = class->memory == MEMORY_PAGEABLE;
    bool plain = pageable || class->memory == MEMORY_PINNED;
    if (class->kind == OP_H2D)
        return pageable ? INK_PAGEABLE_H2D : plain ? INK_PINNED_H2D : INK_OTHER_H2D;
    if (class->kind == OP_D2H)
        return pageable ? INK_PAGEABLE_D2H : plain ? INK_PINNED_D2H : INK_OTHER_D2H;
    return class->kind == OP_PEER ? INK_PEER : INK_WITHIN_GPU;
}

static void widen(struct axis *axis, double value)
{
    axis->from = fmin(axis->from, value);
    axis->to = fmax(axis->to, value);
}

static bool is_pinned_upload(const struct calibration *entry)
{
    return entry->kind == CALIBRATION_PINNED_H2D && entry->bytes && entry->ns > 0;
}

/* Both traces get the same axes. False if neither has a copy with a rate. */
static bool choose_axes(const struct scene *scene, const struct bandwidth *measures, struct axis *x,
                        struct axis *y)
{
    *x = (struct axis){SCALE_LOG_BYTES, 12, 26};
    *y = (struct axis){SCALE_LOG_RATE, 0, 1.8};
    bool any = false;
    for (size_t i = 0; i < scene->count; i++) {
        array_each (class, &measures[i].sizes) {
            if (!has_rate(class))
                continue;
            widen(x, log2(mean_bytes(class)));
            widen(y, log10(flow_rate(&class->flow)));
            any = true;
        }
    }
    *x = (struct axis){x->scale, x->from - 0.9, x->to + 0.9};
    double margin = (y->to - y->from) * 0.1;
    *y = (struct axis){y->scale, y->from - margin, y->to + 1.5 * margin};
    return any;
}

/* What this machine's first calibrated GPU can do, for comparison. */
static void paint_calibration(struct panel *panel, const struct catalog *catalog)
{
    const struct calibration *before = NULL;
    array_each (entry, &catalog->machine_profile) {
        if (!is_pinned_upload(entry) || (before && entry->gpu != before->gpu))
            continue;
        if (before)
            panel_line(panel, INK_CALIBRATED, log2((double)before->bytes),
                       log10((double)before->bytes / before->ns), log2((double)entry->bytes),
                       log10((double)entry->bytes / entry->ns));
        before = entry;
    }
}

static struct stroke around(double x, double y, double half_width, double half_height)
{
    return (struct stroke){x - half_width, y - half_height, x + half_width, y + half_height};
}

static bool is_free(const struct panel *panel, const stroke_list *taken, struct stroke box)
{
    array_each (other, taken)
        if (box.x0 < other->x1 && other->x0 < box.x1 && box.y0 < other->y1 && other->y0 < box.y1)
            return false;
    return box.x0 >= panel->left && box.x1 <= panel->left + panel->width && box.y0 >= panel->top &&
           box.y1 <= panel->top + panel->height;
}

/* Of the link that uploaded most: the points are rates of one link. */
static struct limit find_limit(const struct timeline *timeline, const struct bandwidth *measure)
{
    const struct traffic *most = NULL;
    array_each (traffic, &measure->traffic)
        if (traffic->kind == OP_H2D && (!most || traffic->flow.bytes > most->flow.bytes))
            most = traffic;
    if (!most)
        return (struct limit){0};
    size_t gpus = timeline->catalog->gpus.count;
    bool *used = memory_zeroed(gpus, sizeof *used);
    used[most->gpu] = true;
    struct links links;
    links_measure(timeline, &links);
    struct limit limit = limit_find(&links, used, gpus, DIRECTION_H2D);
    links_free(&links);
    free(used);
    return limit;
}

static void paint_limit(struct panel *panel, const struct limit *limit, stroke_list *taken)
{
    struct figure *figure = panel->figure;
    if (!(limit->rate > 0) || log10(limit->rate) > panel->y.to ||
        log10(limit->rate) < panel->y.from)
        return;
    double y = log10(limit->rate);
    panel_line(panel, INK_LIMIT, panel->x.from, y, panel->x.to, y);
    array_push(taken, (struct stroke){panel->left, panel_y(panel, y), panel->left + panel->width,
                                      panel_y(panel, y) + 0.01});
    char *text = limit_text(limit);
    double half_width = figure_text_width(figure, TYPE_SMALL, text) / 2;
    double left = panel->left + figure_size(figure, 4, 0),
           level = panel_y(panel, y) - figure_size(figure, 10, 1);
    struct stroke box = around(left + half_width, level, half_width, figure_size(figure, 7, 0.5));
    if (is_free(panel, taken, box)) {
        figure_text(figure, TYPE_SMALL, left, level, ALIGN_LEFT, INFINITY, text);
        array_push(taken, box);
    }
    free(text);
}

/* Beside its point, on the first side where it covers nothing. */
static void label_point(struct panel *panel, const struct size_class *class, stroke_list *taken)
{
    struct figure *figure = panel->figure;
    char *text = text_format("%llu x %s, %s", (unsigned long long)class->flow.copies,
                             text_bytes((uint64_t)round(mean_bytes(class))).text,
                             text_rate(flow_rate(&class->flow)).text);
    double x = panel_x(panel, log2(mean_bytes(class)));
    double y = panel_y(panel, log10(flow_rate(&class->flow)));
    double half_width = figure_text_width(figure, TYPE_SMALL, text) / 2;
    double across = half_width + figure_size(figure, 11, 2), up = figure_size(figure, 19, 1.1);
    double inward = fmax(fmin(0, panel->left + panel->width - half_width - x - 0.01),
                         panel->left + half_width - x + 0.01);
    const double sides[][2] = {{across, 0}, {-across, 0}, {inward, up}, {inward, -up}};
    for (size_t i = 0; i < COUNT_OF(sides); i++) {
        struct stroke box =
            around(x + sides[i][0], y + sides[i][1], half_width, figure_size(figure, 7, 0.5));
        if (!is_free(panel, taken, box))
            continue;
        array_push(taken, box);
        /* The width is a generous guess, so the text hugs the side that faces the point. */
        enum align align = sides[i][0] > 0   ? ALIGN_LEFT
                           : sides[i][0] < 0 ? ALIGN_RIGHT
                                             : ALIGN_CENTER;
        figure_text(figure, TYPE_SMALL, box.x0 + half_width * align, y + sides[i][1], align,
                    INFINITY, text);
        break;
    }
    free(text);
}

static int longest_first(const void *left, const void *right)
{
    const struct size_class *a = left, *b = right;
    return COMPARE(b->flow.busy_ns, a->flow.busy_ns);
}

/* A point's area grows with its share of the time spent copying, and the largest get labels. */
static void paint_classes(struct panel *panel, const struct timeline *timeline,
                          struct bandwidth *measure)
{
    array_sort(&measure->sizes, longest_first);
    double total_ns = 0;
    array_each (class, &measure->sizes)
        total_ns += (double)class->flow.busy_ns;
    stroke_list taken = {0};
    array_each (class, &measure->sizes) {
        if (!has_rate(class))
            continue;
        double x = log2(mean_bytes(class)), y = log10(flow_rate(&class->flow));
        double radius = figure_size(panel->figure, 9, 0.5);
        panel_point(panel, ink_of_class(class), x, y,
                    1 + 1.1 * sqrt((double)class->flow.busy_ns / total_ns));
        array_push(&taken, around(panel_x(panel, x), panel_y(panel, y), radius, radius));
    }
    struct limit limit = find_limit(timeline, measure);
    paint_limit(panel, &limit, &taken);
    array_each (class, &measure->sizes)
        if (has_rate(class) &&
            (measure->sizes.count <= 8 || (double)class->flow.busy_ns >= 0.04 * total_ns))
            label_point(panel, class, &taken);
    array_free(&taken);
}

bool plot_sizes(struct figure *figure, const struct scene *scene)
{
    struct bandwidth measures[MAX_SUBJECTS];
    for (size_t i = 0; i < scene->count; i++)
        bandwidth_measure(scene->items[i].timeline, &measures[i]);
    struct axis x, y;
    bool any = choose_axes(scene, measures, &x, &y);
    for (size_t i = 0; any && i < scene->count; i++) {
        struct subject whole = scene->items[i];
        whole.view = plot_whole_view(whole.timeline);
        plot_heading(figure, scene, &scene->items[i], "Rate against copy size",
                     plot_view_text(&whole));
        figure->y += figure_size(figure, 8, 0);
        struct panel panel;
        panel_begin(&panel, figure, figure_size(figure, scene->count > 1 ? 200 : 280, 14), x, y);
        paint_calibration(&panel, whole.timeline->catalog);
        paint_classes(&panel, whole.timeline, &measures[i]);
        panel_end(&panel);
    }
    figure_ink_legend(figure);
    if (!any)
        figure_paragraph(figure, TYPE_BODY, "Rate against copy size: no copy has a known size.");
    else if (!figure->is_text)
        figure_note(figure, "A point is all copies within a factor of two in size; the larger it "
                            "is, the more time they took.");
    for (size_t i = 0; i < scene->count; i++)
        bandwidth_free(&measures[i]);
    return any;
}
