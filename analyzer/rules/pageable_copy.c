/* Copies from or to unpinned memory run at the CPU's pace and hold the calling thread. */
#include <math.h>

#include "base/map.h"
#include "rules/words.h"

enum {
    MAX_SMALL_AFTER_LARGE = 4
};

static bool is_pageable(const struct model *model, uint32_t task)
{
    return task_crosses_link(task_at(model, task)) &&
           task_at(model, task)->host_memory == MEMORY_PAGEABLE && task_is_own_op(model, task);
}

struct small_run {
    bool follows_large;
    uint32_t count;
    uint32_t instances[MAX_SMALL_AFTER_LARGE];
};

/* More than a few small copies in a row have nothing to do with the large one before them. */
static bool extend_run(struct small_run *run, instance_list *found)
{
    if (run->count < MAX_SMALL_AFTER_LARGE) {
        run->instances[run->count++] = (uint32_t)found->count;
        return true;
    }
    for (size_t i = 0; i < run->count; i++)
        found->items[run->instances[i]].task = NONE;
    *run = (struct small_run){0};
    return false;
}

/* A small copy counts only where it holds back a thread's large ones. By itself it is a wait for a
 * result, which no faster copy would shorten. */
static void match(const struct scene *scene, instance_list *found)
{
    const struct model *model = scene->model;
    struct small_run *runs = memory_zeroed(model->timeline->catalog->threads.count, sizeof *runs);
    for (uint32_t i = 0; i < model->graph.tasks.count; i++) {
        if (!is_pageable(model, i))
            continue;
        uint32_t step = task_at(model, i)->step;
        bool large = model_op(model, i)->bytes > STAGED_COPY_BYTES;
        bool blocks = model->graph.steps.items[step].wait == WAIT_OWN;
        struct small_run *run = &runs[task_thread(model, i)];
        if (large)
            *run = (struct small_run){.follows_large = true};
        else if (!run->follows_large || !blocks ||
                 model_call(model, step)->kind != CALL_COPY_ASYNC || !extend_run(run, found))
            continue;
        struct instance instance = instance_of_task(model, i, NONE);
        if (blocks)
            instance.span = call_span(model, step);
        array_push(found, instance);
    }
    free(runs);
    array_keep(instance, found, instance->task != NONE);
}

static void edit(struct editor *editor, struct instances instances)
{
    array_each (instance, &instances) {
        struct task *task = edit_task(editor, instance->task);
        if (!task || !task_crosses_link(task))
            continue;
        struct step *step = edit_step(editor, instance->step);
        uint64_t bytes = model_op(editor->model, instance->task)->bytes;
        task->host_memory = MEMORY_PINNED;
        task->work_ns = fminf(task->work_ns, edit_copy_ns(bytes, edit_link_rate(editor, task)));
        if (step->wait != WAIT_OWN)
            continue;
        edit_drop_wait(editor, instance->step);
        if (model_call(editor->model, instance->step)->kind == CALL_COPY)
            step->wait = WAIT_OWN;
    }
}

/* The most streams that any one thread uploaded to, one after another. */
static uint32_t streams_fed_in_turn(const struct model *model, struct instances instances)
{
    uint32_t *counts = memory_zeroed(model->timeline->catalog->threads.count, sizeof *counts);
    struct map seen = {0};
    uint32_t most = 0;
    array_each (instance, &instances) {
        const struct task *task = task_at(model, instance->task);
        uint32_t thread = task_thread(model, instance->task);
        if (!task_is(task, OP_H2D) || map_get(&seen, map_key(thread, task->stream)) != NONE)
            continue;
        map_put(&seen, map_key(thread, task->stream), 1);
        most = ++counts[thread] > most ? counts[thread] : most;
    }
    map_free(&seen);
    free(counts);
    return most;
}

static void describe(const struct model *model, struct instances instances, struct finding *finding)
{
    uint32_t streams = streams_fed_in_turn(model, instances);
    char *calls = words_calls(model, instances);
    finding->symptom = streams > 1 ? SYMPTOM_SERIALIZED : SYMPTOM_SLOW_TRANSFER;
    finding->title = text_format("pageable host memory");
    finding->summary = text_format("%s copied unpinned memory and held the issuing thread for %s",
                                   calls, text_duration(finding->stall_ns).text);
    if (streams > 1)
        text_append(&finding->summary, ", so %u streams were fed one at a time", streams);
    text_append(&finding->summary, ".");
    words_add_copy_lines(model, instances, finding);
    finding->fix =
        text_format("Allocate the host buffers with cudaMallocHost, or cudaHostRegister them once "
                    "(PyTorch: pin_memory; CuPy: cupyx.empty_pinned). Wait for an asynchronous "
                    "copy before the host touches its buffer.");
    words_assume_link(model, words_worst(instances)->task, true, finding);
    free(calls);
}

const struct rule pageable_copy_rule = {
    .cause = "pageable-copy",
    .needs = LACKS_MEMORY_KINDS | LACKS_COPY_SIZES,
    .match = match,
    .edit = edit,
    .describe = describe,
};
