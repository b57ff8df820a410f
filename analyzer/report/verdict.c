/* The top of a report: the verdict, and the lines that qualify it. */
#include <math.h>
#include <string.h>

#include "report/sections.h"

enum {
    NAMED_KINDS = 3
};

/* The profiler's cost is worth a sentence from this share of the window. */
#define NOTABLE_TRACING 0.05
/* Below this share of the path, what bounds the run is named with its runners-up. */
#define CLEAR_BOUND 0.6

/* "before" for "runs/before.sqlite.gz", and "job" for "job/". */
static char *trace_name(const char *path)
{
    static const char *const extensions[] = {".gz", ".sqlite", ".json", ".nvvp"};
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    size_t start = end;
    while (start > 0 && path[start - 1] != '/')
        start--;
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        size_t length = strlen(extensions[i]);
        if (end - start > length && strncmp(path + end - length, extensions[i], length) == 0)
            end -= length;
    }
    return text_format("%.*s", (int)(end - start), path + start);
}

static void describe_window(const struct report *report, char **text)
{
    const struct selection *selection = &report->timeline->selection;
    struct quantity wall = text_duration(report->timeline->wall_ns);
    bool cropped = selection->from_ns > 0 || selection->to_ns < INT64_MAX;
    if (!report->timeline->calls.count && !report->timeline->ops.count &&
        report->timeline->wall_ns <= 1)
        text_append(text, ": the trace is empty");
    else if (selection->range)
        text_append(text, ": %srange \"%s\" took %s", cropped ? "the selected part of " : "",
                    selection->range, wall.text);
    else
        text_append(text, ": the %s took %s", cropped ? "selected part" : "run", wall.text);
    if (report->gpus.count)
        text_append(text, " on %zu GPU%s", report->gpus.count, text_plural(report->gpus.count));
    if (report->totals.processes > 1)
        text_append(text, " (%u processes)", report->totals.processes);
}

static bool ended_in_mid_work(const struct timeline *timeline)
{
    if (!catalog_is_complete(timeline->catalog))
        array_each (op, &timeline->ops)
            if (op->flags & OP_UNFINISHED)
                return true;
    return false;
}

/* A fix may move time between lanes and leave the run about as long. */
static bool fixes_save_time(const struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    return diagnosis->findings.count && diagnosis->trusted &&
           diagnosis->all_fixes.likely_ns > report_phase_ns(report, PHASE_WORK) / 100;
}

static size_t work_findings(const struct diagnosis *diagnosis)
{
    size_t count = 0;
    array_each (finding, &diagnosis->findings)
        count += finding->phase == PHASE_WORK;
    return count;
}

/* The findings that the verdict adds up: all in a selected window, and else the work's. */
static size_t leading_findings(const struct report *report)
{
    return selection_narrows(&report->timeline->selection) ? report->diagnosis->findings.count
                                                           : work_findings(report->diagnosis);
}

static void describe_savings(const struct report *report, char **text)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    size_t count = leading_findings(report), others = diagnosis->findings.count - count;
    const struct prediction *saved =
        count && others ? &diagnosis->work_fixes : &diagnosis->all_fixes;
    struct quantity saving = text_duration(saved->likely_ns);
    if (count == 0)
        text_append(text, " About %s of set-up could be cut or moved.", saving.text);
    else if (count == 1)
        text_append(text, " One fix would save about %s", saving.text);
    else
        text_append(text, " %zu fixes together would save about %s", count, saving.text);
    if (count)
        text_append(text, others ? " of the work." : ".");
}

static void describe_outcome(const struct report *report, char **text)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    size_t count = diagnosis->findings.count;
    bool hung = ended_in_mid_work(report->timeline);
    text_append(text, hung ? " and ended with GPU work still running." : ".");
    if (fixes_save_time(report)) {
        describe_savings(report, text);
    } else if (count) {
        text_append(text, " %zu finding%s, %s.", count, text_plural(count),
                    diagnosis->trusted ? "with little time to save" : "not priced");
    } else if (!report->gpus.count) {
        text_append(text, selection_narrows(&report->timeline->selection)
                              ? " No GPU work started in it."
                              : " No GPU work was recorded.");
    } else if (!diagnosis->trusted) {
        text_append(text, " No fault found.");
    } else if (!hung) {
        text_append(text, " Nothing to fix%s.",
                    catalog_is_complete(report->timeline->catalog) ? "" : " in what was recorded");
    }
}

static void add_busy_line(struct report *report)
{
    const struct busy *total = &report->overlap.total;
    int64_t gpus = (int64_t)report->gpus.count;
    char *text = text_format("%skernels %s | copies %s | idle %s", gpus > 1 ? "Mean per GPU: " : "",
                             text_duration((total->kernel_only_ns + total->both_ns) / gpus).text,
                             text_duration((total->copy_only_ns + total->both_ns) / gpus).text,
                             text_duration(total->idle_ns / gpus).text);
    double hidden = busy_hidden_fraction(total);
    if (!isnan(hidden))
        text_append(&text, " | copies hidden behind kernels %s", text_percent(hidden).text);
    document_add(&report->document, BLOCK_PARAGRAPH, "%s", text);
    free(text);
}

