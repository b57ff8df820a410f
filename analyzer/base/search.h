/* Binary search for a position, which bsearch() does not give. */
#ifndef CUTLINE_SEARCH_H
#define CUTLINE_SEARCH_H

#include <stddef.h>

/* Sets `index` to the first i in [0, count] for which `is_before`, an expression in `index`, is
 * false. It must be true for a prefix of the items and false for the rest. */
#define SEARCH_FIRST(index, count, is_before)                                                      \
    do {                                                                                           \
        size_t search_low = 0;                                                                     \
        for (size_t search_high = (count); search_low < search_high;) {                            \
            (index) = search_low + (search_high - search_low) / 2;                                 \
            if (is_before)                                                                         \
                search_low = (index) + 1;                                                          \
            else                                                                                   \
                search_high = (index);                                                             \
        }                                                                                          \
        (index) = search_low;                                                                      \
    } while (0)

#endif
