#include "replay/forecast.h"

#include <math.h>
#include <pthread.h>

#include "base/map.h"
#include "base/search.h"
#include "replay/simulate.h"

enum {
    BLOCK_STEPS = 4096,
    SAMPLED_BLOCKS = 8,
    MAX_WHOLE_STEPS = 60000
};

/* What the model leaves out, as a share of the time that an edit changed: a fix tends to bring
 * contention of its own, so the margin is wider on the slow side. */
#define MARGIN_FASTER 0.05
#define MARGIN_SLOWER 0.10
/* Identical runs differ by about this much. */
#define RUN_TO_RUN 0.03
/* Even where nearly everything goes, this share of it may have been misjudged. */
#define MISJUDGED 0.004

struct forecast_memo {
    pthread_mutex_t lock;
    struct map *index; /* by part and outlook, from a change's identity */
    ARRAY(int64_t) times_ns;
};

static int64_t block_ns(const struct model *model, uint32_t first, uint32_t end)
{
    return max_ns(0, model_step_origin_ns(model, end) - model_step_origin_ns(model, first));
}

static uint32_t block_end(uint32_t first, uint32_t end)
{
    return end - first > BLOCK_STEPS ? first + BLOCK_STEPS : end;
}

/* A block is picked in proportion to its time, so one that holds a long stall always is. */
static void sample_blocks(struct forecaster *forecaster, uint32_t first, uint32_t end)
{
    const struct model *model = forecaster->model;
    if (end - first <= SAMPLED_BLOCKS * BLOCK_STEPS) {
        array_push(&forecaster->parts, (struct forecast_part){first, end, 1});
        return;
    }
    double share = fmax(0.25 / SAMPLED_BLOCKS, 4.0 * BLOCK_STEPS / (end - first));
    double certain_ns = fmax(1, share * (double)block_ns(model, first, end)), rest_ns = 0;
    for (uint32_t at = first; at < end; at = block_end(at, end)) {
        double ns = (double)block_ns(model, at, block_end(at, end));
        rest_ns += ns < certain_ns ? ns : 0;
    }
    double stride_ns = rest_ns / SAMPLED_BLOCKS, position_ns = stride_ns / 2;
    for (uint32_t at = first; at < end; at = block_end(at, end)) {
        double ns = (double)block_ns(model, at, block_end(at, end)), weight = 1;
        if (ns < certain_ns) {
            double picks = ns > 0 ? floor((position_ns += ns) / stride_ns) : 0;
            position_ns -= picks * stride_ns;
            weight = picks > 0 ? picks * stride_ns / ns : 0;
        }
        if (weight > 0)
            array_push(&forecaster->parts, (struct forecast_part){at, block_end(at, end), weight});
    }
}

/* Each phase is sampled by itself, so that a short one is not passed over. */
static void choose_parts(struct forecaster *forecaster)
{
    const struct model *model = forecaster->model;
    size_t count = model->graph.steps.count, first = 0, end;
    if (count <= MAX_WHOLE_STEPS) {
        array_push(&forecaster->parts, (struct forecast_part){0, (uint32_t)count, 1});
        return;
    }
    for (enum phase phase = 0; phase < PHASE_COUNT; phase++, first = end) {
        SEARCH_FIRST(end, count, end < first || model_step_phase(model, (uint32_t)end) <= phase);
        if (first < end)
            sample_blocks(forecaster, (uint32_t)first, (uint32_t)end);
    }
}

static void open_edited(struct editor *editor, const struct model *model, struct change change,
                        enum outlook outlook, struct forecast_part part)
{
    editor_open(editor, model, outlook, part.first, part.end);
    edit_remove_tracing(editor);
    if (change.apply)
        change.apply(editor, change.context);
    editor_finish(editor);
}

/* With no change, as traced. */
static int64_t simulate_part(const struct forecaster *forecaster, const struct change *change,
                             enum outlook outlook, struct forecast_part part)
{
    struct editor editor;
    if (change)
        open_edited(&editor, forecaster->model, *change, outlook, part);
    else
        editor_open(&editor, forecaster->model, outlook, part.first, part.end);
    int64_t time_ns = simulate(&editor.graph, &editor.machine, NULL);
    editor_close(&editor);
    return time_ns;
}

/* Pricing asks for many sets of fixes, most of which differ only outside any one part. */
static int64_t recall_part(const struct forecaster *forecaster, const struct change *change,
                           enum outlook outlook, size_t index)
{
    struct forecast_part part = forecaster->parts.items[index];
    if (!change || (change->apply && !change->identify))
        return simulate_part(forecaster, change, outlook, part);
    struct forecast_memo *memo = forecaster->memo;
    struct map *known = &memo->index[index * OUTLOOK_COUNT + outlook];
    uint64_t identity = change->apply ? change->identify(change->context, part.first, part.end) : 0;
    pthread_mutex_lock(&memo->lock);
    uint32_t at = map_get(known, identity);
    int64_t time_ns = at == NONE ? 0 : memo->times_ns.items[at];
    pthread_mutex_unlock(&memo->lock);
    if (at != NONE)
        return time_ns;
    time_ns = simulate_part(forecaster, change, outlook, part);
    pthread_mutex_lock(&memo->lock);
    map_put(known, identity, (uint32_t)memo->times_ns.count);
    array_push(&memo->times_ns, time_ns);
    pthread_mutex_unlock(&memo->lock);
    return time_ns;
}

