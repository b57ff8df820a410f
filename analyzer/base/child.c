#include "base/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum child_result child_run(const char *const argv[], const int streams[CHILD_STREAM_COUNT])
{
    /* If whoever started cutline ignored this signal, the exit status would be thrown away. */
    signal(SIGCHLD, SIG_DFL);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < CHILD_STREAM_COUNT; i++) {
        if (streams[i] == CHILD_NO_STREAM)
            posix_spawn_file_actions_addopen(&actions, i, "/dev/null", O_RDWR, 0);
        else
            posix_spawn_file_actions_adddup2(&actions, streams[i], i);
    }
    pid_t pid;
    int failure = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) {
        errno = failure;
        return CHILD_NOT_STARTED;
    }
    int status = -1;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0 ? CHILD_SUCCEEDED : CHILD_FAILED;
}
