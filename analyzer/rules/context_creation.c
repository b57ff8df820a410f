/* Work waits for the driver or for contexts, beyond the one context that every process needs. */
#include <math.h>

#include "rules/words.h"
#include "timeline/labels.h"

/* A context alone takes 100 to 400 ms and the driver about as long, or more with many GPUs. */
#define USUAL_NS 2e8F
#define MAX_USUAL_NS 1e9F
enum {
    MAX_LINES = 4,
    NOTABLE_NS = 5000000
};

/* What a process may spend without comment. */
struct allowance {
    float driver_ns, context_ns;
    bool exceeded;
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

/* Contexts made at the same time slow each other, so then even the first is not at its usual cost.
 */
static void set_allowances(const struct model *model, struct allowance *all)
{
    int64_t busy_until_ns = INT64_MIN;
    for (size_t i = 0; i < model->timeline->catalog->processes.count; i++)
        all[i] = (struct allowance){MAX_USUAL_NS, MAX_USUAL_NS, false};
    const struct allowance *last = NULL;
    array_each (overhead, &model->overheads) {
        struct allowance *allowance = allowance_of(model, all, overhead->step);
        if (overhead->context_ns < NOTABLE_NS)
            continue;
        if (allowance == last && model_call(model, overhead->step)->start_ns < busy_until_ns)
            allowance->context_ns = USUAL_NS;
        busy_until_ns = model_call(model, overhead->step)->end_ns;
        last = allowance;
    }
}

/* `amount` is the time to take off the call. In a selected window that is all of it, because the
 * fix moves even the usual context out. */
static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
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
    size_t kept = 0;
    array_each (instance, found)
        if (instance->amount > 0 && allowance_of(model, all, instance->step)->exceeded)
            found->items[kept++] = *instance;
    found->count = kept;
    free(all);
}

/* Threads that no longer wait their turn meet in the driver instead, so a little may stay. */
static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct step *step = edit_step(editor, instance->step);
        edit_shorten_step(editor, instance->step,
                          instance->amount * outlook_pick(editor->outlook, 0.995, 1, 1));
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
    finding->fix = text_format(
        "Create the contexts before the work needs them (cudaSetDevice, then cudaFree(0), for each "
        "GPU), and keep workers alive. Hide GPUs that a process does not use with "
        "CUDA_VISIBLE_DEVICES.");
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
