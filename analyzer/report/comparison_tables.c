/* The tables of a comparison. */
#include <math.h>

#include "report/comparison.h"

enum {
    SHOWN_ROWS = 5
};

static void table_mean(struct table *table, double mean)
{
    table_integer_if(table, isfinite(mean), isfinite(mean) ? llround(mean) : 0);
}

static void add_findings(const struct comparison *comparison, struct document *document)
{
    static const char *const statuses[] = {"fixed", "new", "kept", "not checked"};
    static const struct column columns[] = {
        {"status", "finding", UNIT_TEXT},      {"cause", "cause", UNIT_TEXT},
        {"phase", "phase", UNIT_TEXT},         {"before_saving_ns", "to save, before", UNIT_NS},
        {"after_saving_ns", "after", UNIT_NS}, {"title", NULL, UNIT_TEXT},
    };
    struct table *table =
        document_add_table(document, "findings", "Findings", columns, COUNT_OF(columns));
    for (enum cause_status status = 0; status < CAUSE_ABSENT; status++) {
        array_each (change, &comparison->causes) {
            if (change->status != status)
                continue;
            table_text(table, statuses[status]);
            table_text(table, change->cause);
            table_text(table, phase_name(change->phase));
            table_mean(table, change->of[BEFORE].saving_ns);
            table_mean(table, change->of[AFTER].saving_ns);
            table_text(table, change->title);
        }
    }
}

static void add_path(const struct comparison *comparison, struct document *document)
{
    static const struct column columns[] = {
        {"kind", NULL, UNIT_TEXT},        {"label", "time in", UNIT_TEXT},
        {"before_ns", "before", UNIT_NS}, {"after_ns", "after", UNIT_NS},
        {"change_ns", "change", UNIT_NS},
    };
    struct table *table =
        document_add_table(document, "path", "Along the critical path", columns, COUNT_OF(columns));
    for (enum path_kind kind = 0; kind < PATH_KIND_COUNT; kind++) {
        int64_t before_ns = comparison->path_ns[BEFORE][kind];
        int64_t after_ns = comparison->path_ns[AFTER][kind];
        if (before_ns == 0 && after_ns == 0)
            continue;
        table_text(table, path_kind_key(kind));
        table_text(table, path_kind_label(kind));
        table_integer(table, before_ns);
        table_integer(table, after_ns);
        table_integer(table, after_ns - before_ns);
    }
}

static void add_item_rows(struct table *table, const struct items *items, bool every_row)
{
    size_t count = items->list.count;
    size_t built = every_row || count < SHOWN_ROWS ? count : SHOWN_ROWS;
    table->shown_rows = SHOWN_ROWS;
    table->unbuilt_rows = count - built;
    for (size_t i = 0; i < built; i++) {
        const struct item *item = &items->list.items[i];
        const struct amount *before = &item->of[BEFORE], *after = &item->of[AFTER];
        table_text(table, item->name);
        table_mean(table, before->count);
        table_mean(table, after->count);
        table_mean(table, before->ns);
        table_mean(table, after->ns);
        table_mean(table, round(after->ns) - round(before->ns));
        table_mean(table, before->ns / before->count);
        table_mean(table, after->ns / after->count);
    }
}

static void add_items(const struct comparison *comparison, bool every_row,
                      struct document *document)
{
    static const struct column columns[] = {
        {"name", "name", UNIT_TEXT},          {"before_count", "count", UNIT_COUNT},
        {"after_count", "after", UNIT_COUNT}, {"before_ns", "total", UNIT_NS},
        {"after_ns", "after", UNIT_NS},       {"change_ns", "change", UNIT_NS},
        {"before_mean_ns", "each", UNIT_NS},  {"after_mean_ns", "after", UNIT_NS},
    };
    const struct {
        const char *key, *title;
        const struct items *items;
    } tables[] = {
        {"kernels", "Kernels that moved most", &comparison->kernels},
        {"copies", "Copies that moved most", &comparison->copies},
        {"ranges", "Ranges that moved most", &comparison->ranges},
    };
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        add_item_rows(document_add_table(document, tables[i].key, tables[i].title, columns,
                                         COUNT_OF(columns)),
                      tables[i].items, every_row);
}

