/* A trace holds no addresses, so data is followed by its size. A pipeline also has downloads
 * followed by uploads of the same size; what tells it apart is that its uploads come first. */
#include "base/map.h"
#include "rules/patterns.h"

enum {
    MAX_IN_FLIGHT = 16,
    HOST_PAUSE_NS = 200000
};

/* The copies of one size in one process. */
struct traffic {
    uint32_t downloads[MAX_IN_FLIGHT]; /* not yet sent on, oldest first */
    uint32_t download_count;
    uint32_t last_upload; /* its position among the tasks of the process or thread */
    /* Tasks from an upload to the next download: after a fresh upload, and after a later one. */
    uint32_t fresh_spacing, later_spacing;
    unsigned fresh_phases; /* a bit for each phase with an upload that followed no download */
    bool last_was_fresh;
};

struct finder {
    const struct model *model;
    bool by_thread; /* rather than by process */
    struct map traffic_of;
    ARRAY(struct traffic) traffic;
};

static uint64_t key_of(const struct finder *finder, uint32_t task)
{
    const struct model *model = finder->model;
    const struct catalog *catalog = model->timeline->catalog;
    uint64_t process = catalog_lane_of(catalog, model_op(model, task)->stream)->process;
    return model_op(model, task)->bytes << 20 ^
           (finder->by_thread ? task_thread(model, task) : process);
}

static struct traffic *traffic_of(struct finder *finder, uint32_t task)
{
    uint64_t key = key_of(finder, task);
    uint32_t at = map_get(&finder->traffic_of, key);
    if (at == NONE || at >= finder->traffic.count) {
        map_put(&finder->traffic_of, key, at = (uint32_t)finder->traffic.count);
        array_push(&finder->traffic, (struct traffic){.last_upload = NONE});
    }
    return &finder->traffic.items[at];
}

static uint32_t take_oldest(struct traffic *traffic)
{
    uint32_t oldest = traffic->downloads[0];
    memmove(traffic->downloads, traffic->downloads + 1,
            --traffic->download_count * sizeof(uint32_t));
    return oldest;
}

/* The host had no time to compute on the data if it issued the upload soon after the last of the
 * downloads that were under way with it. */
static bool was_sent_on(const struct model *model, uint32_t download, uint32_t last_download,
                        uint32_t upload)
{
    const struct op *down = model_op(model, download);
    int64_t since_ns = max_ns(down->end_ns, model_op(model, last_download)->end_ns);
    int64_t pause_ns = model_call(model, task_at(model, upload)->step)->start_ns - since_ns;
    return model_op(model, upload)->start_ns >= down->end_ns &&
           pause_ns <= max_ns(HOST_PAUSE_NS, 2 * (down->end_ns - down->start_ns));
}

static unsigned phase_bit(const struct model *model, uint32_t task)
{
    return model->timeline->selection.range
               ? 1
               : 1U << model_step_phase(model, task_at(model, task)->step);
}

static void follow_download(struct traffic *traffic, uint32_t task, uint32_t position)
{
    uint32_t *spacing = traffic->last_was_fresh ? &traffic->fresh_spacing : &traffic->later_spacing;
    if (traffic->last_upload != NONE && !*spacing)
        *spacing = position - traffic->last_upload;
    traffic->last_upload = NONE;
    if (traffic->download_count == MAX_IN_FLIGHT)
        take_oldest(traffic);
    traffic->downloads[traffic->download_count++] = task;
}

/* Returns the download whose data the copy sent on, or NONE. */
static uint32_t follow_copy(struct finder *finder, uint32_t task, uint32_t position)
{
    struct traffic *traffic = traffic_of(finder, task);
    if (task_is(task_at(finder->model, task), OP_D2H)) {
        follow_download(traffic, task, position);
        return NONE;
    }
    traffic->last_upload = position;
    traffic->last_was_fresh = !traffic->download_count;
    if (traffic->last_was_fresh) {
        traffic->fresh_phases |= phase_bit(finder->model, task);
        return NONE;
    }
    uint32_t last = traffic->downloads[traffic->download_count - 1];
    uint32_t download = take_oldest(traffic);
    return was_sent_on(finder->model, download, last, task) ? download : NONE;
}

/* A fresh upload during start-up may be the initial data, or a pipeline's first round. It is the
 * round if it looks like the later ones, and a last download is left over. */
static bool began_with_a_round(const struct traffic *traffic)
{
    return traffic->fresh_phases && traffic->download_count &&
           traffic->fresh_spacing == traffic->later_spacing;
}

/* Threads that each run a pipeline interleave at random, so their rounds look alike only apart. */
static bool is_pipeline(struct finder *processes, struct finder *threads, uint32_t upload)
{
    const struct traffic *traffic = traffic_of(processes, upload);
    return traffic->fresh_phases & phase_bit(processes->model, upload) ||
           began_with_a_round(traffic) || began_with_a_round(traffic_of(threads, upload));
}

/* The driver's own staging of a peer copy: one call, with both halves. */
static bool is_staged_pair(const struct model *model, uint32_t task)
{
    return task + 1 < model->graph.tasks.count && task_is(task_at(model, task), OP_D2H) &&
           task_is(task_at(model, task + 1), OP_H2D) &&
           task_at(model, task)->step == task_at(model, task + 1)->step &&
           model_call(model, task_at(model, task)->step)->kind != CALL_GRAPH_LAUNCH;
}

static void free_finder(struct finder *finder)
{
    map_free(&finder->traffic_of);
    array_free(&finder->traffic);
}

void patterns_find_bounces(const struct model *model, edge_list *bounces)
{
    struct finder processes = {.model = model}, threads = {.model = model, .by_thread = true};
    uint32_t *issued = memory_zeroed(model->timeline->catalog->threads.count, sizeof *issued);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        if (!task_is_own_op(model, i))
            continue;
        uint32_t position = issued[task_thread(model, i)]++;
        if (!task_crosses_link(task_at(model, i)))
            continue;
        if (is_staged_pair(model, i)) {
            array_push(bounces, (struct edge){i, i + 1, EDGE_EVENT});
            i++;
        } else if (model_op(model, i)->bytes >= STAGED_COPY_BYTES) {
            follow_copy(&threads, i, position);
            uint32_t download = follow_copy(&processes, i, i);
            if (download != NONE)
                array_push(bounces, (struct edge){download, i, EDGE_EVENT});
        }
    }
    array_keep(bounce, bounces,
               is_staged_pair(model, bounce->from) ||
                   !is_pipeline(&processes, &threads, bounce->to));
    free(issued);
    free_finder(&processes);
    free_finder(&threads);
}
