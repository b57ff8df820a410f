#include "base/median.h"

#include <math.h>
#include <stdlib.h>

/* Hoare's selection: afterwards nothing before `rank` is larger, and nothing after it smaller.
 * Pivots are drawn at random, because durations often come sorted or in cycles. */
static void select_rank(double *values, ptrdiff_t count, ptrdiff_t rank)
{
    unsigned seed = 1;
    for (ptrdiff_t low = 0, high = count - 1; low < high;) {
        double pivot = values[low + rand_r(&seed) % (high - low + 1)];
        ptrdiff_t left = low;
        ptrdiff_t right = high;
        while (left <= right) {
            if (values[left] < pivot) {
                left++;
            } else if (values[right] > pivot) {
                right--;
            } else {
                double moved = values[left];
                values[left++] = values[right];
                values[right--] = moved;
            }
        }
        if (right < rank)
            low = left;
        if (rank < left)
            high = right;
    }
}

double median_of(double *values, size_t count)
{
    if (!count)
        return NAN;
    size_t middle = count / 2;
    select_rank(values, (ptrdiff_t)count, (ptrdiff_t)middle);
    if (count % 2)
        return values[middle];
    double below = values[0];
    for (size_t i = 1; i < middle; i++)
        below = values[i] > below ? values[i] : below;
    return (below + values[middle]) / 2;
}
