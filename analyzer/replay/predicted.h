/* A simulated run as one more source of records, which can be stored, plotted and compared. */
#ifndef CUTLINE_PREDICTED_H
#define CUTLINE_PREDICTED_H

#include "replay/edits.h"

/* Simulates the editor's graph, which must be the whole one, into a sink with an empty catalog. */
void predicted_emit(const struct editor *editor, struct sink *sink);

#endif
