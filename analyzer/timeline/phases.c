#include "timeline/phases.h"

#include "timeline/timeline.h"

struct phases phases_find(const struct timeline *timeline)
{
    struct phases phases = {0};
    if (timeline->ops.count)
        phases.work_start_ns = timeline->ops.items[0].start_ns;
    array_each (op, &timeline->ops)
        phases.work_end_ns = max_ns(phases.work_end_ns, op->end_ns);
    return phases;
}

const char *phase_name(enum phase phase)
{
    static const char *const names[] = {"startup", "work", "teardown"};
    return names[phase];
}
