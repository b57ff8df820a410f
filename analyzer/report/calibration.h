/* What `cutline calibrate` tells its user. */
#ifndef CUTLINE_REPORT_CALIBRATION_H
#define CUTLINE_REPORT_CALIBRATION_H

#include "render/document.h"
#include "timeline/catalog.h"

/* Adds a warning for each link that falls short, and the catalog's machine_profile as tables. */
void calibration_summarize(const struct catalog *catalog, struct document *document);

#endif
