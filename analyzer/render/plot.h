/* The kinds of picture. A new one is a function, and a row in the table in plot.c. */
#ifndef CUTLINE_PLOT_H
#define CUTLINE_PLOT_H

#include "render/panel.h"
#include "render/strip.h"
#include "rules/diagnosis.h"

/* A trace to draw. Everything is borrowed. */
struct subject {
    const char *name;
    const struct timeline *timeline;
    const struct diagnosis *diagnosis; /* may be NULL, unless a kind needs it */
    struct span view;                  /* the part of the window that a time axis shows */
};

enum {
    MAX_SUBJECTS = 2
};

struct scene {
    struct subject items[MAX_SUBJECTS]; /* for array_each() */
    size_t count;
    const struct finding *focus; /* for a close-up, the only finding to mark; else NULL */
};

struct plot_kind {
    const char *name;
    bool needs_diagnosis;
    /* Returns false if there was nothing to draw, which the figure then says. */
    bool (*draw)(struct figure *figure, const struct scene *scene);
};

/* NULL past the last. The first is the default. */
const struct plot_kind *plot_kind(size_t index);

/* Its view is the window that the user selected or, with no selection, the work phase. */
struct subject plot_subject(const char *name, const struct timeline *timeline,
                            const struct diagnosis *diagnosis);

/* From the window's first moment to its last. */
struct span plot_whole_view(const struct timeline *timeline);

/* The traces' names, for a title. The caller frees the result. */
char *plot_names(const struct scene *scene);

/* Says which traces are incomplete, predicted or synthetic. Every figure starts with these. */
void plot_warnings(struct figure *figure, const struct scene *scene);

/* The rest is for the kinds themselves. */

bool plot_timeline(struct figure *figure, const struct scene *scene);
bool plot_bandwidth(struct figure *figure, const struct scene *scene);
bool plot_sizes(struct figure *figure, const struct scene *scene);
bool plot_overlap(struct figure *figure, const struct scene *scene);
bool plot_startup(struct figure *figure, const struct scene *scene);

/* Starts one trace's part of a figure. Frees `detail`, which may be NULL. */
void plot_heading(struct figure *figure, const struct scene *scene, const struct subject *subject,
                  const char *title, char *detail);

/* "work phase, 83.2 ms". The caller frees it. */
char *plot_view_text(const struct subject *subject);

/* One trace keeps its own times, which --from and --to take. Two both start at 0. */
struct axis plot_time_axis(const struct scene *scene);

/* The subject's time along that axis, cut into `columns`. */
struct ruler plot_ruler(const struct scene *scene, const struct subject *subject, double columns);

/* Where a column's left edge lies on the panel's time axis. */
double plot_column_x(const struct panel *panel, const struct ruler *ruler, double column);

/* Shades the gaps in the subject's window, and marks where the shorter of two traces ends. */
void plot_shade_outside(struct panel *panel, const struct subject *subject,
                        const struct ruler *ruler);

/* Whether something is in view. An instant at the view's edge is. */
static inline bool plot_in_view(const struct subject *subject, int64_t start_ns, int64_t end_ns)
{
    return start_ns <= subject->view.end_ns &&
           (end_ns > subject->view.start_ns || start_ns == subject->view.start_ns);
}

static inline bool plot_shows_op(const struct subject *subject, const struct op *op)
{
    return plot_in_view(subject, op->start_ns, op->end_ns) && timeline_shows(subject->timeline, op);
}

#endif
