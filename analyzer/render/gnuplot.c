#include "render/gnuplot.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/child.h"
#include "base/memory.h"

static struct picture read_whole(int fd)
{
    off_t size = lseek(fd, 0, SEEK_END);
    struct picture whole = {memory_zeroed(size > 0 ? (size_t)size + 1 : 1, 1), 0};
    ssize_t got = size > 0 ? pread(fd, whole.bytes, (size_t)size, 0) : 0;
    whole.size = got > 0 ? (size_t)got : 0;
    return whole;
}

/* gnuplot echoes the failing command first, and gives the reason last. */
static bool fail_with_last_line(int messages_fd, struct error *err)
{
    struct picture messages = read_whole(messages_fd);
    while (messages.size && messages.bytes[messages.size - 1] == '\n')
        messages.bytes[--messages.size] = '\0';
    const char *newline = strrchr(messages.bytes, '\n');
    const char *reason = newline ? newline + 1 : messages.bytes;
    reason += strspn(reason, " ");
    error_format(err, "gnuplot failed: %s; cutline needs gnuplot 5.4 or later, built with cairo",
                 *reason ? reason : "it gave no reason");
    free(messages.bytes);
    return false;
}

static bool run_on(const int streams[CHILD_STREAM_COUNT], struct error *err)
{
    /* Default settings, because the user's ~/.gnuplot would upset the layout. */
    const char *const argv[] = {"gnuplot", "--default-settings", NULL};
    enum child_result result = child_run(argv, streams);
    if (result == CHILD_NOT_STARTED && errno == ENOENT)
        return error_set(err, "pictures need gnuplot, which is not on PATH; on Debian or Ubuntu, "
                              "run: sudo apt-get install gnuplot-nox");
    if (result == CHILD_NOT_STARTED)
        return error_set(err, "cannot start gnuplot: %s", strerror(errno));
    return result == CHILD_SUCCEEDED || fail_with_last_line(streams[STDERR_FILENO], err);
}

bool gnuplot_run(const char *script, struct picture *picture, struct error *err)
{
    *picture = (struct picture){0};
    /* Files in memory: unlike pipes they cannot fill up and deadlock, and unlike temporary files
     * they leave nothing behind. */
    int streams[CHILD_STREAM_COUNT];
    bool ok = true;
    for (int i = 0; i < CHILD_STREAM_COUNT; i++) {
        streams[i] = memfd_create("gnuplot", MFD_CLOEXEC);
        ok = ok && streams[i] >= 0;
    }
    size_t length = strlen(script);
    if (!ok || pwrite(streams[STDIN_FILENO], script, length, 0) != (ssize_t)length)
        ok = error_set(err, "cannot start gnuplot: %s", strerror(errno));
    ok = ok && run_on(streams, err);
    if (ok)
        *picture = read_whole(streams[STDOUT_FILENO]);
    for (int i = 0; i < CHILD_STREAM_COUNT; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return ok;
}
