/* Reads a trace of the PyTorch profiler. A file holds one process. Its events and its top-level
 * keys come in any order, so whatever needs both is settled at the end. */
#include <string.h>

#include "formats/foreign.h"
#include "formats/json_events.h"

/* Microseconds since 1970, rather than since a base that may be missing: after 2001. */
#define UNIX_TIMES_FROM_NS INT64_C(1000000000000000000)
/* A call this long, among the first of a process, created the context. */
#define CONTEXT_CALL_NS 50000000

enum {
    PROCESS = 0
};

struct wait {
    uint32_t correlation, device, context, stream, awaited_stream, awaited_record;
};

struct label {
    int64_t pid, tid; /* tid is NO_NUMBER for a process */
    uint32_t name;
};

struct kineto {
    struct sink *sink;
    struct functions functions;
    ARRAY(struct wait) waits;
    ARRAY(struct label) labels;
    ARRAY(struct gpu) devices;
    int64_t pid;
    int64_t unix_votes; /* events with Unix times, less those without */
    bool has_several_pids, saw_startup;
};

static int64_t number_or(const struct json_object *object, enum json_field field, int64_t otherwise)
{
    return object->numbers[field] == NO_NUMBER ? otherwise : object->numbers[field];
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Both 0, which the timeline counts, if they are missing or overflow. */
static struct span times_of(struct kineto *kineto, const struct json_object *event)
{
    struct span times = {event->numbers[JSON_TIME], 0};
    if (times.start_ns == NO_NUMBER || event->numbers[JSON_DURATION] == NO_NUMBER ||
        __builtin_add_overflow(times.start_ns, event->numbers[JSON_DURATION], &times.end_ns))
        return (struct span){0, 0};
    kineto->unix_votes += times.start_ns >= UNIX_TIMES_FROM_NS ? 1 : -1;
    return times;
}

static uint32_t thread_of(const struct kineto *kineto, const struct json_object *event)
{
    return catalog_thread(kineto->sink->catalog, PROCESS, number_or(event, JSON_TID, 0));
}

static uint32_t gpu_of(const struct kineto *kineto, int64_t device)
{
    return catalog_gpu(kineto->sink->catalog, NONE, NONE, (int32_t)device);
}

static uint32_t lane_of(const struct kineto *kineto, uint32_t device, uint32_t context)
{
    return catalog_lane(kineto->sink->catalog, PROCESS, gpu_of(kineto, device), context);
}

static struct op op_of(struct kineto *kineto, enum op_kind kind, const struct json_object *event)
{
    struct span times = times_of(kineto, event);
    uint32_t lane = lane_of(kineto, number_or(event, JSON_DEVICE, number_or(event, JSON_PID, 0)),
                            number_or(event, JSON_CONTEXT, 0));
    uint32_t stream = catalog_stream(kineto->sink->catalog, lane,
                                     number_or(event, JSON_STREAM, number_or(event, JSON_TID, 0)));
    struct op op = foreign_op(kind, times.start_ns, times.end_ns, stream,
                              number_or(event, JSON_CORRELATION, 0));
    op.bytes = max_ns(event->numbers[JSON_BYTES], 0);
    return op;
}

static void read_kernel(struct kineto *kineto, const struct json_object *event)
{
    struct op op = op_of(kineto, OP_KERNEL, event);
    struct shape shape = {.shared_bytes = number_or(event, JSON_SHARED_BYTES, 0),
                          .registers = number_or(event, JSON_REGISTERS, 0)};
    for (int i = 0; i < 3; i++) {
        shape.grid[i] = number_or(event, JSON_GRID + i, 0);
        shape.block[i] = number_or(event, JSON_BLOCK + i, 0);
    }
    op.name = catalog_name(kineto->sink->catalog, json_text(event, JSON_NAME));
    op.shape = catalog_shape(kineto->sink->catalog, &shape);
    kineto->sink->op(kineto->sink, &op);
}

/* From the word that follows `before` in "Memcpy HtoD (Pageable -> Device)". */
static enum memory_kind memory_kind_in(const char *name, const char *before)
{
    static const char *const words[] = {[MEMORY_PAGEABLE] = "Pageable",
                                        [MEMORY_PINNED] = "Pinned",
                                        [MEMORY_DEVICE] = "Device",
                                        [MEMORY_ARRAY] = "Array",
                                        [MEMORY_MANAGED] = "Managed"};
    const char *at = strstr(name, before);
    for (enum memory_kind kind = MEMORY_PAGEABLE; at && kind < MEMORY_KIND_COUNT; kind++)
        if (starts_with(at + strlen(before), words[kind]))
            return kind;
    return MEMORY_UNKNOWN;
}

static enum op_kind copy_kind_in(const char *name)
{
    /* In CUPTI's order, from 1. */
    static const char *const words[] = {"HtoD", "DtoH", "HtoA", "AtoH", "AtoA",
                                        "AtoD", "DtoA", "DtoD", "HtoH", "PtoP"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(name, words[i]))
            return foreign_copy_kind((int64_t)i + 1);
    return OP_KIND_COUNT;
}

static void read_copy(struct kineto *kineto, const struct json_object *event)
{
    struct catalog *catalog = kineto->sink->catalog;
    const char *name = json_text(event, JSON_NAME);
    enum op_kind kind = copy_kind_in(name);
    if (kind == OP_KIND_COUNT) {
        foreign_skip_copy(catalog);
        return;
    }
    struct op op = op_of(kineto, kind, event);
    op.src_memory = memory_kind_in(name, "(");
    op.dst_memory = memory_kind_in(name, "-> ");
    if (kind == OP_PEER && event->numbers[JSON_FROM_DEVICE] >= 0 &&
        event->numbers[JSON_TO_DEVICE] >= 0) {
        op.src_gpu = op_peer(gpu_of(kineto, event->numbers[JSON_FROM_DEVICE]));
        op.dst_gpu = op_peer(gpu_of(kineto, event->numbers[JSON_TO_DEVICE]));
    }
    if (event->numbers[JSON_BYTES] == NO_NUMBER)
        catalog->lacks |= LACKS_COPY_SIZES;
    if ((kind == OP_H2D || kind == OP_D2H) && op_host_memory(&op) == MEMORY_UNKNOWN)
        catalog->lacks |= LACKS_MEMORY_KINDS;
    kineto->sink->op(kineto->sink, &op);
}

static void read_memset(struct kineto *kineto, const struct json_object *event)
{
    struct op op = op_of(kineto, OP_MEMSET, event);
    op.dst_memory = memory_kind_in(json_text(event, JSON_NAME), "(");
    kineto->sink->op(kineto->sink, &op);
}

/* Kineto numbers calls from when it starts, so low ids alone do not show the program's start. */
static bool creates_context(const struct call *call, enum call_kind kind)
{
    bool may_wait = kind >= CALL_LAUNCH && kind <= CALL_QUERY;
    return kind == CALL_INIT || (!may_wait && call->correlation < 100 &&
                                 span_is_timed((struct span){call->start_ns, call->end_ns}) &&
                                 call->end_ns - call->start_ns >= CONTEXT_CALL_NS);
}

static void read_call(struct kineto *kineto, const struct json_object *event)
{
    struct catalog *catalog = kineto->sink->catalog;
    uint32_t key = catalog_name(catalog, json_text(event, JSON_NAME));
    const struct function *function = functions_find(&kineto->functions, key);
    if (!function)
        function = functions_add(&kineto->functions, catalog, key, catalog_text(catalog, key));
    struct span times = times_of(kineto, event);
    const struct call call = {times.start_ns,
                              times.end_ns,
                              function->name,
                              thread_of(kineto, event),
                              number_or(event, JSON_CORRELATION, 0),
                              function->flags,
                              0};
    int64_t pid = event->numbers[JSON_PID];
    kineto->has_several_pids |= pid > 0 && kineto->pid > 0 && pid != kineto->pid;
    kineto->pid = max_ns(kineto->pid, pid);
    kineto->saw_startup |= creates_context(&call, function->kind);
    kineto->sink->call(kineto->sink, &call);
}

static void emit_range(struct kineto *kineto, const struct json_object *event, enum range_kind kind)
{
    struct span times = times_of(kineto, event);
    uint32_t name = catalog_name(kineto->sink->catalog, json_text(event, JSON_NAME));
    kineto->sink->range(kineto->sink, &(struct range){times.start_ns, times.end_ns, name,
                                                      thread_of(kineto, event), kind});
}

static void read_annotation(struct kineto *kineto, const struct json_object *event)
{
    emit_range(kineto, event, RANGE_USER);
}

/* Early versions file PyTorch's own annotations under operators. */
static void read_operator(struct kineto *kineto, const struct json_object *event)
{
    const char *name = json_text(event, JSON_NAME);
    bool is_annotation = starts_with(name, "ProfilerStep#") ||
                         starts_with(name, "enumerate(DataLoader)") ||
                         starts_with(name, "Optimizer.");
    emit_range(kineto, event, is_annotation ? RANGE_USER : RANGE_OPERATOR);
}

static void read_overhead(struct kineto *kineto, const struct json_object *event)
{
    enum range_kind kind;
    if (foreign_overhead_kind(json_text(event, JSON_NAME), &kind))
        emit_range(kineto, event, kind);
}

/* "No stream" and "no record" are -1, which becomes NONE. */
static void read_wait(struct kineto *kineto, const struct json_object *event)
{
    array_push(&kineto->waits,
               (struct wait){number_or(event, JSON_CORRELATION, 0),
                             number_or(event, JSON_DEVICE, 0), number_or(event, JSON_CONTEXT, 0),
                             number_or(event, JSON_STREAM, NONE),
                             number_or(event, JSON_AWAITED_STREAM, NONE),
                             number_or(event, JSON_AWAITED_RECORD, NONE)});
    if (strstr(json_text(event, JSON_NAME), "Event") &&
        array_last(&kineto->waits)->awaited_record == NONE)
        array_last(&kineto->waits)->context = NONE; /* not a wait for the whole context */
}

static void read_label(struct kineto *kineto, const struct json_object *event)
{
    bool is_thread = strcmp(json_text(event, JSON_NAME), "thread_name") == 0;
    if (!is_thread && strcmp(json_text(event, JSON_NAME), "process_name") != 0)
        return;
    uint32_t name = catalog_name(kineto->sink->catalog, json_text(event, JSON_LABEL));
    array_push(&kineto->labels,
               (struct label){event->numbers[JSON_PID],
                              is_thread ? number_or(event, JSON_TID, 0) : NO_NUMBER, name});
}

static void read_event(void *context, const struct json_object *event)
{
    static const struct {
        const char *name;
        void (*read)(struct kineto *kineto, const struct json_object *event);
    } categories[] = {
        {"cpu_op", read_operator},
        {"cuda_runtime", read_call},
        {"kernel", read_kernel},
        {"cuda_driver", read_call},
        {"gpu_memcpy", read_copy},
        {"gpu_memset", read_memset},
        {"user_annotation", read_annotation},
        {"cuda_sync", read_wait},
        {"overhead", read_overhead},
        {"Operator", read_operator},
        {"Runtime", read_call},
        {"Kernel", read_kernel},
        {"Memcpy", read_copy},
        {"Memset", read_memset},
    };
    char phase = *json_text(event, JSON_PHASE);
    if (phase == 'M')
        read_label(context, event);
    for (size_t i = 0; phase == 'X' && i < COUNT_OF(categories); i++)
        if (strcmp(json_text(event, JSON_CATEGORY), categories[i].name) == 0) {
            categories[i].read(context, event);
            return;
        }
}

static void read_device(void *context, const struct json_object *device)
{
    struct kineto *kineto = context;
    array_push(
        &kineto->devices,
        (struct gpu){.id = (int32_t)number_or(device, JSON_DEVICE, -1),
                     .name = catalog_name(kineto->sink->catalog, json_text(device, JSON_NAME)),
                     .bus_id = NONE,
                     /* AMD GPUs have architecture numbers of their own. */
                     .pcie_max_generation =
                         strstr(json_text(device, JSON_NAME), "AMD")
                             ? 0
                             : gpu_pcie_generation(number_or(device, JSON_COMPUTE_MAJOR, 0)),
                     .sm_count = number_or(device, JSON_SM_COUNT, 0),
                     .threads_per_sm = number_or(device, JSON_THREADS_PER_SM, 0),
                     .memory_bytes = number_or(device, JSON_BYTES, 0)});
}

static void read_top(void *context, const struct json_object *top)
{
    struct kineto *kineto = context;
    struct catalog *catalog = kineto->sink->catalog;
    struct process *process = &catalog->processes.items[PROCESS];
    process->pid = kineto->pid;
    process->rank = (int32_t)max_ns(top->numbers[JSON_RANK], -1);
    if (*json_text(top, JSON_HOST))
        process->host = catalog_name(catalog, json_text(top, JSON_HOST));
    catalog->epoch_ns =
        kineto->unix_votes > 0 ? UNIX_EPOCH_NS : max_ns(top->numbers[JSON_BASE_TIME], 0);
    if (strstr(json_text(top, JSON_WARNING), "max GPU buffer"))
        catalog_note(catalog, NOTE_INCOMPLETE, NONE, 0,
                     "the profiler's GPU buffers filled up, and it stopped recording");
}

/* A stream's id is unique in its process, and a wait may name one of another context. */
static uint32_t named_stream(const struct kineto *kineto, const struct map *streams,
                             const struct wait *wait, uint32_t id)
{
    uint32_t stream = map_get(streams, id);
    if (id == NONE || stream != NONE || wait->context == NONE)
        return stream;
    return catalog_stream(kineto->sink->catalog, lane_of(kineto, wait->device, wait->context), id);
}

static int compare_waits(const void *a, const void *b)
{
    return COMPARE(((const struct wait *)a)->correlation, ((const struct wait *)b)->correlation);
}

static void emit_waits(struct kineto *kineto)
{
    struct sink *sink = kineto->sink;
    struct map streams = {0};
    for (uint32_t i = 0; i < sink->catalog->streams.count; i++)
        if (sink->catalog->streams.items[i].stream_id != NONE)
            map_put(&streams, sink->catalog->streams.items[i].stream_id, i);
    array_sort(&kineto->waits, compare_waits);
    array_each (wait, &kineto->waits) {
        struct call_detail detail = call_detail_for(PROCESS, wait->correlation);
        detail.stream = named_stream(kineto, &streams, wait, wait->stream);
        detail.event = wait->awaited_record; /* each record stands for an event of its own */
        if (wait->stream == NONE && detail.event == NONE && wait->context != NONE)
            detail.lane = lane_of(kineto, wait->device, wait->context);
        sink->detail(sink, &detail);
        if (detail.event == NONE)
            continue;
        struct call_detail record = call_detail_for(PROCESS, wait->awaited_record);
        record.stream = named_stream(kineto, &streams, wait, wait->awaited_stream);
        record.event = detail.event;
        sink->detail(sink, &record);
    }
    map_free(&streams);
}

static void apply_labels(const struct kineto *kineto)
{
    struct catalog *catalog = kineto->sink->catalog;
    struct map names = {0};
    array_each (label, &kineto->labels) {
        /* Of several for one thread, the same must win in whatever order they came. */
        uint32_t known = map_get(&names, label->tid);
        if (label->pid == kineto->pid &&
            strcmp(catalog_text(catalog, label->name), catalog_text(catalog, known)) > 0)
            map_put(&names, label->tid, label->name);
    }
    catalog->processes.items[PROCESS].name = map_get(&names, NO_NUMBER);
    array_each (thread, &catalog->threads)
        thread->name = map_get(&names, thread->tid);
    map_free(&names);
}

static void describe_gpus(const struct kineto *kineto)
{
    struct catalog *catalog = kineto->sink->catalog;
    struct map by_id = {0};
    for (uint32_t i = 0; i < kineto->devices.count; i++)
        map_put(&by_id, kineto->devices.items[i].id, i);
    array_each (gpu, &catalog->gpus) {
        uint32_t at = map_get(&by_id, gpu->id);
        gpu->host = catalog->processes.items[PROCESS].host;
        if (at != NONE)
            foreign_describe_gpu(gpu, &kineto->devices.items[at]);
    }
    map_free(&by_id);
    /* No flags are recorded, but CUPTI gives the first context's default stream the id 7. */
    array_each (stream, &catalog->streams)
        if (stream->stream_id == 7 && catalog->lanes.items[stream->lane].context_id == 1)
            stream->kind = STREAM_LEGACY;
}

static void finish(struct kineto *kineto, const struct json_outcome *outcome)
{
    struct catalog *catalog = kineto->sink->catalog;
    emit_waits(kineto);
    apply_labels(kineto);
    describe_gpus(kineto);
    bool knows_waits = kineto->waits.count > 0;
    catalog->lacks |= LACKS_MIGRATIONS | (kineto->saw_startup ? 0 : LACKS_STARTUP);
    foreign_say_lacks(catalog, &kineto->functions, knows_waits, knows_waits);
    if (outcome->damaged_events)
        catalog_note(catalog, NOTE_SKIPPED, NONE, outcome->damaged_events,
                     "they are not valid JSON");
    if (outcome->is_cut_off)
        catalog_note(catalog, NOTE_INCOMPLETE, NONE, 0, "the file is cut off");
}

static bool read_trace(struct source *source, struct sink *sink, struct error *err)
{
    struct kineto kineto = {.sink = sink};
    struct json_outcome outcome;
    sink->catalog->tool = catalog_name(sink->catalog, "PyTorch profiler");
    catalog_add_process(sink->catalog, NONE, 0);
    bool ok = json_events_read(
        source, &(struct json_handlers){&kineto, read_event, read_device, read_top}, &outcome, err);
    if (ok && sink->catalog->threads.count == 0 && sink->catalog->streams.count == 0) {
        source->is_foreign = !(outcome.has_events && outcome.is_cut_off);
        ok = error_set(err, "%s",
                       !source->is_foreign  ? "it is cut off before its first event"
                       : outcome.has_events ? "its events are not those of the PyTorch profiler"
                                            : "this JSON holds no traceEvents");
    }
    if (ok && kineto.has_several_pids)
        ok = error_set(err, "it merges several processes, whose GPU work cannot be told apart; put "
                            "the original files in a folder, and name that");
    finish(&kineto, &outcome);
    source->is_unordered = true;
    functions_free(&kineto.functions);
    array_free(&kineto.waits);
    array_free(&kineto.labels);
    array_free(&kineto.devices);
    return ok;
}

const struct reader kineto_reader = {json_events_recognize, read_trace};
