#include "render/strip.h"

#include <math.h>

static const double MIN_BAR_COLUMNS = 2;
/* An instant still leaves a mark. */
static const double MIN_EVENT_COLUMNS = 1e-9;
/* A cluster this narrow reads as a single event, so it gets the row's full height. */
static const size_t MAX_TICK_COLUMNS = 3;
/* However little a column holds, it is drawn this high. */
static const float MIN_HEIGHT = 0.2F;
/* Neighbouring columns whose heights differ by less than this, or a pixel, are drawn as one box. */
static const float SAME_HEIGHT = 0.1F;

struct ruler ruler_new(struct span view, double columns)
{
    view.end_ns = max_ns(view.end_ns, view.start_ns + 1);
    return (struct ruler){view, (size_t)columns,
                          floor(columns) / (double)(view.end_ns - view.start_ns)};
}

void ruler_spread(const struct ruler *ruler, float *columns, double left, double right,
                  double density)
{
    for (size_t column = (size_t)left; column < ruler->columns; column++) {
        double edge = (double)column + 1;
        columns[column] += (float)(((right < edge ? right : edge) - left) * density);
        if (right <= edge)
            break;
        left = edge;
    }
}

static void merge(struct strip *strip, const struct ruler *ruler, enum ink ink, double left,
                  double right)
{
    if (!strip->filled[ink])
        strip->filled[ink] = memory_zeroed(ruler->columns, sizeof(float));
    ruler_spread(ruler, strip->filled[ink], left, right, 1);
}

void strip_add(struct strip *strip, const struct ruler *ruler, enum ink ink, int64_t start_ns,
               int64_t end_ns, uint32_t record)
{
    double left = ruler_column(ruler, start_ns), right = ruler_column(ruler, end_ns);
    if (left >= (double)ruler->columns) /* an instant at the very end belongs to the last column */
        left = (double)ruler->columns - MIN_EVENT_COLUMNS;
    right += MIN_EVENT_COLUMNS;
    if (right <= strip->reached[ink])
        return;
    if (left < strip->reached[ink])
        left = strip->reached[ink];
    strip->reached[ink] = right;
    if (right - left < MIN_BAR_COLUMNS || strip->no_bars)
        merge(strip, ruler, ink, left, right);
    else
        array_push(&strip->bars, (struct strip_box){left, right, 0, 1, ink, record});
}

static void draw_bars(struct strip *strip, const struct ruler *ruler, size_t grain,
                      strip_boxes *boxes)
{
    double narrowest = MIN_BAR_COLUMNS * (double)grain;
    array_each (bar, &strip->bars)
        if (bar->right - bar->left < narrowest)
            merge(strip, ruler, bar->ink, bar->left, bar->right);
    array_keep(bar, &strip->bars, bar->right - bar->left >= narrowest);
    array_each (bar, &strip->bars) {
        struct strip_box box = *bar;
        /* A hairline between neighbours shows that they are two. */
        const struct strip_box *next = bar + 1;
        if (bar < array_last(&strip->bars) && next->ink == box.ink && box.right - box.left >= 4)
            box.right = fmax(box.right - 1, fmin(box.right, next->left - 1));
        array_push(boxes, box);
    }
}

/* How much of some columns each ink fills. */
struct mix {
    float of[INK_COUNT];
    float total;
};

static struct mix mix_between(const struct strip *strip, size_t left, size_t right)
{
    struct mix mix = {0};
    for (int ink = 0; ink < INK_COUNT; ink++) {
        for (size_t column = left; strip->filled[ink] && column < right; column++)
            mix.of[ink] += strip->filled[ink][column] / (float)(right - left);
        mix.total += mix.of[ink];
    }
    return mix;
}

static enum ink main_ink(const struct mix *mix)
{
    int most = 0;
    for (int ink = 1; ink < INK_COUNT; ink++)
        if (mix->of[ink] > mix->of[most])
            most = ink;
    return most;
}

static bool look_alike(const struct mix *a, const struct mix *b, double row_pixels)
{
    if (!(a->total > 0) || !(b->total > 0))
        return (a->total > 0) == (b->total > 0);
    if (row_pixels <= 1)
        return main_ink(a) == main_ink(b);
    for (int ink = 0; ink < INK_COUNT; ink++)
        if (fabsf(a->of[ink] - b->of[ink]) > fmax(SAME_HEIGHT, 1 / row_pixels))
            return false;
    return true;
}

static void stack_inks(const struct mix *mix, float height, struct strip_box box,
                       strip_boxes *boxes)
{
    for (int ink = 0; ink < INK_COUNT; ink++) {
        float part = mix->of[ink] / mix->total * height;
        if (part < 0.03F)
            continue;
        box.ink = ink;
        box.bottom = box.top;
        box.top += part;
        array_push(boxes, box);
    }
}

static void draw_run(const struct strip *strip, const struct ruler *ruler, size_t left,
                     size_t right, bool flat, strip_boxes *boxes)
{
    struct mix mix = mix_between(strip, left, right);
    if (!(mix.total > 0))
        return;
    size_t from = left, to = right;
    while (from > 0 && to - from <= MAX_TICK_COLUMNS &&
           mix_between(strip, from - 1, from).total > 0)
        from--;
    while (to < ruler->columns && to - from <= MAX_TICK_COLUMNS &&
           mix_between(strip, to, to + 1).total > 0)
        to++;
    float height = to - from <= MAX_TICK_COLUMNS ? 1 : fminf(fmaxf(mix.total, MIN_HEIGHT), 1);
    struct strip_box box = {(double)left, (double)right, 0, flat, main_ink(&mix), NONE};
    if (flat)
        array_push(boxes, box);
    else
        stack_inks(&mix, height, box, boxes);
}

void strip_draw(struct strip *strip, const struct ruler *ruler, size_t grain, double row_pixels,
                strip_boxes *boxes)
{
    bool flat = row_pixels <= 1;
    boxes->count = 0;
    draw_bars(strip, ruler, grain, boxes);
    size_t run_start = 0;
    struct mix first = {0};
    for (size_t left = 0; left < ruler->columns; left += grain) {
        size_t right = left + grain < ruler->columns ? left + grain : ruler->columns;
        struct mix mix = mix_between(strip, left, right);
        if (look_alike(&first, &mix, row_pixels))
            continue;
        draw_run(strip, ruler, run_start, left, flat, boxes);
        run_start = left;
        first = mix;
    }
    draw_run(strip, ruler, run_start, ruler->columns, flat, boxes);
}

void strip_free(struct strip *strip)
{
    array_free(&strip->bars);
    for (int ink = 0; ink < INK_COUNT; ink++)
        free(strip->filled[ink]);
}
