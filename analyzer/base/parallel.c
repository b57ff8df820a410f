#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct jobs {
    size_t count;
    void *context;
    void (*work)(void *context, size_t worker, size_t index);
    bool (*collect)(void *context, size_t worker, size_t index);
    atomic_size_t workers, started;
    atomic_bool failed;
    size_t collected;
    pthread_mutex_t lock;
    pthread_cond_t turn;
};

size_t parallel_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) > MAX_WORKERS)
        return MAX_WORKERS;
    return CPU_COUNT(&cores);
}

static void *run_jobs(void *argument)
{
    struct jobs *jobs = argument;
    size_t worker = jobs->workers++;
    for (size_t index = jobs->started++; index < jobs->count;) {
        jobs->work(jobs->context, worker, index);
        if (!jobs->collect) {
            index = jobs->started++;
            continue;
        }
        pthread_mutex_lock(&jobs->lock);
        while (jobs->collected < index)
            pthread_cond_wait(&jobs->turn, &jobs->lock);
        if (!jobs->failed && !jobs->collect(jobs->context, worker, index))
            jobs->failed = true;
        jobs->collected++;
        index = jobs->failed ? jobs->count : jobs->started++;
        pthread_cond_broadcast(&jobs->turn);
        pthread_mutex_unlock(&jobs->lock);
    }
    return NULL;
}

bool parallel_in_order(size_t count, size_t workers, void *context,
                       void (*work)(void *context, size_t worker, size_t index),
                       bool (*collect)(void *context, size_t worker, size_t index))
{
    struct jobs jobs = {.count = count,
                        .context = context,
                        .work = work,
                        .collect = collect,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .turn = PTHREAD_COND_INITIALIZER};
    pthread_t threads[MAX_WORKERS];
    size_t extra = 0;
    /* The caller works too, so a thread that cannot be created only costs time. */
    while (extra + 1 < workers && extra + 1 < count && extra + 1 < MAX_WORKERS &&
           pthread_create(&threads[extra], NULL, run_jobs, &jobs) == 0)
        extra++;
    run_jobs(&jobs);
    while (extra > 0)
        pthread_join(threads[--extra], NULL);
    return !jobs.failed;
}

void parallel_each(size_t count, void *context,
                   void (*work)(void *context, size_t worker, size_t index))
{
    parallel_in_order(count, parallel_cores(), context, work, NULL);
}

struct pair {
    void *context;
    void (*jobs[2])(void *context);
};

static void run_one_of_pair(void *context, size_t worker, size_t index)
{
    (void)worker;
    const struct pair *pair = context;
    pair->jobs[index](pair->context);
}

void parallel_both(void *context, void (*first)(void *context), void (*second)(void *context))
{
    parallel_each(2, &(struct pair){context, {first, second}}, run_one_of_pair);
}
