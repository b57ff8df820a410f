/* Opens any trace: a file in any format, gzipped or not, or a folder of one job's files. */
#ifndef CUTLINE_TRACE_H
#define CUTLINE_TRACE_H

#include "timeline/timeline.h"

/* Loads the selected part of the trace. Errors name the file; a trace with no GPU work is one,
 * unless its notes have a story to tell. On failure *out is NULL. */
bool trace_open(const char *path, const struct selection *selection, struct timeline **out,
                struct error *err);

/* Emits the whole trace, in order of time, and its outline, to a sink whose catalog is empty. */
bool trace_emit(const char *path, struct sink *sink, struct error *err);

typedef ARRAY(char *) path_list;

/* A file, a whole folder, or some of a folder's files. */
struct trace_run {
    char *path;
    path_list files; /* empty unless it is some of them */
};

typedef ARRAY(struct trace_run) run_list;

/* Appends the separate runs at `path`, at least one: a folder's cutline files grouped by run id,
 * or its subfolders if it has no files, or else `path` itself. */
bool trace_list_runs(const char *path, run_list *runs, struct error *err);
void trace_free_runs(run_list *runs);

/* As trace_open(). With no selection, the timeline is only tidied. */
bool trace_open_run(const struct trace_run *run, const struct selection *selection,
                    struct timeline **out, struct error *err);

#endif
