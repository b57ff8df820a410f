/* Start-up is the opening stretch in which set-up outweighs GPU work; tear-down is what follows the
 * wait for the last kernel. Neither may take more than a share of the GPU's busy time. */
#include "timeline/phases.h"

#include "base/parallel.h"
#include "timeline/timeline.h"

#define MAX_STARTUP_SHARE 0.6
/* Unless one call takes this many times all the GPU work. */
#define DWARFS_WORK 100
#define MAX_TEARDOWN_SHARE 0.4
#define MAX_WARM_UP_SHARE 0.2
#define MAX_IDLE_START_SHARE 0.05

/* Set-up is charged to start-up if it takes this much for each unit of GPU work that comes along.
 */
#define SET_UP_PER_WORK 0.1

enum {
    LONG_CALL_NS = 20000000,
    LONG_IDLE_NS = 10000000,
    SLOW_FIRST_LAUNCH_NS = 100000
};

/* Reads off the GPU time of the operations that started before a moment that only moves on. */
struct busy_clock {
    const struct timeline *timeline;
    size_t next;
    double ns, total_ns;
    double kernel_ns, total_kernel_ns;
};

static double busy_before(struct busy_clock *clock, int64_t at_ns)
{
    const struct op *ops = clock->timeline->ops.items;
    for (; clock->next < clock->timeline->ops.count && ops[clock->next].start_ns < at_ns;
         clock->next++) {
        double ns = (double)(ops[clock->next].end_ns - ops[clock->next].start_ns);
        clock->ns += ns;
        clock->kernel_ns += ops[clock->next].kind == OP_KERNEL ? ns : 0;
    }
    return clock->ns;
}

/* Whether more than that share of the work is done, by all operations and by kernels alike:
 * loading the data may well take longer than computing on it. */
static bool is_past(const struct busy_clock *clock, double share)
{
    return clock->ns > share * clock->total_ns &&
           clock->kernel_ns >= share * clock->total_kernel_ns;
}

/* A call that took long although the GPUs had little to do meanwhile. */
static bool is_long_by_itself(struct busy_clock clock, const struct call *call)
{
    int64_t duration_ns = call->end_ns - call->start_ns;
    if (duration_ns <= LONG_CALL_NS)
        return false;
    double before_ns = clock.ns;
    if (clock.next > 0)
        before_ns -=
            (double)max_ns(0, clock.timeline->ops.items[clock.next - 1].end_ns - call->start_ns);
    return busy_before(&clock, call->end_ns) - before_ns < (double)duration_ns / 2;
}

static bool is_wait(const struct call *call)
{
    return api_synchronizes(call->kind) || call->kind == CALL_COPY;
}

static bool issues_work(const struct call *call)
{
    return call->kind >= CALL_LAUNCH && call->kind <= CALL_PREFETCH;
}

/* Once a program has freed something, its allocations are churn and no longer set-up. */
static bool sets_up(struct busy_clock clock, const struct call *call, bool has_freed,
                    bool first_launch)
{
    if (call->kind == CALL_INIT || call->kind == CALL_MODULE)
        return true;
    if (call->kind == CALL_LAUNCH)
        return first_launch && call->end_ns - call->start_ns > SLOW_FIRST_LAUNCH_NS;
    if (api_allocates(call->kind) && !has_freed)
        return true;
    return !is_wait(call) && !issues_work(call) && is_long_by_itself(clock, call);
}

static uint8_t *mark_first_launches(const struct timeline *timeline)
{
    uint8_t *seen = memory_zeroed(timeline->catalog->names.count, 1);
    uint8_t *first = memory_zeroed(timeline->calls.count, 1);
    array_each (op, &timeline->ops) {
        if (op->kind == OP_KERNEL && op->name != NONE && op->call != NONE && !seen[op->name])
            seen[op->name] = first[op->call] = 1;
    }
    free(seen);
    return first;
}

