/* Sorts large arrays of records in place and in linear time, where qsort would copy them. */
#ifndef CUTLINE_SORT_H
#define CUTLINE_SORT_H

#include <stddef.h>

/* Each item starts with its key, an int64_t, and its size is a multiple of 8. `compare_ties`
 * orders items with equal keys, or is NULL where their order does not matter. */
void sort_by_key(void *items, size_t count, size_t size,
                 int (*compare_ties)(const void *, const void *));

#define array_sort_by_key(array, compare_ties)                                                     \
    sort_by_key((array)->items, (array)->count, sizeof *(array)->items, compare_ties)

#endif
