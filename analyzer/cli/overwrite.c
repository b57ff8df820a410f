#include "cli/overwrite.h"

#include <string.h>
#include <sys/stat.h>

#include "formats/trace.h"

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool lies_under(const char *path, const char *folder)
{
    char *ancestor = realpath(path, NULL);
    bool found = false;
    for (char *slash; ancestor && !found && (slash = strrchr(ancestor, '/'));) {
        *slash = '\0';
        found = is_same_file(ancestor, folder);
    }
    free(ancestor);
    return found;
}

static bool holds_trace(const char *path)
{
    struct stat status;
    struct timeline *timeline = NULL;
    bool found = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                 trace_open(path, &SELECT_ALL, &timeline, &(struct error){""});
    timeline_free(timeline);
    return found;
}

/* A report that was left in a trace's folder is no part of the trace, and may be replaced. */
static bool spares_input(const char *trace, const char *path, struct error *err)
{
    if (is_same_file(path, trace))
        return error_set(err, "%s: this is the trace itself; give -o another name", path);
    if (lies_under(path, trace) && holds_trace(path))
        return error_set(err, "%s: this is part of the trace; give -o another name", path);
    return true;
}

bool overwrite_spares_inputs(const struct arguments *arguments, const char *path, struct error *err)
{
    array_each (trace, &arguments->operands)
        if (!spares_input(*trace, path, err))
            return false;
    return arguments->operands.count || spares_input(DEFAULT_TRACE, path, err);
}

bool overwrite_spares_traces(const struct arguments *arguments, const char *path, struct error *err)
{
    return overwrite_spares_inputs(arguments, path, err) &&
           (!holds_trace(path) ||
            error_set(err, "%s: this is a trace; give -o another name", path));
}
