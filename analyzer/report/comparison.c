/* The words of a comparison: the verdict, what qualifies it, and how to find out more. */
#include "report/comparison.h"

#include <math.h>
#include <string.h>

#include "render/json.h"

#define WORK_DIFFERS_BEYOND 0.005

static struct quantity signed_percent(double fraction)
{
    struct quantity quantity = {"n/a"};
    if (isfinite(fraction))
        snprintf(quantity.text, sizeof quantity.text, "%+.1f%%", 100 * fraction);
    return quantity;
}

static struct quantity change_percent(const struct time_change *change, int64_t ns)
{
    return signed_percent((double)ns / (double)change->before_ns);
}

static struct quantity mean_duration(double ns)
{
    return text_duration(llround(ns));
}

/* What the verdict is about. */
static char *scope_text(const struct comparison *comparison)
{
    if (comparison->selection.range)
        return text_format("range \"%s\"", comparison->selection.range);
    return text_format("%s", comparison->whole_window ? "the window" : "the work phase");
}

/* Why the verdict is not a plain one, or NULL. */
static char *reason_text(const struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    switch (comparison->obstacle) {
    case OBSTACLE_EMPTY:
        return text_format("not comparable: nothing was recorded in %s",
                           after->empty ? after->empty : before->empty);
    case OBSTACLE_INCOMPLETE:
        return text_format("not comparable: %s is incomplete",
                           after->incomplete ? after->incomplete : before->incomplete);
    case OBSTACLE_GPU_COUNT:
        return text_format("not comparable: the number of GPUs with work is %.3g before and %.3g "
                           "after",
                           before->figures[FIGURE_GPUS], after->figures[FIGURE_GPUS]);
    case OBSTACLE_AMOUNT_OF_WORK:
        return text_format("not comparable: after holds %.3g times as much of the same work",
                           comparison->work_ratio);
    case OBSTACLE_NONE:
        break;
    }
    if (comparison->change.method == METHOD_IDENTICAL)
        return text_format("identical: both sides are the same capture");
    enum verdict verdict = comparison->change.verdict;
    return verdict == VERDICT_SAME || verdict == VERDICT_UNCLEAR ? text_format("within noise")
                                                                 : NULL;
}

static void add_verdict(const struct comparison *comparison, struct document *document)
{
    static const char *const leads[] = {"Faster", "Slower", "Same", "Unclear"};
    const struct time_change *change = &comparison->change;
    char *reason = reason_text(comparison), *scope = scope_text(comparison);
    char *text = reason ? text_format("%s, %s. Time in", leads[change->verdict], reason)
                        : text_format("%s: time in", leads[change->verdict]);
    text_append(&text, " %s went from %s to %s (%s", scope, text_duration(change->before_ns).text,
                text_duration(change->after_ns).text,
                change_percent(change, change->after_ns - change->before_ns).text);
    double factor = (double)change->before_ns / (double)change->after_ns;
    if (!reason && isfinite(factor) && factor >= 2)
        text_append(&text, ", %.1f times as fast", factor);
    document_add(document, BLOCK_VERDICT, "%s).", text);
    free(text);
    free(scope);
    free(reason);
}

static bool figure_differs(const struct comparison *comparison, enum figure_index figure)
{
    double before = comparison->sides[BEFORE].figures[figure];
    double after = comparison->sides[AFTER].figures[figure];
    return fabs(after - before) > WORK_DIFFERS_BEYOND * before;
}

static bool runs_other_kernels(const struct comparison *comparison)
{
    double shared_ns = 0, own_ns = 0;
    array_each (kernel, &comparison->kernels.list) {
        bool shared = kernel->of[BEFORE].count > 0 && kernel->of[AFTER].count > 0;
        *(shared ? &shared_ns : &own_ns) += kernel->of[BEFORE].ns + kernel->of[AFTER].ns;
    }
    return own_ns > shared_ns;
}

/* "kernel launches 4010 to 3587, ...", or NULL if the work is the same. */
static char *work_difference_text(const struct comparison *comparison)
{
    static const struct {
        const char *name;
        enum figure_index figure;
        bool is_size;
    } amounts[] = {
        {"iterations of the range", FIGURE_RANGE_INSTANCES, false},
        {"processes", FIGURE_PROCESSES, false},
        {"kernel launches", FIGURE_KERNELS, false},
        {"H2D bytes", FIGURE_H2D_BYTES, true},
        {"D2H bytes", FIGURE_D2H_BYTES, true},
        {"peer bytes", FIGURE_PEER_BYTES, true},
    };
    const double *before = comparison->sides[BEFORE].figures;
    const double *after = comparison->sides[AFTER].figures;
    char *text = NULL;
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        enum figure_index figure = amounts[i].figure;
        if (!figure_differs(comparison, figure))
            continue;
        text_append(&text, "%s%s ", text ? "; " : "", amounts[i].name);
        if (amounts[i].is_size)
            text_append(&text, "%s to %s", text_bytes((uint64_t)before[figure]).text,
                        text_bytes((uint64_t)after[figure]).text);
        else
            text_append(&text, "%.0f to %.0f", before[figure], after[figure]);
        if (figure == FIGURE_KERNELS)
            text_append(
                &text, ", with kernel time %s to %s (%s)",
                mean_duration(before[FIGURE_KERNEL_NS]).text,
                mean_duration(after[FIGURE_KERNEL_NS]).text,
                signed_percent(relative_change(before[FIGURE_KERNEL_NS], after[FIGURE_KERNEL_NS]))
                    .text);
    }
    if (runs_other_kernels(comparison))
        text_append(&text, "%smost kernel time is in kernels that only one side runs",
                    text ? "; " : "");
    return text;
}

