#include "formats/nsys_ids.h"

#include <string.h>

#include "base/pool.h"
#include "base/sort.h"
#include "base/text.h"
#include "formats/foreign.h"

struct string {
    int64_t id;
    const char *text;
    uint32_t name; /* NONE until it is used */
};

struct stream_facts {
    int32_t priority;
    enum stream_kind kind;
};

struct nsys_ids {
    struct catalog *catalog;
    uint32_t host;

    /* What the export describes: */
    ARRAY(struct string) strings; /* by id, each once */
    struct pool texts;
    ARRAY(struct gpu) gpus;
    ARRAY(struct stream_facts) stream_facts;
    struct map gpu_by_id, gpu_by_ordinal;
    struct map gpu_id_by_device;              /* by pid and device id */
    struct map device_by_context;             /* by pid and context id */
    struct map facts_by_stream, null_streams; /* by pid and stream id */
    struct map process_names, ranks;          /* by pid */
    struct map thread_names;                  /* string ids, by globalTid */

    /* What is in the catalog so far: */
    struct map processes;          /* by globalPid */
    struct map threads;            /* by globalTid */
    struct map devices, any_lanes; /* by process and device id */
    struct map lanes;              /* by process and context id */
    struct map streams;            /* by process and stream id */
    int64_t last_tid;
    uint32_t last_thread, last_lane, last_device;
};

static uint32_t pid_of(int64_t global_id)
{
    return (uint64_t)global_id >> 24 & 0xffffff;
}

static uint32_t optional_name(struct nsys_ids *ids, const char *text)
{
    return text && *text ? catalog_name(ids->catalog, text) : NONE;
}

static void put_known(struct map *map, uint64_t key, uint32_t value)
{
    if (value != NONE)
        map_put(map, key, value);
}

static void read_string(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    const char *text = row[1].text ? row[1].text : "";
    array_push(&ids->strings,
               (struct string){row[0].number, pool_copy(&ids->texts, text, strlen(text)), NONE});
}

/* These tables also hold the user's environment, which must not be copied. */
static void read_setting(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    if (row[0].text && strcmp(row[0].text, "Hostname") == 0)
        ids->host = optional_name(ids, row[1].text);
}

static void read_session_start(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    ids->catalog->epoch_ns = max_ns(row[0].number, 0);
}

static void read_export_setting(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    const char *name = row[0].text, *value = row[1].text;
    if (!name || !value)
        return;
    if (strcmp(name, "EXPORT_PRODUCT_VERSION") == 0) {
        char *tool = text_format("Nsight Systems %s", value);
        ids->catalog->tool = catalog_name(ids->catalog, tool);
        free(tool);
    } else if (strcmp(name, "EXPORT_CONFIG_TIME_SHIFT") == 0 && ids->catalog->epoch_ns) {
        /* What --ts-normalize and --ts-shift added to every time. */
        int64_t shift_ns = max_ns(strtoll(value, NULL, 10), ids->catalog->epoch_ns - INT64_MAX);
        ids->catalog->epoch_ns = max_ns(ids->catalog->epoch_ns - shift_ns, UNIX_EPOCH_NS);
    }
}

static void read_gpu(void *context, const union cell *row)
{
    enum {
        ID,
        ORDINAL,
        NAME,
        UUID,
        BUS,
        SMS,
        WARPS,
        WARP_SIZE,
        MEMORY,
        MAJOR
    };
    struct nsys_ids *ids = context;
    struct gpu gpu = {
        .name = optional_name(ids, row[NAME].text),
        .uuid = optional_name(ids, row[UUID].text),
        .bus_id = optional_name(ids, row[BUS].text),
        .pcie_max_generation = gpu_pcie_generation(row[MAJOR].number),
        .sm_count = cell_or(row[SMS], 0),
        .threads_per_sm = (uint32_t)cell_or(row[WARPS], 0) * (uint32_t)cell_or(row[WARP_SIZE], 32),
        .memory_bytes = cell_or(row[MEMORY], 0),
    };
    map_put(&ids->gpu_by_id, (uint32_t)row[ID].number, ids->gpus.count);
    /* GPUs that CUDA could not see repeat an ordinal. */
    uint32_t ordinal = row[ORDINAL].number;
    if (map_get(&ids->gpu_by_ordinal, ordinal) == NONE || ordinal == row[ID].number)
        map_put(&ids->gpu_by_ordinal, ordinal, ids->gpus.count);
    array_push(&ids->gpus, gpu);
}

static void read_device(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    put_known(&ids->gpu_id_by_device, map_key(row[0].number, row[1].number), row[2].number);
}

static void read_context(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    map_put(&ids->null_streams, map_key(row[0].number, row[1].number), 1);
    put_known(&ids->device_by_context, map_key(row[0].number, row[2].number), row[3].number);
}

static void read_stream(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    map_put(&ids->facts_by_stream, map_key(row[0].number, row[1].number), ids->stream_facts.count);
    array_push(&ids->stream_facts, (struct stream_facts){(int32_t)cell_or(row[2], 0),
                                                         foreign_stream_kind(row[3].number)});
}

