/* Tells start-up and tear-down from work, without help from the program. */
#ifndef CUTLINE_PHASES_H
#define CUTLINE_PHASES_H

#include <stdint.h>

struct timeline;

enum phase {
    PHASE_STARTUP,
    PHASE_WORK,
    PHASE_TEARDOWN,
    PHASE_COUNT,
};

struct phases {
    int64_t work_start_ns, work_end_ns;
};

/* Needs the records sorted and linked, but no window. */
struct phases phases_find(const struct timeline *timeline);

static inline enum phase phases_at(const struct phases *phases, int64_t at_ns)
{
    if (at_ns < phases->work_start_ns)
        return PHASE_STARTUP;
    return at_ns <= phases->work_end_ns ? PHASE_WORK : PHASE_TEARDOWN;
}

/* "startup", "work" or "teardown". */
const char *phase_name(enum phase phase);

#endif
