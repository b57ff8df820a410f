/* Two threads serve the recording. The flusher asks CUPTI for finished work, and can be held for
 * as long as a kernel runs. The writer never calls CUPTI, so that a hung program still gets its
 * calls onto the disk. */
#include "session.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "activity.h"
#include "calls.h"
#include "hooks.h"
#include "output.h"
#include "threads.h"

#define MILLISECOND INT64_C(1000000)
#define SECOND (1000 * MILLISECOND)
#define PERIOD_NS (50 * MILLISECOND)
#define LEAVE_TIMEOUT_NS (2 * SECOND)
#define CLOCK_STEP_NS (5 * MILLISECOND)

static struct {
    int64_t start_ns, stop_ns;
    bool on_request;
} window;

static _Atomic enum spool_state state = SPOOL_NO_CUDA;
static _Atomic enum spool_state leaving = SPOOL_NO_CUDA; /* how, until the flusher has done it */
static _Atomic bool requested, forked, unwanted;
static _Atomic pid_t served_pid; /* of the process in which the two threads run */
static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wake_flusher, left;
static CUpti_SubscriberHandle subscriber;

bool session_is_recording(void)
{
    return state == SPOOL_RECORDING;
}

bool session_owns_cupti(void)
{
    enum spool_state now = state;
    return now == SPOOL_RECORDING || now == SPOOL_PAUSED;
}

bool session_is_forked(void)
{
    return forked;
}

static bool in_window(int64_t now_ns)
{
    return now_ns >= window.start_ns && now_ns < window.stop_ns &&
           (requested || !window.on_request);
}

bool session_wants_ranges(void)
{
    enum spool_state now = state;
    return now == SPOOL_RECORDING || (now == SPOOL_NO_CUDA && in_window(spool_now()));
}

static void set_state(enum spool_state next)
{
    output_event(SPOOL_STATE, next, spool_now());
    state = next;
}

void session_fail(const char *reason)
{
    output_note(SPOOL_NOTE_FAILURE, 0, "%s", reason);
    set_state(SPOOL_FAILED);
}

static void fail_with(CUptiResult result)
{
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
        set_state(SPOOL_YIELDED);
        return;
    }
    output_note(SPOOL_NOTE_FAILURE, 0,
                result == CUPTI_ERROR_NOT_INITIALIZED
                    ? "CUPTI (version %u) does not fit the CUDA %d.%d driver (%s); update the "
                      "driver, or set CUTLINE_CUPTI to an older libcupti"
                    : "CUPTI (version %u) would not start on the CUDA %d.%d driver (%s)",
                cupti.version, driver.version / 1000, driver.version % 1000 / 10,
                libraries_error(result));
    set_state(SPOOL_FAILED);
}

/* Calls are recorded only while GPU work is, so that every recorded launch has its kernel. */
static void follow_window(void)
{
    pthread_mutex_lock(&state_lock);
    bool wanted = in_window(spool_now()) && !unwanted;
    if (state == SPOOL_RECORDING && !wanted) {
        set_state(SPOOL_PAUSED);
        activity_set_recording(false);
    } else if (state == SPOOL_PAUSED && wanted) {
        CUptiResult result = activity_set_recording(true);
        if (result)
            fail_with(result);
        else
            set_state(SPOOL_RECORDING);
    }
    pthread_mutex_unlock(&state_lock);
}

void session_request(bool start)
{
    requested = start;
    follow_window();
}

void session_yield(void)
{
    pthread_mutex_lock(&state_lock);
    if (session_owns_cupti()) {
        set_state(SPOOL_YIELDED);
        activity_stop(false);
        cupti.Unsubscribe(subscriber);
    }
    pthread_mutex_unlock(&state_lock);
}

