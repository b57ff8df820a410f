/* Work waits for the driver or for contexts, beyond the one context that every process needs. */
#include <math.h>

#include "rules/words.h"
#include "timeline/labels.h"

/* A context alone takes 100 to 400 ms and the driver about as long, or more with many GPUs. */
#define USUAL_NS 2e8F
#define MAX_USUAL_NS 1e9F
/* A new context's first allocation holds the driver's lock this long, on an H100. */
#define FIRST_PIN_NS 1500000
#define FIRST_ALLOC_NS 250000
enum {
    MAX_LINES = 4,
    NOTABLE_NS = 5000000
};

/* What a process may spend without comment. */
struct allowance {
    float driver_ns, context_ns;
    uint32_t first_issue; /* step */
    int64_t creating_until_ns;
    bool exceeded;
    int64_t allocating_until_ns;
    uint32_t queued; /* allocations that piled up behind others while a context was made */
};

static struct allowance *allowance_of(const struct model *model, struct allowance *all,
                                      uint32_t step)
{
    return &all[timeline_process(model->timeline, model_call(model, step))];
}

static float spend(float *allowance_ns, float cost_ns)
{
    float allowed_ns = cost_ns > *allowance_ns ? fminf(*allowance_ns, USUAL_NS) : cost_ns;
    *allowance_ns = cost_ns > NOTABLE_NS ? 0 : *allowance_ns - allowed_ns;
    return cost_ns - allowed_ns;
}

/* A process that has issued work has had its usual context, perhaps before the window. Contexts
 * made at the same time slow each other, so then even the first is not at its usual cost. */
static void set_allowances(const struct model *model, struct allowance *all)
{
    const struct catalog *catalog = model->timeline->catalog;
    for (size_t i = 0; i < catalog->processes.count; i++)
        all[i] = (struct allowance){MAX_USUAL_NS, MAX_USUAL_NS, NONE, INT64_MIN,
                                    .allocating_until_ns = INT64_MIN};
    array_each (task, &model->graph.tasks) {
        uint32_t *first =
            &all[catalog->lanes.items[graph_lane(&model->graph, task)].process].first_issue;
        *first = *first == NONE ? task->step : *first;
    }
    array_each (overhead, &model->overheads) {
        struct allowance *allowance = allowance_of(model, all, overhead->step);
        const struct call *call = model_call(model, overhead->step);
        if (overhead->context_ns < NOTABLE_NS)
            continue;
        if (allowance->creating_until_ns == INT64_MIN && overhead->step > allowance->first_issue)
            allowance->context_ns = 0;
        else if (call->start_ns < allowance->creating_until_ns)
            allowance->context_ns = fminf(allowance->context_ns, USUAL_NS);
        allowance->creating_until_ns = call->end_ns;
    }
}

static void count_queued_allocations(const struct model *model, struct allowance *all,
                                     instance_list *found)
{
    array_each (instance, found) {
        struct allowance *allowance = allowance_of(model, all, instance->step);
        if (!api_allocates(model_call(model, instance->step)->kind))
            continue;
        allowance->queued += instance->span.start_ns < allowance->allocating_until_ns;
        allowance->allocating_until_ns =
            max_ns(allowance->allocating_until_ns, instance->span.end_ns);
    }
    array_each (instance, found)
        instance->other = allowance_of(model, all, instance->step)->queued;
}

/* `amount` is the time to take off the call. In a selected window that is all of it, because the
 * fix moves even the usual context out. `other` is its process's number of queued allocations. */
static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    if (!model->overheads.count)
        return;
    struct allowance *all = memory_zeroed(model->timeline->catalog->processes.count, sizeof *all);
    set_allowances(model, all);
    array_each (overhead, &model->overheads) {
        if (overhead->driver_ns + overhead->context_ns == 0)
            continue;
        struct allowance *allowance = allowance_of(model, all, overhead->step);
        float excess_ns = spend(&allowance->driver_ns, overhead->driver_ns) +
                          spend(&allowance->context_ns, overhead->context_ns);
        allowance->exceeded |= excess_ns > NOTABLE_NS;
        if (selection_narrows(&model->timeline->selection))
            excess_ns = overhead->driver_ns + overhead->context_ns;
        array_push(found, (struct instance){call_span(model, overhead->step), overhead->step, NONE,
                                            NONE, excess_ns});
    }
    array_keep(instance, found,
               instance->amount > 0 && allowance_of(model, all, instance->step)->exceeded);
    count_queued_allocations(model, all, found);
    free(all);
}

/* Allocations that waited together for a context will still wait for one another. */
static double queueing_ns(const struct editor *editor, const struct instance *instance)
{
    enum call_kind kind = model_call(editor->model, instance->step)->kind;
    double each_ns = kind == CALL_PIN ? FIRST_PIN_NS : api_allocates(kind) ? FIRST_ALLOC_NS : 0;
    return instance->other * each_ns * outlook_pick(editor->outlook, 1.5, 1, 0);
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct step *step = edit_step(editor, instance->step);
        edit_shorten_step(editor, instance->step,
                          fmax(0, instance->amount - queueing_ns(editor, instance)));
        if (step && selection_narrows(&editor->model->timeline->selection))
            step->flags &= ~(STEP_CREATES_CONTEXT | STEP_STARTS_DRIVER);
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct catalog *catalog = model->timeline->catalog;
    char *calls = words_calls(model, instances);
    finding->symptom = SYMPTOM_INIT_STALL;
    finding->title = text_format("context creation");
    finding->summary = text_format(
        "Work waited %s for the driver and for contexts, in %s. One context usually takes 100 to "
        "400 ms, and the driver makes them one at a time.",
        text_duration(finding->stall_ns).text, calls);
    float notable_ns = words_worst(instances)->amount / 10;
    array_each (instance, &instances) {
        const struct call *call = model_call(model, instance->step);
        if (instance->amount < notable_ns || finding->evidence.count == MAX_LINES)
            continue;
        char *thread = label_thread(catalog, call->thread);
        array_push(&finding->evidence,
                   text_format("%s spent %s in %s.", thread,
                               text_duration(call->end_ns - call->start_ns).text,
                               catalog_text(catalog, call->name)));
        free(thread);
    }
    bool in_work = finding->phase == PHASE_WORK || selection_narrows(&model->timeline->selection);
    finding->fix = text_format(
        "%s, and keep workers alive. Hide GPUs that a process does not use with "
        "CUDA_VISIBLE_DEVICES.",
        in_work ? "Create the contexts before the work needs them (cudaSetDevice for each GPU)"
                : "Create the contexts first thing, on a thread of their own while the host "
                  "prepares its data");
    finding->assumption = text_format(WORDS_MOVES_COST);
    free(calls);
}

const struct rule context_creation_rule = {
    .cause = "context-creation",
    .needs = LACKS_STARTUP,
    .match = match,
    .edit = edit,
    .describe = describe,
};
