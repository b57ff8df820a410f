/* One pair of axes in a figure, and what is painted between them, in the axes' own units. */
#ifndef CUTLINE_PANEL_H
#define CUTLINE_PANEL_H

#include "render/figure.h"

enum scale {
    SCALE_PLAIN,     /* no ticks */
    SCALE_TIME,      /* nanoseconds */
    SCALE_RATE,      /* GB/s */
    SCALE_LOG_BYTES, /* log2 of a size */
    SCALE_LOG_RATE,  /* log10 of GB/s */
};

/* `from` is at the left or the bottom, and may be the larger. */
struct axis {
    enum scale scale;
    double from, to;
};

struct stroke {
    double x0, y0, x1, y1;
};

typedef ARRAY(struct stroke) stroke_list;

enum stroke_kind {
    STROKE_BOX,
    STROKE_LINE,
    STROKE_POINT, /* at (x0, y0), of size x1 */
    STROKE_COUNT,
};

struct panel {
    struct figure *figure;
    double left, top, width, height;
    struct axis x, y;
    double last_label_y;
    stroke_list strokes[INK_COUNT][STROKE_COUNT];
};

/* The width of the figure's panels, in pixels. */
double panel_width(const struct figure *figure);

/* Widens the gutter, within reason, for a row label. Call it before the panels begin. */
void panel_make_room(struct figure *figure, enum type type, const char *label);

void panel_begin(struct panel *panel, struct figure *figure, double height, struct axis x,
                 struct axis y);

/* Writes the panel and its ticks, and moves the figure's `y` below them. */
void panel_end(struct panel *panel);

/* Where a value lies in the figure. */
double panel_x(const struct panel *panel, double x);
double panel_y(const struct panel *panel, double y);

void panel_box(struct panel *panel, enum ink ink, double x0, double y0, double x1, double y1);
void panel_line(struct panel *panel, enum ink ink, double x0, double y0, double x1, double y1);
void panel_point(struct panel *panel, enum ink ink, double x, double y, double size);

/* Text in the gutter, level with `y`; left out if it would touch the one before. */
void panel_row_label(struct panel *panel, enum type type, double y, const char *text);

/* Text on a box of that ink from x0 to x1, shortened to fit. */
void panel_box_label(struct panel *panel, enum ink ink, double x0, double x1, double y,
                     const char *text);

#endif