static int64_t monotonic_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static bool wait_for(sem_t *semaphore, int64_t timeout_ns)
{
    int64_t until_ns = spool_now() + timeout_ns;
    struct timespec until = {until_ns / SECOND, until_ns % SECOND};
    int result;
    do
        result = sem_timedwait(semaphore, &until);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

/* Until the next flush, or the next edge of the window if that comes first. */
static int64_t time_to_wait(void)
{
    int64_t now_ns = spool_now();
    int64_t edge_ns = now_ns < window.start_ns ? window.start_ns : window.stop_ns;
    return edge_ns > now_ns && edge_ns - now_ns < PERIOD_NS ? edge_ns - now_ns : PERIOD_NS;
}

static void spool_ending(enum spool_state how)
{
    /* An exec can fail, and then the recording goes on. */
    if (session_owns_cupti() && how == SPOOL_EXEC)
        activity_flush();
    else if (session_owns_cupti())
        activity_stop(true);
    threads_tick();
    if (how == SPOOL_EXEC)
        output_event(SPOOL_STATE, how, spool_now());
    else
        set_state(how);
    output_drain();
}

static void *run_flusher(void *unused)
{
    activity_ignore_this_thread();
    for (;;) {
        wait_for(&wake_flusher, time_to_wait());
        enum spool_state how = atomic_exchange(&leaving, SPOOL_NO_CUDA);
        if (how != SPOOL_NO_CUDA) {
            spool_ending(how);
            sem_post(&left);
        } else if (session_owns_cupti()) {
            follow_window();
            activity_flush();
            activity_break_stall();
            output_drain();
        }
        if (state >= SPOOL_EXITED)
            return unused;
    }
}

/* CUPTI's clock is the wall clock, which an administrator or a time daemon can set. */
static void watch_clock(int64_t *offset_ns)
{
    int64_t before_ns = monotonic_now(), now_ns = spool_now();
    if (monotonic_now() - before_ns > CLOCK_STEP_NS / 10)
        return; /* preempted between the readings */
    int64_t step_ns = now_ns - before_ns - *offset_ns;
    if (*offset_ns && llabs(step_ns) > CLOCK_STEP_NS)
        output_note(SPOOL_NOTE_INFO, 0,
                    "the system clock was set by %+.3f s, so times across that moment are off",
                    (double)step_ns / SECOND);
    *offset_ns += step_ns;
}

static void *run_writer(void *unused)
{
    int64_t clock_offset_ns = 0;
    while (state < SPOOL_EXITED && !unwanted) {
        watch_clock(&clock_offset_ns);
        threads_tick();
        unwanted = !output_drain();
        nanosleep(&(struct timespec){0, PERIOD_NS}, NULL);
    }
    return unused;
}

/* The program's signals must not be delivered to these threads. */
static bool start_thread(void *(*run)(void *), const char *name)
{
    sigset_t all, old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    bool started = pthread_create(&thread, NULL, run, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    if (started) {
        pthread_setname_np(thread, name);
        pthread_detach(thread);
    }
    return started;
}

/* The flusher does the work, so that a held lock can delay the program's end but never block it. */
void session_leave(enum spool_state how)
{
    if (served_pid != getpid() || state >= SPOOL_EXITED)
        return;
    int saved_errno = errno;
    while (sem_trywait(&left) == 0) /* the late answer to an exec that then failed */
        continue;
    leaving = how;
    sem_post(&wake_flusher);
    wait_for(&left, LEAVE_TIMEOUT_NS);
    errno = saved_errno;
}

void session_stay(void)
{
    if (served_pid == getpid())
        output_event(SPOOL_STATE, state, spool_now());
}

static void on_exit_of_process(void)
{
    /* A signal handler called exit(). What has not been written is lost, as for any signal. */
    if (output_was_interrupted()) {
        state = SPOOL_EXITED;
        return;
    }
    if (session_owns_cupti())
        calls_abandon_init();
    if (served_pid == getpid())
        session_leave(SPOOL_EXITED);
    else
        output_drain();
}

static void on_fork_in_child(void)
{
    forked = forked || state != SPOOL_NO_CUDA;
    state = SPOOL_NO_CUDA;
    state_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    output_after_fork();
    threads_after_fork();
}

static void prepare_once(void)
{
    window.start_ns = spool_setting(SPOOL_ENV_START, 0);
    window.stop_ns = spool_setting(SPOOL_ENV_STOP, INT64_MAX);
    window.on_request = spool_setting(SPOOL_ENV_ON_REQUEST, 0);
    pthread_atfork(NULL, NULL, on_fork_in_child);
    atexit(on_exit_of_process);
}

void session_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare_once);
}

static void start_cupti(int64_t start_ns)
{
    bool wanted = in_window(start_ns);
    CUptiResult result = cupti.Subscribe(&subscriber, calls_callback, NULL);
    if (result) {
        fail_with(result);
        return;
    }
    result = activity_start();
    if (!result)
        result = activity_set_recording(wanted);
    if (result) {
        cupti.Unsubscribe(subscriber);
        fail_with(result);
        return;
    }
    calls_enable(subscriber);
    hooks_install();
    set_state(wanted ? SPOOL_RECORDING : SPOOL_PAUSED);
    if (spool_setting("CUDA_LAUNCH_BLOCKING", 0))
        output_note(SPOOL_NOTE_INFO, 0, "ran with CUDA_LAUNCH_BLOCKING, so every launch waited");
    calls_begin_init(start_ns);
}

int InitializeInjection(void)
{
    if (state != SPOOL_NO_CUDA || forked)
        return 1;
    int64_t start_ns = spool_now();
    session_prepare();
    output_event(SPOOL_TICK, 0, start_ns);
    if (!output_drain())
        return 1;

    if (libraries_load())
        start_cupti(start_ns);
    else
        set_state(SPOOL_FAILED);
    /* Again, because handlers run in reverse order and this one must precede CUPTI's own. */
    atexit(on_exit_of_process);
    sem_init(&wake_flusher, 0, 0);
    sem_init(&left, 0, 0);
    if (start_thread(run_writer, "cutline-write") && start_thread(run_flusher, "cutline-flush"))
        served_pid = getpid();
    else
        session_fail("the collector could not start its threads");
    output_drain();
    return 1;
}
