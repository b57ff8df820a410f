/* A coarse index of an array that is sorted by an index into another, such as tasks by their step.
 * With it a search takes the same time however long the array is. */
#ifndef CUTLINE_LANDMARKS_H
#define CUTLINE_LANDMARKS_H

#include "base/array.h"
#include "base/search.h"

#define KEYS_PER_LANDMARK 32

/* For each stretch of keys, the first item with such a key or a later one. See array_free(). */
typedef ARRAY(uint32_t) landmark_list;

/* Call for each item of the array, in order. */
static inline void landmarks_add(landmark_list *landmarks, uint32_t key, size_t index)
{
    while (landmarks->count <= key / KEYS_PER_LANDMARK)
        array_push(landmarks, (uint32_t)index);
}

static inline size_t landmarks_at(const landmark_list *landmarks, size_t stretch, size_t count)
{
    return stretch < landmarks->count ? landmarks->items[stretch] : count;
}

/* Sets `index` to the first item whose `field` is at least `key`, or else to the count. */
#define LANDMARKS_FIND(index, landmarks, array, field, key)                                        \
    do {                                                                                           \
        size_t landmark_first =                                                                    \
            landmarks_at(landmarks, (key) / KEYS_PER_LANDMARK, (array)->count);                    \
        size_t landmark_end =                                                                      \
            landmarks_at(landmarks, (key) / KEYS_PER_LANDMARK + 1, (array)->count);                \
        SEARCH_FIRST(index, landmark_end - landmark_first,                                         \
                     (array)->items[landmark_first + (index)].field < (key));                      \
        (index) += landmark_first;                                                                 \
    } while (0)

#endif
