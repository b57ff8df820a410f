#include "render/panel.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"

struct tick {
    double at;
    struct quantity label;
};

typedef ARRAY(struct tick) tick_list;

double panel_width(const struct figure *figure)
{
    /* The last tick's label needs room beyond the axis. */
    return figure->width - figure->gutter - figure->margin - figure_size(figure, 16, 1);
}

void panel_make_room(struct figure *figure, enum type type, const char *label)
{
    double wanted =
        figure->margin + figure_text_width(figure, type, label) + figure_size(figure, 9, 1);
    figure->gutter = ceil(fmax(figure->gutter, fmin(wanted, figure->width * 0.3)));
}

void panel_begin(struct panel *panel, struct figure *figure, double height, struct axis x,
                 struct axis y)
{
    *panel = (struct panel){.figure = figure,
                            .left = figure->gutter,
                            .top = figure->y,
                            .width = panel_width(figure),
                            .height = height,
                            .x = x,
                            .y = y,
                            .last_label_y = -INFINITY};
}

double panel_x(const struct panel *panel, double x)
{
    return panel->left + (x - panel->x.from) / (panel->x.to - panel->x.from) * panel->width;
}

double panel_y(const struct panel *panel, double y)
{
    return panel->top + (y - panel->y.to) / (panel->y.from - panel->y.to) * panel->height;
}

void panel_box(struct panel *panel, enum ink ink, double x0, double y0, double x1, double y1)
{
    array_push(&panel->strokes[ink][STROKE_BOX], (struct stroke){x0, y0, x1, y1});
}

void panel_line(struct panel *panel, enum ink ink, double x0, double y0, double x1, double y1)
{
    array_push(&panel->strokes[ink][STROKE_LINE], (struct stroke){x0, y0, x1, y1});
}

void panel_point(struct panel *panel, enum ink ink, double x, double y, double size)
{
    array_push(&panel->strokes[ink][STROKE_POINT], (struct stroke){x, y, size, 0});
}

void panel_row_label(struct panel *panel, enum type type, double y, const char *text)
{
    struct figure *figure = panel->figure;
    if (fabs(panel_y(panel, y) - panel->last_label_y) < figure_size(figure, 12.5, 0.9))
        return;
    panel->last_label_y = panel_y(panel, y);
    double right = panel->left - figure_size(figure, 8, 1);
    double level = fmin(panel->last_label_y, panel->top + panel->height - 0.01);
    figure_text(figure, type, right, level, ALIGN_RIGHT, right - figure->margin, text);
}

void panel_box_label(struct panel *panel, enum ink ink, double x0, double x1, double y,
                     const char *text)
{
    double left = panel_x(panel, x0), right = panel_x(panel, x1);
    figure_text(panel->figure, ink_is_dark(ink) ? TYPE_ON_DARK : TYPE_ON_LIGHT, (left + right) / 2,
                panel_y(panel, y), ALIGN_CENTER, right - left - figure_size(panel->figure, 4, 2),
                text);
}

/* The first of 1, 2, 5, 10, 20... at some power of ten that is at least `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

/* One unit for the whole axis, with just the decimals that tell ticks apart. */
static struct quantity time_label(double ns, double step_ns, double last_ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    size_t unit = 0;
    for (; last_ns >= 2000 && unit + 1 < COUNT_OF(units); unit++) {
        ns /= 1000;
        step_ns /= 1000;
        last_ns /= 1000;
    }
    int decimals = (int)fmax(0, ceil(-log10(step_ns) - 1e-6));
    struct quantity label;
    snprintf(label.text, sizeof label.text, "%.*f %s", decimals, ns, units[unit]);
    return label;
}

static struct quantity tick_label(const struct axis *axis, double at, double step)
{
    struct quantity label;
    if (axis->scale == SCALE_TIME)
        return time_label(at, step, axis->to);
    if (axis->scale == SCALE_LOG_BYTES)
        return text_bytes((uint64_t)exp2(at));
    double value = axis->scale == SCALE_LOG_RATE ? pow(10, at) : at;
    bool slow = axis->scale == SCALE_LOG_RATE ? value < 0.5 : axis->to < 0.5;
    snprintf(label.text, sizeof label.text, slow ? "%g MB/s" : "%g GB/s",
             slow ? value * 1000 : value);
    return label;
}

