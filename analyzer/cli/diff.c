/* cutline diff: is it faster, by how much, why, and is that more than noise? */
#include <string.h>

#include "base/output.h"
#include "cli/form.h"
#include "formats/trace.h"
#include "render/html.h"
#include "report/comparison.h"

#define NO_GATE (-1.0)

/* A side's last run, kept for the pictures of a page. */
struct kept_run {
    struct timeline *timeline;
    struct diagnosis *diagnosis;
};

static void release(struct kept_run *run)
{
    diagnosis_free(run->diagnosis);
    timeline_free(run->timeline);
    *run = (struct kept_run){0};
}

/* How many operands, from the first, are the runs before. Failure is bad usage. */
static bool count_before(const struct arguments *arguments, size_t *count, struct error *err)
{
    size_t operands = 0, separators = 0;
    *count = 1;
    array_each (argument, &arguments->given) {
        if (!argument->name) {
            operands++;
        } else if (strcmp(argument->name, "vs") == 0) {
            separators++;
            *count = operands;
        }
    }
    if (separators == 0 && operands > 2)
        return error_set(err, "with more than two traces, put --vs between before and after");
    if (separators > 1 || *count == 0 || *count == operands)
        return error_set(err, "--vs stands once, with at least one trace on each side");
    return true;
}

/* `kept` has an entry for each side, or is NULL. */
static bool add_run(struct comparison *comparison, enum side_index side,
                    const struct trace_run *run, struct kept_run *kept, struct error *err)
{
    struct kept_run passing = {0}, *loaded = kept ? &kept[side] : &passing;
    release(loaded);
    if (!trace_open_run(run, &comparison->selection, &loaded->timeline, err))
        return false;
    loaded->diagnosis = diagnosis_new(loaded->timeline);
    comparison_add(comparison, side, run->path, loaded->timeline, loaded->diagnosis);
    release(&passing);
    return true;
}

static bool add_operands(struct comparison *comparison, const struct arguments *arguments,
                         size_t before_count, struct kept_run *kept, struct error *err)
{
    run_list runs[SIDE_COUNT] = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->operands.count; i++)
        ok = trace_list_runs(arguments->operands.items[i], &runs[i < before_count ? BEFORE : AFTER],
                             err);
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        array_each (run, &runs[side])
            ok = ok && add_run(comparison, side, run, kept, err);
        trace_free_runs(&runs[side]);
    }
    return ok;
}

static void write_comparison(const struct comparison *comparison, enum form form,
                             const struct arguments *arguments, FILE *file)
{
    struct document document = {0};
    comparison_to_document(comparison, form == FORM_JSON || form == FORM_CSV, &document);
    if (form == FORM_JSON)
        comparison_write_json(comparison, &document, file);
    else
        form_write(form, &document, arguments, file);
    document_free(&document);
}

static void write_page(const struct comparison *comparison, const struct kept_run *kept, FILE *file,
                       struct error *err)
{
    struct document document = {0};
    comparison_to_document(comparison, false, &document);
    struct scene scene = {.count = SIDE_COUNT};
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        const struct diagnosis *diagnosis = kept[side].diagnosis;
        scene.items[side] = plot_subject(array_last(&comparison->sides[side].runs)->path,
                                         kept[side].timeline, diagnosis);
        if (comparison->whole_window)
            scene.items[side].view = plot_whole_view(kept[side].timeline);
        if (diagnosis->findings.count)
            document_add(&document, BLOCK_HEADING, "Findings %s",
                         side == BEFORE ? "before" : "after");
        array_each (finding, &diagnosis->findings)
            document_add_finding(&document, finding);
    }
    html_write(&document, &scene, file, err);
    document_free(&document);
}

/* A gate that passes only because noise could hide the slowdown says so. */
static int apply_gate(const struct comparison *comparison, double percent, struct error *err)
{
    const struct time_change *change = &comparison->change;
    double measured = 100 * relative_change((double)change->before_ns, (double)change->after_ns);
    bool fails = comparison_fails_gate(comparison, percent / 100);
    if (fails && comparison->obstacle != OBSTACLE_NONE)
        error_format(err, "the gate failed: the runs are not comparable, so a slowdown may hide");
    else if (fails)
        error_format(err, "the gate failed: %.1f%% slower, and %g%% is allowed", measured, percent);
    else if (measured > percent)
        error_format(err,
                     "the gate passed, since %.1f%% slower is within noise; with more runs a "
                     "side it can tell",
                     measured);
    return fails ? STATUS_GATE : STATUS_DONE;
}

static int run_diff(const struct arguments *arguments, struct error *err)
{
    enum form form;
    size_t before_count;
    double gate_percent = NO_GATE;
    if (!form_choose(arguments, &form, err) || !count_before(arguments, &before_count, err) ||
        !arguments_number(arguments, "fail-if-slower", 0, 10000, &gate_percent, err))
        return STATUS_USAGE;
    bool whole_window =
        selection_narrows(&arguments->selection) || arguments_value(arguments, "from");
    struct comparison *comparison = comparison_new(&arguments->selection, whole_window);
    struct output output = {0};
    struct kept_run kept[SIDE_COUNT] = {0};
    int status = STATUS_FAILED;
    if (output_open(&output, arguments_value(arguments, "output"), err) &&
        add_operands(comparison, arguments, before_count, form == FORM_HTML ? kept : NULL, err)) {
        comparison_finish(comparison);
        if (form == FORM_HTML)
            write_page(comparison, kept, output.file, err);
        else
            write_comparison(comparison, form, arguments, output.file);
        if (output_commit(&output, err))
            status =
                gate_percent == NO_GATE ? STATUS_DONE : apply_gate(comparison, gate_percent, err);
    }
    output_close(&output);
    release(&kept[BEFORE]);
    release(&kept[AFTER]);
    comparison_free(comparison);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .usage = "BEFORE... [--vs] AFTER... [OPTIONS]",
    .summary = "say whether a change made the program faster, and why",
    .description =
        "Compares the runs before a change with those after it. The verdict is faster, slower, "
        "same or unclear. It is about the window that you select or, with none, the work phase; "
        "`--from 0` selects the whole run. Then come the findings fixed, new and kept, the change "
        "along the critical path, and the kernels, copies and ranges that moved most.\n\n"
        "With one run a side, a change counts if it passes a noise floor. With several, given as "
        "files or as folders from `cutline record --runs`, it counts by Welch's t-test. The sides "
        "may come from different tools, and either may be a prediction from `cutline replay`.",
    .options =
        (const struct command_option[]){
            {"vs", 0, NULL, "ends the runs before; needed only with more than two traces", NULL},
            {"fail-if-slower", 0, "PCT",
             "exit with 3 if slower beyond noise and by more than PCT percent, or if the runs are "
             "too different to rule that out",
             NULL},
            {"json", 0, NULL, "print one JSON document", NULL},
            {"output", 'o', "FILE", "write to FILE, as .txt, .md, .csv, .json or .html", NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline diff before.sqlite after.sqlite", "Compare the work phases of two runs."},
            {"cutline diff old-*.sqlite --vs new-*.sqlite --range step",
             "Compare one NVTX range over several runs a side."},
            {"cutline diff main/ branch/ --fail-if-slower 2 -o diff.md",
             "Gate a pull request on two folders of runs, and write a comment for it."},
            {0},
        },
    .min_operands = 2,
    .max_operands = SIZE_MAX,
    .selects = true,
    .run = run_diff,
};
