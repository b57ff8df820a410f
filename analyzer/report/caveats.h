/* What a reader must know before trusting any figure from a trace. */
#ifndef CUTLINE_CAVEATS_H
#define CUTLINE_CAVEATS_H

#include "report/report.h"

/* Adds warnings for a trace that is incomplete, lossy, predicted or synthetic, or has unrecorded
 * processes; the trace's other notes; and, if it ended mid-run, what was still going on. */
void caveats_add(struct document *document, const struct timeline *timeline, enum extent extent);

#endif