static void read_process(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    put_known(&ids->process_names, (uint32_t)row[0].number, optional_name(ids, row[1].text));
}

static void read_rank(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    put_known(&ids->ranks, pid_of(row[0].number), row[1].number);
}

static void read_thread_name(void *context, const union cell *row)
{
    struct nsys_ids *ids = context;
    put_known(&ids->thread_names, row[0].number, row[1].number);
}

bool nsys_ids_read(struct database *database, struct catalog *catalog, struct nsys_ids **out,
                   struct error *err)
{
    static const struct scan scans[] = {
        {"StringIds", "id! $value!", read_string},
        {"TARGET_INFO_SYSTEM_ENV", "$name $value", read_setting},
        {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs", read_session_start},
        {"META_DATA_EXPORT", "$name $value", read_export_setting},
        {"EXPORT_META_DATA", "$name $value", read_export_setting},
        {"TARGET_INFO_GPU",
         "id cuDevice $name $uuid $busLocation smCount maxWarpsPerSm threadsPerWarp totalMemory "
         "computeMajor",
         read_gpu},
        {"TARGET_INFO_CUDA_DEVICE", "pid cudaId gpuId", read_device},
        {"TARGET_INFO_CUDA_CONTEXT_INFO", "processId nullStreamId contextId deviceId",
         read_context},
        {"TARGET_INFO_CUDA_NULL_STREAM", "processId streamId contextId deviceId", read_context},
        {"TARGET_INFO_CUDA_STREAM", "processId streamId priority flag", read_stream},
        {"PROCESSES", "pid $name", read_process},
        {"MPI_RANKS", "globalTid rank", read_rank},
        {"ThreadNames", "globalTid nameId", read_thread_name},
    };
    struct nsys_ids *ids = *out = memory_zeroed(1, sizeof *ids);
    ids->catalog = catalog;
    ids->host = ids->last_thread = ids->last_lane = NONE;
    catalog->tool = catalog_name(catalog, "Nsight Systems");
    bool ok = database_scan_all(database, scans, COUNT_OF(scans), ids, err);
    array_sort_by_key(&ids->strings, NULL);
    const struct string *strings = ids->strings.items;
    array_keep(string, &ids->strings, string == strings || string[-1].id != string->id);
    return ok;
}

void nsys_ids_free(struct nsys_ids *ids)
{
    struct map *maps[] = {&ids->gpu_by_id,       &ids->gpu_by_ordinal,    &ids->gpu_id_by_device,
                          &ids->facts_by_stream, &ids->null_streams,      &ids->process_names,
                          &ids->ranks,           &ids->thread_names,      &ids->processes,
                          &ids->threads,         &ids->devices,           &ids->any_lanes,
                          &ids->lanes,           &ids->device_by_context, &ids->streams};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    pool_free(&ids->texts);
    array_free(&ids->strings);
    array_free(&ids->gpus);
    array_free(&ids->stream_facts);
    free(ids);
}

/* NULL if there is none. Ids have few gaps, and a string can lie only that far from its place. */
static struct string *find_string(const struct nsys_ids *ids, int64_t id)
{
    struct string *strings = ids->strings.items;
    size_t count = ids->strings.count, at;
    if (!count || id < strings[0].id || id > strings[count - 1].id)
        return NULL;
    uint64_t below = (uint64_t)id - (uint64_t)strings[0].id;
    uint64_t above = (uint64_t)strings[count - 1].id - (uint64_t)id;
    size_t first = above < count ? count - 1 - above : 0, last = below < count ? below : count - 1;
    SEARCH_FIRST(at, last - first, strings[first + at].id < id);
    return strings[first + at].id == id ? &strings[first + at] : NULL;
}

const char *nsys_text(const struct nsys_ids *ids, int64_t string_id)
{
    const struct string *string = find_string(ids, string_id);
    return string ? string->text : "";
}

uint32_t nsys_name(struct nsys_ids *ids, int64_t string_id)
{
    struct string *string = find_string(ids, string_id);
    if (!string)
        return NONE;
    if (string->name == NONE)
        string->name = catalog_name(ids->catalog, string->text);
    return string->name;
}

bool nsys_has_process(const struct nsys_ids *ids, int64_t global_id)
{
    return map_get(&ids->processes, (uint64_t)global_id >> 24) != NONE;
}

uint32_t nsys_process(struct nsys_ids *ids, int64_t global_id)
{
    uint32_t process = map_get(&ids->processes, (uint64_t)global_id >> 24);
    if (process != NONE)
        return process;
    process = catalog_add_process(ids->catalog, ids->host, pid_of(global_id));
    ids->catalog->processes.items[process].name = map_get(&ids->process_names, pid_of(global_id));
    ids->catalog->processes.items[process].rank = (int32_t)map_get(&ids->ranks, pid_of(global_id));
    map_put(&ids->processes, (uint64_t)global_id >> 24, process);
    return process;
}

uint32_t nsys_thread(struct nsys_ids *ids, int64_t global_tid)
{
    if (ids->last_thread != NONE && ids->last_tid == global_tid)
        return ids->last_thread;
    uint32_t thread = map_get(&ids->threads, global_tid);
    if (thread == NONE) {
        thread = catalog_thread(ids->catalog, nsys_process(ids, global_tid), global_tid & 0xffffff);
        ids->catalog->threads.items[thread].name =
            nsys_name(ids, map_get(&ids->thread_names, global_tid));
        map_put(&ids->threads, global_tid, thread);
    }
    ids->last_tid = global_tid;
    return ids->last_thread = thread;
}

/* NULL if the export does not describe the device. */
static const struct gpu *described_gpu(const struct nsys_ids *ids, uint32_t pid, uint32_t device_id)
{
    uint32_t id = map_get(&ids->gpu_id_by_device, map_key(pid, device_id));
    uint32_t at = id == NONE ? map_get(&ids->gpu_by_ordinal, device_id) : NONE;
    if (at == NONE)
        at = map_get(&ids->gpu_by_id, id == NONE ? device_id : id);
    return at == NONE ? NULL : &ids->gpus.items[at];
}

uint32_t nsys_gpu(struct nsys_ids *ids, uint32_t process, uint32_t device_id)
{
    struct catalog *catalog = ids->catalog;
    uint32_t index = map_get(&ids->devices, map_key(process, device_id));
    if (index != NONE)
        return index;
    const struct gpu *described =
        described_gpu(ids, catalog->processes.items[process].pid, device_id);
    size_t count = catalog->gpus.count;
    index = catalog_gpu(catalog, ids->host, described ? described->uuid : NONE, (int32_t)device_id);
    struct gpu *gpu = &catalog->gpus.items[index];
    if (described) {
        foreign_describe_gpu(gpu, described);
    } else if (index < count) {
        catalog_note(catalog, NOTE_INFO, NONE, 0,
                     "the trace does not identify its GPUs, so processes that use the same device "
                     "number are taken to share one");
    }
    map_put(&ids->devices, map_key(process, device_id), index);
    return index;
}

uint32_t nsys_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id, uint32_t context_id)
{
    struct catalog *catalog = ids->catalog;
    if (ids->last_lane != NONE && ids->last_device == device_id &&
        catalog->lanes.items[ids->last_lane].process == process &&
        catalog->lanes.items[ids->last_lane].context_id == context_id)
        return ids->last_lane;
    size_t count = catalog->lanes.count;
    ids->last_lane = catalog_lane(catalog, process, nsys_gpu(ids, process, device_id), context_id);
    ids->last_device = device_id;
    if (ids->last_lane == count && map_get(&ids->any_lanes, map_key(process, device_id)) == NONE)
        map_put(&ids->any_lanes, map_key(process, device_id), ids->last_lane);
    if (ids->last_lane == count)
        map_put(&ids->lanes, map_key(process, context_id), ids->last_lane);
    return ids->last_lane;
}

