/* Data goes from a GPU to a GPU by way of host memory. */
#include "rules/words.h"

enum {
    MIN_REMARKED = 16
};

/* `task` is the upload, and `other` the download. */
static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    array_each (bounce, &scene->bounces) {
        struct span span = {model_op(model, bounce->from)->start_ns,
                            model_op(model, bounce->to)->end_ns};
        array_push(found, (struct instance){span, task_at(model, bounce->from)->step, bounce->to,
                                            bounce->from, 0});
    }
}

static bool crosses_gpus(const struct model *model, const struct instance *bounce)
{
    return graph_gpu(&model->graph, task_at(model, bounce->task)) !=
           graph_gpu(&model->graph, task_at(model, bounce->other));
}

/* Between GPUs, a direct copy runs at the PCIe link's rate, or several times that over NVLink. */
static double direct_rate(const struct editor *editor, const struct instance *bounce)
{
    const struct task *upload = task_at(editor->model, bounce->task);
    if (crosses_gpus(editor->model, bounce))
        return edit_link_rate(editor, upload) * outlook_pick(editor->outlook, 1, 1, 6);
    return estimate_pick(
        &editor->model->links.device_rate[graph_gpu(&editor->model->graph, upload)],
        editor->outlook);
}

/* The host waited between the halves only to keep them in order, which an event now does. */
static void drop_waits(struct editor *editor, uint32_t first_step, uint32_t last_step)
{
    uint32_t thread = model_call(editor->model, first_step)->thread;
    for (uint32_t i = first_step; i <= last_step && i - first_step < MAX_INSTANCE_STEPS; i++) {
        const struct step *step = edit_step(editor, i);
        if (step && step->wait != WAIT_NONE && graph_thread(&editor->graph, step) == thread)
            edit_drop_wait(editor, i);
    }
}

/* The download stays as a marker of when the data is ready, and the upload becomes the copy. */
static void edit(struct editor *editor, struct instances instances)
{
    const struct model *model = editor->model;
    array_each (bounce, &instances) {
        struct task *download = edit_task(editor, bounce->other),
                    *upload = edit_task(editor, bounce->task);
        if (!download || !upload)
            continue;
        upload->work_ns =
            edit_copy_ns(model_op(model, bounce->task)->bytes, direct_rate(editor, bounce));
        upload->op_kind = crosses_gpus(model, bounce) ? OP_PEER : OP_D2D;
        upload->queue = NO_QUEUE;
        *download = (struct task){.op = NONE,
                                  .step = download->step,
                                  .stream = download->stream,
                                  .queue = NO_QUEUE,
                                  .kind = TASK_RECORD};
        edit_add_edge(editor, bounce->other, bounce->task);
        drop_waits(editor, bounce->step, task_at(model, bounce->task)->step);
    }
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    bool staged = task_at(model, worst->task)->step == worst->step;
    uint64_t bytes = 0;
    array_each (bounce, &instances)
        bytes += model_op(model, bounce->task)->bytes;
    finding->symptom = SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("device data goes through the host");
    finding->summary =
        text_format("%zu time%s, data was downloaded and then uploaded again %s: %s in %s.",
                    instances.count, text_plural(instances.count),
                    crosses_gpus(model, worst) ? "to another GPU" : "to the same GPU",
                    text_bytes(bytes).text, text_duration(finding->stall_ns).text);
    finding->fix = text_format(
        "%s",
        staged
            ? "The driver stages these peer copies itself. Check cudaDeviceCanAccessPeer and call "
              "cudaDeviceEnablePeerAccess, or use GPUs that are connected."
            : "If the host does not change the data on the way, copy it directly with "
              "cudaMemcpyPeerAsync or cudaMemcpyDeviceToDevice.");
    const struct estimate *rate =
        &model->links.device_rate[graph_gpu(&model->graph, task_at(model, worst->task))];
    if (crosses_gpus(model, worst))
        finding->assumption =
            text_format("The price assumes a direct copy at the rate of the host link; "
                        "the high bound allows for NVLink.");
    else if (rate->evidence == EVIDENCE_NONE)
        finding->assumption = text_format("The range assumes %.0f to %.0f GB/s within the GPU.",
                                          rate->low, rate->high);
}

/* A program that asked for a peer copy has no other way to learn that it did not get one. */
static char *remark(const struct model *model, struct instances instances)
{
    size_t staged = 0;
    array_each (bounce, &instances)
        staged += task_at(model, bounce->task)->step == bounce->step;
    if (staged < MIN_REMARKED)
        return NULL;
    return text_format(
        "%zu GPU-to-GPU copies went through the host, for want of peer access. A direct "
        "route would save too little here to be a finding.",
        staged);
}

const struct rule host_bounce_rule = {
    .cause = "host-bounce",
    .needs = LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
    .remark = remark,
};
