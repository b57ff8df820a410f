/* What the ids of one process image stand for: its texts, stacks, GPUs, contexts and streams. */
#include <ctype.h>

#include "base/text.h"
#include "formats/spool_image.h"
#include "host/symbols.h"
#include "host/topology.h"

void image_take_text(struct image *image, const void *record)
{
    const struct spool_text *text = record;
    map_put(&image->names, text->id, catalog_name(image->run->catalog, text->text));
}

void image_take_module(struct image *image, const void *record)
{
    const struct spool_module *module = record;
    map_put(&image->modules, module->id, symbols_module(image->run->symbols, module));
}

void image_take_stack(struct image *image, const void *record)
{
    const struct spool_stack *stack = record;
    size_t count = (stack->head.words * (size_t)SPOOL_WORD - sizeof *stack) / sizeof *stack->frames;
    size_t first = image->frames.count;
    for (size_t i = 0; i < count; i++) {
        uint32_t module = map_get(&image->modules, stack->frames[i].module);
        if (module != NONE)
            array_push(&image->frames, (struct spool_frame){stack->frames[i].address, module});
    }
    map_put(&image->stack_ids, stack->id, image->stacks.count);
    array_push(&image->stacks,
               (struct known_stack){first, image->frames.count - first, NONE, false});
}

uint32_t image_site(struct image *image, const struct spool_call *call)
{
    uint32_t index = call->stack ? map_get(&image->stack_ids, call->stack) : NONE;
    if (index == NONE || !image->stacks.items[index].frame_count)
        return NONE;
    struct known_stack *stack = &image->stacks.items[index];
    if (!stack->resolved)
        stack->site = symbols_site(image->run->symbols, image->frames.items + stack->first_frame,
                                   stack->frame_count, !(call->flags & SPOOL_CALL_DRIVER));
    stack->resolved = true;
    return stack->site;
}

void image_take_device(struct image *image, const void *record)
{
    struct spool_device device = *(const struct spool_device *)record;
    struct catalog *catalog = image->run->catalog;
    char *uuid = text_format("GPU");
    for (size_t i = 0; i < sizeof device.uuid; i++)
        text_append(&uuid, "%s%02x", !i || (i >= 4 && i <= 10 && i % 2 == 0) ? "-" : "",
                    device.uuid[i]);
    for (size_t i = 0; i < sizeof device.bus_id; i++) /* as sysfs spells it */
        device.bus_id[i] = (char)tolower((unsigned char)device.bus_id[i]);
    device.bus_id[sizeof device.bus_id - 1] = device.name[sizeof device.name - 1] = '\0';

    uint32_t index = catalog_gpu(catalog, catalog->processes.items[image->process].host,
                                 catalog_name(catalog, uuid), (int32_t)device.ordinal);
    free(uuid);
    struct gpu *gpu = &catalog->gpus.items[index];
    gpu->name = catalog_name(catalog, device.name);
    gpu->bus_id = catalog_name(catalog, device.bus_id);
    gpu->sm_count = device.sm_count;
    gpu->threads_per_sm = device.threads_per_sm;
    gpu->memory_bytes = device.memory_bytes;
    map_put(&image->gpus, device.ordinal, index);
    if (image->run->on_this_host)
        topology_describe(catalog, index, TOPOLOGY_DEVICES, false);
}

/* NONE if the context is unknown. */
static uint32_t stream_of(struct image *image, uint32_t context, uint32_t id)
{
    uint32_t stream = map_get(&image->streams, map_key(context, id));
    uint32_t lane = stream == NONE ? map_get(&image->lanes, context) : NONE;
    if (lane != NONE) {
        stream = catalog_stream(image->run->catalog, lane, id);
        map_put(&image->streams, map_key(context, id), stream);
        map_put(&image->stream_ids, id, stream);
        image->run->catalog->streams.items[stream].name = map_get(&image->stream_names, id);
    }
    return stream;
}

/* One that comes before its context is one that the driver made for itself. */
void image_take_stream(struct image *image, const void *record)
{
    const struct spool_stream *from = record;
    static const enum stream_kind kinds[] = {
        [SPOOL_STREAM_LEGACY] = STREAM_LEGACY,
        [SPOOL_STREAM_BLOCKING] = STREAM_BLOCKING,
        [SPOOL_STREAM_NON_BLOCKING] = STREAM_NON_BLOCKING,
    };
    uint32_t index = stream_of(image, from->context, from->stream);
    if (index == NONE || from->kind >= COUNT_OF(kinds))
        return;
    struct stream *stream = &image->run->catalog->streams.items[index];
    stream->kind = kinds[from->kind];
    stream->priority = from->priority;
}

void image_take_context(struct image *image, const void *record)
{
    const struct spool_context *context = record;
    uint32_t gpu = map_get(&image->gpus, context->ordinal);
    if (gpu == NONE)
        return;
    map_put(&image->lanes, context->context,
            catalog_lane(image->run->catalog, image->process, gpu, context->context));
    if (context->legacy_stream)
        image_take_stream(image, &(struct spool_stream){.context = context->context,
                                                        .stream = context->legacy_stream,
                                                        .kind = SPOOL_STREAM_LEGACY});
}

void image_take_thread_name(struct image *image, const void *record)
{
    const struct spool_text *name = record;
    struct catalog *catalog = image->run->catalog;
    uint32_t thread = catalog_thread(catalog, image->process, name->id),
             text = catalog_name(catalog, name->text);
    map_put(&image->tids, name->id, 1);
    /* A thread that was never named has the program's name, cut short. */
    if (strncmp(name->text, image->header.program, 15) != 0)
        catalog->threads.items[thread].name = text;
}

void image_take_stream_name(struct image *image, const void *record)
{
    const struct spool_text *name = record;
    struct catalog *catalog = image->run->catalog;
    uint32_t stream = map_get(&image->stream_ids, name->id),
             text = catalog_name(catalog, name->text);
    if (stream != NONE)
        catalog->streams.items[stream].name = text;
    else
        map_put(&image->stream_names, name->id, text);
}

/* A call may name a stream of another context than the current one. */
uint32_t image_named_stream(struct image *image, const struct spool_call *call)
{
    if (!call->stream)
        return NONE;
    uint32_t stream = map_get(&image->streams, map_key(call->context, call->stream));
    if (stream == NONE)
        stream = map_get(&image->stream_ids, call->stream);
    return stream != NONE ? stream : stream_of(image, call->context, call->stream);
}

/* Migrations have no context, so they join the GPU's first lane. */
static uint32_t migration_stream(struct image *image, const struct spool_op *op)
{
    struct catalog *catalog = image->run->catalog;
    uint32_t gpu = map_get(&image->gpus, op->kind == SPOOL_MIGRATE_D2H ? op->copy.src_ordinal
                                                                       : op->copy.dst_ordinal);
    array_each (lane, &catalog->lanes)
        if (lane->process == image->process && lane->gpu == gpu)
            return catalog_stream(catalog, lane - catalog->lanes.items, NONE);
    return gpu == NONE
               ? NONE
               : catalog_stream(catalog, catalog_lane(catalog, image->process, gpu, 0), NONE);
}

/* Green contexts come unannounced. */
uint32_t image_op_stream(struct image *image, const struct spool_op *op)
{
    if (op->kind >= SPOOL_MIGRATE_H2D)
        return migration_stream(image, op);
    uint32_t stream = stream_of(image, op->context, op->stream);
    if (stream != NONE)
        return stream;
    image_take_context(image,
                       &(struct spool_context){.context = op->context, .ordinal = op->ordinal});
    return stream_of(image, op->context, op->stream);
}
