/* Code is loaded or compiled when it is first needed, and may wait for the whole lane meanwhile. */
#include "rules/patterns.h"
#include "rules/words.h"
#include "timeline/labels.h"

static void add_loading_calls(const struct model *model, instance_list *found)
{
    for (uint32_t i = 0; i < model->graph.steps.count; i++) {
        if (!(model->graph.steps.items[i].flags & STEP_LOADS_CODE))
            continue;
        struct call_split split = model_split_call(model, i);
        struct span span = call_span(model, i);
        if (model->graph.steps.items[i].wait != WAIT_TASK)
            span.start_ns = span.end_ns - split.module_ns;
        array_push(found, (struct instance){span, i, NONE, NONE, (float)split.module_ns});
    }
}

static void add_held_kernels(const struct model *model, instance_list *found)
{
    array_each (edge, &model->graph.task_edges) {
        if (edge->kind != EDGE_CODE_LOAD || !task_is_own_op(model, edge->to))
            continue;
        struct instance instance = instance_of_task(model, edge->to, edge->from);
        instance.span =
            (struct span){model_call(model, instance.step)->end_ns, instance.span.start_ns};
        array_push(found, instance);
    }
}

static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    add_loading_calls(model, found);
    add_held_kernels(model, found);
    int64_t totals_ns[PHASE_COUNT] = {0};
    array_each (instance, found)
        totals_ns[model_step_phase(model, instance->step)] +=
            instance->span.end_ns - instance->span.start_ns;
    array_keep(instance, found,
               model->timeline->selection.range ||
                   totals_ns[model_step_phase(model, instance->step)] >=
                       patterns_notable_set_up_ns(model, instance->step));
}

static void edit(struct editor *editor, struct instances instances)
{
    bool held_kernels = false;
    array_each (instance, &instances) {
        struct step *step = edit_step(editor, instance->step);
        held_kernels |= instance->task != NONE;
        if (!step || instance->task != NONE)
            continue;
        edit_shorten_step(editor, instance->step, instance->amount);
        step->flags &= ~STEP_LOADS_CODE;
        if (step->wait == WAIT_TASK)
            edit_drop_wait(editor, instance->step);
    }
    if (held_kernels)
        edit_drop_edges(editor, EDGE_CODE_LOAD);
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    uint32_t task = graph_own_task(&model->graph, worst->step);
    char *calls = words_calls(model, instances);
    finding->symptom = SYMPTOM_INIT_STALL;
    finding->title = text_format("code is loaded on first use");
    finding->summary = text_format("Loading or compiling GPU code held up work for %s, in %s.",
                                   text_duration(finding->stall_ns).text, calls);
    if (task != NONE && task_at(model, task)->kind == TASK_OP) {
        char *kernel = label_op(model->timeline, model_op(model, task));
        array_push(&finding->evidence,
                   text_format("The longest, %s, was for %s.",
                               text_duration(worst->span.end_ns - worst->span.start_ns).text,
                               kernel));
        free(kernel);
    }
    words_add_blocker_line(model, worst,
                           worst->task != NONE ? worst->other : model_blocker(model, worst->step),
                           finding);
    finding->fix = text_format("Launch each kernel once beforehand; or, unless a large library "
                               "such as PyTorch is linked, set CUDA_MODULE_LOADING=EAGER. Where "
                               "PTX is being compiled, build for this GPU's architecture.");
    finding->assumption = text_format(WORDS_MOVES_COST);
    free(calls);
}

const struct rule module_load_rule = {
    .cause = "module-load",
    .match = match,
    .edit = edit,
    .describe = describe,
};
