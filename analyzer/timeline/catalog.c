#include "timeline/catalog.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/map.h"
#include "base/pool.h"

/* Keys wider than 64 bits are stored as hashes. A collision moves on to the next hash value. */
struct catalog_index {
    struct map names, threads, gpus, lanes, streams, shapes, sites, notes;
    struct map gpu_ids;
    struct pool texts;   /* of the names */
    int32_t free_gpu_id; /* no lower id is free */
};

struct catalog *catalog_new(void)
{
    struct catalog *catalog = memory_zeroed(1, sizeof *catalog);
    catalog->index = memory_zeroed(1, sizeof *catalog->index);
    catalog->tool = catalog->run_id = NONE;
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    struct catalog_index *index = catalog->index;
    struct map *maps[] = {&index->names, &index->threads, &index->gpus,
                          &index->lanes, &index->streams, &index->shapes,
                          &index->sites, &index->notes,   &index->gpu_ids};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    pool_free(&index->texts);
    array_free(&catalog->processes);
    array_free(&catalog->threads);
    array_free(&catalog->gpus);
    array_free(&catalog->lanes);
    array_free(&catalog->streams);
    array_free(&catalog->shapes);
    array_free(&catalog->sites);
    array_free(&catalog->notes);
    array_free(&catalog->machine_profile);
    array_free(&catalog->names);
    free(index);
    free(catalog);
}

/* The size of the UTF-8 character at `text`, or 0 if it is malformed or NUL. */
static size_t character_size(const unsigned char *text, size_t left)
{
    unsigned lead = text[0];
    if (lead < 0x80)
        return lead != 0;
    size_t size = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    /* The second byte's bounds rule out overlong forms, surrogates and values past U+10FFFF. */
    unsigned low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    unsigned high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    if (lead < 0xc2 || lead > 0xf4 || size > left || text[1] < low || text[1] > high)
        return 0;
    for (size_t i = 2; i < size; i++)
        if ((text[i] & 0xc0) != 0x80)
            return 0;
    return size;
}

/* Where the first byte that is not UTF-8 is, or the length. */
static size_t valid_length(const char *text, size_t length)
{
    size_t at = 0;
    for (size_t size;
         at < length && (size = character_size((const unsigned char *)text + at, length - at));)
        at += size;
    return at;
}

/* Adds the name with '?' for each byte that is not UTF-8. */
static uint32_t repaired_name(struct catalog *catalog, const char *text, size_t length)
{
    char *copy = memory_copy(text, length, 1);
    for (size_t at = 0; (at += valid_length(copy + at, length - at)) < length;)
        copy[at] = '?';
    uint32_t name = catalog_name_sized(catalog, copy, length);
    free(copy);
    return name;
}

/* Leaves in *key where the name would go. */
static uint32_t find_name(const struct catalog *catalog, const char *text, size_t length,
                          uint64_t *key)
{
    for (*key = XXH3_64bits(text, length);; ++*key) {
        uint32_t name = map_get(&catalog->index->names, *key);
        if (name == NONE || (strlen(catalog->names.items[name]) == length &&
                             memcmp(catalog->names.items[name], text, length) == 0))
            return name;
    }
}

static void restore_name_index(struct catalog *catalog)
{
    for (uint32_t name = catalog->index->names.count; name < catalog->names.count; name++) {
        uint64_t key;
        find_name(catalog, catalog->names.items[name], strlen(catalog->names.items[name]), &key);
        map_put(&catalog->index->names, key, name);
    }
}

uint32_t catalog_name_sized(struct catalog *catalog, const char *text, size_t length)
{
    uint64_t key;
    restore_name_index(catalog);
    length = length < MAX_NAME_BYTES ? length : MAX_NAME_BYTES;
    uint32_t name = find_name(catalog, text, length, &key);
    if (name != NONE)
        return name;
    if (valid_length(text, length) < length)
        return repaired_name(catalog, text, length);
    map_put(&catalog->index->names, key, catalog->names.count);
    array_push(&catalog->names, pool_copy(&catalog->index->texts, text, length));
    return catalog->names.count - 1;
}

uint32_t catalog_name(struct catalog *catalog, const char *text)
{
    return catalog_name_sized(catalog, text, strlen(text));
}

void catalog_drop_name_index(struct catalog *catalog)
{
    map_free(&catalog->index->names);
}

static uint64_t hash_of(uint64_t a, uint64_t b, uint64_t c)
{
    const uint64_t words[] = {a, b, c};
    return XXH3_64bits(words, sizeof words);
}

uint32_t catalog_add_process(struct catalog *catalog, uint32_t host, int64_t pid)
{
    array_push(&catalog->processes,
               (struct process){.host = host, .name = NONE, .pid = pid, .rank = -1});
    return catalog->processes.count - 1;
}

