/* The timeline: what each thread and stream did, with the findings and the critical path on it. */
#include <math.h>

#include "base/text.h"
#include "render/document.h"
#include "render/rows.h"
#include "timeline/collective.h"
#include "timeline/labels.h"

enum {
    MAX_FINDINGS = 5,
    /* With more changes of row than this, the lines between them would hide the work. */
    MAX_HAND_OVERS = 160,
    MIN_JOINED_WIDTH = 4,
    MIN_LABELLED_WIDTH = 44,
    MIN_LABELLED_HEIGHT = 12,
};

/* One subject's timeline. */
struct sheet {
    const struct subject *subject;
    size_t findings[MAX_FINDINGS]; /* those in view, as indexes into the diagnosis */
    size_t finding_count;
    struct rows rows;
    struct ruler ruler;
    struct panel panel;
};

static bool has_mark_in_view(const struct subject *subject, const struct finding *finding)
{
    array_each (mark, &finding->marks)
        if (plot_in_view(subject, mark->start_ns, mark->end_ns))
            return true;
    return false;
}

static void choose_findings(struct sheet *sheet, const struct finding *focus)
{
    const struct diagnosis *diagnosis = sheet->subject->diagnosis;
    for (size_t i = 0; i < diagnosis->findings.count; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        if ((focus ? finding == focus : i < MAX_FINDINGS) &&
            has_mark_in_view(sheet->subject, finding))
            sheet->findings[sheet->finding_count++] = i;
    }
}

static void list_findings(struct figure *figure, const struct subject *subject)
{
    const struct diagnosis *diagnosis = subject->diagnosis;
    static const char *const elsewhere[PHASE_COUNT] = {
        [PHASE_STARTUP] = "; during start-up, which plot --all shows",
        [PHASE_WORK] = "; outside this view",
        [PHASE_TEARDOWN] = "; during tear-down, which plot --all shows"};
    size_t count = diagnosis->findings.count;
    for (size_t i = 0; i < count && i < MAX_FINDINGS; i++) {
        const struct finding *finding = &diagnosis->findings.items[i];
        bool in_view = has_mark_in_view(subject, finding);
        char *price = document_price_text(finding);
        figure_paragraph(figure, in_view ? TYPE_FINDING : TYPE_NOTE, "%zu. %s; %s%s", i + 1,
                         finding->title, price, in_view ? "" : elsewhere[finding->phase]);
        free(price);
    }
    if (count > MAX_FINDINGS)
        figure_paragraph(figure, TYPE_NOTE, "and %zu more in the report", count - MAX_FINDINGS);
}

static void add_event(struct sheet *sheet, uint32_t row, enum ink ink, struct span span,
                      size_t record)
{
    if (row != NONE && plot_in_view(sheet->subject, span.start_ns, span.end_ns))
        strip_add(&sheet->rows.all.items[row].strip, &sheet->ruler, ink, span.start_ns, span.end_ns,
                  (uint32_t)record);
}

/* `kernel_inks` remembers each name's ink, and holds 0 until then. */
static enum ink choose_ink(const struct catalog *catalog, const struct op *op, uint8_t *kernel_inks)
{
    if (op->kind != OP_KERNEL || op->name == NONE)
        return ink_of_op(op);
    if (!kernel_inks[op->name])
        kernel_inks[op->name] =
            kernel_is_collective(catalog_text(catalog, op->name)) ? INK_COLLECTIVE : INK_KERNEL;
    return kernel_inks[op->name];
}

static void fill_strips(struct sheet *sheet)
{
    const struct timeline *timeline = sheet->subject->timeline;
    const struct rows *rows = &sheet->rows;
    array_each (call, &timeline->calls)
        if (!(call->flags & CALL_NESTED))
            add_event(sheet, rows->of_calls[call->thread], ink_of_call(call),
                      (struct span){call->start_ns, call->end_ns}, call - timeline->calls.items);
    /* A strip skips what lies inside an earlier event, which leaves the outermost ranges. */
    array_each (range, &timeline->ranges)
        if (rows_show_range(sheet->subject, range))
            add_event(sheet, rows->of_ranges[range->thread], INK_RANGE,
                      (struct span){range->start_ns, range->end_ns},
                      range - timeline->ranges.items);
    uint8_t *kernel_inks = memory_zeroed(timeline->catalog->names.count, 1);
    array_each (op, &timeline->ops)
        if (timeline_shows(timeline, op))
            add_event(sheet, rows->of_ops[op->stream][engine_of(op)],
                      choose_ink(timeline->catalog, op, kernel_inks),
                      (struct span){op->start_ns, op->end_ns}, op - timeline->ops.items);
    free(kernel_inks);
}

