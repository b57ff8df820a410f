/* What each colour means, in every picture. Inks are painted in this order. */
#ifndef CUTLINE_INK_H
#define CUTLINE_INK_H

#include "timeline/records.h"

enum ink {
    INK_OUTSIDE,
    INK_HALO,      /* behind what a finding is about */
    INK_HAND_OVER, /* where the critical path changes rows */
    INK_IDLE,
    INK_RANGE,
    INK_HOST_CODE,
    INK_WAIT,
    INK_COPY_CALL,
    INK_ALLOCATION,
    INK_DRIVER,
    INK_CONTEXT,
    INK_MODULE,
    INK_TRACING,
    INK_CALL,
    INK_KERNEL,
    INK_COLLECTIVE,
    INK_KERNEL_ALONE,
    INK_BOTH,
    INK_COPY,
    INK_H2D,
    INK_D2H,
    INK_DEVICE_COPY,
    INK_MIGRATION,
    INK_MEMSET,
    INK_PINNED_H2D,
    INK_PAGEABLE_H2D,
    INK_PINNED_D2H,
    INK_PAGEABLE_D2H,
    INK_OTHER_H2D,
    INK_OTHER_D2H,
    INK_PEER,
    INK_WITHIN_GPU,
    INK_SERIES, /* the first of SERIES_COUNT that tell lanes apart */
    INK_OTHER_SERIES = INK_SERIES + 8,
    INK_CALIBRATED,
    INK_END,
    INK_LIMIT,
    INK_FINDING,
    INK_BAND, /* behind a heading, whose text it keeps clear of lines */
    INK_PATH,
    INK_COUNT,
};

enum {
    SERIES_COUNT = INK_OTHER_SERIES - INK_SERIES
};

/* How a legend shows the ink. */
enum ink_shape {
    SHAPE_BOX,
    SHAPE_LINE,
    SHAPE_DASHES,
    SHAPE_DISC,
    SHAPE_TRIANGLE,
    SHAPE_DIAMOND,
};

struct ink_style {
    const char *name;  /* of its variable in a script */
    const char *label; /* in a legend; NULL if it needs no entry, or its plot words one */
    uint32_t rgb;
    char glyph; /* in a terminal; 0 to leave it out */
    enum ink_shape shape;
};

extern const struct ink_style inks[INK_COUNT];

enum ink ink_of_op(const struct op *op);
enum ink ink_of_call(const struct call *call);

/* Whether text on this ink should be white. */
bool ink_is_dark(enum ink ink);

#endif
