/* Reduces each run to the sums that a comparison needs. */
#include "measure/compare.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "measure/bandwidth.h"
#include "measure/overlap.h"
#include "measure/totals.h"
#include "timeline/labels.h"

/* A run while it is being added. */
struct source {
    struct comparison *comparison;
    enum side_index side;
    const struct timeline *timeline;
    span_set scope;
};

struct comparison *comparison_new(const struct selection *selection, bool whole_window)
{
    struct comparison *comparison = memory_zeroed(1, sizeof *comparison);
    comparison->selection = *selection;
    comparison->whole_window = whole_window;
    comparison->names = catalog_new();
    return comparison;
}

static void items_free(struct items *items)
{
    array_free(&items->list);
    map_free(&items->by_name);
}

void comparison_free(struct comparison *comparison)
{
    for (struct side *side = comparison->sides; side < comparison->sides + SIDE_COUNT; side++) {
        array_free(&side->runs);
        free(side->gpu_models);
        free(side->links);
        array_free(&side->uuids);
    }
    items_free(&comparison->kernels);
    items_free(&comparison->copies);
    items_free(&comparison->ranges);
    array_free(&comparison->causes);
    array_free(&comparison->repeats);
    catalog_free(comparison->names);
    free(comparison);
}

static const char *keep_text(struct comparison *comparison, const char *text)
{
    return catalog_text(comparison->names, catalog_name(comparison->names, text));
}

/* Takes the name, and returns the item's index. */
static uint32_t find_item(struct comparison *comparison, struct items *items, char *name)
{
    uint32_t key = catalog_name(comparison->names, name);
    free(name);
    uint32_t index = map_get(&items->by_name, key);
    if (index == NONE) {
        index = (uint32_t)items->list.count;
        map_put(&items->by_name, key, index);
        array_push(&items->list, (struct item){.name = catalog_text(comparison->names, key)});
    }
    return index;
}

static void add_amount(struct amount *amount, int64_t ns, double size)
{
    amount->count++;
    amount->ns += (double)ns;
    amount->size += size;
}

static void add_busy_time(struct amount *amount, struct flow *flow, const struct op *op)
{
    int64_t earlier_ns = flow->busy_ns;
    flow_add(flow, op);
    amount->busy_ns += (double)(flow->busy_ns - earlier_ns);
}

static bool in_scope(const struct source *source, const struct op *op)
{
    return !(op->flags & OP_BACKGROUND) &&
           (source->comparison->whole_window ||
            phases_at(&source->timeline->phases, op->start_ns) == PHASE_WORK);
}

static double thread_count(const struct catalog *catalog, uint32_t shape_index)
{
    if (shape_index == NONE)
        return 0;
    const struct shape *shape = &catalog->shapes.items[shape_index];
    double threads = 1;
    for (size_t i = 0; i < COUNT_OF(shape->grid); i++)
        threads *= (double)shape->grid[i] * shape->block[i];
    return threads;
}

/* Kernels are matched by their short names: tools spell the rest differently, and tuning often
 * changes a template argument. */
static void add_ops(const struct source *source, struct run *run)
{
    struct comparison *comparison = source->comparison;
    const struct catalog *catalog = source->timeline->catalog;
    /* Items, by the kernel's name, and then by the kind of an operation that has none. */
    uint32_t *known = indexes_new(catalog->names.count + OP_KIND_COUNT);
    struct flow(*flows)[OP_KIND_COUNT] = memory_zeroed(catalog->gpus.count, sizeof *flows);
    array_each (op, &source->timeline->ops) {
        if (!in_scope(source, op))
            continue;
        bool kernel = op->kind == OP_KERNEL;
        struct items *items = kernel ? &comparison->kernels : &comparison->copies;
        uint32_t *index =
            &known[kernel && op->name != NONE ? op->name : catalog->names.count + op->kind];
        if (*index == NONE)
            *index = find_item(comparison, items,
                               kernel ? label_kernel(catalog, op->name, true)
                                      : text_format("%s", label_op_kind(op->kind)));
        double size = kernel                              ? thread_count(catalog, op->shape)
                      : catalog->lacks & LACKS_COPY_SIZES ? NAN
                                                          : (double)op->bytes;
        struct amount *amount = &items->list.items[*index].of[source->side];
        add_amount(amount, op->end_ns - op->start_ns, size);
        if (!kernel)
            add_busy_time(amount, &flows[timeline_gpu(source->timeline, op)][op->kind], op);
        run->ops++;
    }
    free(flows);
    free(known);
}

/* "ProfilerStep#12", "batch 7" and PyTorch's "aten::mm, seq = 3, op_id = 9" are instances of one
 * range each. */
static char *without_numbering(const char *name)
{
    static const char *const counters[] = {", seq = ", ", op_id = "};
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        const char *counter = strstr(name, counters[i]);
        if (counter)
            return text_format("%.*s", (int)(counter - name), name);
    }
    size_t length = strlen(name), stem = length;
    while (stem > 0 && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    bool numbered = stem > 0 && stem < length && (name[stem - 1] == '#' || name[stem - 1] == ' ');
    return numbered ? text_format("%.*sN", (int)stem, name) : text_format("%s", name);
}