/* The space above and below a row's bars, where halos and the critical path show. */
static double padding(const struct sheet *sheet, const struct row *row)
{
    return figure_size(sheet->panel.figure, row->height >= 18 ? 3 : row->height >= 10 ? 2 : 1, 0);
}

static void paint(struct sheet *sheet, enum ink ink, double left, double right, double top,
                  double bottom)
{
    struct panel *panel = &sheet->panel;
    if (right - left < 1 && !panel->figure->is_text) {
        left = fmin(left, (double)sheet->ruler.columns - 1);
        right = left + 1;
    }
    panel_box(panel, ink, plot_column_x(panel, &sheet->ruler, left), top,
              plot_column_x(panel, &sheet->ruler, right), bottom);
}

static char *record_label(const struct timeline *timeline, enum row_kind kind, uint32_t record)
{
    if (kind == ROW_OPS)
        return label_op(timeline, &timeline->ops.items[record]);
    uint32_t name = kind == ROW_CALLS ? timeline->calls.items[record].name
                                      : timeline->ranges.items[record].name;
    return text_format("%s", catalog_text(timeline->catalog, name));
}

/* A name cut to a stub says nothing, so a narrow bar gets its whole name or none. */
static void label_bar(struct sheet *sheet, const struct row *row, const struct strip_box *box)
{
    struct panel *panel = &sheet->panel;
    char *label = record_label(sheet->subject->timeline, row->kind, box->record);
    double room = box->right - box->left - 4;
    const struct op *op =
        row->kind == ROW_OPS ? &sheet->subject->timeline->ops.items[box->record] : NULL;
    if (op && op->kind != OP_KERNEL && op->bytes &&
        figure_text_width(panel->figure, TYPE_SMALL, label) > room) {
        free(label);
        label = text_format("%s", text_bytes(op->bytes).text);
    }
    if (figure_text_width(panel->figure, TYPE_SMALL, label) <= room || room >= 140)
        panel_box_label(panel, box->ink, plot_column_x(panel, &sheet->ruler, box->left),
                        plot_column_x(panel, &sheet->ruler, box->right), row->top + row->height / 2,
                        label);
    free(label);
}

static void paint_row(struct sheet *sheet, const struct row *row, const strip_boxes *boxes)
{
    double bottom = row->top + row->height - padding(sheet, row);
    double height = row->height - 2 * padding(sheet, row);
    array_each (box, boxes) {
        /* Merged boxes overlap a little, or anti-aliasing would leave seams between them. */
        double lap = box->record == NONE ? figure_size(sheet->panel.figure, 0.4, 0) : 0;
        paint(sheet, box->ink, box->left, box->right + lap, bottom - box->top * height,
              bottom - box->bottom * height);
        if (box->record != NONE && height >= MIN_LABELLED_HEIGHT &&
            box->right - box->left >= MIN_LABELLED_WIDTH)
            label_bar(sheet, row, box);
    }
}

/* Coarsens the rows until their boxes fit the budget. Returns whether any events were merged. */
static bool paint_strips(struct sheet *sheet, size_t max_boxes)
{
    size_t count = sheet->rows.all.count;
    strip_boxes *boxes = memory_zeroed(count, sizeof *boxes);
    for (size_t grain = 1, total = SIZE_MAX; total > max_boxes && grain < sheet->ruler.columns;
         grain += (grain + 1) / 2) {
        total = 0;
        for (size_t i = 0; i < count; i++) {
            struct row *row = &sheet->rows.all.items[i];
            strip_draw(&row->strip, &sheet->ruler, grain, row->height - 2 * padding(sheet, row),
                       &boxes[i]);
            total += boxes[i].count;
        }
    }
    bool merged = false;
    for (size_t i = 0; i < count; i++) {
        paint_row(sheet, &sheet->rows.all.items[i], &boxes[i]);
        array_each (box, &boxes[i])
            merged |= box->record == NONE && box->right - box->left > 8;
        array_free(&boxes[i]);
    }
    free(boxes);
    return merged;
}

/* The first and last rows that show a stream or else a thread. False if there are none. */
static bool rows_of(const struct rows *rows, uint32_t stream, uint32_t thread, uint32_t *first,
                    uint32_t *last)
{
    *first = *last = stream == NONE && thread != NONE ? rows->of_calls[thread] : NONE;
    for (int engine = 0; stream != NONE && engine < ENGINE_COUNT; engine++) {
        uint32_t row = rows->of_ops[stream][engine];
        *first = *first == NONE ? row : *first;
        *last = row == NONE ? *last : row;
    }
    return *first != NONE;
}

