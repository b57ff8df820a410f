#include "measure/idle.h"

#include "replay/model.h"

struct idle *idle_measure(const struct model *model)
{
    const struct timeline *timeline = model->timeline;
    size_t gpus = timeline->catalog->gpus.count;
    struct idle *idles = memory_zeroed(gpus, sizeof *idles);
    int64_t *busy_until_ns = memory_zeroed(gpus, sizeof *busy_until_ns);
    struct host_time *host = host_time_new(model);
    for (uint32_t i = 0; i < timeline->ops.count; i++) {
        const struct op *op = &timeline->ops.items[i];
        uint32_t gpu = timeline_gpu(timeline, op);
        int64_t from_ns = busy_until_ns[gpu];
        busy_until_ns[gpu] = max_ns(from_ns, op->end_ns);
        if (op->start_ns <= from_ns)
            continue;
        if (op->call == NONE) {
            idles[gpu].unknown_ns += spans_overlap_ns(&timeline->window, from_ns, op->start_ns);
            continue;
        }
        int64_t issued_ns = host_time_issued_ns(timeline, op);
        if (from_ns < issued_ns)
            host_time_of_thread(host, timeline->calls.items[op->call].thread,
                                (struct span){from_ns, issued_ns}, &idles[gpu].delays);
        host_time_after_issue(host, i, from_ns, &idles[gpu].delays);
    }
    for (size_t gpu = 0; gpu < gpus; gpu++)
        idles[gpu].finished_ns = spans_overlap_ns(&timeline->window, busy_until_ns[gpu], INT64_MAX);
    host_time_free(host);
    free(busy_until_ns);
    return idles;
}
