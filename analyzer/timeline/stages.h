/* The stages of timeline_finish() that have files of their own. Both need the records sorted. */
#ifndef CUTLINE_STAGES_H
#define CUTLINE_STAGES_H

#include "timeline/timeline.h"

/* Gives calls their kind and nesting, and ties operations and details to them. */
void timeline_link(struct timeline *timeline);

/* Sets the window and drops what lies outside it. The whole trace is `length_ns` long. */
bool timeline_crop(struct timeline *timeline, const struct selection *selection, int64_t length_ns,
                   struct error *err);

#endif
