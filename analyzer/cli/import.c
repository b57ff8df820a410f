/* cutline import: any trace to a cutline SQLite file. */

#include "cli/overwrite.h"
#include "formats/store.h"
#include "formats/trace.h"

static int run_import(const struct arguments *arguments, struct error *err)
{
    const char *input = arguments_trace(arguments), *output = arguments_value(arguments, "output");
    output = output ? output : DEFAULT_TRACE;
    if (!overwrite_spares_inputs(arguments, output, err))
        return STATUS_FAILED;
    struct store *store;
    bool ok = store_open(output, STORE_ATOMIC, arguments_value(arguments, "force"), &store, err) &&
              trace_emit(input, store_sink(store), err) && store_finish(store, err);
    store_close(store);
    return ok ? STATUS_DONE : STATUS_FAILED;
}

const struct command import_command = {
    .name = "import",
    .usage = "TRACE [-o FILE]",
    .summary = "convert another tool's trace to cutline's SQLite",
    .description =
        "Writes TRACE as one cutline SQLite file. TRACE is an Nsight Systems report or export, an "
        "nvprof database, a PyTorch profiler trace, a folder of one job's files, or the spool that "
        "an interrupted cutline record left behind.\n\n"
        "Every command reads these formats directly, and reports the same on the result. Import a "
        "trace to query it with SQL, to make it smaller, or to open windows of a large one "
        "quickly.",
    .options =
        (const struct command_option[]){
            {"output", 'o', "FILE", "the file to write (default " DEFAULT_TRACE ")", NULL},
            {"force", 'f', NULL, "replace FILE if it exists", NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline import report.nsys-rep -o run.sqlite", "Convert an Nsight Systems report."},
            {"cutline import traces/ -o job.sqlite", "Merge one file per rank into one trace."},
            {0},
        },
    .min_operands = 1,
    .max_operands = 1,
    .run = run_import,
};
