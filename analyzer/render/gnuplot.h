/* Runs gnuplot as a filter: a script in, a picture out. No file is involved. */
#ifndef CUTLINE_GNUPLOT_H
#define CUTLINE_GNUPLOT_H

#include <stddef.h>

#include "base/error.h"

/* What a script printed, followed by a NUL that `size` does not count. The caller frees `bytes`. */
struct picture {
    char *bytes;
    size_t size;
};

/* If gnuplot is not installed, the error says how to get it. */
bool gnuplot_run(const char *script, struct picture *picture, struct error *err);

#endif