static void add_ranges(const struct source *source)
{
    struct comparison *comparison = source->comparison;
    struct map known = {0};
    array_each (range, &source->timeline->ranges) {
        if (range->kind != RANGE_USER)
            continue;
        int64_t ns = spans_overlap_ns(&source->scope, range->start_ns, range->end_ns);
        if (ns == 0)
            continue;
        const char *name = catalog_text(source->timeline->catalog, range->name);
        uint32_t index = map_get(&known, range->name);
        if (index == NONE) {
            index = find_item(comparison, &comparison->ranges, without_numbering(name));
            map_put(&known, range->name, index);
        }
        add_amount(&comparison->ranges.list.items[index].of[source->side], ns, 0);
        if (comparison->selection.range && selection_names(&comparison->selection, name))
            comparison->sides[source->side].figures[FIGURE_RANGE_INSTANCES]++;
    }
    map_free(&known);
}

/* A slice lasts from the start of one operation to that of a later one. */
static void measure_slices(const struct source *source, struct run *run)
{
    if (run->ops < 2)
        return;
    uint64_t gaps = run->ops - 1, wanted = gaps < RUN_SLICES ? gaps : RUN_SLICES, seen = 0;
    int64_t start_ns = 0;
    array_each (op, &source->timeline->ops) {
        if (!in_scope(source, op))
            continue;
        bool ends_slice = seen == (run->slices + 1) * gaps / wanted;
        if (ends_slice)
            run->slice_ns[run->slices++] = spans_overlap_ns(&source->scope, start_ns, op->start_ns);
        if (ends_slice || seen == 0)
            start_ns = op->start_ns;
        seen++;
    }
}

