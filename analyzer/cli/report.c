/* cutline report: the verdict, the findings, and the tables asked for. */
#include <string.h>

#include "base/output.h"
#include "base/progress.h"
#include "cli/form.h"
#include "formats/trace.h"
#include "render/html.h"
#include "report/report.h"

static const char *show_choice(size_t index)
{
    return index == SECTION_COUNT ? "all" : report_section_name(index);
}

static const char *gate_choice(size_t index)
{
    const char *cause = diagnosis_cause(index);
    return !cause && index > 0 && diagnosis_cause(index - 1) ? "any" : cause;
}

static bool passes_gate(const struct report *report, uint64_t causes, struct error *err)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    if (causes && totals_nothing_recorded(report->timeline->catalog))
        return error_set(err, "--fail-on: nothing was recorded, so nothing could be checked");
    char *found = NULL;
    for (size_t i = 0; diagnosis_cause(i); i++)
        if ((causes >> i & 1) && report_blames(diagnosis, diagnosis_cause(i)))
            text_append(&found, "%s%s", found ? ", " : "", diagnosis_cause(i));
    bool passes = !found || error_set(err, "--fail-on: found %s", found);
    free(found);
    return passes;
}

static enum extent extent_of(enum form form)
{
    if (form == FORM_JSON || form == FORM_CSV)
        return EXTENT_DATA;
    return form == FORM_TEXT ? EXTENT_SCREEN : EXTENT_PAGE;
}

static void write_page(const struct report *report, FILE *file, struct error *err)
{
    struct scene scene = {
        {plot_subject(report->options.trace, report->timeline, report->diagnosis)}, 1, NULL};
    html_write(&report->document, &scene, file, err);
}

static int run_report(const struct arguments *arguments, struct error *err)
{
    enum form form;
    uint64_t sections = 0;
    uint64_t gated_causes = 0;
    if (!form_choose(arguments, &form, err) ||
        !arguments_choices(arguments, "show", show_choice, "all", &sections, err) ||
        !arguments_choices(arguments, "fail-on", gate_choice, "any", &gated_causes, err))
        return STATUS_USAGE;
    if (form == FORM_JSON)
        sections |= 1U << SECTION_LANES;
    if (form == FORM_HTML && !sections)
        sections = UINT64_MAX;
    struct report_options options = {arguments_trace(arguments), extent_of(form),
                                     (unsigned)sections};

    int status = STATUS_FAILED;
    struct output output = {0};
    struct timeline *timeline = NULL;
    struct report *report = NULL;
    if (!output_open(&output, arguments_value(arguments, "output"), err) ||
        !trace_open(options.trace, &arguments->selection, &timeline, err))
        goto out;
    struct progress *progress = progress_start("analysing the trace");
    report = report_new(timeline, &options);
    progress_stop(progress);
    if (form == FORM_JSON)
        report_write_json(report, output.file);
    else if (form == FORM_HTML)
        write_page(report, output.file, err);
    else
        form_write(form, &report->document, arguments, output.file);
    if (output_commit(&output, err))
        status = passes_gate(report, gated_causes, err) ? STATUS_DONE : STATUS_GATE;
out:
    report_free(report);
    timeline_free(timeline);
    output_close(&output);
    return status;
}

const struct command report_command = {
    .name = "report",
    .usage = "[TRACE] [OPTIONS]",
    .summary = "say why the GPUs waited, what to change and what that would save",
    .description =
        "Prints a verdict and the findings, ranked by the time that each fix would save, and then "
        "each lane's busy time and bandwidth, or the tables that --show asks for. A pattern is a "
        "finding only if replaying the run without it makes the run shorter. A healthy run gets "
        "\"nothing to fix\" and the name of what bounds it.\n\n"
        "TRACE is a file from cutline, Nsight Systems (exported to SQLite), nvprof or the PyTorch "
        "profiler, or a folder with one such file per rank. The default is " DEFAULT_TRACE ".",
    .options =
        (const struct command_option[]){
            {"show", 0, "TABLES",
             "add tables, separated by commas: overlap, bandwidth, startup, kernels, calls, path, "
             "lanes, findings (each in full) or all",
             show_choice},
            {"json", 0, NULL, "print one JSON document", NULL},
            {"output", 'o', "FILE", "write to FILE, as .txt, .md, .csv, .json or .html", NULL},
            {"fail-on", 0, "CAUSE,...",
             "exit with status 3 if there is a finding with one of these causes, or with \"any\"",
             gate_choice},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline report before.sqlite", "the verdict and the findings"},
            {"cutline report before.sqlite --range step --show overlap,bandwidth",
             "look closely at the NVTX range \"step\""},
            {"cutline report job/ --show startup -o startup.md",
             "where each rank's start-up went, as Markdown"},
            {"cutline report ci.sqlite --fail-on pageable-copy,early-sync",
             "fail a CI job if either fault comes back"},
            {0},
        },
    .max_operands = 1,
    .selects = true,
    .run = run_report,
};
