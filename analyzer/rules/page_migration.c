/* Unified memory moves on demand, a few pages for each fault, while a kernel or the host waits. */
#include <math.h>

#include "rules/words.h"

/* `task` is the kernel, or NONE for the host; `amount` is the bytes and `other` their GPU. */
static void match(const struct scene *scene, instance_list *found)
{
    array_each (stall, &scene->model->faults)
        array_push(found, (struct instance){stall->span, stall->step, stall->task, stall->gpu,
                                            stall->bytes});
}

/* From the first fault to the last, the kernel also did some of its work; how much is unknown.
 * On the host most of that time stays: the code that touches the pages, and mapping them. */
static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        const struct link *link = &editor->model->links.of_gpu[instance->other][DIRECTION_H2D];
        double rate = estimate_pick(&link->pinned_rate, editor->outlook) *
                      outlook_pick(editor->outlook, 0.5, 0.92, 1);
        double stall_ns = (double)(instance->span.end_ns - instance->span.start_ns) -
                          edit_fault_tracing_ns(editor, instance->task);
        double saved_ns =
            fmax(0, stall_ns * outlook_pick(editor->outlook, 0.6, 1, 1) - instance->amount / rate);
        struct task *kernel = edit_task(editor, instance->task);
        if (kernel)
            kernel->work_ns = (float)fmax(0, kernel->work_ns - saved_ns);
        else if (instance->task == NONE)
            edit_shorten_gap(editor, instance->step,
                             saved_ns * outlook_pick(editor->outlook, 0, 0.3, 1));
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    (void)model;
    double bytes = 0;
    size_t kernels = 0;
    array_each (instance, &instances) {
        bytes += instance->amount;
        kernels += instance->task != NONE;
    }
    finding->symptom = SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("unified memory moves on demand");
    finding->summary =
        text_format("Page faults moved %s in %s, which is %s; %zu kernel%s stalled on them.",
                    text_bytes((uint64_t)bytes).text, text_duration(finding->stall_ns).text,
                    text_rate(bytes / (double)max_ns(1, finding->stall_ns)).text, kernels,
                    text_plural(kernels));
    finding->fix = text_format("Call cudaMemPrefetchAsync on the buffers before the kernel, and "
                               "again before the host reads them.");
    finding->assumption =
        text_format("The trace cannot tell how much work was done between faults, and tracing "
                    "slows them; its usual cost is taken out.");
}

const struct rule page_migration_rule = {
    .cause = "page-migration",
    .needs = LACKS_MIGRATIONS,
    .match = match,
    .edit = edit,
    .describe = describe,
};
