/* Growable arrays of plain records. A zeroed array is empty. Arguments are evaluated repeatedly. */
#ifndef CUTLINE_ARRAY_H
#define CUTLINE_ARRAY_H

#include <stdint.h>
#include <string.h>

#include "base/memory.h"

/* The index that means "no such entry", in every table. */
#define NONE UINT32_MAX

#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Makes room for `wanted` items in all. */
#define array_reserve(array, wanted)                                                               \
    ((array)->items =                                                                              \
         array_grow((array)->items, &(array)->capacity, (wanted), sizeof *(array)->items))

/* Appends the value, which may be a compound literal but must not read from this array. */
#define array_push(array, ...)                                                                     \
    ((void)array_reserve(array, (array)->count + 1),                                               \
     (void)((array)->items[(array)->count++] = (__VA_ARGS__)))

#define array_last(array) (&(array)->items[(array)->count - 1])

/* Declares `item`, a pointer to each element in turn. */
#define array_each(item, array)                                                                    \
    for (__typeof__(*(array)->items) *item = (array)->items; /* NOLINT(*-macro-parentheses) */     \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* Drops the elements for which `is_kept`, an expression in `item`, is false. Keeps the order. */
#define array_keep(item, array, is_kept)                                                           \
    do {                                                                                           \
        size_t array_kept = 0;                                                                     \
        array_each (item, array)                                                                   \
            if (is_kept)                                                                           \
                (array)->items[array_kept++] = *(item);                                            \
        (array)->count = array_kept;                                                               \
    } while (0)

/* Gives back the room that dropped elements took. */
#define array_trim(array)                                                                          \
    ((array)->capacity = (array)->count,                                                           \
     (void)((array)->items =                                                                       \
                memory_resize((array)->items, (array)->count, sizeof *(array)->items)))

#define array_sort(array, compare)                                                                 \
    ((array)->count ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)       \
                    : (void)0)

#define array_free(array)                                                                          \
    (free((array)->items), (array)->items = NULL, (void)((array)->count = (array)->capacity = 0))

static inline __attribute__((returns_nonnull)) void *array_grow(void *items, size_t *capacity,
                                                                size_t wanted, size_t size)
{
    if (items && wanted <= *capacity)
        return items;
    *capacity = wanted > *capacity * 2 ? wanted : *capacity * 2;
    return memory_resize(items, *capacity, size);
}

/* A new table of `count` indexes, all NONE. */
static inline __attribute__((returns_nonnull)) uint32_t *indexes_new(size_t count)
{
    return memset(memory_resize(NULL, count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

/* The result of a comparison function, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

static inline int64_t min_ns(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_ns(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

#endif
