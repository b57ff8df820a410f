/* cutline record: runs a command under the collector. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "capture/destination.h"
#include "capture/recording.h"
#include "cli/command.h"
#include "formats/trace.h"
#include "render/terminal.h"
#include "report/report.h"

/* Analysing more than this would keep the user waiting for something they did not ask for. */
#define VERDICT_LIMIT_BYTES (4 << 20)

static _Noreturn void write_verdict(const char *path, bool color)
{
    struct timeline *timeline;
    if (!trace_open(path, &SELECT_ALL, &timeline, &(struct error){""}))
        _exit(STATUS_FAILED);
    report_write_verdict(timeline, path, color && isatty(STDERR_FILENO), stderr);
    _exit(STATUS_DONE);
}

/* In a process of its own, so that nothing in the analysis can change the exit status. */
static bool print_verdict(const char *path, bool color)
{
    struct stat file;
    if (stat(path, &file) != 0 || file.st_size > VERDICT_LIMIT_BYTES)
        return false;
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0)
        write_verdict(path, color);
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void print_outcome(const struct destination *destination, const char *output,
                          const char *path, bool color, struct outcome *outcome)
{
    bool is_alone = !destination->is_rank && destination->paths.count == 1;
    if (outcome->has_work && is_alone && print_verdict(path, color))
        return;
    for (char *rest = outcome->troubles, *line; (line = strsep(&rest, "\n")) && *line;)
        terminal_tell(line);
    if (!outcome->has_work)
        return;
    char *word = text_shell_path(destination->is_rank ? output : path);
    char *line = text_format("wrote %s; next: cutline report %s", path, word);
    terminal_tell(line);
    free(line);
    free(word);
}

static bool read_options(const struct arguments *arguments, struct recording *recording,
                         double *runs, struct error *err)
{
    *recording = (struct recording){
        .argv = arguments->operands.items,
        .force = arguments_value(arguments, "force"),
        .keep_arguments = arguments_value(arguments, "keep-arguments"),
        .on_request = arguments_value(arguments, "profiler-api"),
    };
    if (!arguments_number(arguments, "runs", 1, MAX_RUNS, runs, err) ||
        !arguments_duration(arguments, "delay", &recording->delay_ns, err) ||
        !arguments_duration(arguments, "duration", &recording->duration_ns, err))
        return false;
    if (*runs != (unsigned)*runs)
        return error_set(err, "--runs takes a whole number");
    if (recording->delay_ns > MAX_REACH_NS || recording->duration_ns > MAX_REACH_NS)
        return error_set(err, "--delay and --duration take at most 100 days");
    return !arguments_value(arguments, "duration") || recording->duration_ns > 0 ||
           error_set(err, "--duration must be more than 0");
}

/* Stops after a run that failed or was interrupted, since the rest would not be comparable. */
static int record_runs(struct recording *recording, const struct destination *destination,
                       const char *output, bool color, struct error *err)
{
    array_each (path, &destination->paths) {
        char *run_id = destination_run_id(destination);
        recording->path = *path;
        recording->run_id = run_id;
        struct outcome outcome;
        bool ok = recording_run(recording, &outcome, err);
        if (ok && path == destination->paths.items)
            destination_remove_outdated(destination);
        sighandler_t on_closed_pipe = signal(SIGPIPE, SIG_IGN); /* the status is the program's */
        if (ok)
            print_outcome(destination, output, *path, color, &outcome);
        signal(SIGPIPE, on_closed_pipe);
        free(outcome.troubles);
        free(run_id);
        if (!ok)
            return outcome.status > 0 ? outcome.status : STATUS_NOT_RECORDED;
        if (outcome.status != 0 || outcome.interrupted)
            return outcome.status;
    }
    return STATUS_DONE;
}

static int run_record(const struct arguments *arguments, struct error *err)
{
    const char *output = arguments_value(arguments, "output");
    output = output ? output : DEFAULT_TRACE;
    struct recording recording;
    struct destination destination = {0};
    double runs = 1;
    int status = STATUS_NOT_RECORDED;
    if (read_options(arguments, &recording, &runs, err) &&
        destination_plan(output, (unsigned)runs, recording.force, &destination, err))
        status = record_runs(&recording, &destination, output, arguments->color, err);
    destination_free(&destination);
    return status;
}

const struct command record_command = {
    .name = "record",
    .usage = "[OPTIONS] -- COMMAND [ARGUMENT]...",
    .summary = "run a program and record what its GPUs did",
    .description =
        "Runs COMMAND, unmodified, and writes the CUDA calls, kernels, copies and NVTX ranges of "
        "it and all its children to one SQLite file. Its input, output, terminal and signals stay "
        "its own, and so does the exit status: 128+N after signal N, 125 if cutline failed, 126 "
        "if COMMAND cannot be run and 127 if it is not found.\n\n"
        "The trace survives a crash or a kill of the program. If cutline itself is killed, the "
        "program runs on, and `cutline import FILE.spool` recovers its records.\n\n"
        "Inside mpirun, srun or torchrun, the output is a folder in which each rank writes a file "
        "of its own. That folder is one trace.",
    .options =
        (const struct command_option[]){
            {"output", 'o', "FILE", "the trace (default: " DEFAULT_TRACE "), or a folder", NULL},
            {"force", 'f', NULL, "replace an existing trace", NULL},
            {"runs", 0, "N", "run N times, and write a folder of traces for diff", NULL},
            {"delay", 0, "TIME", "start recording after TIME, such as 30s or 500ms", NULL},
            {"duration", 0, "TIME", "stop recording TIME after that; the program runs on", NULL},
            {"profiler-api", 0, NULL, "record only from cudaProfilerStart to cudaProfilerStop",
             NULL},
            {"keep-arguments", 0, NULL, "put the command's arguments in the trace", NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline record -o before.sqlite -- ./app", "one run"},
            {"cutline record --delay 60s --duration 5s -- python train.py", "part of a long run"},
            {"cutline record --runs 5 -o before -- ./app", "five runs, to compare with others"},
            {"mpirun -n 4 cutline record -o job/ -- ./app", "a file for each rank"},
            {0},
        },
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .runs_program = true,
    .run = run_record,
};