/* The moment that puts the most set-up, and the least GPU work, before it. */
static int64_t end_of_set_up(struct busy_clock clock)
{
    const struct timeline *timeline = clock.timeline;
    uint8_t *first_launch = mark_first_launches(timeline);
    int64_t best_ns = 0, covered_ns = 0;
    double set_up_ns = 0, best_score = 0;
    bool has_freed = false;
    for (size_t i = 0; i < timeline->calls.count; i++) {
        const struct call *call = &timeline->calls.items[i];
        double busy_ns = busy_before(&clock, call->start_ns);
        bool dwarfs_work = (double)(call->end_ns - call->start_ns) > DWARFS_WORK * clock.total_ns &&
                           clock.kernel_ns < clock.total_kernel_ns;
        if (is_past(&clock, MAX_STARTUP_SHARE) && !dwarfs_work)
            continue;
        bool after_idling =
            call->start_ns - covered_ns > LONG_IDLE_NS && !is_past(&clock, MAX_IDLE_START_SHARE);
        bool counts = sets_up(clock, call, has_freed, first_launch[i]);
        has_freed |= api_frees(call->kind) && busy_ns > 0;
        set_up_ns += (double)(after_idling ? call->start_ns - covered_ns : 0);
        set_up_ns += (double)(counts ? call->end_ns - call->start_ns : 0);
        covered_ns = max_ns(covered_ns, call->end_ns);
        if ((counts || after_idling) && set_up_ns - SET_UP_PER_WORK * busy_ns > best_score) {
            best_score = set_up_ns - SET_UP_PER_WORK * busy_ns;
            best_ns = max_ns(best_ns, counts && !issues_work(call) ? call->end_ns : call->start_ns);
        }
    }
    free(first_launch);
    return best_ns;
}

/* A little work right after set-up that ends in a wait for the device is a warm-up. A program that
 * waits like that throughout only loses its first round to it. */
static int64_t end_of_warm_up(struct busy_clock clock, int64_t set_up_ns)
{
    double limit_ns = busy_before(&clock, set_up_ns) + MAX_WARM_UP_SHARE * clock.total_ns;
    if (limit_ns > MAX_STARTUP_SHARE * clock.total_ns)
        return set_up_ns;
    array_each (call, &clock.timeline->calls) {
        if (call->start_ns < set_up_ns)
            continue;
        if (busy_before(&clock, call->kind == CALL_DEVICE_SYNC ? call->end_ns : call->start_ns) >
            limit_ns)
            break;
        if (call->kind == CALL_DEVICE_SYNC)
            return call->end_ns;
    }
    return set_up_ns;
}

static int64_t first_issue_from(const struct timeline *timeline, int64_t from_ns)
{
    int64_t first_ns = INT64_MAX;
    array_each (op, &timeline->ops) {
        int64_t issue_ns =
            op->call == NONE ? op->start_ns : timeline->calls.items[op->call].start_ns;
        if (op->start_ns >= from_ns)
            first_ns = min_ns(first_ns, max_ns(issue_ns, from_ns));
    }
    return first_ns == INT64_MAX ? from_ns : first_ns;
}

/* The end of the first wait that was still on at that time or began promptly after it. */
static int64_t end_of_wait_for(const struct timeline *timeline, int64_t at_ns)
{
    array_each (call, &timeline->calls) {
        if (call->start_ns > at_ns + SLOW_FIRST_LAUNCH_NS)
            break;
        if (is_wait(call) && call->end_ns >= at_ns)
            return call->end_ns;
    }
    return at_ns;
}

static int64_t end_of_work(struct busy_clock clock)
{
    int64_t last_ns = 0, last_kernel_ns = 0;
    array_each (op, &clock.timeline->ops) {
        last_ns = max_ns(last_ns, op->end_ns);
        if (op->kind == OP_KERNEL)
            last_kernel_ns = max_ns(last_kernel_ns, op->end_ns);
    }
    int64_t end_ns = end_of_wait_for(clock.timeline, last_kernel_ns);
    bool enough = busy_before(&clock, end_ns) >= (1 - MAX_TEARDOWN_SHARE) * clock.total_ns;
    bool still_issued = false;
    for (size_t i = clock.next; i < clock.timeline->ops.count; i++) {
        uint32_t call = clock.timeline->ops.items[i].call;
        still_issued |= call == NONE || clock.timeline->calls.items[call].start_ns < end_ns;
    }
    return enough && !still_issued ? end_ns : end_of_wait_for(clock.timeline, last_ns);
}

struct search {
    struct busy_clock clock; /* at time 0 */
    struct phases found;
};

static void find_start(void *context)
{
    struct search *search = context;
    int64_t ready_ns = end_of_warm_up(search->clock, end_of_set_up(search->clock));
    search->found.work_start_ns = first_issue_from(search->clock.timeline, ready_ns);
}

static void find_end(void *context)
{
    struct search *search = context;
    search->found.work_end_ns = end_of_work(search->clock);
}

struct phases phases_find(const struct timeline *timeline)
{
    struct busy_clock whole = {.timeline = timeline};
    struct search search = {.clock = whole};
    search.clock.total_ns = busy_before(&whole, INT64_MAX);
    search.clock.total_kernel_ns = whole.kernel_ns;
    parallel_both(&search, find_start, find_end);
    search.found.work_end_ns = max_ns(search.found.work_start_ns, search.found.work_end_ns);
    return search.found;
}

const char *phase_name(enum phase phase)
{
    static const char *const names[] = {"startup", "work", "teardown"};
    return names[phase];
}