static bool texts_differ(const char *a, const char *b)
{
    return a && b && *a && *b && strcmp(a, b) != 0;
}

/* NULL if the hardware is the same, as far as the traces tell. */
static char *hardware_difference_text(const struct comparison *comparison)
{
    const struct side *before = &comparison->sides[BEFORE], *after = &comparison->sides[AFTER];
    char *text = NULL;
    if (figure_differs(comparison, FIGURE_GPUS))
        text_append(&text, "GPUs with work %.3g to %.3g", before->figures[FIGURE_GPUS],
                    after->figures[FIGURE_GPUS]);
    if (texts_differ(before->gpu_models, after->gpu_models))
        text_append(&text, "%s%s before, %s after", text ? "; " : "", before->gpu_models,
                    after->gpu_models);
    if (texts_differ(before->links, after->links))
        text_append(&text, "%s%s before, %s after", text ? "; " : "", before->links, after->links);
    if (!text && comparison->other_machine)
        text_append(&text, "the two sides ran on different GPUs");
    return text;
}

static bool scope_holds_the_same_work(const struct comparison *comparison)
{
    array_each (kernel, &comparison->kernels.list)
        if (kernel->of[BEFORE].count != kernel->of[AFTER].count)
            return false;
    array_each (copy, &comparison->copies.list)
        if (copy->of[BEFORE].size != copy->of[AFTER].size)
            return false;
    return true;
}

static void add_warnings(const struct comparison *comparison, struct document *document)
{
    char *work = work_difference_text(comparison);
    char *hardware = hardware_difference_text(comparison);
    if (work)
        document_add(document, BLOCK_WARNING, "The work differs%s: %s.",
                     !comparison->whole_window && scope_holds_the_same_work(comparison)
                         ? " outside the work phase"
                         : "",
                     work);
    if (hardware)
        document_add(document, BLOCK_WARNING, "The hardware differs: %s.", hardware);
    free(hardware);
    free(work);
    const struct side *sides = comparison->sides;
    for (enum side_index side = BEFORE; side < SIDE_COUNT; side++) {
        if (sides[side].predicted)
            document_add(document, BLOCK_WARNING,
                         "The \"%s\" side is a prediction, not a measurement.", side_name(side));
        if (sides[side].synthetic)
            document_add(document, BLOCK_WARNING, "The \"%s\" side is synthetic.", side_name(side));
    }
    if (texts_differ(sides[BEFORE].tool, sides[AFTER].tool) && !sides[BEFORE].predicted &&
        !sides[AFTER].predicted)
        document_add(document, BLOCK_WARNING,
                     "The tools differ, and so may their own cost: %s before, %s after.",
                     sides[BEFORE].tool, sides[AFTER].tool);
    array_each (path, &comparison->repeats)
        document_add(document, BLOCK_WARNING, "%s repeats a capture on its side, and counts once.",
                     *path);
}

static void add_noise(const struct comparison *comparison, struct document *document)
{
    const struct time_change *change = &comparison->change;
    size_t before_runs = comparison->sides[BEFORE].runs.count;
    size_t after_runs = comparison->sides[AFTER].runs.count;
    char *text =
        text_format("The change is between %s and %s", change_percent(change, change->low_ns).text,
                    change_percent(change, change->high_ns).text);
    if (change->method == METHOD_WELCH)
        text_append(&text, " (95%% confidence by Welch's t-test, %zu runs against %zu).",
                    before_runs, after_runs);
    else
        text_append(&text, " (by the noise floors, %zu run%s against %zu).", before_runs,
                    text_plural(before_runs), after_runs);
    if (change->verdict == VERDICT_UNCLEAR && change->method == METHOD_WELCH)
        text_append(&text, " To find out, record more runs: four times as many halve that range.");
    else if (change->verdict == VERDICT_UNCLEAR)
        text_append(&text, " To find out, record each side with `cutline record --runs 10` and "
                           "compare the two folders.");
    document_add(document, BLOCK_PARAGRAPH, "%s", text);
    free(text);
}

