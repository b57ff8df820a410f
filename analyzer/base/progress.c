#include "base/progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"

enum {
    TICKS_PER_SECOND = 5
};

struct progress {
    _Atomic(const char *) stage;
    atomic_int percent;
    sem_t stopped;
    pthread_t thread;
};

static int wait_a_tick(struct progress *progress)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_nsec += 1000000000 / TICKS_PER_SECOND;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return sem_clockwait(&progress->stopped, CLOCK_MONOTONIC, &until);
}

static void *show(void *argument)
{
    struct progress *progress = argument;
    int ticks = 0;
    while (wait_a_tick(progress) != 0) {
        if (++ticks < TICKS_PER_SECOND)
            continue;
        int percent = progress->percent;
        fprintf(stderr, "\r\033[Kcutline: %s, %d s", progress->stage, ticks / TICKS_PER_SECOND);
        if (percent >= 0)
            fprintf(stderr, ", %d%%", percent);
    }
    if (ticks >= TICKS_PER_SECOND)
        fputs("\r\033[K", stderr);
    return NULL;
}

struct progress *progress_start(const char *stage)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDERR_FILENO) || (terminal && strcmp(terminal, "dumb") == 0))
        return NULL;
    struct progress *progress = memory_zeroed(1, sizeof *progress);
    progress_update(progress, stage, -1);
    sem_init(&progress->stopped, 0, 0);
    if (pthread_create(&progress->thread, NULL, show, progress) == 0)
        return progress;
    free(progress);
    return NULL;
}

void progress_update(struct progress *progress, const char *stage, double fraction)
{
    if (!progress)
        return;
    progress->stage = stage;
    progress->percent = fraction < 0 ? -1 : fraction < 1 ? (int)(fraction * 100) : 100;
}

void progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    sem_post(&progress->stopped);
    pthread_join(progress->thread, NULL);
    sem_destroy(&progress->stopped);
    free(progress);
}
