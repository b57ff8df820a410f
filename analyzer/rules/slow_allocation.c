/* One large allocation, or the pinning of one, holds up the work that follows. */
#include "rules/patterns.h"
#include "rules/words.h"

enum {
    SLOW_NS = 5000000
};

static bool is_slow_allocation(const struct model *model, uint32_t step)
{
    const struct call *call = model_call(model, step);
    return call->end_ns - call->start_ns >= SLOW_NS && api_allocates(call->kind) &&
           model_split_call(model, step).own_ns >=
               max_ns(SLOW_NS, patterns_notable_set_up_ns(model, step));
}

/* Allocating holds the driver's lock, so other threads' ordinary calls last as long. */
static void add_locked_out_calls(const struct model *model, instance_list *found)
{
    span_set allocating = {0};
    array_each (instance, found)
        spans_append(&allocating, instance->span.start_ns, instance->span.end_ns);
    for (uint32_t i = 0; i < model->graph.steps.count && allocating.count; i++) {
        const struct step *step = &model->graph.steps.items[i];
        if (step->return_ns < SLOW_NS || model_call(model, i)->kind != CALL_OTHER)
            continue;
        struct span span = call_span(model, i);
        if (2 * spans_overlap_ns(&allocating, span.start_ns, span.end_ns) >
            span.end_ns - span.start_ns)
            array_push(found, (struct instance){span, i, NONE, NONE, 0});
    }
    array_free(&allocating);
}

static void match(const struct scene *scene, instance_list *found)
{
    patterns_find_held_work(scene->model, is_slow_allocation, found);
    add_locked_out_calls(scene->model, found);
    array_each (instance, found) {
        instance->amount = (float)model_split_call(scene->model, instance->step).own_ns;
        instance->span.start_ns = instance->span.end_ns - (int64_t)instance->amount;
        instance->task = NONE;
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances)
        edit_shorten_step(editor, instance->step,
                          instance->amount * outlook_pick(editor->outlook, 0.5, 0.98, 1));
}

/* The allocations that are to blame, without the calls that they locked out. */
static instance_list allocations_among(const struct model *model, struct instances instances)
{
    instance_list allocations = {0};
    array_each (instance, &instances)
        if (api_allocates(model_call(model, instance->step)->kind))
            array_push(&allocations, *instance);
    return allocations;
}

static void describe(const struct model *model, struct instances all, struct finding *finding)
{
    instance_list allocations = allocations_among(model, all);
    struct instances instances =
        allocations.count ? (struct instances){allocations.items, allocations.count} : all;
    uint32_t worst = words_worst(instances)->step;
    const struct call_detail *detail =
        timeline_detail(model->timeline, model->graph.steps.items[worst].call);
    char *calls = words_calls(model, instances);
    finding->symptom = SYMPTOM_INIT_STALL;
    finding->title = text_format("slow allocation");
    finding->summary = text_format(
        "%s held up the work that followed for %s, which is %s of the time analysed.", calls,
        text_duration(finding->stall_ns).text,
        text_percent((double)finding->stall_ns / (double)model->timeline->wall_ns).text);
    if (detail && detail->bytes)
        array_push(&finding->evidence,
                   text_format("The slowest was for %s.", text_bytes(detail->bytes).text));
    finding->fix = text_format(
        "%s",
        model_call(model, worst)->kind != CALL_ALLOC
            ? "Pin less: a small staging buffer can be used over and over. Or touch the pages "
              "from several threads and then cudaHostRegister them."
            : "Allocate less up front, or allocate on another thread while the host prepares its "
              "data.");
    finding->assumption =
        text_format("The price assumes that nearly all of the time can go; the low bound, half.");
    free(calls);
    array_free(&allocations);
}

const struct rule slow_allocation_rule = {
    .cause = "slow-allocation",
    .match = match,
    .edit = edit,
    .describe = describe,
};
