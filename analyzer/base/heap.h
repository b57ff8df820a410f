/* A binary min-heap. Equal keys come out by value, so the order never depends on history. */
#ifndef CUTLINE_HEAP_H
#define CUTLINE_HEAP_H

#include <stdbool.h>

#include "base/array.h"

struct heap_item {
    int64_t key;
    uint32_t value;
};

/* items[0] is the least. Released with array_free(). */
typedef ARRAY(struct heap_item) min_heap;

static inline bool heap_before(struct heap_item a, struct heap_item b)
{
    return a.key < b.key || (a.key == b.key && a.value < b.value);
}

static inline void heap_push(min_heap *heap, int64_t key, uint32_t value)
{
    struct heap_item item = {key, value};
    array_reserve(heap, heap->count + 1);
    size_t at = heap->count++;
    for (; at && heap_before(item, heap->items[(at - 1) / 2]); at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = item;
}

static inline struct heap_item heap_pop(min_heap *heap)
{
    struct heap_item least = heap->items[0];
    struct heap_item last = heap->items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && heap_before(heap->items[child + 1], heap->items[child]);
        if (!heap_before(heap->items[child], last))
            break;
        heap->items[at] = heap->items[child];
    }
    heap->items[at] = last;
    return least;
}

#endif
