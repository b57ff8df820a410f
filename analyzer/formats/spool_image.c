/* Turns the records of one process image into the sink's. */
#include "formats/spool_image.h"

/* cuInit is the one call that CUPTI gives no id. */
#define INIT_CORRELATION (NONE - 1)

struct image *image_new(struct spool_run *run, const struct spool_header *header)
{
    struct image *image = memory_zeroed(1, sizeof *image);
    image->run = run;
    image->header = *header;

    struct catalog *catalog = run->catalog;
    uint32_t host =
        catalog_name_sized(catalog, header->host, strnlen(header->host, sizeof header->host));
    image->process = catalog_add_process(catalog, host, header->pid);
    struct process *process = &catalog->processes.items[image->process];
    process->name = catalog_name_sized(catalog, header->program,
                                       strnlen(header->program, sizeof header->program));
    process->rank = header->rank < 0 ? -1 : header->rank;
    process->max_queues = header->max_queues;
    return image;
}

void image_free(struct image *image)
{
    if (!image)
        return;
    struct map *maps[] = {&image->names,      &image->modules,      &image->stack_ids,
                          &image->gpus,       &image->lanes,        &image->streams,
                          &image->stream_ids, &image->events,       &image->allocations,
                          &image->arrivals,   &image->stream_names, &image->tids};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    struct open_range *open = image->open_ranges;
    HASH_CLEAR(hh, image->open_ranges);
    for (struct open_range *next; open; open = next) {
        next = open->hh.next;
        free(open);
    }
    array_free(&image->stacks);
    array_free(&image->frames);
    array_free(&image->allocation_sizes);
    array_free(&image->open_calls);
    array_free(&image->early_ops);
    array_free(&image->unfinished_ops);
    array_free(&image->launches);
    free(image);
}

/* Wraps rather than overflows; the timeline rejects what is then out of range. */
static int64_t trace_time(const struct image *image, int64_t spool_ns)
{
    return (int64_t)((uint64_t)spool_ns - (uint64_t)image->run->header.start_ns);
}

static uint32_t thread_of(struct image *image, uint32_t tid)
{
    return catalog_thread(image->run->catalog, image->process, tid);
}

/* False if the event is to be counted instead. */
static bool admit(struct image *image, int64_t start_ns, int64_t end_ns)
{
    struct spool_run *run = image->run;
    image->alive_ns = max_ns(image->alive_ns, end_ns);
    if (!run->discarding)
        return true;
    run->discarded_from_ns = run->discarded++ ? min_ns(run->discarded_from_ns, start_ns) : start_ns;
    run->discarded_to_ns = max_ns(run->discarded_to_ns, end_ns);
    return false;
}

static void emit_range(struct image *image, const struct range *range)
{
    if (admit(image, range->start_ns, range->end_ns))
        image->run->sink->range(image->run->sink, range);
}

/* The driver reuses handles, so each creation gets a key of its own. */
static uint32_t event_key(struct image *image, uint64_t handle, bool is_new)
{
    uint32_t key = is_new ? NONE : map_get(&image->events, handle);
    if (key == NONE)
        map_put(&image->events, handle, key = image->event_count++ % NONE);
    return key;
}

static uint64_t *allocation_size(struct image *image, uint64_t address)
{
    uint32_t index = map_get(&image->allocations, address);
    if (index == NONE) {
        map_put(&image->allocations, address, index = image->allocation_sizes.count);
        array_push(&image->allocation_sizes, 0);
    }
    return &image->allocation_sizes.items[index];
}

static struct call_detail detail_of(struct image *image, const struct spool_call *from,
                                    const struct call *call)
{
    struct call_detail detail = call_detail_for(image->process, call->correlation);
    detail.site = image_site(image, from);
    detail.stream = image_named_stream(image, from);
    detail.bytes = from->bytes;
    if (from->flags & SPOOL_CALL_ON_CONTEXT)
        detail.lane = map_get(&image->lanes, from->context);

    if (from->handle_kind == SPOOL_HANDLE_KERNEL) {
        if (image->state == SPOOL_RECORDING && !(call->flags & CALL_FAILED))
            image_expect_kernel(image, (struct launch){call->end_ns, call->correlation,
                                                       map_get(&image->names, from->handle),
                                                       detail.stream, from->tid});
        detail.stream = NONE; /* the kernel says so itself */
    } else if (from->handle_kind == SPOOL_HANDLE_EVENT) {
        detail.event = event_key(image, from->handle, false);
    } else if (from->handle_kind == SPOOL_HANDLE_NEW_EVENT) {
        event_key(image, from->handle, true);
    } else if (from->handle_kind == SPOOL_HANDLE_ALLOCATED) {
        *allocation_size(image, from->handle) = from->bytes;
    } else if (from->handle_kind == SPOOL_HANDLE_FREED) {
        detail.bytes = *allocation_size(image, from->handle);
    }
    return detail;
}

