#include "base/paths.h"

#include <libgen.h>
#include <stdlib.h>

#include "base/text.h"

char *paths_program(void)
{
    char *path = realpath("/proc/self/exe", NULL);

    return path ? path : text_format("/proc/self/exe");
}

char *paths_private(const char *name)
{
    char *program = paths_program();
    char *path = text_format("%s/" CUTLINE_PRIVATE_DIR "/%s", dirname(dirname(program)), name);

    free(program);
    return path;
}