static void add_obstacle(const struct comparison *comparison, struct document *document)
{
    const struct time_change *per_unit = &comparison->per_unit;
    if (comparison->obstacle == OBSTACLE_AMOUNT_OF_WORK)
        document_add(document, BLOCK_PARAGRAPH,
                     "Scaled to equal work, the change would be %s. To find out, run the same "
                     "number of iterations on both sides, or select equal work with --range.",
                     change_percent(per_unit, per_unit->after_ns - per_unit->before_ns).text);
    else if (comparison->obstacle == OBSTACLE_GPU_COUNT)
        document_add(document, BLOCK_PARAGRAPH,
                     "To find out, record both sides on the same GPUs with every rank, or select "
                     "one GPU with --gpu-id.");
    else
        document_add(document, BLOCK_PARAGRAPH,
                     "To find out, record it again; `cutline report` says what it lacks.");
}

static bool has_startup(const struct comparison *comparison)
{
    return !comparison->whole_window && !comparison->sides[BEFORE].lacks_startup &&
           !comparison->sides[AFTER].lacks_startup;
}

static void add_prediction(const struct comparison *comparison, struct document *document)
{
    const struct prediction *predicted = &comparison->predicted;
    int64_t saved_ns = comparison->change.before_ns - comparison->change.after_ns;
    if (predicted->likely_ns > 0 && comparison->obstacle == OBSTACLE_NONE)
        document_add(document, BLOCK_PARAGRAPH,
                     "Predicted saving from what was fixed: %s (%s to %s). Actual saving: %s.",
                     text_duration(predicted->likely_ns).text,
                     text_duration(predicted->low_ns).text, text_duration(predicted->high_ns).text,
                     text_duration(saved_ns).text);
}

void comparison_to_document(const struct comparison *comparison, bool every_row,
                            struct document *document)
{
    add_verdict(comparison, document);
    add_warnings(comparison, document);
    if (comparison->obstacle != OBSTACLE_NONE)
        add_obstacle(comparison, document);
    else if (comparison->change.method != METHOD_IDENTICAL)
        add_noise(comparison, document);
    if (has_startup(comparison))
        document_add(document, BLOCK_PARAGRAPH,
                     "Start-up, which the verdict leaves out, went from %s to %s.",
                     text_duration(comparison->startup_ns[BEFORE]).text,
                     text_duration(comparison->startup_ns[AFTER]).text);
    add_prediction(comparison, document);
    comparison_add_tables(comparison, every_row, document);
}

static void write_causes(struct json *json, const char *key, const struct comparison *comparison,
                         enum cause_status status)
{
    json_begin_array(json, key);
    array_each (change, &comparison->causes)
        if (change->status == status)
            json_text(json, NULL, change->cause);
    json_end_array(json);
}

void comparison_write_json(const struct comparison *comparison, const struct document *document,
                           FILE *file)
{
    static const char *const methods[] = {"noise-floor", "welch", "identical"};
    const struct time_change *change = &comparison->change;
    bool comparable = comparison->obstacle == OBSTACLE_NONE;
    bool predicted = comparison->predicted.likely_ns > 0;
    struct json *json = json_open(file);
    json_text(json, "verdict", verdict_name(change->verdict));
    json_take_text(json, "reason", reason_text(comparison));
    json_text(json, "scope", comparison->whole_window ? "window" : "work");
    json_integer(json, "before_ns", change->before_ns);
    json_integer(json, "after_ns", change->after_ns);
    json_integer_if(json, "change_low_ns", comparable, change->low_ns);
    json_integer_if(json, "change_high_ns", comparable, change->high_ns);
    json_text(json, "method", methods[change->method]);
    json_bool(json, "comparable", comparable);
    json_real(json, "work_ratio", comparison->work_ratio);
    json_take_text(json, "work_differs", work_difference_text(comparison));
    json_take_text(json, "hardware_differs", hardware_difference_text(comparison));
    json_integer_if(json, "before_startup_ns", has_startup(comparison),
                    comparison->startup_ns[BEFORE]);
    json_integer_if(json, "after_startup_ns", has_startup(comparison),
                    comparison->startup_ns[AFTER]);
    write_causes(json, "fixed", comparison, CAUSE_FIXED);
    write_causes(json, "new", comparison, CAUSE_NEW);
    write_causes(json, "kept", comparison, CAUSE_KEPT);
    json_integer_if(json, "predicted_saving_ns", predicted, comparison->predicted.likely_ns);
    json_integer_if(json, "predicted_saving_low_ns", predicted, comparison->predicted.low_ns);
    json_integer_if(json, "predicted_saving_high_ns", predicted, comparison->predicted.high_ns);
    json_document(json, document);
    json_close(json);
}
