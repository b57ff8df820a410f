/* Answers "what ended just before this?", the evidence for waits that a trace does not record. */
#include "base/search.h"
#include "replay/rebuild.h"

/* Shorter operations are found by their start, in the timeline's own order. */
enum {
    LONG_OP_NS = 100000,
    MAX_LOOKED_AT = 256
};

static int compare_ends(const void *left, const void *right, void *context)
{
    const struct op *ops = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return ops[a].end_ns != ops[b].end_ns ? COMPARE(ops[a].end_ns, ops[b].end_ns) : COMPARE(a, b);
}

void rebuild_index(struct model *model)
{
    const struct timeline *timeline = model->timeline;
    for (uint32_t i = 0; i < timeline->ops.count; i++)
        if (timeline->ops.items[i].end_ns - timeline->ops.items[i].start_ns >= LONG_OP_NS)
            array_push(&model->long_ops, i);
    if (model->long_ops.count)
        qsort_r(model->long_ops.items, model->long_ops.count, sizeof(uint32_t), compare_ends,
                timeline->ops.items);
}

struct query {
    uint32_t process, task_limit;
    int64_t from_ns, to_ns; /* from_ns rises to the best end so far */
    uint32_t best;
};

static void consider(const struct model *model, struct query *query, uint32_t index)
{
    const struct op *op = &model->timeline->ops.items[index];
    if (op->end_ns < query->from_ns || op->end_ns > query->to_ns ||
        model->task_of_op[index] >= query->task_limit ||
        catalog_lane_of(model->timeline->catalog, op->stream)->process != query->process)
        return;
    query->best = model->task_of_op[index];
    query->from_ns = op->end_ns + 1;
}

uint32_t rebuild_last_ended(const struct model *model, uint32_t process, uint32_t task_limit,
                            int64_t from_ns, int64_t to_ns)
{
    struct query query = {process, task_limit, from_ns, to_ns, NONE};
    const struct op *ops = model->timeline->ops.items;
    const uint32_t *long_ops = model->long_ops.items;
    size_t end;
    SEARCH_FIRST(end, model->long_ops.count, ops[long_ops[end]].end_ns <= to_ns);
    for (size_t i = end;
         i-- > 0 && end - i <= MAX_LOOKED_AT && ops[long_ops[i]].end_ns >= query.from_ns;)
        consider(model, &query, long_ops[i]);
    SEARCH_FIRST(end, model->timeline->ops.count, ops[end].start_ns <= to_ns);
    for (size_t i = end;
         i-- > 0 && end - i <= MAX_LOOKED_AT && ops[i].start_ns + LONG_OP_NS >= query.from_ns;)
        consider(model, &query, (uint32_t)i);
    return query.best;
}
