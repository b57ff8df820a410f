/* What the GPUs were doing: the overview by lane, and --show overlap. */
#include "measure/idle.h"
#include "report/sections.h"

enum {
    SCREEN_LANES = 8
};

void section_lanes(struct report *report)
{
    static const struct column columns[] = {
        OWNER_COLUMNS("lane"),
        {"busy_ns", "busy", UNIT_NS},
        {"kernel_ns", "kernels", UNIT_NS},
        {"copy_ns", "copies", UNIT_NS},
        {"hidden", "hidden", UNIT_FRACTION},
        {"h2d_bytes", "H2D", UNIT_BYTES},
        {"h2d_gbps", "H2D rate", UNIT_RATE},
        {"d2h_bytes", "D2H", UNIT_BYTES},
        {"d2h_gbps", "D2H rate", UNIT_RATE},
    };
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table = report_table(report, "lanes", NULL, columns);
    bool one_screen = report->options.extent == EXTENT_SCREEN && !report->options.sections;
    table->shown_rows = one_screen ? SCREEN_LANES : 0;
    array_each (lane, &report->lanes) {
        const struct busy *busy = &report->overlap.of_lane[*lane];
        table_lane(table, catalog, *lane);
        table_integer(table, busy_ns(busy));
        table_integer(table, busy->kernel_only_ns + busy->both_ns);
        table_integer(table, busy->copy_only_ns + busy->both_ns);
        table_real(table, busy_hidden_fraction(busy));
        for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
            const struct flow *flow = &report->bandwidth.of_lane[*lane][direction];
            table_bytes(table, catalog, flow->bytes);
            table_real(table, flow_rate(flow));
        }
    }
}

static const struct column busy_columns[] = {
    OWNER_COLUMNS(""),
    {"kernel_only_ns", "kernels only", UNIT_NS},
    {"copy_only_ns", "copies only", UNIT_NS},
    {"both_ns", "both", UNIT_NS},
    {"idle_ns", "idle", UNIT_NS},
    {"h2d_ns", NULL, UNIT_NS},
    {"h2d_hidden", "H2D", UNIT_FRACTION},
    {"d2h_ns", NULL, UNIT_NS},
    {"d2h_hidden", "D2H", UNIT_FRACTION},
    {"communication_ns", NULL, UNIT_NS},
    {"communication_hidden", "comm.", UNIT_FRACTION},
    {"best_ns", "best", UNIT_NS},
};

static void table_busy(struct table *table, const struct busy *busy)
{
    table_integer(table, busy->kernel_only_ns);
    table_integer(table, busy->copy_only_ns);
    table_integer(table, busy->both_ns);
    table_integer(table, busy->idle_ns);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        table_integer(table, busy->copy_ns[direction]);
        table_fraction(table, busy->hidden_ns[direction], busy->copy_ns[direction]);
    }
    table_integer(table, busy->communication_ns);
    table_fraction(table, busy->communication_hidden_ns, busy->communication_ns);
    table_integer(table, busy->best_ns);
}

static void add_busy(struct report *report)
{
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table = report_table(report, "overlap", "Overlap by GPU", busy_columns);
    array_each (gpu, &report->gpus) {
        table_gpu(table, catalog, *gpu);
        table_busy(table, &report->overlap.of_gpu[*gpu]);
    }
    if (report->lanes.count > report->gpus.count || report->options.extent == EXTENT_DATA) {
        table = report_table(report, "overlap_lanes", "Overlap by lane", busy_columns);
        array_each (lane, &report->lanes) {
            table_lane(table, catalog, *lane);
            table_busy(table, &report->overlap.of_lane[*lane]);
        }
    }
    if (report->gpus.count)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "Percentages are the part hidden behind kernels%s. \"best\" is the busy time "
                     "that perfect overlap would leave, at the rates recorded.",
                     report->overlap.total.communication_ns
                         ? " (\"comm.\": of collectives and peer copies, behind other kernels)"
                         : "");
}

static void add_concurrency(struct report *report)
{
    static const struct column columns[] = {
        {"gpus", "GPUs", UNIT_COUNT},         {"busy_ns", "busy", UNIT_NS},
        {"kernel_ns", "in kernels", UNIT_NS}, {"h2d_ns", "copying H2D", UNIT_NS},
        {"d2h_ns", "copying D2H", UNIT_NS},
    };
    if (report->gpus.count < 2 && report->options.extent != EXTENT_DATA)
        return;
    struct table *table =
        report_table(report, "concurrency", "Time by the number of GPUs at work at once", columns);
    if (report->timeline->catalog->lacks & LACKS_COMMON_CLOCK) {
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "Concurrency across GPUs is unknown, because their hosts share no clock.");
        return;
    }
    concurrency_levels levels = concurrency_measure(report->timeline);
    array_each (level, &levels) {
        table_integer(table, level - levels.items);
        table_integer(table, level->busy_ns);
        table_integer(table, level->kernel_ns);
        table_integer(table, level->copy_ns[DIRECTION_H2D]);
        table_integer(table, level->copy_ns[DIRECTION_D2H]);
    }
    array_free(&levels);
}

static void add_idle(struct report *report)
{
    static const struct column columns[] = {
        OWNER_COLUMNS(""),
        {"idle_ns", "idle", UNIT_NS},
        {"initialization_ns", "init", UNIT_NS},
        {"allocation_ns", "alloc", UNIT_NS},
        {"wait_ns", "waiting", UNIT_NS},
        {"calls_ns", "calls", UNIT_NS},
        {"host_ns", "host", UNIT_NS},
        {"tracing_ns", "tracing", UNIT_NS},
        {"unknown_ns", "unknown", UNIT_NS},
        {"finished_ns", "finished", UNIT_NS},
    };
    struct table *table = report_table(report, "idle", "Idle time by cause", columns);
    struct idle *idles = idle_measure(report->diagnosis->model);
    array_each (gpu, &report->gpus) {
        const int64_t *ns = idles[*gpu].delays.ns;
        table_gpu(table, report->timeline->catalog, *gpu);
        table_integer(table, report->overlap.of_gpu[*gpu].idle_ns);
        table_integer(table, ns[DELAY_DRIVER] + ns[DELAY_CONTEXT] + ns[DELAY_MODULE]);
        table_integer(table, ns[DELAY_ALLOCATION]);
        table_integer(table, ns[DELAY_WAIT]);
        table_integer(table, ns[DELAY_CALLS]);
        table_integer(table, ns[DELAY_HOST]);
        table_integer(table, ns[DELAY_TRACING]);
        table_integer(table, idles[*gpu].unknown_ns);
        table_integer(table, idles[*gpu].finished_ns);
    }
    free(idles);
    if (report->gpus.count)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "Each gap goes to what held back the next operation: \"waiting\" is for a "
                     "blocking copy or another GPU, \"calls\" includes launch latency, and "
                     "\"finished\" is after the GPU's last operation.");
}

void section_overlap(struct report *report)
{
    add_busy(report);
    add_concurrency(report);
    add_idle(report);
}
