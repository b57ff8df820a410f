/* One row of a timeline, merged to the picture's resolution, so that its cost does not grow with
 * the number of events.
 *
 * An event that is wide enough to see stays a bar of its own. The rest are summed per column, and
 * drawn as high as the share of the column's time that they fill. */
#ifndef CUTLINE_STRIP_H
#define CUTLINE_STRIP_H

#include "render/ink.h"
#include "timeline/spans.h"

/* Time cut into columns, a pixel wide each. */
struct ruler {
    struct span view;
    size_t columns;
    double columns_per_ns;
};

/* Across, in columns; upwards, in parts of the row's height. */
struct strip_box {
    double left, right;
    float bottom, top;
    enum ink ink;
    uint32_t record; /* of a bar, as given to strip_add(); NONE for merged events */
};

typedef ARRAY(struct strip_box) strip_boxes;

/* A zeroed strip is empty. */
struct strip {
    bool no_bars; /* for a terminal, and a row that many threads or lanes share */
    strip_boxes bars;
    float *filled[INK_COUNT];  /* per column; NULL for an ink with no merged events */
    double reached[INK_COUNT]; /* where each ink's latest event ends, so overlaps count once */
};

struct ruler ruler_new(struct span view, double columns);

static inline double ruler_column(const struct ruler *ruler, int64_t at_ns)
{
    int64_t inside_ns = min_ns(max_ns(at_ns, ruler->view.start_ns), ruler->view.end_ns);
    return (double)(inside_ns - ruler->view.start_ns) * ruler->columns_per_ns;
}

/* Adds `density` times the part of each column that lies between `left` and `right`. */
void ruler_spread(const struct ruler *ruler, float *columns, double left, double right,
                  double density);

/* Each ink's events must come in order of their starts, and touch the view. */
void strip_add(struct strip *strip, const struct ruler *ruler, enum ink ink, int64_t start_ns,
               int64_t end_ns, uint32_t record);

/* Replaces `boxes` with the strip drawn in steps of `grain` columns. Bars too narrow for that grain
 * are merged for good. In a row one pixel high, as a terminal's are, a column goes whole to the ink
 * that fills most of it. */
void strip_draw(struct strip *strip, const struct ruler *ruler, size_t grain, double row_pixels,
                strip_boxes *boxes);

void strip_free(struct strip *strip);

#endif