static void add_bandwidth(const struct comparison *comparison, struct document *document)
{
    static const struct column columns[] = {
        {"name", "name", UNIT_TEXT},          {"before_bytes", "size", UNIT_BYTES},
        {"after_bytes", "after", UNIT_BYTES}, {"before_gbps", "rate while copying", UNIT_RATE},
        {"after_gbps", "after", UNIT_RATE},
    };
    struct table *table =
        document_add_table(document, "bandwidth", "Bandwidth", columns, COUNT_OF(columns));
    array_each (item, &comparison->copies.list) {
        table_text(table, item->name);
        for (size_t side = 0; side < SIDE_COUNT; side++)
            table_mean(table, item->of[side].size);
        for (size_t side = 0; side < SIDE_COUNT; side++)
            table_real(table, item->of[side].busy_ns > 0
                                  ? item->of[side].size / item->of[side].busy_ns
                                  : NAN);
    }
}

static void add_overlap(const struct comparison *comparison, struct document *document)
{
    static const struct column columns[] = {
        {"side", "side", UNIT_TEXT},
        {"kernel_only_ns", "kernels only", UNIT_NS},
        {"copy_only_ns", "copies only", UNIT_NS},
        {"both_ns", "both", UNIT_NS},
        {"idle_ns", "idle", UNIT_NS},
        {"hidden", "copies hidden", UNIT_FRACTION},
    };
    struct table *table = document_add_table(document, "overlap", "Overlap, summed over the GPUs",
                                             columns, COUNT_OF(columns));
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        const double *figures = comparison->sides[side].figures;
        table_text(table, side_name(side));
        for (enum figure_index i = FIGURE_KERNEL_ONLY_NS; i <= FIGURE_IDLE_NS; i++)
            table_mean(table, figures[i]);
        table_real(table, figures[FIGURE_HIDDEN]);
    }
}

static void add_totals(const struct comparison *comparison, struct document *document)
{
    static const struct column columns[] = {
        {"side", NULL, UNIT_TEXT},
        {"processes", NULL, UNIT_COUNT},
        {"gpus_with_work", NULL, UNIT_COUNT},
        {"kernels", NULL, UNIT_COUNT},
        {"kernel_ns", NULL, UNIT_NS},
        {"h2d_bytes", NULL, UNIT_BYTES},
        {"d2h_bytes", NULL, UNIT_BYTES},
        {"peer_bytes", NULL, UNIT_BYTES},
    };
    struct table *table = document_add_table(document, "totals", NULL, columns, COUNT_OF(columns));
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        table_text(table, side_name(side));
        for (enum figure_index i = FIGURE_PROCESSES; i <= FIGURE_PEER_BYTES; i++)
            table_mean(table, comparison->sides[side].figures[i]);
    }
}

static void add_runs(const struct comparison *comparison, struct document *document)
{
    static const struct column columns[] = {
        {"side", NULL, UNIT_TEXT},
        {"trace", NULL, UNIT_TEXT},
        {"time_ns", NULL, UNIT_NS},
    };
    struct table *table = document_add_table(document, "runs", NULL, columns, COUNT_OF(columns));
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        array_each (run, &comparison->sides[side].runs) {
            table_text(table, side_name(side));
            table_text(table, run->path);
            table_integer(table, run->scope_ns);
        }
    }
}

void comparison_add_tables(const struct comparison *comparison, bool every_row,
                           struct document *document)
{
    add_findings(comparison, document);
    add_path(comparison, document);
    add_items(comparison, every_row, document);
    add_bandwidth(comparison, document);
    add_overlap(comparison, document);
    add_totals(comparison, document);
    add_runs(comparison, document);
}
