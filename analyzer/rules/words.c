#include "rules/words.h"

#include "timeline/labels.h"

static int64_t length_of(const struct instance *instance)
{
    return instance->span.end_ns - instance->span.start_ns;
}

const struct instance *words_worst(struct instances instances)
{
    const struct instance *worst = instances.items;
    array_each (instance, &instances)
        if (length_of(instance) > length_of(worst))
            worst = instance;
    return worst;
}

char *words_calls(const struct model *model, struct instances instances)
{
    uint32_t name = model_call(model, words_worst(instances)->step)->name, last_step = NONE;
    size_t named = 0, others = 0;
    array_each (instance, &instances) {
        if (instance->step != last_step)
            *(model_call(model, instance->step)->name == name ? &named : &others) += 1;
        last_step = instance->step;
    }
    char *text = text_format("%zu %s call%s", named, catalog_text(model->timeline->catalog, name),
                             text_plural(named));
    if (others)
        text_append(&text, " and %zu other%s", others, text_plural(others));
    return text;
}

void words_add_copy_lines(const struct model *model, struct instances instances,
                          struct finding *finding)
{
    for (enum op_kind kind = OP_H2D; kind <= OP_D2H; kind++) {
        uint64_t count = 0, bytes = 0, size = 0;
        int64_t ns = 0;
        bool alike = true;
        array_each (instance, &instances) {
            if (instance->task == NONE || !task_is(task_at(model, instance->task), kind))
                continue;
            const struct op *op = model_op(model, instance->task);
            alike &= !count++ || op->bytes == size;
            bytes += size = op->bytes;
            ns += op->end_ns - op->start_ns;
        }
        if (!count || !bytes)
            continue;
        char *line =
            text_format("%s  %llu %s %s", kind == OP_H2D ? "H2D" : "D2H", (unsigned long long)count,
                        alike ? "x" : "copies, in all", text_bytes(alike ? size : bytes).text);
        if (ns > 0)
            text_append(&line, " at %s", text_rate((double)bytes / (double)ns).text);
        array_push(&finding->evidence, line);
    }
}

static bool is_large_upload(const struct model *model, uint32_t task)
{
    return task != NONE && task_is(task_at(model, task), OP_H2D) &&
           model_op(model, task)->bytes > STAGED_COPY_BYTES;
}

const char *words_symptom_of_held_work(const struct model *model, struct instances instances)
{
    int64_t uploads_ns = 0, total_ns = 0;
    array_each (instance, &instances) {
        total_ns += length_of(instance);
        if (is_large_upload(model, instance->task) || is_large_upload(model, instance->other))
            uploads_ns += length_of(instance);
    }
    return uploads_ns * 3 >= total_ns ? SYMPTOM_SERIALIZED : SYMPTOM_LOST_OVERLAP;
}

void words_add_blocker_line(const struct model *model, const struct instance *worst,
                            uint32_t blocker, struct finding *finding)
{
    blocker = model_operation_behind(model, blocker);
    if (blocker == NONE)
        return;
    const struct op *op = model_op(model, blocker);
    char *what = label_op(model->timeline, op);
    char *stream = label_stream(model->timeline->catalog, op->stream);
    array_push(&finding->evidence, text_format("The longest wait, %s, ended with %s on %s.",
                                               text_duration(length_of(worst)).text, what, stream));
    free(what);
    free(stream);
}

static bool copies_both_ways(const struct model *model, uint32_t gpu)
{
    uint64_t bytes[DIRECTION_COUNT] = {0};
    array_each (op, &model->timeline->ops)
        if (op_crosses_host_link(op) && timeline_gpu(model->timeline, op) == gpu)
            bytes[op->kind == OP_D2H] += op->bytes;
    return bytes[0] * 10 > bytes[1] && bytes[1] * 10 > bytes[0];
}

void words_assume_link(const struct model *model, uint32_t task, bool rate_matters,
                       struct finding *finding)
{
    uint32_t gpu = graph_gpu(&model->graph, task_at(model, task));
    const struct link *link = &model->links.of_gpu[gpu][task_direction(task_at(model, task))];
    if (rate_matters && link->pinned_rate.evidence < EVIDENCE_TRACE)
        finding->assumption = text_format(
            "This run made no large pinned copy, so the range assumes %.0f to %.0f GB/s; "
            "`cutline calibrate` narrows it.",
            link->pinned_rate.low, link->pinned_rate.high);
    else if (link->both_ways.evidence < EVIDENCE_TRACE && copies_both_ways(model, gpu))
        finding->assumption = text_format(
            "This run never copied both ways at once, so the range assumes half to full rate "
            "then; `cutline calibrate` narrows it.");
}
