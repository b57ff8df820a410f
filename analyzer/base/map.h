/* A flat table from 64-bit keys to indexes, cheap enough to consult for every record. */
#ifndef CUTLINE_MAP_H
#define CUTLINE_MAP_H

#include <stddef.h>
#include <stdint.h>

struct map_slot {
    uint64_t key;
    uint32_t value; /* NONE in a free slot */
};

/* A zeroed map is empty. */
struct map {
    struct map_slot *slots;
    size_t capacity;
    size_t count;
};

static inline uint64_t map_key(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

/* NONE if the key is absent. */
uint32_t map_get(const struct map *map, uint64_t key);

/* Adds or replaces. The value must not be NONE. */
void map_put(struct map *map, uint64_t key, uint32_t value);

void map_free(struct map *map);

#endif
