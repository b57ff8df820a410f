/* cutline calibrate: measures the links and calls of this machine, and saves the result. */
#include <math.h>
#include <unistd.h>

#include "base/child.h"
#include "base/output.h"
#include "base/paths.h"
#include "base/scratch.h"
#include "cli/command.h"
#include "device/calibration.h"
#include "host/profile.h"
#include "render/json.h"
#include "report/calibration.h"

static bool print_launch_cost(const struct backend *backend, struct error *err)
{
    double ns;

    if (!calibration_measure_launch(backend, &ns, err))
        return false;
    printf("%.0f\n", ns);
    return true;
}

/* Runs the command with its errors hidden. NaN unless it succeeds and prints a number. */
static double number_from(const char *const argv[])
{
    FILE *printed = tmpfile();
    char text[64] = "", *end;

    if (!printed)
        return NAN;
    const int streams[] = {CHILD_NO_STREAM, fileno(printed), CHILD_NO_STREAM};
    bool ok = child_run(argv, streams) == CHILD_SUCCEEDED &&
              pread(fileno(printed), text, sizeof text - 1, 0) > 0;
    fclose(printed);

    double number = strtod(text, &end);
    return ok && end > text ? number : NAN;
}

/* Times the same launches under `cutline record`. NaN if recording does not work here. */
static double traced_launch_ns(void)
{
    struct scratch scratch = {0};
    const char *trace = scratch_file(&scratch, "launches.sqlite", &(struct error){""});
    char *self = paths_program();
    const char *argv[] = {self,        "record",        "-o", trace, "--", self,
                          "calibrate", "--launch-only", NULL};
    double ns = trace ? number_from(argv) : NAN;

    free(self);
    scratch_close(&scratch);
    return ns;
}

static void measure_tracing(struct catalog *catalog, struct document *document)
{
    double added_ns =
        traced_launch_ns() - calibration_find_ns(catalog, CALIBRATION_LAUNCH, 0, NONE, 0);

    if (isnan(added_ns)) {
        document_add(document, BLOCK_WARNING,
                     "The cost of tracing is not measured, because recording does not work here; "
                     "`cutline doctor` says why.");
        return;
    }
    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++)
        array_push(&catalog->machine_profile,
                   (struct calibration){CALIBRATION_TRACED_CALL, gpu, NONE, 0, fmax(added_ns, 0)});
}

/* The figures are printed even if they cannot be saved. */
static bool calibrate(const struct backend *backend, const struct arguments *arguments,
                      struct catalog *catalog, struct error *err)
{
    struct document document = {0};
    struct output output;

    if (!calibration_measure(backend, catalog, err) || !output_open(&output, NULL, err))
        return false;
    measure_tracing(catalog, &document);
    calibration_summarize(catalog, &document);

    bool saved = profile_save(catalog, err);
    char *folder = saved ? profile_folder() : NULL;
    if (arguments_value(arguments, "json")) {
        struct json *json = json_open(output.file);

        json_text(json, "saved_in", folder);
        json_document(json, &document);
        json_close(json);
    } else {
        if (saved)
            document_add(&document, BLOCK_PARAGRAPH,
                         "Saved in %s. From now on `cutline record` puts these figures into each "
                         "trace that it makes here.",
                         folder);
        document_write_text(&document, arguments->color, output.file);
    }
    free(folder);
    document_free(&document);
    return output_commit(&output, err) && saved;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const struct backend *backend;

    if (!backend_load(&backend, err))
        return STATUS_FAILED;
    if (arguments_value(arguments, "launch-only"))
        return print_launch_cost(backend, err) ? STATUS_DONE : STATUS_FAILED;

    struct catalog *catalog = catalog_new();
    bool ok = calibrate(backend, arguments, catalog, err);
    catalog_free(catalog);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command calibrate_command = {
    .name = "calibrate",
    .usage = "[OPTIONS]",
    .summary = "measure this machine's links, for narrower savings",
    .description =
        "Measures, on each visible GPU, pinned and pageable copies by size and direction, both "
        "directions at once, copies between GPUs, which GPUs slow each other down, and the cost of "
        "a launch, a wait and a traced call. Run it while the GPUs are otherwise idle.\n\n"
        "The result is saved, one file per GPU, in $CUTLINE_PROFILE_DIR, or else in cutline/ under "
        "$XDG_STATE_HOME or ~/.local/state. `cutline record` puts it into every trace made on the "
        "same GPU in the same slot, so that a report made anywhere prices fixes with these rates.",
    .options =
        (const struct command_option[]){
            {"json", 0, NULL, "print one JSON document", NULL},
            {"launch-only", 0, NULL, "print only the nanoseconds per launch, and save nothing",
             NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline calibrate", "measure every GPU"},
            {"CUDA_VISIBLE_DEVICES=2,3 cutline calibrate --json", "measure two, for a script"},
            {0},
        },
    .run = run,
};
