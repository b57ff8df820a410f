#include "measure/startup.h"

#include <string.h>

#include "replay/model.h"

/* The first operations of a lane or a process: one more than their indexes, or 0. */
struct firsts {
    uint32_t op, kernel;
};

/* A thread that feeds many lanes is walked once, each lane going on from the one before. */
struct thread_walk {
    int64_t at_ns;
    struct delays delays;
};

struct survey {
    const struct timeline *timeline;
    struct host_time *host;
    struct thread_walk *threads;
};

static void note_first(struct firsts *firsts, const struct op *op, uint32_t index)
{
    if (!firsts->op)
        firsts->op = index + 1;
    if (!firsts->kernel && op->kind == OP_KERNEL)
        firsts->kernel = index + 1;
}

static struct delays thread_delays(const struct survey *survey, uint32_t thread, int64_t until_ns)
{
    struct thread_walk *walk = &survey->threads[thread];
    if (until_ns < walk->at_ns)
        *walk = (struct thread_walk){0};
    host_time_of_thread(survey->host, thread, (struct span){walk->at_ns, until_ns}, &walk->delays);
    walk->at_ns = until_ns;
    return walk->delays;
}

static struct start measure_start(const struct survey *survey, uint32_t process, uint32_t lane,
                                  struct firsts firsts)
{
    const struct timeline *timeline = survey->timeline;
    uint32_t useful = (firsts.kernel ? firsts.kernel : firsts.op) - 1;
    const struct op *op = &timeline->ops.items[useful];
    int64_t issued_ns = host_time_issued_ns(timeline, op);
    struct delays delays = {0};
    if (lane == NONE || op->call == NONE)
        host_time_of_process(survey->host, process, (struct span){0, issued_ns}, &delays);
    else
        delays = thread_delays(survey, timeline->calls.items[op->call].thread, issued_ns);
    host_time_after_issue(survey->host, useful, 0, &delays);

    int64_t first_op_at_ns = timeline->ops.items[firsts.op - 1].start_ns;
    struct start start = {
        .process = process,
        .lane = lane,
        .op = useful,
        .first_op_ns = spans_overlap_ns(&timeline->window, 0, first_op_at_ns),
        .total_ns = spans_overlap_ns(&timeline->window, 0, op->start_ns),
        .longest_call = delays.longest_call,
        .longest_wait = delays.longest_wait,
    };
    memcpy(start.ns, delays.ns, sizeof start.ns);
    return start;
}

void startup_measure(const struct model *model, struct startup *startup)
{
    const struct timeline *timeline = model->timeline;
    const struct catalog *catalog = timeline->catalog;
    struct firsts *processes = memory_zeroed(catalog->processes.count, sizeof *processes);
    struct firsts *lanes = memory_zeroed(catalog->lanes.count, sizeof *lanes);
    for (uint32_t i = 0; i < timeline->ops.count; i++) {
        const struct op *op = &timeline->ops.items[i];
        if (op->flags & OP_BACKGROUND)
            continue;
        note_first(&lanes[timeline_lane(timeline, op)], op, i);
        note_first(&processes[catalog_lane_of(catalog, op->stream)->process], op, i);
    }

    const struct survey survey = {
        timeline, host_time_new(model),
        memory_zeroed(catalog->threads.count, sizeof(struct thread_walk))};
    *startup = (struct startup){0};
    for (uint32_t process = 0; process < catalog->processes.count; process++)
        if (processes[process].op)
            array_push(&startup->processes,
                       measure_start(&survey, process, NONE, processes[process]));
    for (uint32_t lane = 0; lane < catalog->lanes.count; lane++)
        if (lanes[lane].op)
            array_push(&startup->lanes, measure_start(&survey, catalog->lanes.items[lane].process,
                                                      lane, lanes[lane]));
    free(survey.threads);
    host_time_free(survey.host);
    free(lanes);
    free(processes);
}

void startup_free(struct startup *startup)
{
    array_free(&startup->processes);
    array_free(&startup->lanes);
}
