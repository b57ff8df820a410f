/* Sends the program's calls of some library functions to the collector's own. LD_PRELOAD would
 * do that too, but it reaches every process, CUDA or not, and some refuse to start with it. */
#ifndef CUTLINE_COLLECTOR_REDIRECT_H
#define CUTLINE_COLLECTOR_REDIRECT_H

#include <stddef.h>

struct redirect {
    const char *name; /* NULL ends a list */
    void (*replacement)(void);
};

/* Rebinds the imports of every module now loaded, except the collector. If `library` (a dlopen
 * handle) exports a name, later lookups there, by dlsym or by a new module, are redirected too. */
void redirect_apply(const struct redirect *redirects, void *library);

#endif