static void cover(const struct sheet *sheet, span_set *by_row, uint32_t stream, uint32_t thread,
                  struct span span)
{
    uint32_t first, last;
    if (plot_in_view(sheet->subject, span.start_ns, span.end_ns) &&
        rows_of(&sheet->rows, stream, thread, &first, &last))
        for (uint32_t row = first; row <= last; row++)
            array_push(&by_row[row], span);
}

/* Joins spans that are less than `gap_ns` apart, and returns how many are left. */
static size_t join_spans(span_set *set, int64_t gap_ns)
{
    size_t kept = 0;
    array_each (span, set) {
        if (kept && span->start_ns - set->items[kept - 1].end_ns < gap_ns)
            set->items[kept - 1].end_ns = span->end_ns;
        else
            set->items[kept++] = *span;
    }
    return set->count = kept;
}

static void paint_span(struct sheet *sheet, const struct row *row, enum ink ink, struct span span)
{
    const struct figure *figure = sheet->panel.figure;
    double left = ruler_column(&sheet->ruler, span.start_ns);
    double right = ruler_column(&sheet->ruler, span.end_ns);
    double top = row->top, bottom = top + row->height, pad = padding(sheet, row);
    if (row->kind == ROW_FINDING)
        paint(sheet, INK_FINDING, left, right, top + figure_size(figure, 4, 0),
              bottom - figure_size(figure, 4, 0));
    else if (ink == INK_HALO)
        paint(sheet, ink, fmax(0, left - pad), fmin(right + pad, (double)sheet->ruler.columns), top,
              bottom);
    else if (row->kind != ROW_HEADING || !figure->is_text)
        paint(sheet, ink, left, right, figure->is_text ? top : bottom - pad,
              bottom - (pad > 2 ? 1 : 0));
}

/* Paints and frees each row's spans, joining neighbours until they fit the budget. */
static void paint_spans(struct sheet *sheet, span_set *by_row, enum ink ink, size_t max_boxes)
{
    size_t count = sheet->rows.all.count;
    for (size_t row = 0; row < count; row++)
        spans_normalize(&by_row[row]);
    for (size_t gap = 1, total = SIZE_MAX; total > max_boxes && gap < sheet->ruler.columns;
         gap *= 2) {
        total = 0;
        for (size_t row = 0; row < count; row++)
            total += join_spans(&by_row[row], (int64_t)((double)gap / sheet->ruler.columns_per_ns));
    }
    for (size_t row = 0; row < count; row++) {
        array_each (span, &by_row[row])
            paint_span(sheet, &sheet->rows.all.items[row], ink, *span);
        array_free(&by_row[row]);
    }
    free(by_row);
}

static void paint_findings(struct sheet *sheet, size_t max_boxes)
{
    span_set *by_row = memory_zeroed(sheet->rows.all.count, sizeof *by_row);
    for (size_t i = 0; i < sheet->finding_count; i++) {
        array_each (mark, &sheet->subject->diagnosis->findings.items[sheet->findings[i]].marks) {
            struct span span = {mark->start_ns, mark->end_ns};
            if (plot_in_view(sheet->subject, span.start_ns, span.end_ns))
                array_push(&by_row[i], span);
            cover(sheet, by_row, mark->stream, NONE, span);
            cover(sheet, by_row, NONE, mark->thread, span);
        }
    }
    paint_spans(sheet, by_row, INK_HALO, max_boxes);
}

/* The row under which a part of the path is drawn, or NONE. Where a lane's streams are shown
 * together, a segment does not say which of their rows is meant, so it gets the lane's heading. */
static uint32_t path_row(const struct sheet *sheet, const struct path_segment *segment)
{
    uint32_t first, last;
    if (!plot_in_view(sheet->subject, segment->start_ns, segment->end_ns) ||
        !rows_of(&sheet->rows, segment->stream, segment->thread, &first, &last))
        return NONE;
    return first == last ? first : first - 1;
}

