/* --show kernels, calls and path. */
#include <math.h>

#include "measure/summary.h"
#include "report/sections.h"
#include "timeline/labels.h"

enum {
    SHOWN_NAMES = 20
};

/* Demangling a million unseen names is slow. */
static size_t most_rows(const struct report *report)
{
    return report->options.extent == EXTENT_DATA ? SIZE_MAX : SHOWN_NAMES;
}

#define SPREAD_COLUMNS                                                                             \
    {"mean_ns", NULL, UNIT_NS}, {"median_ns", "median", UNIT_NS}, {"min_ns", "min", UNIT_NS},      \
        {"max_ns", "max", UNIT_NS},                                                                \
    {                                                                                              \
        "deviation_ns", NULL, UNIT_NS                                                              \
    }

static void table_spread(struct table *table, const struct summary *summary)
{
    bool varies = !isnan(summary->deviation_ns);
    table_integer(table, llround((double)summary->total_ns / (double)summary->count));
    table_integer(table, summary->median_ns);
    table_integer(table, summary->min_ns);
    table_integer(table, summary->max_ns);
    table_integer_if(table, varies, varies ? llround(summary->deviation_ns) : 0);
}

void section_kernels(struct report *report)
{
    static const struct column columns[] = {
        {"name", NULL, UNIT_TEXT},         {"label", "kernel", UNIT_TEXT},
        {"count", "count", UNIT_COUNT},    {"total_ns", "total", UNIT_NS},
        {"share", "share", UNIT_FRACTION}, SPREAD_COLUMNS,
        {"full_name", NULL, UNIT_TEXT},
    };
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table = report_table(report, "kernels", "Kernels by total time", columns);
    summaries kernels =
        summary_of_kernels(report->timeline, most_rows(report), &table->unbuilt_rows);
    array_each (kernel, &kernels) {
        char *signature = label_kernel(catalog, kernel->name, false);
        table_take_text(table, label_shortened(signature));
        table_take_text(table, label_variant(signature));
        table_integer(table, (int64_t)kernel->count);
        table_integer(table, kernel->total_ns);
        table_fraction(table, kernel->total_ns, report->totals.of[OP_KERNEL].ns);
        table_spread(table, kernel);
        table_take_text(table, signature);
    }
    if (!kernels.count)
        document_add(&report->document, BLOCK_PARAGRAPH, "Kernels: there were none.");
    array_free(&kernels);
}

void section_calls(struct report *report)
{
    static const struct column columns[] = {
        {"name", "call", UNIT_TEXT},
        {"count", "count", UNIT_COUNT},
        {"total_ns", "total", UNIT_NS},
        {"own_ns", "own", UNIT_NS},
        {"wait_ns", "waiting", UNIT_NS},
        {"tracing_ns", "tracing", UNIT_NS},
        SPREAD_COLUMNS,
    };
    summaries calls = summary_of_calls(report->diagnosis->model);
    struct table *table = report_table(report, "calls", "API calls by total time", columns);
    table->unbuilt_rows = calls.count > most_rows(report) ? calls.count - most_rows(report) : 0;
    for (size_t i = 0; i < calls.count - table->unbuilt_rows; i++) {
        const struct summary *call = &calls.items[i];
        table_text(table, catalog_text(report->timeline->catalog, call->name));
        table_integer(table, (int64_t)call->count);
        table_integer(table, call->total_ns);
        table_integer(table, call->total_ns - call->wait_ns - call->tracing_ns);
        table_integer(table, call->wait_ns);
        table_integer(table, call->tracing_ns);
        table_spread(table, call);
    }
    document_add(&report->document, BLOCK_PARAGRAPH, "%s",
                 calls.count ? "\"waiting\" is for GPU work issued earlier: making the call itself "
                               "faster would not shorten it."
                             : "API calls: none were recorded.");
    array_free(&calls);
}

static int compare_kinds(const void *left, const void *right, void *context)
{
    const int64_t *ns = context;
    int a = *(const int *)left;
    int b = *(const int *)right;
    return ns[a] != ns[b] ? COMPARE(ns[b], ns[a]) : COMPARE(a, b);
}

void section_path(struct report *report)
{
    static const struct column columns[] = {
        {"kind", NULL, UNIT_TEXT},
        {"label", "kind of time", UNIT_TEXT},
        {"total_ns", "total", UNIT_NS},
        {"share", "share", UNIT_FRACTION},
        {"startup_ns", "start-up", UNIT_NS},
        {"work_ns", "work", UNIT_NS},
        {"teardown_ns", "tear-down", UNIT_NS},
    };
    struct path *path = &report->diagnosis->path;
    int kinds[PATH_KIND_COUNT];
    for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
        kinds[kind] = kind;
    qsort_r(kinds, PATH_KIND_COUNT, sizeof *kinds, compare_kinds, path->ns);
    struct table *table = report_table(report, "path_phases", "Critical path", columns);
    for (int i = 0; i < PATH_KIND_COUNT && path->ns[kinds[i]]; i++) {
        table_text(table, path_kind_key(kinds[i]));
        table_text(table, path_kind_label(kinds[i]));
        table_integer(table, path->ns[kinds[i]]);
        table_fraction(table, path->ns[kinds[i]], report->timeline->wall_ns);
        for (int phase = 0; phase < PHASE_COUNT; phase++)
            table_integer(table, path->phase_ns[phase][kinds[i]]);
    }
    document_add(&report->document, BLOCK_PARAGRAPH,
                 "These add up to the %s analysed. They show what the run was waiting on, not what "
                 "a fix would save. Replayed with no change, it takes %s.",
                 text_duration(report->timeline->wall_ns).text,
                 text_duration(report->diagnosis->replayed_ns).text);
}
