#include "report/report.h"

#include <math.h>
#include <string.h>

#include "base/parallel.h"
#include "render/terminal.h"
#include "report/caveats.h"
#include "report/sections.h"
#include "timeline/labels.h"

static const struct {
    const char *name;
    void (*add)(struct report *report); /* NULL if every report has it */
} sections[SECTION_COUNT] = {
    [SECTION_FINDINGS] = {"findings", NULL},
    [SECTION_LANES] = {"lanes", section_lanes},
    [SECTION_OVERLAP] = {"overlap", section_overlap},
    [SECTION_BANDWIDTH] = {"bandwidth", section_bandwidth},
    [SECTION_STARTUP] = {"startup", section_startup},
    [SECTION_KERNELS] = {"kernels", section_kernels},
    [SECTION_CALLS] = {"calls", section_calls},
    [SECTION_PATH] = {"path", section_path},
};

const char *report_section_name(size_t section)
{
    return section < SECTION_COUNT ? sections[section].name : NULL;
}

static int compare_lanes(const void *left, const void *right, void *context)
{
    const struct catalog *catalog = context;
    const struct lane *a = &catalog->lanes.items[*(const uint32_t *)left];
    const struct lane *b = &catalog->lanes.items[*(const uint32_t *)right];
    const struct process *one = &catalog->processes.items[a->process];
    const struct process *other = &catalog->processes.items[b->process];
    if (a->gpu != b->gpu)
        return COMPARE(catalog->gpus.items[a->gpu].id, catalog->gpus.items[b->gpu].id);
    if (one->rank != other->rank)
        return COMPARE(one->rank, other->rank);
    if (one->pid != other->pid)
        return COMPARE(one->pid, other->pid);
    return COMPARE(a->context_id, b->context_id);
}

static void list_workers(struct report *report)
{
    struct catalog *catalog = report->timeline->catalog;
    array_reserve(&report->lanes, catalog->lanes.count);
    for (uint32_t lane = 0; lane < catalog->lanes.count; lane++)
        if (report->overlap.of_lane[lane].ops)
            array_push(&report->lanes, lane);
    qsort_r(report->lanes.items, report->lanes.count, sizeof(uint32_t), compare_lanes, catalog);
    array_each (lane, &report->lanes) {
        uint32_t gpu = catalog->lanes.items[*lane].gpu;
        if (!report->gpus.count || *array_last(&report->gpus) != gpu)
            array_push(&report->gpus, gpu);
    }
}

static void diagnose(void *context)
{
    struct report *report = context;
    report->diagnosis = diagnosis_new(report->timeline);
}

static void measure(void *context)
{
    struct report *report = context;
    report->totals = totals_measure(report->timeline);
    overlap_measure(report->timeline, &report->overlap);
    bandwidth_measure(report->timeline, &report->bandwidth);
}

struct report *report_new(const struct timeline *timeline, const struct report_options *options)
{
    struct report *report = memory_zeroed(1, sizeof *report);
    report->timeline = timeline;
    report->options = *options;
    parallel_both(report, diagnose, measure);
    list_workers(report);

    section_verdict(report);
    caveats_add(&report->document, timeline, options->extent);
    section_findings(report);
    if (options->extent == EXTENT_VERDICT)
        return report;
    unsigned wanted = options->sections ? options->sections : 1U << SECTION_LANES;
    for (size_t section = 0; section < SECTION_COUNT; section++)
        if (sections[section].add && (wanted & 1U << section))
            sections[section].add(report);
    section_checks(report);
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    document_free(&report->document);
    array_free(&report->gpus);
    array_free(&report->lanes);
    bandwidth_free(&report->bandwidth);
    overlap_free(&report->overlap);
    diagnosis_free(report->diagnosis);
    free(report);
}

void report_write_verdict(const struct timeline *timeline, const char *trace, bool color,
                          FILE *file)
{
    struct report *report =
        report_new(timeline, &(struct report_options){trace, EXTENT_VERDICT, 0});
    document_write_text(&report->document, color, file);
    char *word = text_shell_path(trace);
    char *safe = terminal_safe(word);
    fprintf(file, "\nFor the full report: cutline report %s\n", safe);
    free(safe);
    free(word);
    report_free(report);
}

struct table *report_add_table(struct report *report, const char *key, const char *title,
                               const struct column *columns, size_t column_count)
{
    struct table *table = document_add_table(&report->document, key, title, columns, column_count);
    table->shown_rows = SHOWN_ROWS;
    return table;
}

static void table_numbers(struct table *table, const struct catalog *catalog, uint32_t gpu,
                          uint32_t process, const struct lane *lane)
{
    const struct process *owner = process == NONE ? NULL : &catalog->processes.items[process];
    table_integer_if(table, gpu != NONE, gpu == NONE ? 0 : catalog->gpus.items[gpu].id);
    table_integer_if(table, owner, owner ? owner->pid : 0);
    table_integer_if(table, owner && owner->rank >= 0, owner ? owner->rank : 0);
    table_integer_if(table, lane, lane ? lane->context_id : 0);
}

void table_lane(struct table *table, const struct catalog *catalog, uint32_t lane)
{
    const struct lane *self = &catalog->lanes.items[lane];
    table_take_text(table, label_lane(catalog, lane));
    table_numbers(table, catalog, self->gpu, self->process, self);
}

void table_gpu(struct table *table, const struct catalog *catalog, uint32_t gpu)
{
    table_take_text(table, text_format("GPU %d", catalog->gpus.items[gpu].id));
    table_numbers(table, catalog, gpu, NONE, NULL);
}

void table_process(struct table *table, const struct catalog *catalog, uint32_t process)
{
    table_take_text(table, label_process(catalog, process));
    table_numbers(table, catalog, NONE, process, NULL);
}

bool report_knows_bytes(const struct catalog *catalog)
{
    return !(catalog->lacks & LACKS_COPY_SIZES);
}

void table_bytes(struct table *table, const struct catalog *catalog, uint64_t bytes)
{
    table_integer_if(table, report_knows_bytes(catalog), (int64_t)bytes);
}

void table_fraction(struct table *table, int64_t part, int64_t whole)
{
    table_real(table, whole ? (double)part / (double)whole : NAN);
}

int64_t report_phase_ns(const struct report *report, enum phase phase)
{
    int64_t total_ns = 0;
    for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
        total_ns += report->diagnosis->path.phase_ns[phase][kind];
    return total_ns;
}

const char *report_direction_name(enum direction direction)
{
    return direction == DIRECTION_H2D ? "H2D" : "D2H";
}

const char *report_evidence_name(enum evidence evidence)
{
    static const char *const names[] = {NULL, "topology", "trace", "calibration"};
    return names[evidence];
}
