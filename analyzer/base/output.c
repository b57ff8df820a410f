#include "base/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/temporary.h"
#include "base/text.h"

static bool cannot_write(const struct output *output, struct error *err)
{
    return error_set(err, "%s: cannot write: %s", output->path ? output->path : "standard output",
                     strerror(errno));
}

static void forget_temporary(struct output *output)
{
    temporary_forget(output->temporary);
    free(output->temporary);
    output->temporary = NULL;
}

/* Such as /dev/stdout, even where the shell has redirected it to a file. */
static bool links_to_stdout(const char *path)
{
    struct stat link, target, out;
    return lstat(path, &link) == 0 && S_ISLNK(link.st_mode) && stat(path, &target) == 0 &&
           fstat(STDOUT_FILENO, &out) == 0 && target.st_dev == out.st_dev &&
           target.st_ino == out.st_ino;
}

bool output_is_stream(const char *path)
{
    struct stat status;
    return !path || strcmp(path, "-") == 0 || links_to_stdout(path) ||
           (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

bool output_open(struct output *output, const char *path, struct error *err)
{
    if (!path || strcmp(path, "-") == 0 || links_to_stdout(path)) {
        *output = (struct output){.file = stdout};
        return true;
    }
    *output = (struct output){.path = path};
    if (output_is_stream(path)) { /* renaming over /dev/null or a pipe would replace it */
        output->file = fopen(path, "we");
        return output->file || cannot_write(output, err);
    }
    const char *slash = strrchr(path, '/');
    int folder_length = slash ? (int)(slash - path) + 1 : 0;
    output->temporary =
        text_format("%.*s.%.100s.%d.part", folder_length, path, path + folder_length, getpid());
    temporary_add(output->temporary);
    output->file = fopen(output->temporary, "wxe");
    if (output->file)
        return true;
    cannot_write(output, err);
    forget_temporary(output);
    return false;
}

bool output_commit(struct output *output, struct error *err)
{
    bool ok = fflush(output->file) == 0 && !ferror(output->file);
    if (ok && output->file != stdout) {
        ok = fclose(output->file) == 0;
        output->file = NULL;
    }
    if (ok && output->temporary) {
        ok = rename(output->temporary, output->path) == 0;
        if (ok)
            forget_temporary(output);
    }
    if (!ok)
        cannot_write(output, err);
    output_close(output);
    return ok;
}

void output_close(struct output *output)
{
    if (output->file && output->file != stdout)
        fclose(output->file);
    output->file = NULL;
    if (output->temporary) {
        unlink(output->temporary);
        forget_temporary(output);
    }
}

bool output_has_extension(const char *path, const char *extension)
{
    const char *dot = path ? strrchr(path, '.') : NULL;
    return dot && strcasecmp(dot, extension) == 0;
}
