#include "measure/totals.h"

static uint32_t count_true(const bool *flags, size_t count)
{
    uint32_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += flags[i];
    return total;
}

struct totals totals_measure(const struct timeline *timeline)
{
    const struct catalog *catalog = timeline->catalog;
    struct totals totals = {0};
    bool *processes = memory_zeroed(catalog->processes.count, sizeof *processes);
    bool *gpus = memory_zeroed(catalog->gpus.count, sizeof *gpus);
    array_each (op, &timeline->ops) {
        if (op->flags & OP_BACKGROUND)
            continue;
        struct op_total *total = &totals.of[op->kind];
        total->count++;
        total->bytes += op->kind == OP_KERNEL ? 0 : op->bytes;
        total->ns += op->end_ns - op->start_ns;
        const struct lane *lane = catalog_lane_of(catalog, op->stream);
        processes[lane->process] = true;
        gpus[lane->gpu] |= !op_kind_is_migration(op->kind);
    }
    /* Usually every process has had GPU work, and the calls need not be read. Calls belong to no
     * GPU, so they do not count where one was selected. */
    if (timeline->selection.gpu_id < 0 &&
        count_true(processes, catalog->processes.count) < catalog->processes.count)
        array_each (call, &timeline->calls)
            processes[timeline_process(timeline, call)] = true;
    totals.processes = count_true(processes, catalog->processes.count);
    totals.gpus_with_work = count_true(gpus, catalog->gpus.count);
    free(processes);
    free(gpus);
    return totals;
}

bool totals_nothing_recorded(const struct catalog *catalog)
{
    array_each (process, &catalog->processes)
        if (!process->unrecorded && catalog->lanes.count)
            return false;
    return true;
}
