/* One picture, built from the top down as a gnuplot script: headings, panels and legends.
 *
 * Positions are pixels from the top left corner; in a terminal, a pixel is one character. Any text
 * may be the user's: it is made safe for the script and for the medium here. */
#ifndef CUTLINE_FIGURE_H
#define CUTLINE_FIGURE_H

#include <stdio.h>

#include "render/ink.h"

enum medium {
    MEDIUM_SVG,
    MEDIUM_PNG,
    MEDIUM_PDF,
    MEDIUM_TEXT,
    MEDIUM_COLOR_TEXT,
};

enum type {
    TYPE_TITLE,
    TYPE_HEADING,
    TYPE_BODY,
    TYPE_NOTE,
    TYPE_WARNING,
    TYPE_FINDING,
    TYPE_SMALL,
    TYPE_ON_DARK,
    TYPE_ON_LIGHT,
    TYPE_COUNT,
};

enum align {
    ALIGN_LEFT,
    ALIGN_CENTER,
    ALIGN_RIGHT,
};

struct figure {
    enum medium medium;
    bool is_text;
    double width;
    double margin;     /* blank on every side */
    double gutter;     /* from the left edge to the panels; holds their labels */
    double y;          /* where the next thing goes */
    size_t max_boxes;  /* what one kind of plot may spend; bounds the size of an SVG */
    uint64_t unlisted; /* a bit for each ink painted since the last legend */
    uint64_t used;     /* likewise, in the whole figure */
    FILE *body;        /* the script after its header */
    char *body_text;
    size_t body_size;
};

struct legend_entry {
    enum ink ink;
    const char *text;
};

/* The figure must stay where it is until figure_free(). */
void figure_begin(struct figure *figure, enum medium medium, double width);
void figure_free(struct figure *figure);

/* Returns the script, which the caller frees. It draws to `output_name`, or with NULL to stdout. */
char *figure_script(const struct figure *figure, const char *output_name);

/* The first figure in pixels or, in a terminal, the second in characters. */
static inline double figure_size(const struct figure *figure, double pixels, double characters)
{
    return figure->is_text ? characters : pixels;
}

/* At least the width that the text takes, whichever sans-serif font stands in. */
double figure_text_width(const struct figure *figure, enum type type, const char *text);

/* One line, centred on `y`, shortened if it is wider than `room`. */
void figure_text(struct figure *figure, enum type type, double x, double y, enum align align,
                 double room, const char *text);

/* Wrapped text across the figure. Like the functions below, it moves `y` down. */
void figure_paragraph(struct figure *figure, enum type type, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* A heading, with lighter text (or NULL) beside or below it. */
void figure_heading(struct figure *figure, const char *heading, const char *detail);

void figure_legend(struct figure *figure, const struct legend_entry *entries, size_t count);

/* A line under a legend. */
void figure_note(struct figure *figure, const char *text);

/* A legend of the labelled inks painted since the last one. */
void figure_ink_legend(struct figure *figure);

/* For panels: notes that an ink is painted, and returns gnuplot's point type for it. */
void figure_use_ink(struct figure *figure, enum ink ink);
int figure_point_type(enum ink ink);

#endif
