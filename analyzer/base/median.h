#ifndef CUTLINE_MEDIAN_H
#define CUTLINE_MEDIAN_H

#include <stddef.h>

/* Reorders the values, in linear time on average. NaN if there are none. */
double median_of(double *values, size_t count);

#endif