/* Ticks at least `spacing` apart on an axis `length` long. */
static tick_list choose_ticks(const struct axis *axis, double length, double spacing)
{
    tick_list ticks = {0};
    if (axis->scale == SCALE_PLAIN)
        return ticks;
    double least = (axis->to - axis->from) * spacing / length;
    bool is_log = axis->scale == SCALE_LOG_BYTES || axis->scale == SCALE_LOG_RATE;
    double step = is_log ? ceil(least) : round_step(least);
    if (axis->scale == SCALE_TIME)
        step = fmax(step, 1);
    int64_t last = (int64_t)floor(axis->to / step + 1e-9);
    for (int64_t i = (int64_t)ceil(axis->from / step - 1e-9); i <= last; i++)
        array_push(&ticks,
                   (struct tick){(double)i * step, tick_label(axis, (double)i * step, step)});
    return ticks;
}

static tick_list choose_x_ticks(const struct panel *panel)
{
    const struct figure *figure = panel->figure;
    double finest = (panel->x.to - panel->x.from) / 20;
    double widest =
        figure_text_width(figure, TYPE_SMALL, tick_label(&panel->x, panel->x.to, finest).text);
    return choose_ticks(&panel->x, panel->width,
                        fmax(widest + figure_size(figure, 16, 2), figure_size(figure, 80, 9)));
}

static void label_x_ticks(struct panel *panel, const tick_list *ticks)
{
    struct figure *figure = panel->figure;
    double y = panel->top + panel->height + figure_size(figure, 13, 1);
    array_each (tick, ticks) {
        double half = figure_text_width(figure, TYPE_SMALL, tick->label.text) / 2;
        double x = fmin(panel_x(panel, tick->at), figure->width - half - 1);
        figure_text(figure, TYPE_SMALL, x, y, ALIGN_CENTER, INFINITY, tick->label.text);
    }
}

static void write_grid(FILE *file, const char *axis, const tick_list *ticks)
{
    if (!ticks->count)
        return;
    fprintf(file, "set %stics scale 0 nomirror (", axis);
    array_each (tick, ticks)
        fprintf(file, "%s'' %.15g", tick == ticks->items ? "" : ", ", tick->at);
    fprintf(file, ")\nset grid %stics back linetype 1 linewidth 1 linecolor rgb '#e3e6ea'\n", axis);
}

static const char *const stroke_names[STROKE_COUNT] = {"boxes", "lines", "points"};

static void write_data(const struct panel *panel, enum ink ink, enum stroke_kind kind)
{
    FILE *file = panel->figure->body;
    int x_decimals = panel->x.to - panel->x.from > 1e5 ? 0 : 3;
    fprintf(file, "$%s_%s << END\n", inks[ink].name, stroke_names[kind]);
    array_each (stroke, &panel->strokes[ink][kind]) {
        if (kind == STROKE_POINT)
            fprintf(file, "%.3f %.3f %.2f\n", stroke->x0, stroke->y0, stroke->x1);
        else
            fprintf(file, "%.*f %.6g %.*f %.6g\n", x_decimals, stroke->x0, stroke->y0, x_decimals,
                    stroke->x1, stroke->y1);
    }
    fputs("END\n", file);
}

static void write_plot_clause(FILE *file, enum ink ink, enum stroke_kind kind)
{
    fprintf(file, ", \\\n    $%s_%s using ", inks[ink].name, stroke_names[kind]);
    if (kind == STROKE_BOX)
        fputs("1:2:1:3:2:4 with boxxyerror fillstyle solid noborder", file);
    else if (kind == STROKE_LINE)
        fprintf(file, "1:2:($3-$1):($4-$2) with vectors nohead%s",
                inks[ink].shape == SHAPE_DASHES ? " dashtype (5,3)" : "");
    else
        fprintf(file, "1:2:3 with points pointtype %d pointsize variable", figure_point_type(ink));
    fprintf(file, " linecolor rgb %s", inks[ink].name);
}

static void write_shapes(struct panel *panel, const tick_list *x_ticks, const tick_list *y_ticks)
{
    FILE *file = panel->figure->body;
    fputs("\n# Boxes and lines are x0 y0 x1 y1; points are x y size. Time is in nanoseconds.\n",
          file);
    for (int ink = 0; ink < INK_COUNT; ink++)
        for (int kind = 0; kind < STROKE_COUNT; kind++)
            if (panel->strokes[ink][kind].count)
                write_data(panel, ink, kind);
    fprintf(file,
            "set margins at screen X(%g), at screen X(%g), at screen Y(%g), at screen Y(%g)\n",
            panel->left, panel->left + panel->width, panel->top + panel->height, panel->top);
    write_grid(file, "x", x_ticks);
    write_grid(file, "y", y_ticks);
    fputs("set border 1 front linecolor rgb '#8a929d'\n", file);
    fprintf(file, "plot [%.15g:%.15g] [%.15g:%.15g] NaN", panel->x.from, panel->x.to, panel->y.from,
            panel->y.to);
    for (int ink = 0; ink < INK_COUNT; ink++)
        for (int kind = 0; kind < STROKE_COUNT; kind++)
            if (panel->strokes[ink][kind].count)
                write_plot_clause(file, ink, kind);
    fputc('\n', file);
}