/* The largest kinds of time but `skipped`, if that is one, while they are a twentieth of the total
 * or more, as in "kernels 38%, host code 9.1%"; NULL if there are none. */
static char *name_largest(const int64_t *kinds_ns, int64_t total_ns, enum path_kind skipped)
{
    char *text = NULL;
    int64_t left_ns[PATH_KIND_COUNT];
    memcpy(left_ns, kinds_ns, sizeof left_ns);
    if (skipped < PATH_KIND_COUNT)
        left_ns[skipped] = 0;
    for (int named = skipped < PATH_KIND_COUNT; named < NAMED_KINDS; named++) {
        int largest = 0;
        for (int kind = 0; kind < PATH_KIND_COUNT; kind++)
            largest = left_ns[kind] > left_ns[largest] ? kind : largest;
        if (left_ns[largest] > total_ns / 20)
            text_append(&text, "%s%s %s", text ? ", " : "", path_kind_label(largest),
                        text_percent((double)left_ns[largest] / (double)total_ns).text);
        left_ns[largest] = 0;
    }
    return text;
}

static void add_bound(struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    int64_t work_ns = report_phase_ns(report, PHASE_WORK);
    /* A range that the user chose is the work, whatever phases it holds. */
    bool whole = work_ns == 0 || report->timeline->selection.range;
    const int64_t *kinds_ns = whole ? diagnosis->path.ns : diagnosis->path.phase_ns[PHASE_WORK];
    int64_t total_ns = whole ? report->timeline->wall_ns : work_ns;
    if (total_ns <= 0)
        return;
    double share = (double)kinds_ns[diagnosis->bound] / (double)total_ns;
    char *others = share < CLEAR_BOUND ? name_largest(kinds_ns, total_ns, diagnosis->bound) : NULL;
    document_add(&report->document, BLOCK_PARAGRAPH,
                 "%s is bound by %s: %s of its critical path%s%s.", whole ? "It" : "The work",
                 path_kind_label(diagnosis->bound), text_percent(share).text,
                 others ? "; then " : "", others ? others : "");
    free(others);
}

static void add_overheads(struct report *report)
{
    const struct path *path = &report->diagnosis->path;
    int64_t wall_ns = report->timeline->wall_ns;
    int64_t startup_ns = report_phase_ns(report, PHASE_STARTUP);
    int64_t work_ns = report_phase_ns(report, PHASE_WORK);
    if (startup_ns > work_ns) {
        char *parts = name_largest(path->phase_ns[PHASE_STARTUP], startup_ns, PATH_KIND_COUNT);
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "Start-up (%s) outweighs the work (%s)%s%s.", text_duration(startup_ns).text,
                     text_duration(work_ns).text, parts ? ": " : "", parts ? parts : "");
        free(parts);
    }
    if ((double)path->ns[PATH_TRACING] > NOTABLE_TRACING * (double)wall_ns)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "The profiler itself took %s. That is not the program's time, and no saving "
                     "counts it.",
                     text_duration(path->ns[PATH_TRACING]).text);
}

/* Without a range it is told of the work alone: start-up would drown the change, and most fixes
 * there move a cost and leave the process as long. */
static void add_time_with_fixes(struct report *report)
{
    const struct diagnosis *diagnosis = report->diagnosis;
    size_t count = leading_findings(report);
    if (!count)
        return;
    int64_t work_ns =
        report_phase_ns(report, PHASE_WORK) - diagnosis->path.phase_ns[PHASE_WORK][PATH_TRACING];
    const struct prediction *saved = &diagnosis->work_fixes;
    bool of_work = !selection_narrows(&report->timeline->selection) ||
                   (!report->timeline->selection.range && count == work_findings(diagnosis));
    if (of_work && saved->likely_ns >= work_ns)
        return;
    struct prediction left = diagnosis->time_left;
    if (of_work)
        left = (struct prediction){work_ns - saved->likely_ns, max_ns(0, work_ns - saved->high_ns),
                                   work_ns - saved->low_ns};
    const char *several = count < diagnosis->findings.count ? "those fixes" : "all fixes";
    char *text =
        text_format("With %s %s would take about %s (%s to %s)", count == 1 ? "the fix" : several,
                    of_work ? "the work" : "it", text_duration(left.likely_ns).text,
                    text_duration(left.low_ns).text, text_duration(left.high_ns).text);
    if (of_work)
        text_append(&text, " instead of %s", text_duration(work_ns).text);
    document_add(&report->document, BLOCK_PARAGRAPH, "%s.", text);
    free(text);
}

void section_verdict(struct report *report)
{
    char *text = trace_name(report->options.trace);
    describe_window(report, &text);
    describe_outcome(report, &text);
    document_add(&report->document, BLOCK_VERDICT, "%s", text);
    free(text);
    if (!report->gpus.count)
        return;
    if (report->options.extent != EXTENT_VERDICT)
        add_busy_line(report);
    add_bound(report);
    add_overheads(report);
    if (fixes_save_time(report))
        add_time_with_fixes(report);
    if (!report->diagnosis->trusted)
        document_add(&report->document, BLOCK_WARNING,
                     "Savings are withheld, and a fault may be missed: with no change, the replay "
                     "takes %s against the %s traced.",
                     text_duration(report->diagnosis->replayed_ns).text,
                     text_duration(report->timeline->wall_ns).text);
}
