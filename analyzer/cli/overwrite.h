/* Keeps a command's output from replacing a trace. A PyTorch trace is a .json file, as a report may
 * be, and cannot be made again. */
#ifndef CUTLINE_OVERWRITE_H
#define CUTLINE_OVERWRITE_H

#include "cli/command.h"

/* Fails if `path` is one of the command's own traces, or a file of one. --force does not lift it.
 */
bool overwrite_spares_inputs(const struct arguments *arguments, const char *path,
                             struct error *err);

/* Also fails if it is any other trace: for commands that replace files without asking. */
bool overwrite_spares_traces(const struct arguments *arguments, const char *path,
                             struct error *err);

#endif
