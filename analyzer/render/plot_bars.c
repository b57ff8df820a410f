/* The plots that split a time into its parts: overlap per GPU, and start-up per lane. */
#include <math.h>

#include "base/text.h"
#include "measure/overlap.h"
#include "measure/startup.h"
#include "render/plot.h"
#include "timeline/labels.h"

enum {
    MAX_PARTS = DELAY_COUNT
};

struct part {
    enum ink ink;
    int64_t ns;
};

struct bar {
    int64_t order;
    char *label;
    char *remark; /* to the right */
    struct part parts[MAX_PARTS];
};

struct bar_chart {
    char *detail;
    ARRAY(struct bar) bars;
};

static int compare_bars(const void *a, const void *b)
{
    return COMPARE(((const struct bar *)a)->order, ((const struct bar *)b)->order);
}

static int64_t bar_ns(const struct bar *bar)
{
    int64_t total_ns = 0;
    for (int i = 0; i < MAX_PARTS; i++)
        total_ns += bar->parts[i].ns;
    return total_ns;
}

static void paint_bar(struct panel *panel, const struct bar *bar, double top, double height)
{
    struct figure *figure = panel->figure;
    double pad = figure_size(figure, fmax(0.5, round(height / 7)), 0), middle = top + height / 2;
    bool roomy = height >= figure_size(figure, 18, 1);
    double x = 0;
    for (const struct part *part = bar->parts; part < bar->parts + MAX_PARTS; part++) {
        double end = x + (double)part->ns, width = panel_x(panel, end) - panel_x(panel, x);
        if (width >= 0.5)
            panel_box(panel, part->ink, x, top + pad, end, top + height - pad);
        struct quantity text = text_duration(part->ns);
        if (roomy && !figure->is_text &&
            figure_text_width(figure, TYPE_SMALL, text.text) + 6 <= width)
            panel_box_label(panel, part->ink, x, end, middle, text.text);
        x = end;
    }
    panel_row_label(panel, TYPE_SMALL, middle, bar->label);
    if (roomy)
        figure_text(figure, TYPE_SMALL, panel_x(panel, x) + figure_size(figure, 7, 1),
                    panel_y(panel, middle), ALIGN_LEFT, INFINITY, bar->remark);
}

/* An axis for all the charts, with room for the remarks. */
static struct axis choose_axis(struct figure *figure, const struct bar_chart *charts, size_t count)
{
    double longest_ns = 1, remark_width = 0;
    for (size_t i = 0; i < count; i++) {
        array_each (bar, &charts[i].bars) {
            panel_make_room(figure, TYPE_SMALL, bar->label);
            longest_ns = fmax(longest_ns, (double)bar_ns(bar));
            remark_width = fmax(remark_width, figure_text_width(figure, TYPE_SMALL, bar->remark));
        }
    }
    double width = panel_width(figure), spare = remark_width + figure_size(figure, 7, 2);
    return (struct axis){SCALE_TIME, 0, longest_ns * width / fmax(width - spare, width / 4)};
}

static void draw_chart(struct figure *figure, const struct bar_chart *chart, struct axis x)
{
    size_t limit = (size_t)figure_size(figure, 256, 32);
    size_t count = chart->bars.count < limit ? chart->bars.count : limit;
    double bar_height = figure_size(figure, fmax(4, fmin(34, floor(600. / (double)count))), 1);
    double height = bar_height * (double)count;
    figure->y += figure_size(figure, 6, 0);
    struct panel panel;
    panel_begin(&panel, figure, height, x, (struct axis){SCALE_PLAIN, height, 0});
    for (size_t i = 0; i < count; i++)
        paint_bar(&panel, &chart->bars.items[i], bar_height * (double)i, bar_height);
    panel_end(&panel);
    if (count < chart->bars.count)
        figure_paragraph(figure, TYPE_NOTE, "and %zu more in the report",
                         chart->bars.count - count);
}