static int64_t simulate_parts(const struct forecaster *forecaster, const struct change *change,
                              enum outlook outlook)
{
    double total_ns = 0;
    for (size_t i = 0; i < forecaster->parts.count; i++)
        total_ns +=
            forecaster->parts.items[i].weight * (double)recall_part(forecaster, change, outlook, i);
    return llround(total_ns);
}

void forecaster_open(struct forecaster *forecaster, const struct model *model)
{
    *forecaster =
        (struct forecaster){.model = model, .memo = memory_zeroed(1, sizeof *forecaster->memo)};
    forecaster->replayed_ns = simulate(&model->graph, &model->machine, NULL);
    choose_parts(forecaster);
    pthread_mutex_init(&forecaster->memo->lock, NULL);
    forecaster->memo->index =
        memory_zeroed(forecaster->parts.count * OUTLOOK_COUNT, sizeof(struct map));
    if (model->graph.steps.count > MAX_WHOLE_STEPS)
        forecaster->offset_ns =
            forecaster->replayed_ns - simulate_parts(forecaster, NULL, OUTLOOK_LIKELY);
}

void forecaster_close(struct forecaster *forecaster)
{
    for (size_t i = 0; i < forecaster->parts.count * OUTLOOK_COUNT; i++)
        map_free(&forecaster->memo->index[i]);
    pthread_mutex_destroy(&forecaster->memo->lock);
    free(forecaster->memo->index);
    array_free(&forecaster->memo->times_ns);
    free(forecaster->memo);
    array_free(&forecaster->parts);
}

bool forecaster_is_trusted(const struct forecaster *forecaster)
{
    double wall_ns = (double)forecaster->model->timeline->wall_ns;
    return fabs((double)forecaster->replayed_ns - wall_ns) <= MAX_REPLAY_ERROR * wall_ns;
}

int64_t forecast_time(const struct forecaster *forecaster, struct change change,
                      enum outlook outlook)
{
    return max_ns(0, forecaster->offset_ns + simulate_parts(forecaster, &change, outlook));
}

static struct prediction span_of(const int64_t ns[OUTLOOK_COUNT])
{
    return (struct prediction){
        ns[OUTLOOK_LIKELY], min_ns(ns[OUTLOOK_LIKELY], min_ns(ns[OUTLOOK_POOR], ns[OUTLOOK_GOOD])),
        max_ns(ns[OUTLOOK_LIKELY], max_ns(ns[OUTLOOK_POOR], ns[OUTLOOK_GOOD]))};
}

/* The time that an edit changed is at most what it saved, and at most what is left. */
static double margin_ns(double margin, int64_t before_ns, int64_t after_ns)
{
    double saved_ns = fabs((double)(before_ns - after_ns));
    return margin * fmin(saved_ns, (double)after_ns) + MISJUDGED * saved_ns;
}

/* The outlooks and the margins are separate doubts, which are unlikely to add up in full. */
static struct prediction widen(struct prediction range, double below_ns, double above_ns)
{
    double noise_ns = RUN_TO_RUN * fabs((double)range.likely_ns);
    int64_t down_ns = llround(hypot((double)(range.likely_ns - range.low_ns), below_ns + noise_ns));
    int64_t up_ns = llround(hypot((double)(range.high_ns - range.likely_ns), above_ns + noise_ns));
    return (struct prediction){max_ns(0, range.likely_ns), max_ns(0, range.likely_ns - down_ns),
                               max_ns(0, range.likely_ns + up_ns)};
}

struct prediction forecast_saving(const struct forecaster *forecaster, struct change base,
                                  struct change change)
{
    int64_t before_ns[OUTLOOK_COUNT], saved_ns[OUTLOOK_COUNT];
    for (enum outlook outlook = 0; outlook < OUTLOOK_COUNT; outlook++) {
        before_ns[outlook] = forecast_time(forecaster, base, outlook);
        saved_ns[outlook] = before_ns[outlook] - forecast_time(forecaster, change, outlook);
    }
    int64_t whole_ns = before_ns[OUTLOOK_LIKELY], left_ns = whole_ns - saved_ns[OUTLOOK_LIKELY];
    struct prediction saving = widen(span_of(saved_ns), margin_ns(MARGIN_SLOWER, whole_ns, left_ns),
                                     margin_ns(MARGIN_FASTER, whole_ns, left_ns));
    saving.high_ns = min_ns(saving.high_ns, whole_ns);
    return saving;
}

struct prediction forecast_range(const struct forecaster *forecaster, struct change change)
{
    int64_t after_ns[OUTLOOK_COUNT];
    for (enum outlook outlook = 0; outlook < OUTLOOK_COUNT; outlook++)
        after_ns[outlook] = forecast_time(forecaster, change, outlook);
    int64_t before_ns = forecast_untraced_ns(forecaster), left_ns = after_ns[OUTLOOK_LIKELY];
    return widen(span_of(after_ns), margin_ns(MARGIN_FASTER, before_ns, left_ns),
                 margin_ns(MARGIN_SLOWER, before_ns, left_ns));
}

void forecast_graph(const struct model *model, struct change change, struct editor *editor)
{
    open_edited(editor, model, change, OUTLOOK_LIKELY,
                (struct forecast_part){0, (uint32_t)model->graph.steps.count, 1});
}
