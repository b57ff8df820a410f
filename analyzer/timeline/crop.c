/* Selects the window. An operation belongs to --range if it was issued inside an instance, to
 * --from and --to if it starts between them, and to --gpu-id if it runs there or copies to it. */
#include <string.h>

#include "base/text.h"
#include "timeline/stages.h"

struct instances {
    span_set all;
    span_set *by_process;
};

bool selection_names(const struct selection *selection, const char *range_name)
{
    size_t length = strlen(selection->range);
    return strncmp(range_name, selection->range, length) == 0 &&
           (range_name[length] == '\0' || range_name[length] == '#');
}

static void find_instances(const struct timeline *timeline, struct instances *instances)
{
    const struct catalog *catalog = timeline->catalog;
    array_each (range, &timeline->ranges) {
        if (range->kind > RANGE_OPERATOR ||
            !selection_names(&timeline->selection, catalog_text(catalog, range->name)))
            continue;
        uint32_t process = catalog->threads.items[range->thread].process;
        spans_append(&instances->all, range->start_ns, range->end_ns);
        spans_append(&instances->by_process[process], range->start_ns, range->end_ns);
    }
}

static bool no_such_range(const struct timeline *timeline, struct error *err)
{
    enum {
        SHOWN = 6
    };
    uint32_t names[SHOWN];
    size_t count = 0;
    char *list = NULL;
    array_each (range, &timeline->ranges) {
        bool wanted = range->kind == RANGE_USER && count < SHOWN;
        for (size_t i = 0; i < count; i++)
            wanted &= names[i] != range->name;
        if (!wanted)
            continue;
        const char *name = catalog_text(timeline->catalog, range->name);
        text_append(&list, "%s\"%.60s\"", count ? ", " : "; its ranges include ", name);
        names[count++] = range->name;
    }
    error_format(err, "no range is named \"%s\"%s", timeline->selection.range,
                 list ? list : "; it has no NVTX ranges or annotations");
    free(list);
    return false;
}

/* A process that marks the range itself goes by its own instances. */
static bool issued_inside(const struct timeline *timeline, const struct instances *instances,
                          const struct op *op)
{
    uint32_t process = catalog_lane_of(timeline->catalog, op->stream)->process;
    const span_set *own = &instances->by_process[process];
    int64_t at_ns = op->call == NONE ? op->start_ns : timeline->calls.items[op->call].start_ns;
    return spans_contain(own->count ? own : &instances->all, at_ns);
}

/* Each instance, extended to the end of the operations that were issued inside it. */
static span_set extend_instances(struct timeline *timeline, const struct instances *instances)
{
    span_set issued = {0};
    array_each (op, &timeline->ops) {
        if (!issued_inside(timeline, instances, op)) {
            op->flags |= OP_BACKGROUND;
            continue;
        }
        int64_t from_ns = op->start_ns;
        if (op->call != NONE)
            from_ns = min_ns(from_ns, timeline->calls.items[op->call].start_ns);
        /* Merging on the way keeps this set small; operations come nearly in order of issue. */
        if (issued.count && from_ns >= array_last(&issued)->start_ns)
            spans_append(&issued, from_ns, op->end_ns);
        else
            array_push(&issued, (struct span){from_ns, op->end_ns});
    }
    spans_normalize(&issued);
    span_set extended = spans_union(&instances->all, &issued);
    array_free(&issued);
    return extended;
}

static bool select_range(struct timeline *timeline, struct error *err)
{
    size_t processes = timeline->catalog->processes.count;
    struct instances instances = {.by_process = memory_zeroed(processes, sizeof(span_set))};
    find_instances(timeline, &instances);
    bool found = instances.all.count > 0;
    span_set extended = extend_instances(timeline, &instances);
    span_set window = spans_intersect(&extended, &timeline->window);
    array_free(&timeline->window);
    timeline->window = window;

    array_free(&extended);
    array_free(&instances.all);
    for (size_t i = 0; i < processes; i++)
        array_free(&instances.by_process[i]);
    free(instances.by_process);
    return found || no_such_range(timeline, err);
}

static bool select_gpu(struct timeline *timeline, struct error *err)
{
    const struct catalog *catalog = timeline->catalog;
    uint32_t gpu = NONE;
    char *list = NULL;
    for (uint32_t i = 0; i < catalog->gpus.count; i++) {
        if (catalog->gpus.items[i].id == timeline->selection.gpu_id)
            gpu = i;
        if (i < 16)
            text_append(&list, "%s%d", i ? ", " : "; its GPUs are ", catalog->gpus.items[i].id);
    }
    if (gpu == NONE)
        error_format(err, "no GPU has the id %d%s", timeline->selection.gpu_id, list ? list : "");
    free(list);
    array_each (op, &timeline->ops)
        if (timeline_gpu(timeline, op) != gpu && op->src_gpu != gpu && op->dst_gpu != gpu)
            op->flags |= OP_BACKGROUND;
    return gpu != NONE;
}

/* Returns each call's new index, or NONE. A nested call goes where its outermost one goes. */
static uint32_t *crop_calls(struct timeline *timeline)
{
    uint32_t *moved = memory_resize(NULL, timeline->calls.count, sizeof *moved);
    bool *keeping = memory_zeroed(timeline->catalog->threads.count, sizeof *keeping);
    size_t kept = 0;
    for (size_t i = 0; i < timeline->calls.count; i++) {
        const struct call *call = &timeline->calls.items[i];
        if (!(call->flags & CALL_NESTED))
            keeping[call->thread] = spans_touch(&timeline->window, call->start_ns, call->end_ns);
        moved[i] = keeping[call->thread] ? kept : NONE;
        if (moved[i] != NONE)
            timeline->calls.items[kept++] = *call;
    }
    timeline->calls.count = kept;
    free(keeping);
    return moved;
}

static void crop_records(struct timeline *timeline)
{
    const struct selection *selection = &timeline->selection;
    uint32_t *moved = crop_calls(timeline);
    array_each (detail, &timeline->details)
        detail->call = moved[detail->call];
    array_each (op, &timeline->ops) {
        op->call = op->call == NONE ? NONE : moved[op->call];
        if (op->start_ns < selection->from_ns || op->start_ns >= selection->to_ns)
            op->flags |= OP_BACKGROUND;
    }
    free(moved);

    const span_set *window = &timeline->window;
    array_keep(detail, &timeline->details, detail->call != NONE);
    array_keep(op, &timeline->ops,
               !(op->flags & OP_BACKGROUND) || spans_touch(window, op->start_ns, op->end_ns));
    array_keep(range, &timeline->ranges, spans_touch(window, range->start_ns, range->end_ns));
}

bool timeline_crop(struct timeline *timeline, const struct selection *selection, int64_t length_ns,
                   struct error *err)
{
    timeline->selection = *selection;
    /* Even a trace of one instant gets a window, so that no later stage meets an empty one. */
    spans_append(&timeline->window, selection->from_ns,
                 min_ns(selection->to_ns, max_ns(length_ns, 1)));
    if (selection->range && !select_range(timeline, err))
        return false;
    if (selection->gpu_id >= 0 && !select_gpu(timeline, err))
        return false;
    timeline->wall_ns = spans_total_ns(&timeline->window);
    if (!selection_narrows(selection))
        return true;
    if (timeline->wall_ns == 0)
        return error_set(err, "the selected window is empty; the trace is %s long",
                         text_duration(length_ns).text);
    crop_records(timeline);
    return true;
}