/* A panel in a terminal: a character to each cell. */
struct cells {
    int columns, rows;
    struct cell_mark {
        char glyph;
        uint8_t ink;
    } * marks;
};

/* The cells from `a` to `b` whose middles are covered, or else the nearest one. */
static void covered_cells(double a, double b, int count, int *first, int *last)
{
    *first = (int)lround(fmin(a, b));
    *last = (int)lround(fmax(a, b)) - 1;
    if (*last < *first)
        *first = *last = (int)fmin(floor((a + b) / 2), count - 1);
    *first = *first < 0 ? 0 : *first;
    *last = *last < count ? *last : count - 1;
}

static void paint_cells(const struct panel *panel, struct cells *cells, enum ink ink,
                        struct stroke box)
{
    int left, right, top, bottom;
    covered_cells(panel_x(panel, box.x0) - panel->left, panel_x(panel, box.x1) - panel->left,
                  cells->columns, &left, &right);
    covered_cells(panel_y(panel, box.y0) - panel->top, panel_y(panel, box.y1) - panel->top,
                  cells->rows, &top, &bottom);
    for (int row = top; row <= bottom; row++)
        for (int column = left; column <= right; column++) {
            struct cell_mark *mark = &cells->marks[row * cells->columns + column];
            if (ink == INK_PATH && mark->glyph)
                mark->glyph = (char)toupper(mark->glyph);
            else if (inks[ink].shape != SHAPE_DASHES || !mark->glyph)
                *mark = (struct cell_mark){inks[ink].glyph, ink == INK_PATH ? INK_CALL : ink};
        }
}

static void write_cells(struct panel *panel, const tick_list *x_ticks)
{
    struct cells cells = {(int)panel->width, (int)panel->height, NULL};
    cells.marks = memory_zeroed((size_t)cells.columns * (cells.rows + 1), sizeof *cells.marks);
    for (int ink = 0; ink < INK_COUNT; ink++)
        for (int kind = 0; kind < STROKE_COUNT && inks[ink].glyph; kind++)
            array_each (stroke, &panel->strokes[ink][kind]) {
                struct stroke dot = {stroke->x0, stroke->y0, stroke->x0, stroke->y0};
                paint_cells(panel, &cells, ink, kind == STROKE_POINT ? dot : *stroke);
            }
    struct cell_mark *axis = cells.marks + (size_t)cells.rows * cells.columns;
    for (int column = 0; column < cells.columns; column++)
        axis[column] = (struct cell_mark){'-', INK_CALL};
    array_each (tick, x_ticks)
        axis[(int)fmin(panel_x(panel, tick->at) - panel->left, cells.columns - 1)].glyph = '+';

    FILE *file = panel->figure->body;
    fputs("$cells << END\n", file);
    for (int i = 0; i < cells.columns * (cells.rows + 1); i++)
        if (cells.marks[i].glyph)
            fprintf(file, "%d %d \"%c\" %u\n", (int)panel->left + i % cells.columns,
                    (int)panel->top + i / cells.columns, cells.marks[i].glyph,
                    inks[cells.marks[i].ink].rgb);
    fputs("END\nset margins at screen 0, at screen 1, at screen 0, at screen 1\n"
          "plot [0:width-1] [height-1:0] $cells using 1:2:3:4 with labels left "
          "textcolor rgb variable\n",
          file);
    free(cells.marks);
}

void panel_end(struct panel *panel)
{
    struct figure *figure = panel->figure;
    tick_list x_ticks = choose_x_ticks(panel);
    tick_list y_ticks = choose_ticks(&panel->y, panel->height, figure_size(figure, 28, 2));
    label_x_ticks(panel, &x_ticks);
    array_each (tick, &y_ticks)
        panel_row_label(panel, TYPE_SMALL, tick->at, tick->label.text);
    if (figure->is_text)
        write_cells(panel, &x_ticks);
    else
        write_shapes(panel, &x_ticks, &y_ticks);
    fputs("unset label\nunset object\nunset arrow\nunset tics\nunset grid\nset border 0\n\n",
          figure->body);
    for (int ink = 0; ink < INK_COUNT; ink++)
        for (int kind = 0; kind < STROKE_COUNT; kind++) {
            if (panel->strokes[ink][kind].count && (inks[ink].glyph || !figure->is_text))
                figure_use_ink(figure, ink);
            array_free(&panel->strokes[ink][kind]);
        }
    figure->y = panel->top + panel->height + figure_size(figure, 28, 2);
    array_free(&x_ticks);
    array_free(&y_ticks);
}
