#include "report/prediction.h"

#include <math.h>

#include "render/json.h"

static char *describe_what_if(const struct what_if *what_if)
{
    char *text = NULL;
    for (size_t i = 0; diagnosis_cause(i); i++)
        if (what_if->fixes.set & triage_cause(what_if->fixes.triage, diagnosis_cause(i)))
            text_append(&text, "%s%s fixed", text ? ", " : "", diagnosis_cause(i));
    if (what_if->kernel_scale != 1)
        text_append(&text, "%skernels taking %g times as long", text ? ", " : "",
                    what_if->kernel_scale);
    if (what_if->link_rate > 0)
        text_append(&text, "%sa link of %g GB/s", text ? ", " : "", what_if->link_rate);
    return text ? text : text_format("no change");
}

void prediction_add_verdict(struct replay_outcome *outcome, const struct what_if *what_if)
{
    const struct forecaster *forecaster = &outcome->triage->forecaster;
    int64_t traced_ns = outcome->timeline->wall_ns;
    struct quantity error = text_percent(fabs((double)(forecaster->replayed_ns - traced_ns)) /
                                         (double)max_ns(1, traced_ns));
    if (!forecaster_is_trusted(forecaster)) {
        document_add(
            &outcome->document, BLOCK_VERDICT,
            "No prediction: with no change the replay takes %s, which is %s off the traced "
            "%s. The run waited for something that the trace does not show.",
            text_duration(forecaster->replayed_ns).text, error.text, text_duration(traced_ns).text);
        return;
    }
    char *changes = describe_what_if(what_if);
    document_add(&outcome->document, BLOCK_VERDICT,
                 "With %s, an untraced run would take about %s (%s to %s).", changes,
                 text_duration(outcome->predicted.likely_ns).text,
                 text_duration(outcome->predicted.low_ns).text,
                 text_duration(outcome->predicted.high_ns).text);
    document_add(
        &outcome->document, BLOCK_PARAGRAPH,
        "The traced run took %s. Replayed with no change it takes %s, which is %s off, and "
        "%s without tracing's cost.",
        text_duration(traced_ns).text, text_duration(forecaster->replayed_ns).text, error.text,
        text_duration(forecast_untraced_ns(forecaster)).text);
    free(changes);
}

void prediction_add_measurement(struct replay_outcome *outcome, const struct what_if *what_if)
{
    const struct reexecution *measured = &outcome->measured;
    bool trusted = forecaster_is_trusted(&outcome->triage->forecaster);
    document_add(&outcome->document, BLOCK_PARAGRAPH, "traced %s | simulated %s | measured %s",
                 text_duration(outcome->timeline->wall_ns).text,
                 trusted ? text_duration(outcome->predicted.likely_ns).text : "-",
                 text_duration(measured->measured_ns).text);
    document_add(&outcome->document, BLOCK_PARAGRAPH,
                 "Measured on this machine's %s, with real copies and stand-in kernels: the median "
                 "of %d run%s, from %s to %s.",
                 measured->gpu_name, measured->passes, text_plural(measured->passes),
                 text_duration(measured->fastest_ns).text,
                 text_duration(measured->slowest_ns).text);
    for (const char *line = measured->changes; line && *line; line += strcspn(line, "\n") + 1)
        document_add(&outcome->document, BLOCK_WARNING, "%.*s", (int)strcspn(line, "\n"), line);
    if (what_if->fixes.set & triage_cause(outcome->triage, "slow-link"))
        document_add(&outcome->document, BLOCK_WARNING,
                     "The measured time is for this machine's link as it is, whatever slow-link's "
                     "fix would make of it.");
}

void prediction_write_json(const struct replay_outcome *outcome, FILE *file)
{
    const struct forecaster *forecaster = &outcome->triage->forecaster;
    bool trusted = forecaster_is_trusted(forecaster);
    struct json *json = json_open(file);
    json_integer(json, "traced_ns", outcome->timeline->wall_ns);
    json_integer(json, "replayed_ns", forecaster->replayed_ns);
    json_bool(json, "trusted", trusted);
    json_integer_if(json, "untraced_ns", trusted, forecast_untraced_ns(forecaster));
    json_integer_if(json, "predicted_ns", trusted, outcome->predicted.likely_ns);
    json_integer_if(json, "predicted_low_ns", trusted, outcome->predicted.low_ns);
    json_integer_if(json, "predicted_high_ns", trusted, outcome->predicted.high_ns);
    if (outcome->measured.passes) {
        json_integer(json, "measured_ns", outcome->measured.measured_ns);
        json_integer(json, "measured_low_ns", outcome->measured.fastest_ns);
        json_integer(json, "measured_high_ns", outcome->measured.slowest_ns);
        json_text(json, "measured_on", outcome->measured.gpu_name);
    }
    json_document(json, &outcome->document);
    json_close(json);
}
