/* A run as a trace for Perfetto: a track per thread and stream, arrows from calls to what they
 * issued, bandwidth counters, the findings and the critical path. */
#ifndef CUTLINE_PERFETTO_H
#define CUTLINE_PERFETTO_H

#include <zlib.h>

#include "rules/diagnosis.h"

/* Write errors stay in `file`. */
void perfetto_write(const struct timeline *timeline, const struct diagnosis *diagnosis,
                    gzFile file);

#endif
