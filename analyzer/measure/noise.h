/* How far two runs' times may differ with no change to the program. */
#ifndef CUTLINE_NOISE_H
#define CUTLINE_NOISE_H

#include "measure/compare.h"

/* The value that Student's t exceeds, in either direction, one time in twenty. */
double noise_t_quantile(double degrees_of_freedom);

/* Half the width of Welch's 95% interval for the difference in mean time. Needs two runs a side.
 * The times after are multiplied by `scale` first. */
double noise_between_runs_ns(const struct side *before, const struct side *after, double scale);

/* The allowance where a side has a single run: a floor for each kind of time on the path, widened
 * by the spread inside the traces, and by that between the other side's runs if it has several. */
double noise_floor_ns(const struct comparison *comparison);

#endif
