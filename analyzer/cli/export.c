/* cutline export: any trace to the JSON that Perfetto opens. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/progress.h"
#include "cli/overwrite.h"
#include "formats/exported.h"
#include "formats/trace.h"
#include "render/perfetto.h"

/* A recording in JSON has just the kind of name that an export has, and cannot be made again. */
static bool may_replace(const char *path, const struct arguments *arguments, struct error *err)
{
    struct stat target;
    if (output_is_stream(path) || stat(path, &target) != 0 || !target.st_size)
        return true;
    if (!overwrite_spares_inputs(arguments, path, err))
        return false;
    char opening[sizeof EXPORTED_OPENING] = "";
    gzFile file = gzopen(path, "rbe");
    gzread(file, opening, sizeof opening - 1);
    gzclose(file);
    return strcmp(opening, EXPORTED_OPENING) == 0 || arguments_value(arguments, "force") ||
           error_set(err, "%s: exists, and is not an earlier export; --force replaces it", path);
}

static bool write_export(const struct timeline *timeline, struct output *output, struct error *err)
{
    /* The fastest level already shrinks such text about tenfold. "T" writes it as it is. */
    const char *mode = output_has_extension(output->path, ".gz") ? "wb1" : "wbT";
    gzFile file = gzdopen(dup(fileno(output->file)), mode);
    int failure = Z_ERRNO;
    if (file) {
        struct diagnosis *diagnosis = diagnosis_new(timeline);
        struct progress *progress = output->path ? progress_start("exporting") : NULL;
        perfetto_write(timeline, diagnosis, file);
        progress_stop(progress);
        diagnosis_free(diagnosis);
        gzerror(file, &failure);
        failure = gzclose(file) == Z_OK ? failure : Z_ERRNO;
    }
    if (failure != Z_OK)
        return error_set(err, "%s: cannot write: %s",
                         output->path ? output->path : "standard output", strerror(errno));
    return output_commit(output, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *path = arguments_value(arguments, "output");
    if (!path) {
        error_format(err, "export needs -o FILE, such as -o trace.json.gz");
        return STATUS_USAGE;
    }
    struct output output = {0};
    struct timeline *timeline = NULL;
    bool ok = may_replace(path, arguments, err) && output_open(&output, path, err) &&
              trace_open(arguments_trace(arguments), &arguments->selection, &timeline, err) &&
              write_export(timeline, &output, err);
    output_close(&output);
    timeline_free(timeline);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command export_command = {
    .name = "export",
    .usage = "[TRACE] -o FILE",
    .summary = "write a trace for the Perfetto viewer",
    .description =
        "Writes any trace as JSON that ui.perfetto.dev opens: a track for each thread and stream, "
        "an arrow from each call to the work that it issued, bandwidth counters, the findings and "
        "the critical path.\n\n"
        "Perfetto loads the whole file into the browser's memory, so for a trace of millions of "
        "records, select a range or a time.",
    .options =
        (const struct command_option[]){
            {"output", 'o', "FILE", "where to write; gzipped if it ends in .gz, stdout for -",
             NULL},
            {"force", 'f', NULL, "replace FILE even if it is not an earlier export", NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline export run.sqlite -o run.json.gz", "the whole trace"},
            {"cutline export run.sqlite --from 12s --to 12.5s -o step.json", "half a second of it"},
            {0},
        },
    .max_operands = 1,
    .selects = true,
    .run = run,
};
