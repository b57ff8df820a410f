/* Reads a .nsys-rep, whose format is private to Nsight Systems, by having nsys export it. */
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "formats/database.h"
#include "formats/reader.h"

static bool run_export(const char *report, const char *output, struct error *err)
{
    /* A leading dash would make the name an option. */
    char *input = text_format("%s%s", *report == '-' ? "./" : "", report);
    const char *argv[] = {"nsys", "export", "--type", "sqlite", "--output", output, input, NULL};
    const int streams[] = {CHILD_NO_STREAM, CHILD_NO_STREAM, CHILD_NO_STREAM};
    enum child_result result = child_run(argv, streams);
    free(input);
    if (result == CHILD_SUCCEEDED && access(output, R_OK) == 0)
        return true;
    bool is_missing = result == CHILD_NOT_STARTED;
    return error_set(err, "%s; run `nsys export --type sqlite '%s'` %s, and open the .sqlite file",
                     is_missing ? "only nsys can open this report, and it is not on PATH"
                                : "nsys could not export it",
                     report,
                     is_missing ? "where it is installed" : "with a version as new as the report");
}

static bool read_report(struct source *source, struct sink *sink, struct error *err)
{
    if (!source_is_plain(source))
        return error_set(err, "nsys opens a report only as a plain file; unpack it first");
    const char *path = scratch_file(&source->scratch, "export.sqlite", err);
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
