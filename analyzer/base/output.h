/* A command's output: written beside its destination and renamed into place only when whole. */
#ifndef CUTLINE_OUTPUT_H
#define CUTLINE_OUTPUT_H

#include <stdio.h>

#include "base/error.h"

struct output {
    FILE *file;
    const char *path; /* borrowed; NULL for standard output */
    char *temporary;  /* where `file` lies until the commit; NULL for stdout, a pipe or a device */
};

/* `path` NULL or "-" means standard output. Call before long work, to fail early. */
bool output_open(struct output *output, const char *path, struct error *err);

/* Checks for write errors and moves the file into place. Closes the output either way. */
bool output_commit(struct output *output, struct error *err);

/* Discards the output unless it was committed. Accepts a zeroed one. */
void output_close(struct output *output);

/* Whether `path`, which may be NULL, is standard output, a pipe or a device. */
bool output_is_stream(const char *path);

/* Whether `path`, which may be NULL, ends in `extension` (".svg"), in any case. */
bool output_has_extension(const char *path, const char *extension);

#endif