void image_emit_call(struct image *image, const struct spool_call *from, uint8_t flags)
{
    struct call call = {
        .start_ns = trace_time(image, from->start_ns),
        .end_ns = flags & CALL_UNFINISHED ? image->alive_ns : trace_time(image, from->end_ns),
        .name = map_get(&image->names, from->name),
        .thread = thread_of(image, from->tid),
        .correlation = from->correlation ? from->correlation : INIT_CORRELATION,
        .flags = flags | (from->flags & SPOOL_CALL_DRIVER ? CALL_DRIVER : 0) |
                 (from->flags & SPOOL_CALL_FAILED ? CALL_FAILED : 0) |
                 (from->flags & SPOOL_CALL_PER_THREAD ? CALL_PER_THREAD : 0),
    };
    struct call_detail detail = detail_of(image, from, &call);
    if (from->flags & SPOOL_CALL_WAITED && !(call.flags & CALL_FAILED)) {
        image->waited_ns = max_ns(image->waited_ns, call.end_ns);
        image_work_ended(image, detail.stream, detail.lane, call.correlation, call.end_ns);
    }
    image->delivered = true;
    if (!admit(image, call.start_ns, call.end_ns))
        return;
    struct sink *sink = image->run->sink;
    sink->call(sink, &call);
    if ((detail.site & detail.stream & detail.lane & detail.event) != NONE || detail.bytes)
        sink->detail(sink, &detail);
}

static void take_call(struct image *image, const void *record)
{
    const struct spool_call *call = record;
    for (size_t i = 0; i < image->open_calls.count; i++) {
        struct spool_call *open = &image->open_calls.items[i];
        if (open->start_ns == call->start_ns && open->tid == call->tid)
            *open = image->open_calls.items[--image->open_calls.count];
    }
    image_emit_call(image, call, 0);
}

static void take_open_call(struct image *image, const void *record)
{
    array_push(&image->open_calls, *(const struct spool_call *)record);
}

static bool convert_op(struct image *image, const struct spool_op *from, struct op *op)
{
    static const uint8_t kinds[SPOOL_OP_KINDS] = {
        OP_KERNEL, OP_H2D,    OP_D2H,         OP_D2D,         OP_PEER,
        OP_H2H,    OP_MEMSET, OP_MIGRATE_H2D, OP_MIGRATE_D2H, OP_MIGRATE_PEER};
    static const uint8_t memories[SPOOL_MEMORY_KINDS] = {MEMORY_UNKNOWN, MEMORY_PAGEABLE,
                                                         MEMORY_PINNED,  MEMORY_DEVICE,
                                                         MEMORY_ARRAY,   MEMORY_MANAGED};
    if (from->kind >= SPOOL_OP_KINDS || from->src_memory >= SPOOL_MEMORY_KINDS ||
        from->dst_memory >= SPOOL_MEMORY_KINDS)
        return false;
    *op = (struct op){
        .start_ns = trace_time(image, from->start_ns),
        .end_ns = trace_time(image, from->end_ns),
        .bytes = from->copy.bytes,
        .stream = image_op_stream(image, from),
        .correlation = from->correlation,
        .kind = kinds[from->kind],
        .flags = (from->flags & SPOOL_OP_IN_GRAPH ? OP_IN_GRAPH : 0) |
                 (from->flags & SPOOL_OP_PREFETCH ? OP_PREFETCH : 0),
        .src_memory = memories[from->src_memory],
        .dst_memory = memories[from->dst_memory],
        .channel = from->channel ? (from->channel - 1) % NO_CHANNEL : NO_CHANNEL,
        .src_gpu = NO_PEER,
        .dst_gpu = NO_PEER,
    };
    if (op->kind == OP_KERNEL) {
        const uint32_t *grid = from->kernel.grid, *block = from->kernel.block;
        struct shape shape = {{grid[0], grid[1], grid[2]},
                              {block[0], block[1], block[2]},
                              from->kernel.shared_bytes,
                              from->kernel.registers};
        op->name = map_get(&image->names, from->name);
        op->shape = catalog_shape(image->run->catalog, &shape);
    } else if (op_kind_is_peer(op->kind)) {
        op->src_gpu = op_peer(map_get(&image->gpus, from->copy.src_ordinal));
        op->dst_gpu = op_peer(map_get(&image->gpus, from->copy.dst_ordinal));
    }
    return op->stream != NONE;
}

