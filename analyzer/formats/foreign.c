#include "formats/foreign.h"

#include <string.h>

const struct function *functions_find(const struct functions *functions, uint64_t key)
{
    uint32_t at = map_get(&functions->index, key);
    return at == NONE ? NULL : &functions->known.items[at];
}

const struct function *functions_add(struct functions *functions, struct catalog *catalog,
                                     uint64_t key, const char *name)
{
    bool per_thread;
    struct function function = {
        .name = catalog_name_sized(catalog, name, api_plain_length(name, &per_thread)),
        .kind = api_call_kind(name),
    };
    function.flags = (per_thread ? CALL_PER_THREAD : 0) | (api_is_driver(name) ? CALL_DRIVER : 0);
    functions->has_managed |= strstr(name, "Managed") != NULL;
    functions->kinds |= 1U << function.kind;
    map_put(&functions->index, key, functions->known.count);
    array_push(&functions->known, function);
    return array_last(&functions->known);
}

void foreign_say_lacks(struct catalog *catalog, const struct functions *functions,
                       bool knows_streams, bool knows_events)
{
    bool names_streams = functions->kinds & (1U << CALL_STREAM_SYNC | 1U << CALL_STREAM_WAIT);
    bool names_events = functions->kinds & (1U << CALL_EVENT_SYNC | 1U << CALL_STREAM_WAIT);
    catalog->lacks |= LACKS_SITES;
    if ((names_streams && !knows_streams) || (names_events && !knows_events))
        catalog->lacks |= LACKS_WAITS;
    array_each (stream, &catalog->streams)
        if (stream->kind == STREAM_UNKNOWN && stream->stream_id != NONE)
            catalog->lacks |= LACKS_STREAM_KINDS;
}

void functions_free(struct functions *functions)
{
    map_free(&functions->index);
    array_free(&functions->known);
}

struct op foreign_op(enum op_kind kind, int64_t start_ns, int64_t end_ns, uint32_t stream,
                     uint32_t correlation)
{
    /* CUPTI leaves a time 0 where it could not take it. With both 0, the timeline counts it. */
    return (struct op){.start_ns = start_ns,
                       .end_ns = start_ns ? end_ns : 0,
                       .stream = stream,
                       .correlation = correlation,
                       .kind = kind,
                       .channel = NO_CHANNEL,
                       .src_gpu = NO_PEER,
                       .dst_gpu = NO_PEER};
}

enum op_kind foreign_copy_kind(int64_t copy_kind)
{
    /* The last three are Nsight Systems' own. */
    static const enum op_kind kinds[] = {
        OP_KIND_COUNT, OP_H2D, OP_D2H, OP_H2D,  OP_D2H,         OP_D2D,         OP_D2D,
        OP_D2D,        OP_D2D, OP_H2H, OP_PEER, OP_MIGRATE_H2D, OP_MIGRATE_D2H, OP_MIGRATE_PEER};
    return (uint64_t)copy_kind < COUNT_OF(kinds) ? kinds[copy_kind] : OP_KIND_COUNT;
}

enum memory_kind foreign_memory_kind(int64_t memory_kind)
{
    static const enum memory_kind kinds[] = {MEMORY_UNKNOWN, MEMORY_PAGEABLE, MEMORY_PINNED,
                                             MEMORY_DEVICE,  MEMORY_ARRAY,    MEMORY_MANAGED,
                                             MEMORY_DEVICE,  MEMORY_MANAGED};
    return (uint64_t)memory_kind < COUNT_OF(kinds) ? kinds[memory_kind] : MEMORY_UNKNOWN;
}

enum stream_kind foreign_stream_kind(int64_t stream_flag)
{
    static const enum stream_kind kinds[] = {STREAM_UNKNOWN, STREAM_BLOCKING, STREAM_NON_BLOCKING,
                                             STREAM_LEGACY};
    return (uint64_t)stream_flag < COUNT_OF(kinds) ? kinds[stream_flag] : STREAM_UNKNOWN;
}

bool foreign_overhead_kind(const char *name, enum range_kind *kind)
{
    if (strncmp(name, "dl", 2) == 0 || strcmp(name, "Unknown") == 0 || !*name)
        return false;
    if (strstr(name, "JIT") || strcasestr(name, "compiler"))
        *kind = RANGE_JIT;
    else if (strcasestr(name, "module loading") || strcasestr(name, "function loading"))
        *kind = RANGE_MODULE_LOAD;
    else if (strcasestr(name, "command buffer full"))
        *kind = RANGE_QUEUE_FULL;
    else
        *kind = RANGE_TRACING;
    return true;
}

uint32_t foreign_shape(struct catalog *catalog, const union cell *cells)
{
    enum {
        GRID,
        BLOCK = GRID + 3,
        STATIC_BYTES = BLOCK + 3,
        DYNAMIC_BYTES,
        REGISTERS
    };
    struct shape shape = {
        .shared_bytes =
            (uint32_t)cell_or(cells[STATIC_BYTES], 0) + (uint32_t)cell_or(cells[DYNAMIC_BYTES], 0),
        .registers = cell_or(cells[REGISTERS], 0),
    };
    for (int i = 0; i < 3; i++) {
        shape.grid[i] = cell_or(cells[GRID + i], 0);
        shape.block[i] = cell_or(cells[BLOCK + i], 0);
    }
    return catalog_shape(catalog, &shape);
}

void foreign_describe_gpu(struct gpu *gpu, const struct gpu *described)
{
    gpu->name = described->name;
    gpu->bus_id = described->bus_id;
    gpu->pcie_max_generation = described->pcie_max_generation;
    gpu->sm_count = described->sm_count;
    gpu->threads_per_sm = described->threads_per_sm;
    gpu->memory_bytes = described->memory_bytes;
}

void foreign_skip_copy(struct catalog *catalog)
{
    catalog_note(catalog, NOTE_SKIPPED, NONE, 1, "they are copies of unknown kind");
}
