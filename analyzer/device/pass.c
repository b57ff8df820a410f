#include "device/pass.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    /* Sleeps overshoot, so the last stretch of a delay is spent spinning. */
    SPIN_NS = 2000000,
    CROWDED_POLL_US = 50,
    CACHE_LINE_BYTES = 64,
};

struct actor {
    struct pass *pass;
    const struct script *script;
    pthread_t thread;
    uint32_t lane; /* entered now, or NONE */
    int64_t waited_ns, end_ns;
    atomic_size_t done; /* actions */
    char apart_from_the_next[CACHE_LINE_BYTES];
};

struct pass {
    struct stage *stage;
    struct actor *actors;
    bool crowded; /* more threads than cores, so none may spin for long */
    atomic_size_t ready;
    _Atomic int64_t start_ns; /* 0 until all are ready */
    atomic_bool abandoned;
};

static void let_others_run(const struct pass *pass)
{
    if (pass->crowded)
        usleep(CROWDED_POLL_US);
    else
        sched_yield();
}

static void wait_until(int64_t deadline_ns)
{
    for (int64_t left_ns; (left_ns = deadline_ns - clock_now_ns()) > 0;)
        if (left_ns > SPIN_NS)
            usleep(min_ns(left_ns - SPIN_NS, 500000000) / 1000);
}

static void enter(struct actor *actor, uint32_t lane)
{
    const struct stage *stage = actor->pass->stage;

    if (lane != NONE && lane != actor->lane) {
        stage->backend->context_enter(stage->contexts[lane]);
        actor->lane = lane;
    }
}

/* A lane that failed to open in this pass has no pool to copy through. */
static void issue(const struct stage *stage, const struct action *action)
{
    if (stage->backend->failure())
        return;

    struct backend_op op = stage_op(stage, action->index);
    stage->backend->issue(&op, stage->streams[action->stream]);
}

static void change_memory(struct stage *stage, const struct action *action)
{
    const struct plan_block *block = &stage->plan->blocks.items[action->index];
    void **memory = &stage->blocks[action->index];

    if (action->kind == ACTION_ALLOCATE) {
        *memory = stage->backend->allocate(block->bytes, block->pinned);
    } else {
        stage->backend->release(*memory, block->pinned);
        *memory = NULL;
    }
}

static void perform(struct actor *actor, const struct action *action)
{
    struct stage *stage = actor->pass->stage;
    const struct backend *backend = stage->backend;

    switch (action->kind) {
    case ACTION_PAUSE:
        actor->waited_ns = clock_now_ns();
        break;
    case ACTION_UNTIL:
    case ACTION_HOLD:
        break;
    case ACTION_FOLLOW:
        while (actor->pass->actors[action->script].done < action->index)
            let_others_run(actor->pass);
        break;
    case ACTION_ISSUE:
        issue(stage, action);
        break;
    case ACTION_GRAPH:
        backend->graph_launch(stage->graphs[action->index], stage->streams[action->stream]);
        break;
    case ACTION_RECORD:
        backend->event_record(stage->events[action->index], stage->streams[action->stream]);
        break;
    case ACTION_AWAIT:
        backend->stream_await(stage->streams[action->stream], stage->events[action->index]);
        break;
    case ACTION_WAIT_EVENT:
        backend->event_wait(stage->events[action->index]);
        break;
    case ACTION_WAIT_STREAM:
        backend->stream_wait(stage->streams[action->stream]);
        actor->waited_ns = clock_now_ns();
        break;
    case ACTION_WAIT_LANE:
        backend->context_wait();
        break;
    case ACTION_ALLOCATE:
    case ACTION_RELEASE:
        change_memory(stage, action);
        break;
    case ACTION_NEW_CONTEXT:
        stage_new_context(stage, action);
        actor->lane = NONE;
        break;
    }
}

static int64_t delay_start_ns(const struct actor *actor, const struct action *action)
{
    if (action->kind == ACTION_UNTIL)
        return actor->pass->start_ns;
    return action->kind == ACTION_HOLD ? actor->waited_ns : clock_now_ns();
}

static void *act(void *argument)
{
    struct actor *actor = argument;
    struct pass *pass = actor->pass;
    size_t done = 0;

    array_each (action, &actor->script->actions)
        if (actor->lane == NONE && action->lane != NONE && pass->stage->contexts[action->lane])
            enter(actor, action->lane);
    pass->ready++;
    while (pass->start_ns == 0)
        let_others_run(pass);
    if (pass->abandoned)
        return NULL;
    array_each (action, &actor->script->actions) {
        if (action->delay_ns > 0)
            wait_until(delay_start_ns(actor, action) + (int64_t)action->delay_ns);
        enter(actor, action->lane);
        perform(actor, action);
        atomic_store_explicit(&actor->done, ++done, memory_order_release);
    }
    /* The last to finish waits for the GPUs: waking another thread for that would add time. */
    if (--pass->ready == 0) {
        stage_drain(pass->stage);
        actor->end_ns = clock_now_ns();
    }
    return NULL;
}

static size_t usable_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

bool pass_run(struct stage *stage, int64_t *elapsed_ns, struct error *err)
{
    size_t count = stage->plan->scripts.count, started = 0;
    struct pass pass = {.stage = stage,
                        .actors = memory_zeroed(count, sizeof *pass.actors),
                        .crowded = count > usable_cores()};
    int64_t end_ns = 0;
    int status = 0;

    stage_reset(stage);
    while (status == 0 && started < count) {
        struct actor *actor = &pass.actors[started];

        *actor = (struct actor){&pass, &stage->plan->scripts.items[started], .lane = NONE};
        status = pthread_create(&actor->thread, NULL, act, actor);
        started += status == 0;
    }
    while (pass.ready < started)
        let_others_run(&pass);
    pass.abandoned = status != 0;
    pass.start_ns = clock_now_ns();
    for (size_t i = 0; i < started; i++) {
        pthread_join(pass.actors[i].thread, NULL);
        end_ns = max_ns(end_ns, pass.actors[i].end_ns);
    }
    free(pass.actors);
    if (status != 0)
        return error_set(err, "cannot start %zu threads: %s", count, strerror(status));
    *elapsed_ns = end_ns - pass.start_ns + (int64_t)stage->plan->tail_ns;
    return backend_check(stage->backend, err);
}
