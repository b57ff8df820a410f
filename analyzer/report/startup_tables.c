/* --show startup: what came before each process's and each lane's first useful operation. */
#include "measure/startup.h"
#include "report/sections.h"
#include "timeline/labels.h"

static void table_owner(struct table *table, const struct catalog *catalog,
                        const struct start *start)
{
    table_text(table, start->lane == NONE ? "process" : "lane");
    if (start->lane == NONE)
        table_process(table, catalog, start->process);
    else
        table_lane(table, catalog, start->lane);
}

static void table_split(struct table *table, const struct catalog *catalog,
                        const struct start *start)
{
    bool saw_start = !(catalog->lacks & LACKS_STARTUP);
    const int64_t *ns = start->ns;
    table_owner(table, catalog, start);
    table_integer(table, start->total_ns);
    table_integer(table, ns[DELAY_HOST]);
    table_integer_if(table, saw_start || ns[DELAY_DRIVER], ns[DELAY_DRIVER]);
    table_integer_if(table, saw_start || ns[DELAY_CONTEXT], ns[DELAY_CONTEXT]);
    table_integer(table, ns[DELAY_MODULE]);
    table_integer(table, ns[DELAY_ALLOCATION]);
    table_integer(table, ns[DELAY_WAIT]);
    table_integer(table, ns[DELAY_CALLS]);
    table_integer(table, ns[DELAY_TRACING]);
}

static const char *call_name(const struct timeline *timeline, const struct standout *standout)
{
    if (!standout->ns || standout->call == NONE)
        return NULL;
    return catalog_text(timeline->catalog, timeline->calls.items[standout->call].name);
}

static void table_names(struct table *table, const struct timeline *timeline,
                        const struct start *start)
{
    const struct standout *wait = &start->longest_wait;
    table_owner(table, timeline->catalog, start);
    table_integer(table, start->first_op_ns);
    table_take_text(table, label_op(timeline, &timeline->ops.items[start->op]));
    table_text(table, call_name(timeline, &start->longest_call));
    table_integer_if(table, start->longest_call.ns, start->longest_call.ns);
    if (wait->ns && wait->op != NONE)
        table_take_text(table, label_op(timeline, &timeline->ops.items[wait->op]));
    else
        table_text(table, call_name(timeline, wait));
    table_integer_if(table, wait->ns, wait->ns);
}

static const struct start *start_of_lane(const struct startup *startup, uint32_t lane)
{
    array_each (start, &startup->lanes)
        if (start->lane == lane)
            return start;
    return NULL;
}

void section_startup(struct report *report)
{
    static const struct column split_columns[] = {
        {"scope", NULL, UNIT_TEXT},         OWNER_COLUMNS(""),
        {"total_ns", "total", UNIT_NS},     {"host_ns", "host", UNIT_NS},
        {"driver_ns", "driver", UNIT_NS},   {"context_ns", "context", UNIT_NS},
        {"module_ns", "modules", UNIT_NS},  {"allocation_ns", "alloc", UNIT_NS},
        {"wait_ns", "waiting", UNIT_NS},    {"calls_ns", "calls", UNIT_NS},
        {"tracing_ns", "tracing", UNIT_NS},
    };
    static const struct column name_columns[] = {
        {"scope", NULL, UNIT_TEXT},
        OWNER_COLUMNS(""),
        {"first_operation_ns", "any work", UNIT_NS},
        {"useful_operation", NULL, UNIT_TEXT},
        {"longest_call", "longest call", UNIT_TEXT},
        {"longest_call_ns", "took", UNIT_NS},
        {"waited_for", "longest wait", UNIT_TEXT},
        {"waited_ns", "took", UNIT_NS},
    };
    const struct timeline *timeline = report->timeline;
    struct startup startup;
    startup_measure(report->diagnosis->model, &startup);
    struct table *split =
        report_table(report, "startup", "Time to the first kernel (or, with none, the first copy)",
                     split_columns);
    struct table *names =
        report_table(report, "startup_details",
                     "Time to any GPU work, and what stood out before that kernel", name_columns);
    split->shown_rows = names->shown_rows = 2 * SHOWN_ROWS;
    array_each (start, &startup.processes) {
        table_split(split, timeline->catalog, start);
        table_names(names, timeline, start);
    }
    array_each (lane, &report->lanes) {
        const struct start *start = start_of_lane(&startup, *lane);
        table_split(split, timeline->catalog, start);
        table_names(names, timeline, start);
    }
    startup_free(&startup);
    if (report->lanes.count)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "A process's row counts stalls on several threads once; a lane's follows the "
                     "thread that fed it.%s",
                     timeline->catalog->lacks & LACKS_STARTUP
                         ? " Recording began after CUDA had started, so this is not the program's "
                           "whole start-up."
                         : "");
}