static bool draw_charts(struct figure *figure, const struct scene *scene, const char *title,
                        struct bar_chart (*measure)(const struct subject *))
{
    struct bar_chart charts[MAX_SUBJECTS];
    for (size_t i = 0; i < scene->count; i++) {
        charts[i] = measure(&scene->items[i]);
        array_sort(&charts[i].bars, compare_bars);
    }
    struct axis x = choose_axis(figure, charts, scene->count);
    bool drew = false;
    for (size_t i = 0; i < scene->count; i++) {
        plot_heading(figure, scene, &scene->items[i], title, charts[i].detail);
        if (charts[i].bars.count)
            draw_chart(figure, &charts[i], x);
        else
            figure_paragraph(figure, TYPE_BODY, "No GPU had work here.");
        drew |= charts[i].bars.count > 0;
        array_each (bar, &charts[i].bars) {
            free(bar->label);
            free(bar->remark);
        }
        array_free(&charts[i].bars);
    }
    figure_ink_legend(figure);
    return drew;
}

static struct bar overlap_bar(const struct gpu *gpu, const struct busy *busy, int64_t wall_ns)
{
    struct bar bar = {
        gpu->id,
        text_format("GPU %d", gpu->id),
        text_format("%s busy", text_percent((double)busy_ns(busy) / (double)wall_ns).text),
        {{INK_KERNEL_ALONE, busy->kernel_only_ns},
         {INK_BOTH, busy->both_ns},
         {INK_COPY, busy->copy_only_ns},
         {INK_IDLE, busy->idle_ns}},
    };
    double hidden = busy_hidden_fraction(busy);
    if (!isnan(hidden))
        text_append(&bar.remark, ", %s of copying hidden", text_percent(hidden).text);
    return bar;
}

static struct bar_chart measure_overlap(const struct subject *subject)
{
    /* The same records through a narrower window. */
    struct timeline viewed = *subject->timeline;
    struct span view = subject->view;
    viewed.window = spans_intersect(&viewed.window, &(span_set){&view, 1, 1});
    viewed.wall_ns = spans_total_ns(&viewed.window);
    int32_t only_id = viewed.selection.gpu_id;
    struct overlap overlap;
    overlap_measure(&viewed, &overlap);
    struct bar_chart chart = {.detail = plot_view_text(subject)};
    for (size_t gpu = 0; gpu < viewed.catalog->gpus.count; gpu++)
        if (busy_ns(&overlap.of_gpu[gpu]) > 0 &&
            (only_id < 0 || only_id == viewed.catalog->gpus.items[gpu].id))
            array_push(&chart.bars, overlap_bar(&viewed.catalog->gpus.items[gpu],
                                                &overlap.of_gpu[gpu], viewed.wall_ns));
    overlap_free(&overlap);
    array_free(&viewed.window);
    return chart;
}

bool plot_overlap(struct figure *figure, const struct scene *scene)
{
    return draw_charts(figure, scene, "Overlap", measure_overlap);
}

static struct bar_chart measure_startup(const struct subject *subject)
{
    const struct timeline *timeline = subject->timeline;
    struct startup startup;
    startup_measure(subject->diagnosis->model, &startup);
    struct bar_chart chart = {
        .detail = text_format("from the start of the %s to each context's first kernel, by cause%s",
                              timeline->selection.range ? "range" : "window",
                              timeline->catalog->lacks & LACKS_STARTUP
                                  ? "; recording began after CUDA had started"
                                  : "")};
    array_each (start, &startup.lanes) {
        const int64_t *ns = start->ns;
        array_push(&chart.bars, (struct bar){-start->total_ns,
                                             label_lane(timeline->catalog, start->lane),
                                             text_format("%s", text_duration(start->total_ns).text),
                                             {{INK_DRIVER, ns[DELAY_DRIVER]},
                                              {INK_CONTEXT, ns[DELAY_CONTEXT]},
                                              {INK_MODULE, ns[DELAY_MODULE]},
                                              {INK_ALLOCATION, ns[DELAY_ALLOCATION]},
                                              {INK_WAIT, ns[DELAY_WAIT]},
                                              {INK_CALL, ns[DELAY_CALLS]},
                                              {INK_TRACING, ns[DELAY_TRACING]},
                                              {INK_HOST_CODE, ns[DELAY_HOST]}}});
    }
    startup_free(&startup);
    return chart;
}

bool plot_startup(struct figure *figure, const struct scene *scene)
{
    return draw_charts(figure, scene, "Start-up", measure_startup);
}
