/* Reads a .nsys-rep, whose format is private to Nsight Systems, by having nsys export it. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/database.h"
#include "formats/reader.h"

static bool run_export(const char *report, const char *output, struct error *err)
{
    /* A leading dash would make the name an option. */
    char *input = text_format("%s%s", *report == '-' ? "./" : "", report);
    const char *argv[] = {"nsys", "export", "--type", "sqlite", "--output", output, input, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&actions, descriptor, "/dev/null", O_RDWR, 0);
    pid_t child;
    int failure = posix_spawnp(&child, argv[0], &actions, NULL, (char **)argv, environ),
        status = -1;
    posix_spawn_file_actions_destroy(&actions);
    free(input);
    while (!failure && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    if (!failure && status == 0 && access(output, R_OK) == 0)
        return true;
    return error_set(err, "%s; run `nsys export --type sqlite '%s'` %s, and open the .sqlite file",
                     failure ? "only nsys can open this report, and it is not on PATH"
                             : "nsys could not export it",
                     report,
                     failure ? "where it is installed" : "with a version as new as the report");
}

static bool read_report(struct source *source, struct sink *sink, struct error *err)
{
    if (!source_is_plain(source))
        return error_set(err, "nsys opens a report only as a plain file; unpack it first");
    const char *path = source_scratch_file(source, "export.sqlite", err);
    progress_update(source->progress, "waiting for nsys export", -1);
    return path && run_export(source->path, path, err) &&
           database_open(path, source->threads, source->progress, &source->database, err) &&
           nsys_reader.read(source, sink, err);
}

static bool is_report(const struct source *source)
{
    static const char magic[] = "NVIDIA Tegra Profiler Report";
    return strncmp(source->head, magic, strlen(magic)) == 0;
}

const struct reader nsys_report_reader = {is_report, read_report};