uint32_t catalog_thread(struct catalog *catalog, uint32_t process, int64_t tid)
{
    struct map *map = &catalog->index->threads;
    uint64_t key = hash_of(process, tid, 0);
    for (uint32_t at; (at = map_get(map, key)) != NONE; key++)
        if (catalog->threads.items[at].process == process && catalog->threads.items[at].tid == tid)
            return at;
    map_put(map, key, catalog->threads.count);
    array_push(&catalog->threads, (struct thread){process, NONE, tid});
    return catalog->threads.count - 1;
}

/* The ordinal that the program used, unless another GPU has it. */
static int32_t unique_gpu_id(struct catalog_index *index, int32_t ordinal)
{
    while (map_get(&index->gpu_ids, index->free_gpu_id) != NONE)
        index->free_gpu_id++;
    if (ordinal < 0 || map_get(&index->gpu_ids, ordinal) != NONE)
        ordinal = index->free_gpu_id;
    map_put(&index->gpu_ids, ordinal, 1);
    return ordinal;
}

uint32_t catalog_add_gpu(struct catalog *catalog, uint32_t host, int32_t ordinal)
{
    struct gpu gpu = {.host = host, .id = unique_gpu_id(catalog->index, ordinal), .numa_node = -1};
    gpu.name = gpu.uuid = gpu.bus_id = gpu.upstream = NONE;
    array_push(&catalog->gpus, gpu);
    return catalog->gpus.count - 1;
}

uint32_t catalog_gpu(struct catalog *catalog, uint32_t host, uint32_t uuid, int32_t ordinal)
{
    /* No name has the index NONE - 1, so the two kinds of key cannot meet. */
    uint64_t key = uuid != NONE ? map_key(NONE - 1, uuid) : map_key(host, ordinal);
    uint32_t gpu = map_get(&catalog->index->gpus, key);
    if (gpu == NONE) {
        gpu = catalog_add_gpu(catalog, host, ordinal);
        catalog->gpus.items[gpu].uuid = uuid;
        map_put(&catalog->index->gpus, key, gpu);
    }
    return gpu;
}

uint32_t catalog_lane(struct catalog *catalog, uint32_t process, uint32_t gpu, uint32_t context_id)
{
    const struct lane lane = {process, gpu, context_id};
    struct map *map = &catalog->index->lanes;
    uint64_t key = hash_of(process, gpu, context_id);
    for (uint32_t at; (at = map_get(map, key)) != NONE; key++)
        if (memcmp(&catalog->lanes.items[at], &lane, sizeof lane) == 0)
            return at;
    map_put(map, key, catalog->lanes.count);
    array_push(&catalog->lanes, lane);
    return catalog->lanes.count - 1;
}

uint32_t catalog_stream(struct catalog *catalog, uint32_t lane, uint32_t stream_id)
{
    uint32_t stream = map_get(&catalog->index->streams, map_key(lane, stream_id));
    if (stream != NONE)
        return stream;
    map_put(&catalog->index->streams, map_key(lane, stream_id), catalog->streams.count);
    array_push(&catalog->streams, (struct stream){lane, NONE, stream_id, 0, STREAM_UNKNOWN});
    return catalog->streams.count - 1;
}

uint32_t catalog_shape(struct catalog *catalog, const struct shape *shape)
{
    struct map *map = &catalog->index->shapes;
    uint64_t key = XXH3_64bits(shape, sizeof *shape);
    for (uint32_t at; (at = map_get(map, key)) != NONE; key++)
        if (memcmp(&catalog->shapes.items[at], shape, sizeof *shape) == 0)
            return at;
    map_put(map, key, catalog->shapes.count);
    array_push(&catalog->shapes, *shape);
    return catalog->shapes.count - 1;
}

uint32_t catalog_site(struct catalog *catalog, const struct site *site)
{
    struct map *map = &catalog->index->sites;
    uint64_t key = hash_of(map_key(site->function, site->file), site->line, site->offset);
    for (uint32_t at; (at = map_get(map, key)) != NONE; key++) {
        const struct site *known = &catalog->sites.items[at];
        if (known->function == site->function && known->file == site->file &&
            known->line == site->line && known->offset == site->offset)
            return at;
    }
    map_put(map, key, catalog->sites.count);
    array_push(&catalog->sites, *site);
    return catalog->sites.count - 1;
}

struct note *catalog_note(struct catalog *catalog, enum note_kind kind, uint32_t process,
                          uint64_t count, const char *text)
{
    uint32_t name = catalog_name(catalog, text);
    uint64_t key = hash_of(kind, process, name);
    uint32_t at = map_get(&catalog->index->notes, key);
    struct note *note = at < catalog->notes.count ? &catalog->notes.items[at] : NULL;
    if (note && note->kind == kind && note->process == process && note->text == name &&
        note->start_ns == 0 && note->end_ns == 0) {
        note->count += count;
        return note;
    }
    map_put(&catalog->index->notes, key, catalog->notes.count);
    array_push(&catalog->notes, (struct note){kind, name, process, count, 0, 0});
    return array_last(&catalog->notes);
}

bool catalog_is_complete(const struct catalog *catalog)
{
    array_each (note, &catalog->notes)
        if (note->kind == NOTE_INCOMPLETE || note->kind == NOTE_LOST)
            return false;
    return true;
}
