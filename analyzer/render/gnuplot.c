#include "render/gnuplot.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"

/* gnuplot's standard streams are files in memory: unlike pipes they cannot fill up and deadlock,
 * and unlike temporary files they leave nothing behind. */
enum {
    STREAM_COUNT = 3
};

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

static bool spawn_and_wait(const int streams[STREAM_COUNT], struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < STREAM_COUNT; i++)
        posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    /* Default settings, because the user's ~/.gnuplot would upset the layout. */
    char *const argv[] = {(char[]){"gnuplot"}, (char[]){"--default-settings"}, NULL};
    pid_t pid;
    int failure = posix_spawnp(&pid, argv[0], &actions, NULL, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure == ENOENT)
        return error_set(err, "pictures need gnuplot, which is not on PATH; on Debian or Ubuntu, "
                              "run: sudo apt-get install gnuplot-nox");
    if (failure)
        return error_set(err, "cannot start gnuplot: %s", strerror(failure));
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0 || fail_with_last_line(streams[STDERR_FILENO], err);
}

bool gnuplot_run(const char *script, struct picture *picture, struct error *err)
{
    *picture = (struct picture){0};
    int streams[STREAM_COUNT];
    bool ok = true;
    for (int i = 0; i < STREAM_COUNT; i++) {
        streams[i] = memfd_create("gnuplot", MFD_CLOEXEC);
        ok = ok && streams[i] >= 0;
    }
    size_t length = strlen(script);
    if (!ok || pwrite(streams[STDIN_FILENO], script, length, 0) != (ssize_t)length)
        ok = error_set(err, "cannot start gnuplot: %s", strerror(errno));
    ok = ok && spawn_and_wait(streams, err);
    if (ok)
        *picture = read_whole(streams[STDOUT_FILENO]);
    for (int i = 0; i < STREAM_COUNT; i++)
        if (streams[i] >= 0)
            close(streams[i]);
    return ok;
}
