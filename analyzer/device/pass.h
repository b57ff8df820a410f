/* One timed run of a plan. */
#ifndef CUTLINE_PASS_H
#define CUTLINE_PASS_H

#include "device/stage.h"

/* Resets the stage, then runs each script on a thread of its own until all work has ended. */
bool pass_run(struct stage *stage, int64_t *elapsed_ns, struct error *err);

#endif