static void add_figures(const struct source *source)
{
    double *figures = source->comparison->sides[source->side].figures;
    struct totals totals = totals_measure(source->timeline);
    double unknown_size = source->timeline->catalog->lacks & LACKS_COPY_SIZES ? NAN : 0;
    figures[FIGURE_PROCESSES] += totals.processes;
    figures[FIGURE_GPUS] += totals.gpus_with_work;
    figures[FIGURE_KERNELS] += (double)totals.of[OP_KERNEL].count;
    figures[FIGURE_KERNEL_NS] += (double)totals.of[OP_KERNEL].ns;
    figures[FIGURE_H2D_BYTES] += (double)totals.of[OP_H2D].bytes + unknown_size;
    figures[FIGURE_D2H_BYTES] += (double)totals.of[OP_D2H].bytes + unknown_size;
    figures[FIGURE_PEER_BYTES] += (double)totals.of[OP_PEER].bytes + unknown_size;

    struct timeline scoped = *source->timeline;
    scoped.window = source->scope;
    scoped.wall_ns = spans_total_ns(&source->scope);
    struct overlap overlap;
    overlap_measure(&scoped, &overlap);
    figures[FIGURE_KERNEL_ONLY_NS] += (double)overlap.total.kernel_only_ns;
    figures[FIGURE_COPY_ONLY_NS] += (double)overlap.total.copy_only_ns;
    figures[FIGURE_BOTH_NS] += (double)overlap.total.both_ns;
    figures[FIGURE_IDLE_NS] += (double)overlap.total.idle_ns;
    figures[FIGURE_HIDDEN] += busy_hidden_fraction(&overlap.total);
    overlap_free(&overlap);
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

typedef ARRAY(char *) text_list;

/* The distinct texts in order, or NULL if there are none. Empties the list. */
static char *join_distinct(text_list *texts)
{
    char *joined = NULL;
    array_sort(texts, compare_texts);
    for (size_t i = 0; i < texts->count; i++)
        if (i == 0 || strcmp(texts->items[i], texts->items[i - 1]) != 0)
            text_append(&joined, "%s%s", i ? " and " : "", texts->items[i]);
    array_each (text, texts)
        free(*text);
    array_free(texts);
    return joined;
}

static void add_hardware(const struct source *source)
{
    const struct catalog *catalog = source->timeline->catalog;
    struct side *side = &source->comparison->sides[source->side];
    bool *seen = memory_zeroed(catalog->gpus.count, sizeof *seen);
    text_list models = {0}, links = {0};
    array_each (op, &source->timeline->ops) {
        uint32_t index = timeline_gpu(source->timeline, op);
        if (seen[index])
            continue;
        seen[index] = true;
        const struct gpu *gpu = &catalog->gpus.items[index];
        if (gpu->name != NONE)
            array_push(&models, text_format("%s", catalog_text(catalog, gpu->name)));
        /* The generation is left out: an idle link drops to a lower one. */
        if (gpu->pcie_width)
            array_push(&links, text_format("PCIe x%d", gpu->pcie_width));
        if (gpu->uuid != NONE)
            array_push(&side->uuids,
                       catalog_name(source->comparison->names, catalog_text(catalog, gpu->uuid)));
    }
    free(seen);
    free(side->gpu_models);
    free(side->links);
    side->gpu_models = join_distinct(&models);
    side->links = join_distinct(&links);
}

static void add_provenance(const struct source *source, const char *path)
{
    const struct catalog *catalog = source->timeline->catalog;
    struct side *side = &source->comparison->sides[source->side];
    side->tool = keep_text(source->comparison, catalog_text(catalog, catalog->tool));
    side->predicted |= catalog->origin == ORIGIN_PREDICTED;
    side->synthetic |= catalog->origin == ORIGIN_SYNTHETIC;
    side->lacks_startup |= (catalog->lacks & LACKS_STARTUP) != 0;
    if (!catalog_is_complete(catalog))
        side->incomplete = path;
    if (totals_nothing_recorded(catalog))
        side->empty = path;
}

static struct cause_change *find_cause(struct comparison *comparison, const char *cause)
{
    array_each (change, &comparison->causes)
        if (strcmp(change->cause, cause) == 0)
            return change;
    array_push(&comparison->causes, (struct cause_change){.cause = keep_text(comparison, cause)});
    return array_last(&comparison->causes);
}

static void add_finding(const struct source *source, const struct finding *finding)
{
    struct comparison *comparison = source->comparison;
    unsigned run_number = (unsigned)comparison->sides[source->side].runs.count;
    struct cause_change *change = find_cause(comparison, finding->cause);
    struct cause_tally *tally = &change->of[source->side];
    if (!change->title) {
        change->title = keep_text(comparison, finding->title);
        change->phase = finding->phase;
    }
    /* One cause may lead several findings of a run. */
    tally->runs += tally->last_run != run_number;
    tally->last_run = run_number;
    tally->saving_ns += finding->priced ? (double)finding->saving.likely_ns : NAN;
    if (finding->priced && (comparison->whole_window || finding->phase == PHASE_WORK)) {
        tally->scope_saving_ns += (double)finding->saving.likely_ns;
        tally->scope_low_ns += (double)finding->saving.low_ns;
        tally->scope_high_ns += (double)finding->saving.high_ns;
    }
    array_each (alternative, &finding->alternatives)
        find_cause(comparison, *alternative)->of[source->side].alternatives++;
}

static void add_diagnosis(const struct source *source, const struct diagnosis *diagnosis,
                          struct run *run)
{
    struct comparison *comparison = source->comparison;
    const struct path *path = &diagnosis->path;
    memcpy(run->path_ns, comparison->whole_window ? path->ns : path->phase_ns[PHASE_WORK],
           sizeof run->path_ns);
    for (size_t kind = 0; kind < PATH_KIND_COUNT; kind++) {
        run->scope_ns += run->path_ns[kind];
        run->startup_ns += path->phase_ns[PHASE_STARTUP][kind];
    }
    array_each (finding, &diagnosis->findings)
        add_finding(source, finding);
    array_each (unchecked, &diagnosis->unchecked)
        find_cause(comparison, unchecked->cause)->of[source->side].unchecked = true;
    const struct prediction *joint =
        comparison->whole_window ? &diagnosis->all_fixes : &diagnosis->work_fixes;
    comparison->sides[source->side].promised_ns += (double)joint->likely_ns;
}

/* A sum, so that the order in which a format keeps simultaneous operations does not matter. */
static uint64_t fingerprint(const struct timeline *timeline)
{
    uint64_t sum = (uint64_t)timeline->wall_ns;
    array_each (op, &timeline->ops)
        sum += ((uint64_t)(op->start_ns - timeline->ops.items[0].start_ns) << 24 | 1) *
               (uint64_t)(op->end_ns - op->start_ns + 1);
    return sum;
}

static span_set find_scope(const struct comparison *comparison, const struct timeline *timeline)
{
    struct span limits = {timeline->phases.work_start_ns, timeline->phases.work_end_ns};
    if (comparison->whole_window)
        limits = (struct span){INT64_MIN, INT64_MAX};
    return spans_intersect(&timeline->window, &(span_set){&limits, 1, 1});
}

void comparison_add(struct comparison *comparison, enum side_index side, const char *path,
                    const struct timeline *timeline, const struct diagnosis *diagnosis)
{
    struct run new_run = {.path = keep_text(comparison, path),
                          .fingerprint = fingerprint(timeline)};
    /* Counted twice, one capture would pass for two runs with no noise between them. */
    array_each (run, &comparison->sides[side].runs) {
        if (run->fingerprint == new_run.fingerprint) {
            array_push(&comparison->repeats, new_run.path);
            return;
        }
    }
    array_push(&comparison->sides[side].runs, new_run);
    struct run *run = array_last(&comparison->sides[side].runs);
    struct source source = {comparison, side, timeline, find_scope(comparison, timeline)};
    add_ops(&source, run);
    add_ranges(&source);
    measure_slices(&source, run);
    add_figures(&source);
    add_hardware(&source);
    add_provenance(&source, run->path);
    add_diagnosis(&source, diagnosis, run);
    array_free(&source.scope);
}