uint32_t nsys_named_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id,
                         uint32_t context_id)
{
    uint32_t lane = map_get(&ids->lanes, map_key(process, context_id));
    if (lane != NONE)
        return lane;
    uint32_t pid = ids->catalog->processes.items[process].pid;
    uint32_t described = map_get(&ids->device_by_context, map_key(pid, context_id));
    return nsys_lane(ids, process, described != NONE ? described : device_id, context_id);
}

uint32_t nsys_any_lane(struct nsys_ids *ids, uint32_t process, uint32_t device_id)
{
    uint32_t lane = map_get(&ids->any_lanes, map_key(process, device_id));
    return lane != NONE ? lane : nsys_lane(ids, process, device_id, 0);
}

uint32_t nsys_stream(struct nsys_ids *ids, uint32_t lane, uint32_t stream_id)
{
    struct catalog *catalog = ids->catalog;
    size_t count = catalog->streams.count;
    uint32_t index = catalog_stream(catalog, lane, stream_id);
    if (index < count || stream_id == NONE)
        return index;
    uint32_t process = catalog->lanes.items[lane].process;
    uint64_t key = map_key(catalog->processes.items[process].pid, stream_id);
    struct stream *stream = &catalog->streams.items[index];
    uint32_t facts = map_get(&ids->facts_by_stream, key);
    if (facts != NONE) {
        stream->priority = ids->stream_facts.items[facts].priority;
        stream->kind = ids->stream_facts.items[facts].kind;
    }
    if (map_get(&ids->null_streams, key) != NONE)
        stream->kind = STREAM_LEGACY;
    if (map_get(&ids->streams, map_key(process, stream_id)) == NONE)
        map_put(&ids->streams, map_key(process, stream_id), index);
    return index;
}

uint32_t nsys_named_stream(struct nsys_ids *ids, uint32_t lane, uint32_t stream_id)
{
    uint32_t process = ids->catalog->lanes.items[lane].process;
    uint32_t stream = map_get(&ids->streams, map_key(process, stream_id));
    return stream != NONE ? stream : nsys_stream(ids, lane, stream_id);
}
