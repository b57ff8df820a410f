/* Work waits for the driver or for contexts, beyond the one context that every process needs. */
#include <math.h>

#include "rules/words.h"
#include "timeline/labels.h"

/* A context alone takes 100 to 400 ms and the driver about as long, or more with many GPUs. */
#define USUAL_NS 2e8F
#define MAX_USUAL_NS 1e9F
/* The longest that a set-up call in a new context holds the driver's lock, on an H100; and all of a
 * thread's first calls together. Later ones met the other threads in the trace too. */
#define PIN_LOCK_NS 1500000
#define CALL_LOCK_NS 250000
#define SET_UP_LOCK_NS 2500000
enum {
    MAX_LINES = 4,
    MAX_SET_UP_STEPS = 1024,
    NOTABLE_NS = 5000000
};

/* What a process may spend without comment. */
struct allowance {
    float driver_ns, context_ns;
    uint32_t first_issue; /* step */
    int64_t creating_until_ns;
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

/* A process that has issued work has had its usual context, perhaps before the window. Contexts
 * made at the same time slow each other, so then even the first is not at its usual cost. */
static void set_allowances(const struct model *model, struct allowance *all)
{
    const struct catalog *catalog = model->timeline->catalog;
    for (size_t i = 0; i < catalog->processes.count; i++)
        all[i] = (struct allowance){MAX_USUAL_NS, MAX_USUAL_NS, NONE, INT64_MIN, false};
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

/* Sets `other` to the number of threads that were held up together, or 0 for a short stall. */
static void count_companions(const struct model *model, instance_list *found)
{
    struct group {
        uint32_t index;
        int64_t until_ns;
    } *groups = memory_zeroed(model->timeline->catalog->processes.count, sizeof *groups);
    uint32_t *sizes = memory_zeroed(found->count + 1, sizeof *sizes), count = 0;
    array_each (instance, found) {
        struct group *group =
            &groups[timeline_process(model->timeline, model_call(model, instance->step))];
        instance->other = 0;
        if (instance->amount < NOTABLE_NS)
            continue;
        if (!group->index || instance->span.start_ns >= group->until_ns)
            *group = (struct group){++count, instance->span.end_ns};
        group->until_ns = min_ns(group->until_ns, instance->span.end_ns);
        instance->other = group->index;
        sizes[group->index]++;
    }
    array_each (instance, found)
        instance->other = sizes[instance->other];
    free(groups);
    free(sizes);
}

/* `amount` is the time to take off the call. In a selected window that is all of it, because the
 * fix moves even the usual context out. */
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
    count_companions(model, found);
    free(all);
}

/* Contexts come ready one by one. Without them the threads set up all at once, and each call that
 * takes the driver's lock waits for the same call on the other threads. */
static void queue_set_up_calls(struct editor *editor, const struct instance *stall)
{
    const struct model *model = editor->model;
    uint32_t thread = model_call(model, stall->step)->thread;
    double threads = stall->other * outlook_pick(editor->outlook, 1.5, 1, 0);
    int64_t left_ns = SET_UP_LOCK_NS;
    for (uint32_t i = stall->step; i < stall->step + MAX_SET_UP_STEPS && edit_step(editor, i);
         i++) {
        struct step *step = edit_step(editor, i);
        if (graph_thread(&editor->graph, step) != thread)
            continue;
        const struct call *call = model_call(model, i);
        if (graph_own_task(&model->graph, i) != NONE)
            break;
        if (!api_allocates(call->kind) && (call->kind != CALL_OTHER || i == stall->step))
            continue;
        int64_t alone_ns = min_ns(call->end_ns - call->start_ns,
                                  call->kind == CALL_PIN ? PIN_LOCK_NS : CALL_LOCK_NS);
        alone_ns = min_ns(alone_ns, left_ns);
        left_ns -= alone_ns;
        step->issue_ns =
            fmaxf(step->issue_ns, (float)(threads * (double)alone_ns) - step->return_ns);
    }
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct step *step = edit_step(editor, instance->step);
        edit_shorten_step(editor, instance->step, instance->amount);
        if (step && selection_narrows(&editor->model->timeline->selection))
            step->flags &= ~(STEP_CREATES_CONTEXT | STEP_STARTS_DRIVER);
    }
    array_each (instance, &instances)
        if (instance->other > 1)
            queue_set_up_calls(editor, instance);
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
