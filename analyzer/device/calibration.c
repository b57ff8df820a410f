#include "device/calibration.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/clock.h"
#include "base/median.h"
#include "host/topology.h"

/* Copies walk through buffers that no cache holds. */
#define BUFFER_BYTES (4 * CALIBRATION_LARGEST_BYTES)

enum {
    TRIALS = 5,
    MAX_COPIES = 256,
    LAUNCHES = 400, /* too few to fill the launch queue */
    /* Competing copies must outlast the measured ones, even if those get the smaller share. */
    COMPETITION_FACTOR = 4,
    WAIT_KERNEL_NS = 300000,
};

struct bench {
    struct backend_context *context;
    struct backend_stream *stream, *other_stream;
    char *device, *other_device;
};

struct lab {
    const struct backend *backend;
    struct catalog *catalog;
    struct bench *benches; /* by GPU */
    char *pinned, *other_pinned, *pageable;
};

/* A stream of copies between two buffers. */
struct flow {
    struct backend_context *context;
    struct backend_stream *stream;
    char *destination;
    const char *source;
};

static void queue_copies(const struct backend *backend, const struct flow *flow, uint64_t bytes,
                         uint64_t first, uint64_t count)
{
    backend->context_enter(flow->context);
    for (uint64_t i = first; i < first + count; i++) {
        uint64_t offset = i * bytes % BUFFER_BYTES;

        backend->issue(&(struct backend_op){BACKEND_COPY, .destination = flow->destination + offset,
                                            .source = flow->source + offset, .bytes = bytes},
                       flow->stream);
    }
}

/* The time per copy, back to back. `competitor` may be NULL. */
static double copy_ns(const struct backend *backend, const struct flow *flow, uint64_t bytes,
                      const struct flow *competitor)
{
    uint64_t count = BUFFER_BYTES / 2 / bytes < MAX_COPIES ? BUFFER_BYTES / 2 / bytes : MAX_COPIES;
    double trials[TRIALS];

    for (int trial = 0; trial < TRIALS; trial++) {
        if (competitor)
            queue_copies(backend, competitor, bytes, 0, COMPETITION_FACTOR * count);

        int64_t start_ns = clock_now_ns();
        queue_copies(backend, flow, bytes, trial * count, count);
        backend->stream_wait(flow->stream);
        trials[trial] = (double)(clock_now_ns() - start_ns) / (double)count;
        if (competitor) {
            backend->context_enter(competitor->context);
            backend->stream_wait(competitor->stream);
        }
    }
    return median_of(trials, TRIALS);
}

static double launch_ns(const struct backend *backend, struct backend_stream *stream)
{
    const struct backend_op empty = {BACKEND_KERNEL, .blocks = 1, .threads = 1};
    double trials[TRIALS];

    for (int trial = 0; trial < TRIALS; trial++) {
        int64_t start_ns = clock_now_ns();

        for (int i = 0; i < LAUNCHES; i++)
            backend->issue(&empty, stream);
        trials[trial] = (double)(clock_now_ns() - start_ns) / LAUNCHES;
        backend->stream_wait(stream);
    }
    return median_of(trials, TRIALS);
}

struct watch {
    const volatile char *byte;
    atomic_bool over;
    int64_t seen_ns;
};

static void *watch_byte(void *argument)
{
    struct watch *watch = argument;

    while (*watch->byte != 0 && !watch->over)
        continue;
    watch->seen_ns = clock_now_ns();
    return NULL;
}

/* A second thread sees a one-byte download land, which tells when that operation ended. */
static double wait_ns(const struct lab *lab, const struct bench *bench)
{
    const struct backend_op ops[] = {
        {BACKEND_MEMSET, .destination = bench->device, .bytes = 1},
        {BACKEND_KERNEL, .duration_ns = WAIT_KERNEL_NS, .blocks = 1, .threads = 1},
        {BACKEND_COPY, .destination = lab->pinned, .source = bench->device, .bytes = 1},
    };
    double trials[TRIALS] = {0};

    for (int trial = 0; trial < TRIALS; trial++) {
        struct watch watch = {.byte = lab->pinned};
        pthread_t watcher;

        lab->pinned[0] = 1;
        if (pthread_create(&watcher, NULL, watch_byte, &watch) != 0)
            memory_exhausted();
        for (size_t i = 0; i < COUNT_OF(ops); i++)
            lab->backend->issue(&ops[i], bench->stream);
        lab->backend->stream_wait(bench->stream);
        int64_t returned_ns = clock_now_ns();
        watch.over = true;
        pthread_join(watcher, NULL);
        trials[trial] = (double)max_ns(returned_ns - watch.seen_ns, 0);
    }
    return median_of(trials, TRIALS);
}

static void add(struct lab *lab, enum calibration_kind kind, uint32_t gpu, uint32_t other_gpu,
                uint64_t bytes, double ns)
{
    array_push(&lab->catalog->machine_profile,
               (struct calibration){kind, gpu, other_gpu, bytes, ns});
}

static struct flow upload(const struct lab *lab, const struct bench *bench)
{
    return (struct flow){bench->context, bench->stream, bench->device, lab->pinned};
}

