/* cutline replay: what a run would take with fixes or on other hardware. */
#include "base/progress.h"
#include "cli/form.h"
#include "cli/overwrite.h"
#include "formats/store.h"
#include "formats/trace.h"
#include "replay/predicted.h"
#include "report/caveats.h"
#include "report/prediction.h"

enum {
    FIX_ALL = 0
}; /* the causes follow it */

static const char *fix_choice(size_t index)
{
    return index == FIX_ALL ? "all" : diagnosis_cause(index - 1);
}

/* A document's name would get a database. */
static bool check_output_name(const char *path, struct error *err)
{
    return !form_is_named_by(path) ||
           error_set(err,
                     "%s: -o writes the predicted run as a trace, such as predicted.sqlite; the "
                     "figures go to standard output",
                     path);
}

static bool parse_what_if(const struct arguments *arguments, struct what_if *what_if,
                          struct error *err)
{
    *what_if = (struct what_if){.kernel_scale = 1,
                                .on_gpu = arguments_value(arguments, "gpu"),
                                .limit_ns = REEXECUTE_DEFAULT_LIMIT_NS};
    if (what_if->on_gpu && arguments_value(arguments, "link-gbps"))
        return error_set(err, "--gpu makes real copies, so --link-gbps cannot set their rate");
    if (!what_if->on_gpu && arguments_value(arguments, "time-limit"))
        return error_set(err, "--time-limit needs --gpu");
    return check_output_name(arguments_value(arguments, "output"), err) &&
           arguments_choices(arguments, "fix", fix_choice, NULL, &what_if->asked_fixes, err) &&
           arguments_duration(arguments, "time-limit", &what_if->limit_ns, err) &&
           arguments_number(arguments, "scale-kernels", 0, 1e6, &what_if->kernel_scale, err) &&
           arguments_number(arguments, "link-gbps", 1e-3, 1e6, &what_if->link_rate, err);
}

/* Returns the choices that found nothing to change. */
static uint64_t choose_fixes(struct what_if *what_if, struct triage *triage)
{
    uint64_t idle = 0;
    what_if->fixes = (struct fixes){triage, 0};
    for (size_t i = 0; fix_choice(i); i++) {
        if (!(what_if->asked_fixes >> i & 1))
            continue;
        if (i == FIX_ALL)
            triage_choose(triage);
        fix_set set = i == FIX_ALL ? triage->findings : triage_cause(triage, fix_choice(i));
        what_if->fixes.set |= set;
        idle |= (uint64_t)!set << i;
    }
    return idle;
}

/* The hardware changes first, so that a pinned copy gets the new link's rate. */
static void apply_what_if(struct editor *editor, const void *context)
{
    const struct what_if *what_if = context;
    if (what_if->link_rate > 0)
        edit_set_link_rate(editor, what_if->link_rate);
    triage_apply(editor, &what_if->fixes);
    edit_scale_kernels(editor, what_if->kernel_scale);
}

static bool measure_on_gpu(struct replay_outcome *outcome, const struct what_if *what_if,
                           struct change change, struct error *err)
{
    struct editor editor;
    forecast_graph(outcome->triage->model, change, &editor);
    bool ok = reexecute(&editor.graph, outcome->predicted.likely_ns, what_if->limit_ns,
                        &outcome->measured, err);
    editor_close(&editor);
    return ok;
}

static bool store_prediction(const struct triage *triage, struct change change, struct store *store,
                             struct error *err)
{
    if (!forecaster_is_trusted(&triage->forecaster))
        return error_set(err,
                         "there is no prediction to write: with no change the replay takes %s, "
                         "against the %s traced",
                         text_duration(triage->forecaster.replayed_ns).text,
                         text_duration(triage->model->timeline->wall_ns).text);
    struct editor editor;
    forecast_graph(triage->model, change, &editor);
    predicted_emit(&editor, store_sink(store));
    editor_close(&editor);
    return store_finish(store, err);
}

