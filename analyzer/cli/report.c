/* cutline report: what a trace holds. */
#include "base/output.h"
#include "cli/form.h"
#include "formats/trace.h"
#include "render/json.h"
#include "report/caveats.h"

static void write_json(const struct timeline *timeline, const struct document *document, FILE *file)
{
    static const char *const keys[][2] = {[OP_H2D] = {"h2d_copies", "h2d_bytes"},
                                          [OP_D2H] = {"d2h_copies", "d2h_bytes"},
                                          [OP_PEER] = {"peer_copies", "peer_bytes"}};
    struct totals totals = totals_measure(timeline);
    bool sized = !(timeline->catalog->lacks & LACKS_COPY_SIZES);
    struct json *json = json_open(file, true);
    json_integer(json, "wall_ns", timeline->wall_ns);
    json_bool(json, "complete", catalog_is_complete(timeline->catalog));
    json_begin_object(json, "totals");
    json_integer(json, "processes", totals.processes);
    json_integer(json, "gpus_with_work", totals.gpus_with_work);
    json_integer(json, "kernels", (int64_t)totals.of[OP_KERNEL].count);
    json_integer(json, "kernel_ns", totals.of[OP_KERNEL].ns);
    for (size_t kind = 0; kind < COUNT_OF(keys); kind++) {
        const struct op_total *total = &totals.of[kind];
        if (!keys[kind][0])
            continue;
        json_integer(json, keys[kind][0], (int64_t)total->count);
        json_integer_if(json, keys[kind][1], sized || !total->count, (int64_t)total->bytes);
    }
    json_end_object(json);
    json_document(json, document);
    json_close(json);
}

static int run_report(const struct arguments *arguments, struct error *err)
{
    enum form form;
    if (!form_choose(arguments, &form, err))
        return STATUS_USAGE;
    struct output output = {0};
    struct timeline *timeline = NULL;
    struct document document = {0};
    bool ok = output_open(&output, arguments_value(arguments, "output"), err) &&
              trace_open(arguments_trace(arguments), &arguments->selection, &timeline, err);
    if (ok) {
        document_add(&document, BLOCK_VERDICT, "The run took %s.",
                     text_duration(timeline->wall_ns).text);
        caveats_add(&document, timeline, EXTENT_PAGE);
        if (form == FORM_JSON)
            write_json(timeline, &document, output.file);
        else
            form_write(form, &document, arguments, output.file);
        ok = output_commit(&output, err);
    }
    document_free(&document);
    timeline_free(timeline);
    output_close(&output);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command report_command = {
    .name = "report",
    .usage = "[TRACE] [OPTIONS]",
    .summary = "say what a trace holds",
    .description = "Prints the trace's length and warnings, and with --json its totals.",
    .options =
        (const struct command_option[]){
            {"json", 0, NULL, "print one JSON document", NULL},
            {"output", 'o', "FILE", "write to FILE, as .txt, .md, .csv or .json", NULL},
            {0},
        },
    .examples = (const struct example[]){{"cutline report run.sqlite --json", "the totals"}, {0}},
    .max_operands = 1,
    .selects = true,
    .run = run_report,
};
