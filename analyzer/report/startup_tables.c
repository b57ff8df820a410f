/* --show startup: what came before each process's and each lane's first useful operation. */
#include <string.h>

#include "base/search.h"
#include "measure/startup.h"
#include "report/sections.h"
#include "timeline/labels.h"

static void table_owner(struct table *table, const struct catalog *catalog,
                        const struct start *start)
{
    table_text(table, start->lane == NONE ? "process" : "lane");
    if (start->lane == NONE) {
        table_process(table, catalog, start->process);
        return;
    }
    size_t label_at = table->cells.count;
    table_lane(table, catalog, start->lane);
    /* The row may stand for its process too, so it names it. */
    char **label = &table->cells.items[label_at].text;
    char *process = label_process(catalog, start->process);
    if (catalog->processes.count > 1 && !strstr(*label, process))
        text_append(label, " %s", process);
    free(process);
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

static bool same_split(const struct start *a, const struct start *b)
{
    return a->op == b->op && memcmp(a->ns, b->ns, sizeof a->ns) == 0;
}

/* Each process before its first lane; for people, only if its row would say something more. */
static void add_rows(const struct report *report, struct table *split, struct table *names)
{
    const struct timeline *timeline = report->timeline;
    const struct catalog *catalog = timeline->catalog;
    struct startup startup;
    startup_measure(report->diagnosis->model, &startup);
    bool *listed = memory_zeroed(catalog->processes.count, sizeof *listed);
    array_each (lane, &report->lanes) {
        uint32_t process = catalog->lanes.items[*lane].process;
        size_t of_process, of_lane; /* both are there, since the lane had work */
        SEARCH_FIRST(of_process, startup.processes.count,
                     startup.processes.items[of_process].process < process);
        SEARCH_FIRST(of_lane, startup.lanes.count, startup.lanes.items[of_lane].lane < *lane);
        const struct start *rows[] = {&startup.processes.items[of_process],
                                      &startup.lanes.items[of_lane]};
        bool repeats = report->options.extent != EXTENT_DATA && same_split(rows[0], rows[1]);
        for (size_t i = listed[process] || repeats; i < COUNT_OF(rows); i++) {
            table_split(split, catalog, rows[i]);
            table_names(names, timeline, rows[i]);
        }
        listed[process] = true;
    }
    free(listed);
    startup_free(&startup);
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
    struct table *split =
        report_table(report, "startup", "Time to the first kernel (or, with none, the first copy)",
                     split_columns);
    struct table *names =
        report_table(report, "startup_details",
                     "Time to any GPU work, and what stood out before that kernel", name_columns);
    split->shown_rows = names->shown_rows = 2 * SHOWN_ROWS;
    add_rows(report, split, names);
    if (report->lanes.count)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "A process's row counts stalls on several threads once; a lane's follows the "
                     "thread that fed it.%s",
                     report->timeline->catalog->lacks & LACKS_STARTUP
                         ? " Recording began after CUDA had started, so this is not the program's "
                           "whole start-up."
                         : "");
}
