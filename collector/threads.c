#include "threads.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <utlist.h>

#include "output.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct thread_state *threads;
static pthread_key_t exit_key;
static _Thread_local struct thread_state *current;

static void free_thread(struct thread_state *thread)
{
    free(thread->ranges);
    free(thread);
}

static void forget_thread(void *data)
{
    struct thread_state *thread = data;
    pthread_mutex_lock(&lock);
    DL_DELETE(threads, thread);
    pthread_mutex_unlock(&lock);
    free_thread(thread);
    current = NULL;
}

static void create_exit_key(void)
{
    pthread_key_create(&exit_key, forget_thread);
}

static struct thread_state *add_thread(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    struct thread_state *thread = calloc(1, sizeof *thread);
    if (!thread)
        return NULL;
    thread->tid = gettid();
    pthread_setspecific(exit_key, thread);
    pthread_mutex_lock(&lock);
    DL_APPEND(threads, thread);
    pthread_mutex_unlock(&lock);

    char name[17] = "";
    prctl(PR_GET_NAME, name);
    output_text(SPOOL_THREAD_NAME, thread->tid, name);
    return thread;
}

struct thread_state *threads_current(void)
{
    if (!current)
        current = add_thread();
    return current;
}

void threads_publish(struct thread_state *thread, const struct spool_call *call)
{
    if (call) {
        atomic_store_explicit(&thread->open.name, call->name, memory_order_release);
        atomic_store_explicit(&thread->open.correlation, call->correlation, memory_order_release);
        atomic_store_explicit(&thread->open.stack, call->stack, memory_order_release);
        atomic_store_explicit(&thread->open.flags, call->flags, memory_order_release);
    }
    atomic_store_explicit(&thread->open.start_ns, call ? call->start_ns : 0, memory_order_release);
}

void threads_tick(void)
{
    pthread_mutex_lock(&lock);
    output_event(SPOOL_TICK, 0, spool_now());
    for (struct thread_state *thread = threads; thread; thread = thread->next) {
        struct spool_call call = {.tid = thread->tid, .start_ns = thread->open.start_ns};
        call.name = thread->open.name;
        call.correlation = thread->open.correlation;
        call.stack = thread->open.stack;
        call.flags = thread->open.flags;
        if (call.start_ns && call.start_ns == thread->open.start_ns) /* still the same call */
            output_record(SPOOL_OPEN_CALL, &call, sizeof call, NULL);
    }
    pthread_mutex_unlock(&lock);
}

void threads_after_fork(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    if (current) {
        pthread_setspecific(exit_key, NULL);
        free_thread(current);
    }
    current = threads = NULL;
}
