#include "base/map.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/array.h"

static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t at = XXH3_64bits(&key, sizeof key) & mask;
    while (map->slots[at].value != NONE && map->slots[at].key != key)
        at = (at + 1) & mask;
    return &map->slots[at];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = memory_resize(NULL, map->capacity, sizeof *map->slots);
    memset(map->slots, 0xff, map->capacity * sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value != NONE)
            *find_slot(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? find_slot(map, key)->value : NONE;
}

void map_put(struct map *map, uint64_t key, uint32_t value)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    struct map_slot *slot = find_slot(map, key);
    map->count += slot->value == NONE;
    *slot = (struct map_slot){key, value};
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
