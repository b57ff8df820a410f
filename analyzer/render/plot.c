/* What all kinds of plot share: the view, the headings and the time axis. */
#include "render/plot.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static const struct plot_kind kinds[] = {
    {"timeline", true, plot_timeline}, {"bandwidth", false, plot_bandwidth},
    {"sizes", false, plot_sizes},      {"overlap", false, plot_overlap},
    {"startup", true, plot_startup},
};

const struct plot_kind *plot_kind(size_t index)
{
    return index < COUNT_OF(kinds) ? &kinds[index] : NULL;
}

struct span plot_whole_view(const struct timeline *timeline)
{
    const span_set *window = &timeline->window;

    return (struct span){window->items[0].start_ns, array_last(window)->end_ns};
}

static struct span default_view(const struct timeline *timeline)
{
    struct span whole = plot_whole_view(timeline);
    struct span work = {max_ns(whole.start_ns, timeline->phases.work_start_ns),
                        min_ns(whole.end_ns, timeline->phases.work_end_ns)};
    return selection_narrows(&timeline->selection) || work.start_ns >= work.end_ns ? whole : work;
}

struct subject plot_subject(const char *name, const struct timeline *timeline,
                            const struct diagnosis *diagnosis)
{
    return (struct subject){name, timeline, diagnosis, default_view(timeline)};
}

static int64_t length_of(struct span span)
{
    return span.end_ns - span.start_ns;
}

char *plot_view_text(const struct subject *subject)
{
    const struct timeline *timeline = subject->timeline;
    struct span view = subject->view;
    struct quantity length =
        text_duration(spans_overlap_ns(&timeline->window, view.start_ns, view.end_ns));
    struct quantity whole = text_duration(timeline->wall_ns);
    if (strcmp(length.text, whole.text) != 0)
        return text_format("work phase, %s of %s", length.text, whole.text);
    if (timeline->selection.range)
        return text_format("range \"%s\", %s", timeline->selection.range, length.text);
    return text_format("%s, %s",
                       selection_narrows(&timeline->selection) ? "selection" : "whole trace",
                       length.text);
}

/* The end of the path, unless the other trace's is the same. */
static const char *short_name(const struct scene *scene, const struct subject *subject)
{
    const char *name = basename(subject->name);
    array_each (other, scene)
        if (other != subject && strcmp(basename(other->name), name) == 0)
            return subject->name;
    return *name ? name : subject->name;
}

char *plot_names(const struct scene *scene)
{
    char *names = text_format("%s", short_name(scene, scene->items));
    for (size_t i = 1; i < scene->count; i++)
        text_append(&names, " and %s", short_name(scene, &scene->items[i]));
    return names;
}

static const char *why_incomplete(const struct catalog *catalog)
{
    array_each (note, &catalog->notes)
        if (note->kind == NOTE_INCOMPLETE || note->kind == NOTE_LOST)
            return catalog_text(catalog, note->text);
    return "records are missing";
}

void plot_warnings(struct figure *figure, const struct scene *scene)
{
    array_each (subject, scene) {
        const struct catalog *catalog = subject->timeline->catalog;
        const char *name = scene->count > 1 ? short_name(scene, subject) : "this trace";
        if (catalog->origin == ORIGIN_PREDICTED)
            figure_paragraph(figure, TYPE_WARNING, "Predicted: %s is simulated, not measured",
                             name);
        if (catalog->origin == ORIGIN_SYNTHETIC)
            figure_paragraph(figure, TYPE_WARNING, "Synthetic: %s was generated, not recorded",
                             name);
        if (!catalog_is_complete(catalog))
            figure_paragraph(figure, TYPE_WARNING,
                             "Incomplete: gaps in %s may not be idle time (%s)", name,
                             why_incomplete(catalog));
        if (catalog->lacks & LACKS_COMMON_CLOCK)
            figure_paragraph(figure, TYPE_WARNING, "Several hosts: their clocks may disagree in %s",
                             name);
    }
}

void plot_heading(struct figure *figure, const struct scene *scene, const struct subject *subject,
                  const char *title, char *detail)
{
    char *heading = scene->count > 1 ? text_format("%s: %s", title, short_name(scene, subject))
                                     : text_format("%s", title);
    figure->y += figure_size(figure, 10, figure->y > 0);
    figure_heading(figure, heading, detail);
    free(heading);
    free(detail);
}

static int64_t longest_view_ns(const struct scene *scene)
{
    int64_t longest_ns = 1;
    array_each (subject, scene)
        longest_ns = max_ns(longest_ns, length_of(subject->view));
    return longest_ns;
}

struct axis plot_time_axis(const struct scene *scene)
{
    double from = scene->count > 1 ? 0 : (double)scene->items[0].view.start_ns;
    return (struct axis){SCALE_TIME, from, from + (double)longest_view_ns(scene)};
}

struct ruler plot_ruler(const struct scene *scene, const struct subject *subject, double columns)
{
    int64_t start_ns = subject->view.start_ns;
    struct ruler ruler =
        ruler_new((struct span){start_ns, start_ns + longest_view_ns(scene)}, columns);
    ruler.view = subject->view; /* the shorter of two traces stops early */
    return ruler;
}

double plot_column_x(const struct panel *panel, const struct ruler *ruler, double column)
{
    return panel->x.from + column / ruler->columns_per_ns;
}

static void shade(struct panel *panel, const struct ruler *ruler, double left, double right)
{
    if ((right - left) * panel->width / (double)ruler->columns >= 2)
        panel_box(panel, INK_OUTSIDE, plot_column_x(panel, ruler, left), panel->y.from,
                  plot_column_x(panel, ruler, right), panel->y.to);
}

static void mark_end(struct panel *panel, const struct subject *subject, double x)
{
    struct figure *figure = panel->figure;
    panel_line(panel, INK_END, x, panel->y.from, x, panel->y.to);
    int64_t sooner_ns = (int64_t)panel->x.to - length_of(subject->view);
    char *text = text_format("ends %s sooner", text_duration(sooner_ns).text);
    double left = panel_x(panel, x) + figure_size(figure, 10, 2);
    if (left + figure_text_width(figure, TYPE_BODY, text) <= panel->left + panel->width)
        figure_text(figure, TYPE_BODY, left,
                    panel->top + panel->height - figure_size(figure, 16, 0.5), ALIGN_LEFT, INFINITY,
                    text);
    free(text);
}

void plot_shade_outside(struct panel *panel, const struct subject *subject,
                        const struct ruler *ruler)
{
    double left = 0;
    array_each (span, &subject->timeline->window) {
        shade(panel, ruler, left, ruler_column(ruler, span->start_ns));
        left = ruler_column(ruler, span->end_ns);
    }
    if (left < (double)ruler->columns * 0.995)
        mark_end(panel, subject, plot_column_x(panel, ruler, left));
}
