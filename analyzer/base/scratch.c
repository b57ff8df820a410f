#include "base/scratch.h"

#include <errno.h>
#include <stdio.h>

#include "base/temporary.h"
#include "base/text.h"

static bool make_folder(struct scratch *scratch, struct error *err)
{
    const char *parent = getenv("TMPDIR");
    parent = parent && *parent ? parent : P_tmpdir;
    char *folder = text_format("%s/cutline-XXXXXX", parent);
    if (!temporary_make_folder(folder)) {
        error_format(err, "cannot make a temporary folder in %s: %s; set TMPDIR", parent,
                     strerror(errno));
        free(folder);
        return false;
    }
    scratch->folder = folder;
    return true;
}

const char *scratch_file(struct scratch *scratch, const char *name, struct error *err)
{
    if (!scratch->folder && !make_folder(scratch, err))
        return NULL;
    char *path = text_format("%s/%s", scratch->folder, name);
    array_push(&scratch->files, path);
    temporary_add(path);
    return path;
}

static void discard(char *path)
{
    remove(path);
    temporary_forget(path);
    free(path);
}

void scratch_close(struct scratch *scratch)
{
    array_each (path, &scratch->files)
        discard(*path);
    array_free(&scratch->files);
    if (scratch->folder)
        discard(scratch->folder);
    scratch->folder = NULL;
}
