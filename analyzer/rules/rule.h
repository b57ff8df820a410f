/* A rule finds the instances of one cause, says how the graph would differ without it, and puts
 * it into words. Whether it is a finding is for the simulator to decide. */
#ifndef CUTLINE_RULE_H
#define CUTLINE_RULE_H

#include "base/text.h"
#include "replay/edits.h"
#include "rules/diagnosis.h"

/* An instance's edit may reach this many steps past its own. */
#define MAX_INSTANCE_STEPS 8192

struct instance {
    struct span span; /* the stall, in recorded time */
    uint32_t step;    /* the call to blame */
    uint32_t task;    /* the operation to show, or NONE to show the call */
    uint32_t other;   /* the rule's own: usually the work that was held back */
    float amount;     /* the rule's own */
};

typedef ARRAY(struct instance) instance_list;

/* Instances of one rule in one phase, by step. */
struct instances {
    const struct instance *items;
    size_t count;
};

/* What the rules look at. */
struct scene {
    const struct model *model;
    edge_list bounces;     /* from a download to the upload that sent the same data on */
    span_set *host_faults; /* by process: while its host code took unified memory back */
};

struct rule {
    const char *cause;
    unsigned needs; /* enum lack: it is not checked if the trace lacks any of these */
    void (*match)(const struct scene *scene, instance_list *found);
    void (*edit)(struct editor *editor, struct instances instances);
    /* Fills in the symptom, the title's second half, the summary, evidence, fix and assumption. */
    void (*describe)(const struct model *model, struct instances instances,
                     struct finding *finding);
    /* Optional: a sentence for instances that are no finding but worth knowing of, or NULL. */
    char *(*remark)(const struct model *model, struct instances instances);
    bool edits_everywhere; /* its edit is given every instance, however far from the part */
    bool ranked_by_stall;  /* its fix moves time between lanes, and need not shorten the run */
};

/* In the order that decides which of two equally good fixes leads. Ended by NULL. */
extern const struct rule *const rules[];

#define SYMPTOM_SERIALIZED "serialized-h2d"
#define SYMPTOM_LOPSIDED "lopsided-bandwidth"
#define SYMPTOM_INIT_STALL "init-stall"
#define SYMPTOM_LOST_OVERLAP "lost-overlap"
#define SYMPTOM_SLOW_TRANSFER "slow-transfer"
#define SYMPTOM_IMBALANCE "imbalance"

static inline struct span call_span(const struct model *model, uint32_t step)
{
    return (struct span){model_call(model, step)->start_ns, model_call(model, step)->end_ns};
}

static inline const struct task *task_at(const struct model *model, uint32_t task)
{
    return &model->graph.tasks.items[task];
}

/* In a named range, everything is. */
static inline bool step_is_work(const struct model *model, uint32_t step)
{
    return model->timeline->selection.range || model_step_phase(model, step) == PHASE_WORK;
}

/* Whether the task is an operation that a call in the window issued. */
static inline bool task_is_own_op(const struct model *model, uint32_t task)
{
    return task_at(model, task)->kind == TASK_OP &&
           !(model_op(model, task)->flags & (OP_BACKGROUND | OP_UNFINISHED)) &&
           model->graph.steps.items[task_at(model, task)->step].call != NONE;
}

static inline uint32_t task_thread(const struct model *model, uint32_t task)
{
    return graph_thread(&model->graph, &model->graph.steps.items[task_at(model, task)->step]);
}

/* An instance that shows the task itself. */
static inline struct instance instance_of_task(const struct model *model, uint32_t task,
                                               uint32_t other)
{
    return (struct instance){model_task_span(model, task), task_at(model, task)->step, task, other,
                             0};
}

#endif
