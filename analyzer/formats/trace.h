/* Opens any trace: a file in any format, gzipped or not, or a folder of one job's files. */
#ifndef CUTLINE_TRACE_H
#define CUTLINE_TRACE_H

#include "timeline/timeline.h"

/* Loads the selected part of the trace. Errors name the file; a trace with no GPU work is one,
 * unless its notes have a story to tell. On failure *out is NULL. */
bool trace_open(const char *path, const struct selection *selection, struct timeline **out,
                struct error *err);

#endif