void image_emit_op(struct image *image, const struct op *op)
{
    struct spool_run *run = image->run;
    while (run->stream_ends.count <= op->stream)
        array_push(&run->stream_ends, 0);
    run->stream_ends.items[op->stream] = max_ns(run->stream_ends.items[op->stream], op->end_ns);
    image->delivered = true;
    if (admit(image, op->start_ns, op->end_ns))
        run->sink->op(run->sink, op);
}

void image_take_op(struct image *image, const struct spool_op *from)
{
    struct op op;
    if (!convert_op(image, from, &op)) {
        image->unusable++;
    } else if (from->flags & SPOOL_OP_UNFINISHED) {
        array_push(&image->unfinished_ops, op);
    } else {
        if (op.kind == OP_KERNEL && !(op.flags & OP_IN_GRAPH))
            image_kernel_arrived(image, op.correlation);
        image_work_ended(image, op.stream, NONE, op.correlation, op.start_ns);
        map_put(&image->run->busy_gpus, catalog_lane_of(image->run->catalog, op.stream)->gpu, 1);
        image_emit_op(image, &op);
    }
}

static void take_op(struct image *image, const void *record)
{
    image_take_op(image, record);
}

static void take_early_op(struct image *image, const void *record)
{
    array_push(&image->early_ops, *(const struct spool_op *)record);
}

static void take_delivery(struct image *image, const void *record)
{
    const struct spool_event *delivery = record;
    array_keep(op, &image->early_ops, op->buffer != delivery->value);
}

/* NOLINTBEGIN(readability-function-size,clang-analyzer-*): uthash's macros */
static void take_range_begin(struct image *image, const void *record)
{
    const struct spool_range *begin = record;
    struct open_range *open = memory_zeroed(1, sizeof *open);
    open->id = begin->id;
    open->range = (struct range){.start_ns = trace_time(image, begin->time_ns),
                                 .name = catalog_name(image->run->catalog, begin->text),
                                 .thread = thread_of(image, begin->tid),
                                 .kind = RANGE_USER};
    HASH_ADD(hh, image->open_ranges, id, sizeof open->id, open);
}

/* A range that outlasts the recording ends with it. */
void image_close_range(struct image *image, struct open_range *open, int64_t end_ns)
{
    bool stopped = image->was_recording && image->state != SPOOL_RECORDING;
    open->range.end_ns =
        max_ns(open->range.start_ns, stopped ? min_ns(end_ns, image->stopped_ns) : end_ns);
    emit_range(image, &open->range);
    HASH_DEL(image->open_ranges, open);
    free(open);
}

static void take_range_end(struct image *image, const void *record)
{
    const struct spool_range *end = record;
    struct open_range *open;
    HASH_FIND(hh, image->open_ranges, &end->id, sizeof end->id, open);
    if (open)
        image_close_range(image, open, trace_time(image, end->time_ns));
}
/* NOLINTEND(readability-function-size,clang-analyzer-*) */

static void take_overhead(struct image *image, const void *record)
{
    static const enum range_kind kinds[SPOOL_OVERHEAD_KINDS] = {RANGE_TRACING, RANGE_MODULE_LOAD,
                                                                RANGE_JIT, RANGE_QUEUE_FULL};
    const struct spool_overhead *overhead = record;
    /* What CUPTI does on a thread of its own holds nothing up. */
    bool is_own_thread = overhead->kind == SPOOL_TRACING && overhead->tid &&
                         map_get(&image->tids, overhead->tid) == NONE;
    if (overhead->kind < SPOOL_OVERHEAD_KINDS && !is_own_thread)
        emit_range(image, &(struct range){trace_time(image, overhead->start_ns),
                                          trace_time(image, overhead->end_ns),
                                          map_get(&image->names, overhead->name),
                                          thread_of(image, overhead->tid), kinds[overhead->kind]});
}

static void take_tick(struct image *image, const void *record)
{
    int64_t now_ns = trace_time(image, ((const struct spool_event *)record)->time_ns);
    image->alive_ns = max_ns(image->alive_ns, now_ns);
    image->open_calls.count = 0;
    image->used_cuda = true;
}

static void take_flush(struct image *image, const void *record)
{
    int64_t flushed_ns = trace_time(image, ((const struct spool_event *)record)->time_ns);
    image->flushed_ns = max_ns(image->flushed_ns, flushed_ns);
    image->was_forced |= image->unfinished_ops.count > 0;
}

