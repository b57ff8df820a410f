/* The rows of a timeline: host threads, then each lane's streams. Where there are too many to
 * tell apart, several share a row. */
#ifndef CUTLINE_ROWS_H
#define CUTLINE_ROWS_H

#include "render/plot.h"

enum row_kind {
    ROW_HEADING,
    ROW_FINDING,
    ROW_RANGES,
    ROW_CALLS,
    ROW_OPS,
};

struct row {
    enum row_kind kind;
    char *label;
    char *detail; /* of a heading; or NULL */
    double top, height;
    struct strip strip;
};

/* A lane with too many streams gets a row for each of these instead. */
enum engine {
    ENGINE_H2D,
    ENGINE_KERNEL,
    ENGINE_D2H,
    ENGINE_OTHER,
    ENGINE_COUNT,
};

/* A thread or stream with nothing in view has the row NONE. */
struct rows {
    ARRAY(struct row) all; /* from the top; the findings' come first */
    double height;
    uint32_t *of_calls;               /* by thread */
    uint32_t *of_ranges;              /* by thread */
    uint32_t (*of_ops)[ENGINE_COUNT]; /* by stream */
};

/* Lays out empty rows. `findings` are those that get one, as indexes into the diagnosis. */
void rows_plan(struct rows *rows, const struct figure *figure, const struct scene *scene,
               const struct subject *subject, const size_t *findings, size_t finding_count);
void rows_free(struct rows *rows);

enum engine engine_of(const struct op *op);

/* Whether a range gets a place on its thread's row: not if it merely frames the whole view. */
bool rows_show_range(const struct subject *subject, const struct range *range);

#endif