static void paint_hand_overs(struct sheet *sheet)
{
    stroke_list lines = {0};
    double before = NAN, before_x = NAN;
    array_each (segment, &sheet->subject->diagnosis->path.segments) {
        uint32_t index = path_row(sheet, segment);
        double width = ruler_column(&sheet->ruler, segment->end_ns) -
                       ruler_column(&sheet->ruler, segment->start_ns);
        if (index == NONE || width < MIN_JOINED_WIDTH)
            continue;
        const struct row *row = &sheet->rows.all.items[index];
        double x = plot_column_x(&sheet->panel, &sheet->ruler,
                                 ruler_column(&sheet->ruler, segment->start_ns));
        double y = row->top + row->height - 1;
        double skipped = panel_x(&sheet->panel, x) - panel_x(&sheet->panel, before_x);
        if (y != before && skipped < 3 * MIN_JOINED_WIDTH)
            array_push(&lines, (struct stroke){x, before, x, y});
        before = y;
        before_x = x + width / sheet->ruler.columns_per_ns;
    }
    array_each (line, &lines)
        if (lines.count <= MAX_HAND_OVERS)
            panel_line(&sheet->panel, INK_HAND_OVER, line->x0, line->y0, line->x1, line->y1);
    array_free(&lines);
}

static void paint_path(struct sheet *sheet, size_t max_boxes)
{
    span_set *by_row = memory_zeroed(sheet->rows.all.count, sizeof *by_row);
    array_each (segment, &sheet->subject->diagnosis->path.segments) {
        uint32_t row = path_row(sheet, segment);
        if (row != NONE)
            array_push(&by_row[row], (struct span){segment->start_ns, segment->end_ns});
    }
    paint_spans(sheet, by_row, INK_PATH, max_boxes);
    paint_hand_overs(sheet);
}

static void label_heading(struct panel *panel, const struct row *row)
{
    struct figure *figure = panel->figure;
    double y = panel_y(panel, row->top + row->height * 0.56);
    double right = panel->left + panel->width;
    double x = fmax(figure->margin + figure_text_width(figure, TYPE_HEADING, row->label) +
                        figure_size(figure, 6, 2),
                    panel->left + figure_size(figure, 6, 0));
    figure_text(figure, TYPE_HEADING, figure->margin, y, ALIGN_LEFT, right - figure->margin,
                row->label);
    if (row->detail && x < right)
        figure_text(figure, TYPE_NOTE, x, y, ALIGN_LEFT, right - x, row->detail);
    panel->last_label_y = y;
}

static void label_rows(struct sheet *sheet)
{
    struct panel *panel = &sheet->panel;
    array_each (row, &sheet->rows.all) {
        if (row->kind == ROW_HEADING) {
            panel_box(panel, INK_BAND, panel->x.from, row->top + 4, panel->x.to,
                      row->top + row->height - 1);
            label_heading(panel, row);
        } else {
            panel_row_label(panel, TYPE_SMALL, row->top + row->height / 2, row->label);
        }
    }
}

/* Returns whether any events were merged. */
static bool draw_sheet(struct sheet *sheet, struct figure *figure, const struct scene *scene)
{
    size_t max_boxes = figure->max_boxes / scene->count;
    if (!scene->focus) {
        plot_heading(figure, scene, sheet->subject, "Timeline", plot_view_text(sheet->subject));
        list_findings(figure, sheet->subject);
        figure->y += figure_size(figure, 6, 0);
    }
    double height = fmax(1, sheet->rows.height + figure_size(figure, 4, 0));
    panel_begin(&sheet->panel, figure, height, plot_time_axis(scene),
                (struct axis){SCALE_PLAIN, height, 0});
    sheet->ruler = plot_ruler(scene, sheet->subject, sheet->panel.width);
    plot_shade_outside(&sheet->panel, sheet->subject, &sheet->ruler);
    label_rows(sheet);
    fill_strips(sheet);
    bool merged = paint_strips(sheet, max_boxes * 3 / 4);
    paint_findings(sheet, max_boxes / 8);
    paint_path(sheet, max_boxes / 8);
    panel_end(&sheet->panel);
    return merged;
}

bool plot_timeline(struct figure *figure, const struct scene *scene)
{
    struct sheet *sheets = memory_zeroed(scene->count, sizeof *sheets);

    for (size_t i = 0; i < scene->count; i++) {
        struct sheet *sheet = &sheets[i];
        sheet->subject = &scene->items[i];
        choose_findings(sheet, scene->focus);
        rows_plan(&sheet->rows, figure, scene, sheet->subject, sheet->findings,
                  sheet->finding_count);
        array_each (row, &sheet->rows.all)
            panel_make_room(figure, row->kind == ROW_HEADING ? TYPE_HEADING : TYPE_SMALL,
                            row->label);
    }
    bool merged = false;
    for (size_t i = 0; i < scene->count; i++) {
        merged |= draw_sheet(&sheets[i], figure, scene);
        rows_free(&sheets[i].rows);
    }
    free(sheets);
    figure_ink_legend(figure);
    if (merged && !figure->is_text)
        figure_note(figure,
                    "Events too short to see are merged; a lower bar is a less busy stretch.");
    return true;
}