/* A pause between two recorded spans must not read as an idle GPU. */
static void note_pause(struct image *image, int64_t end_ns)
{
    struct catalog *catalog = image->run->catalog;
    if (!image->was_recording)
        return;
    struct note *note = catalog_note(catalog, NOTE_INFO, image->process, 0, "recording was paused");
    note->start_ns = image->state_since_ns;
    note->end_ns = end_ns;
    emit_range(image, &(struct range){image->state_since_ns, end_ns, note->text,
                                      thread_of(image, image->header.pid), RANGE_TRACING});
}

static void take_state(struct image *image, const void *record)
{
    const struct spool_event *event = record;
    int64_t now_ns = trace_time(image, event->time_ns);
    if (event->value >= SPOOL_STATES)
        return;
    if (event->value == SPOOL_RECORDING && image->state == SPOOL_PAUSED)
        note_pause(image, now_ns);
    if (event->value == SPOOL_PAUSED && !image->was_recording)
        image->run->catalog->lacks |= LACKS_STARTUP;
    image->was_recording |= event->value == SPOOL_RECORDING;
    image->alive_ns = max_ns(image->alive_ns, now_ns);
    /* How it ends does not undo having yielded or failed. */
    if (event->value >= SPOOL_EXITED) {
        image->ending = event->value;
        return;
    }
    image->ending = SPOOL_NO_CUDA;
    if (image->state == SPOOL_RECORDING)
        image->stopped_ns = now_ns;
    if (image->state != event->value)
        image->state_since_ns = now_ns;
    image->state = event->value;
}

static void take_note(struct image *image, const void *record)
{
    const struct spool_note *note = record;
    struct catalog *catalog = image->run->catalog;
    if (note->kind == SPOOL_NOTE_NO_MIGRATIONS) {
        catalog->lacks |= LACKS_MIGRATIONS;
    } else if (note->kind == SPOOL_NOTE_NO_GPU) {
        image->found_no_gpu = true;
        image->run->gpuless = image->process;
    } else {
        catalog_note(catalog, note->kind == SPOOL_NOTE_INFO ? NOTE_INFO : NOTE_LOST, image->process,
                     note->count, note->text);
    }
    image->explained |= note->kind == SPOOL_NOTE_FAILURE;
}

void image_take(struct image *image, const struct spool_head *record)
{
    static const struct {
        void (*take)(struct image *image, const void *record);
        size_t size_bytes;
        bool has_text;
    } types[] = {
        [SPOOL_TEXT] = {image_take_text, sizeof(struct spool_text), true},
        [SPOOL_MODULE] = {image_take_module, sizeof(struct spool_module), true},
        [SPOOL_STACK] = {image_take_stack, sizeof(struct spool_stack), false},
        [SPOOL_DEVICE] = {image_take_device, sizeof(struct spool_device), false},
        [SPOOL_CONTEXT] = {image_take_context, sizeof(struct spool_context), false},
        [SPOOL_STREAM] = {image_take_stream, sizeof(struct spool_stream), false},
        [SPOOL_THREAD_NAME] = {image_take_thread_name, sizeof(struct spool_text), true},
        [SPOOL_STREAM_NAME] = {image_take_stream_name, sizeof(struct spool_text), true},
        [SPOOL_CALL] = {take_call, sizeof(struct spool_call), false},
        [SPOOL_OPEN_CALL] = {take_open_call, sizeof(struct spool_call), false},
        [SPOOL_OP] = {take_op, sizeof(struct spool_op), false},
        [SPOOL_EARLY_OP] = {take_early_op, sizeof(struct spool_op), false},
        [SPOOL_DELIVERED] = {take_delivery, sizeof(struct spool_event), false},
        [SPOOL_RANGE_BEGIN] = {take_range_begin, sizeof(struct spool_range), true},
        [SPOOL_RANGE_END] = {take_range_end, sizeof(struct spool_range), false},
        [SPOOL_OVERHEAD] = {take_overhead, sizeof(struct spool_overhead), false},
        [SPOOL_TICK] = {take_tick, sizeof(struct spool_event), false},
        [SPOOL_FLUSHED] = {take_flush, sizeof(struct spool_event), false},
        [SPOOL_STATE] = {take_state, sizeof(struct spool_event), false},
        [SPOOL_NOTE] = {take_note, sizeof(struct spool_note), true},
    };
    if (record->type >= COUNT_OF(types) || !types[record->type].take)
        return;
    size_t size_bytes = record->words * (size_t)SPOOL_WORD;
    bool has_text = types[record->type].has_text;
    if (size_bytes < types[record->type].size_bytes + has_text ||
        (has_text && ((const char *)record)[size_bytes - 1] != '\0'))
        image->unusable++;
    else
        types[record->type].take(image, record);
}