static void measure_gpu(struct lab *lab, uint32_t gpu)
{
    const struct backend *backend = lab->backend;
    const struct bench *bench = &lab->benches[gpu];
    const uint64_t largest = CALIBRATION_LARGEST_BYTES;
    const struct flow flows[] = {
        [CALIBRATION_PINNED_H2D] = upload(lab, bench),
        [CALIBRATION_PINNED_D2H] = {bench->context, bench->other_stream, lab->other_pinned,
                                    bench->other_device},
        [CALIBRATION_PAGEABLE_H2D] = {bench->context, bench->stream, bench->device, lab->pageable},
        [CALIBRATION_PAGEABLE_D2H] = {bench->context, bench->stream, lab->pageable, bench->device},
        [CALIBRATION_DEVICE_COPY] = {bench->context, bench->stream, bench->other_device,
                                     bench->device},
    };
    const struct flow *up = &flows[CALIBRATION_PINNED_H2D], *down = &flows[CALIBRATION_PINNED_D2H];

    /* An idle link slows down, so it is described only once it has been used. */
    copy_ns(backend, up, largest, down);
    topology_describe(lab->catalog, gpu, TOPOLOGY_DEVICES, true);
    for (size_t kind = 0; kind < COUNT_OF(flows); kind++)
        for (uint64_t bytes = CALIBRATION_SMALLEST_BYTES; bytes <= largest;
             bytes *= CALIBRATION_SIZE_FACTOR)
            add(lab, kind, gpu, NONE, bytes, copy_ns(backend, &flows[kind], bytes, NULL));
    add(lab, CALIBRATION_BOTH_WAYS_H2D, gpu, NONE, largest, copy_ns(backend, up, largest, down));
    add(lab, CALIBRATION_BOTH_WAYS_D2H, gpu, NONE, largest, copy_ns(backend, down, largest, up));
    add(lab, CALIBRATION_LAUNCH, gpu, NONE, 0, launch_ns(backend, bench->stream));
    add(lab, CALIBRATION_WAIT, gpu, NONE, 0, wait_ns(lab, bench));
}

static void measure_pair(struct lab *lab, uint32_t gpu, uint32_t other_gpu)
{
    const struct bench *bench = &lab->benches[gpu], *other = &lab->benches[other_gpu];
    const struct flow peer = {bench->context, bench->stream, other->device, bench->device};
    const struct flow own = upload(lab, bench), others = upload(lab, other);
    const uint64_t bytes = CALIBRATION_LARGEST_BYTES;

    lab->backend->context_enter(bench->context);
    lab->backend->context_connect(other->context);
    add(lab, CALIBRATION_PEER, gpu, other_gpu, bytes, copy_ns(lab->backend, &peer, bytes, NULL));
    add(lab, CALIBRATION_SHARED_H2D, gpu, other_gpu, bytes,
        copy_ns(lab->backend, &own, bytes, &others));
}

static void open_bench(struct lab *lab, int ordinal)
{
    const struct backend *backend = lab->backend;
    struct catalog *catalog = lab->catalog;
    struct bench *bench = &lab->benches[ordinal];
    struct backend_gpu description;

    backend->describe(ordinal, &description);
    uint32_t index = catalog_gpu(catalog, NONE, catalog_name(catalog, description.uuid), ordinal);
    catalog->gpus.items[index].name = catalog_name(catalog, description.name);
    catalog->gpus.items[index].bus_id = catalog_name(catalog, description.bus_id);

    bench->context = backend->context_new(ordinal);
    bench->stream = backend->stream_new(false, 0);
    bench->other_stream = backend->stream_new(false, 0);
    bench->device = backend->allocate(BUFFER_BYTES, false);
    bench->other_device = backend->allocate(BUFFER_BYTES, false);
}

bool calibration_measure(const struct backend *backend, struct catalog *catalog, struct error *err)
{
    int gpus = backend->gpu_count();
    struct lab lab = {backend, catalog, .benches = memory_zeroed(gpus, sizeof *lab.benches)};

    for (int gpu = 0; gpu < gpus; gpu++)
        open_bench(&lab, gpu);
    lab.pinned = backend->allocate(BUFFER_BYTES, true);
    lab.other_pinned = backend->allocate(BUFFER_BYTES, true);
    /* Written, so that its pages exist. */
    lab.pageable = memset(memory_resize(NULL, BUFFER_BYTES, 1), 1, BUFFER_BYTES);

    for (uint32_t gpu = 0; gpu < catalog->gpus.count && !backend->failure(); gpu++) {
        measure_gpu(&lab, gpu);
        for (uint32_t other = 0; other < catalog->gpus.count; other++)
            if (other != gpu)
                measure_pair(&lab, gpu, other);
    }
    for (int gpu = 0; gpu < gpus; gpu++)
        backend->context_free(lab.benches[gpu].context);
    free(lab.benches);
    free(lab.pageable);
    return backend_check(backend, err);
}

bool calibration_measure_launch(const struct backend *backend, double *ns, struct error *err)
{
    struct backend_context *context = backend->context_new(0);

    *ns = launch_ns(backend, backend->stream_new(false, 0));
    backend->context_free(context);
    return backend_check(backend, err);
}

double calibration_find_ns(const struct catalog *catalog, enum calibration_kind kind, uint32_t gpu,
                           uint32_t other_gpu, uint64_t bytes)
{
    array_each (entry, &catalog->machine_profile)
        if (entry->kind == kind && entry->gpu == gpu && entry->other_gpu == other_gpu &&
            entry->bytes == bytes)
            return entry->ns;
    return NAN;
}