static bool replay(const struct arguments *arguments, const struct timeline *timeline,
                   struct what_if *what_if, struct store *store, struct error *err)
{
    struct progress *progress = progress_start("replaying the trace");
    struct triage *triage = triage_new(timeline);
    struct change change = {.apply = apply_what_if, .context = what_if};
    struct replay_outcome outcome = {.timeline = timeline, .triage = triage};
    uint64_t idle_fixes = choose_fixes(what_if, triage);
    outcome.predicted = forecast_range(&triage->forecaster, change);
    prediction_add_verdict(&outcome, what_if);
    bool ok = !what_if->on_gpu || measure_on_gpu(&outcome, what_if, change, err) ||
              error_context(err, "%s", arguments_trace(arguments));
    if (outcome.measured.passes)
        prediction_add_measurement(&outcome, what_if);
    for (size_t i = 0; fix_choice(i); i++)
        if (idle_fixes >> i & 1)
            document_add(&outcome.document, BLOCK_WARNING, "--fix %s found nothing to change.",
                         fix_choice(i));
    caveats_add(&outcome.document, timeline, EXTENT_PAGE);
    ok = ok && (!store || store_prediction(triage, change, store, err));
    progress_stop(progress);
    if (ok && arguments_value(arguments, "json"))
        prediction_write_json(&outcome, stdout);
    else if (ok)
        document_write_text(&outcome.document, arguments->color, stdout);
    reexecution_free(&outcome.measured);
    document_free(&outcome.document);
    triage_free(triage);
    return ok;
}

static int run_replay(const struct arguments *arguments, struct error *err)
{
    struct what_if what_if;
    if (!parse_what_if(arguments, &what_if, err))
        return STATUS_USAGE;
    const char *input = arguments_trace(arguments), *output = arguments_value(arguments, "output");
    struct store *store = NULL;
    struct timeline *timeline = NULL;
    bool ok = (!output || (overwrite_spares_inputs(arguments, output, err) &&
                           store_open(output, STORE_ATOMIC, arguments_value(arguments, "force"),
                                      &store, err))) &&
              trace_open(input, &arguments->selection, &timeline, err) &&
              replay(arguments, timeline, &what_if, store, err);
    store_close(store);
    timeline_free(timeline);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command replay_command = {
    .name = "replay",
    .usage = "[TRACE] [OPTIONS]",
    .summary = "predict the time with a fix applied, or on other hardware",
    .description =
        "Rebuilds what waited for what in TRACE (default " DEFAULT_TRACE "), applies the changes "
        "asked for, and simulates the result. The prediction is for an untraced run, and comes "
        "with a range.\n\n"
        "The trace is first replayed with no change. If that is more than 5% off the traced time, "
        "no prediction is made.\n\n"
        "With --gpu the changed run is also carried out on this machine's GPUs, without the "
        "program: the same threads, streams, waits and allocations, real copies, and kernels that "
        "only take their time.",
    .options =
        (const struct command_option[]){
            {"fix", 0, "CAUSE,...", "apply these causes' fixes, or all findings' fixes",
             fix_choice},
            {"scale-kernels", 0, "F", "make every kernel take F times as long", NULL},
            {"link-gbps", 0, "N", "set the one-way rate of pinned copies between host and GPU",
             NULL},
            {"gpu", 0, NULL, "also run it on the GPU, and measure the time", NULL},
            {"time-limit", 0, "TIME", "with --gpu, stop after this long (default 60s)", NULL},
            {"json", 0, NULL, "print one JSON document", NULL},
            {"output", 'o', "FILE", "write the predicted run as a trace, for plot and diff", NULL},
            {"force", 'f', NULL, "replace FILE if it exists", NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline replay run.sqlite --fix pageable-copy",
             "Predict the time with pinned buffers."},
            {"cutline replay run.sqlite --scale-kernels 0.5 --link-gbps 25",
             "Predict the time on a GPU twice as fast, behind a slower link."},
            {"cutline replay run.sqlite --range step --fix all --gpu",
             "Measure on the GPU what the fixes would save, before changing any code."},
            {"cutline replay run.sqlite --fix all -o predicted.sqlite",
             "Keep the predicted run, to plot it beside the traced one."},
            {0},
        },
    .max_operands = 1,
    .selects = true,
    .run = run_replay,
};
