/* A private folder under TMPDIR, made on demand and removed even if cutline is interrupted. */
#ifndef CUTLINE_SCRATCH_H
#define CUTLINE_SCRATCH_H

#include "base/array.h"
#include "base/error.h"

/* Starts zeroed. */
struct scratch {
    char *folder;
    ARRAY(char *) files;
};

/* The path for a file that the caller makes, borrowed until scratch_close(). NULL on failure. */
const char *scratch_file(struct scratch *scratch, const char *name, struct error *err);

/* Removes the files and the folder. */
void scratch_close(struct scratch *scratch);

#endif
