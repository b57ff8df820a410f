/* The run happens in a child process, because killing that is the one sure way to stop a thread
 * that is inside the driver, and the driver then releases all that it held. */
#include "device/reexecute.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "device/pass.h"

enum {
    MAX_PASSES = 5
};

/* Small enough to cross a pipe in one piece. */
struct outcome {
    bool ok;
    int passes;
    int64_t pass_ns[MAX_PASSES];
    char gpu_name[256];
    char changes[1024];
    struct error err;
};

static bool plan_for_machine(const struct backend *backend, const struct graph *graph,
                             struct plan *plan, struct error *err)
{
    int gpus = (int)min_ns(backend->gpu_count(), (int64_t)graph->timeline->catalog->gpus.count);
    uint64_t *gpu_bytes = memory_zeroed(gpus, sizeof *gpu_bytes);
    /* Pinned memory cannot be swapped out, so half is left to everyone else. */
    struct capacity capacity = {gpus, gpu_bytes,
                                (uint64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2};

    for (int gpu = 0; gpu < gpus; gpu++) {
        struct backend_context *context = backend->context_new(gpu);

        gpu_bytes[gpu] = backend->available_bytes();
        backend->context_free(context);
    }
    bool ok = backend_check(backend, err) && plan_make(graph, &capacity, plan, err);
    free(gpu_bytes);
    return ok;
}

/* The first pass warms up, and counts only if there is no time for another. */
static bool run_passes(struct stage *stage, int64_t deadline_ns, struct outcome *outcome)
{
    for (int pass = 0; pass <= MAX_PASSES; pass++) {
        int64_t start_ns = clock_now_ns();

        outcome->passes = pass ? pass : 1;
        if (!pass_run(stage, &outcome->pass_ns[outcome->passes - 1], &outcome->err))
            return false;

        int64_t now_ns = clock_now_ns();
        if (now_ns + 2 * (now_ns - start_ns) > deadline_ns)
            break;
    }
    return true;
}

static _Noreturn void run_child(const struct graph *graph, int64_t deadline_ns, int report)
{
    struct outcome outcome = {0};
    const struct backend *backend;
    struct backend_gpu gpu;
    struct plan plan = {0};
    struct stage stage;

    if (backend_load(&backend, &outcome.err) &&
        plan_for_machine(backend, graph, &plan, &outcome.err)) {
        backend->describe(0, &gpu);
        snprintf(outcome.gpu_name, sizeof outcome.gpu_name, "%s", gpu.name);
        snprintf(outcome.changes, sizeof outcome.changes, "%s", plan.changes ? plan.changes : "");
        outcome.ok = stage_open(&stage, backend, &plan, &outcome.err) &&
                     run_passes(&stage, deadline_ns, &outcome);
    }
    _exit(write(report, &outcome, sizeof outcome) != sizeof outcome);
}

static bool await_outcome(int report, int64_t deadline_ns, int64_t limit_ns,
                          struct outcome *outcome, struct error *err)
{
    struct pollfd readable = {.fd = report, .events = POLLIN};

    for (int64_t left_ns; (left_ns = deadline_ns - clock_now_ns()) > 0;) {
        if (poll(&readable, 1, (int)min_ns(left_ns / 1000000 + 1, INT32_MAX)) <= 0)
            continue;
        if (read(report, outcome, sizeof *outcome) != sizeof *outcome)
            return error_set(err, "the process that ran it died");
        return outcome->ok || error_set(err, "%s", outcome->err.message);
    }
    return error_set(err, "stopped at the time limit of %s; raise --time-limit, or select less",
                     text_duration(limit_ns).text);
}

static bool run_in_child(const struct graph *graph, int64_t limit_ns, struct outcome *outcome,
                         struct error *err)
{
    int64_t deadline_ns = clock_now_ns() + min_ns(limit_ns, INT64_MAX / 2);
    pid_t parent = getpid();
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_set(err, "cannot make a pipe: %s", strerror(errno));
    pid_t child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent)
            _exit(1);
        run_child(graph, deadline_ns, ends[1]);
    }
    bool ok = child > 0 || error_set(err, "cannot start a process: %s", strerror(errno));
    close(ends[1]);
    if (ok) {
        ok = await_outcome(ends[0], deadline_ns, limit_ns, outcome, err);
        if (!ok)
            kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(ends[0]);
    return ok;
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

bool reexecute(const struct graph *graph, int64_t expected_ns, int64_t limit_ns,
               struct reexecution *result, struct error *err)
{
    struct outcome outcome;

    *result = (struct reexecution){0};
    if (expected_ns > limit_ns)
        return error_set(err,
                         "it would run for about %s on the GPU, and the limit is %s; raise "
                         "--time-limit, or select less with --range, --from or --to",
                         text_duration(expected_ns).text, text_duration(limit_ns).text);
    if (!run_in_child(graph, limit_ns, &outcome, err))
        return error_context(err, "cannot run it on the GPU");

    const int64_t *times = outcome.pass_ns;
    int passes = outcome.passes;

    qsort(outcome.pass_ns, passes, sizeof *times, compare_times);
    *result = (struct reexecution){
        .measured_ns = (times[(passes - 1) / 2] + times[passes / 2]) / 2,
        .fastest_ns = times[0],
        .slowest_ns = times[passes - 1],
        .passes = passes,
        .gpu_name = text_format("%s", outcome.gpu_name),
        .changes = outcome.changes[0] ? text_format("%s", outcome.changes) : NULL,
    };
    return true;
}

void reexecution_free(struct reexecution *result)
{
    free(result->gpu_name);
    free(result->changes);
    *result = (struct reexecution){0};
}
