/* Runs the rules, and lets the simulator decide which of their matches are worth a finding. */
#ifndef CUTLINE_TRIAGE_H
#define CUTLINE_TRIAGE_H

#include "replay/forecast.h"
#include "rules/rule.h"

/* A set of candidates, a bit for each. */
typedef uint64_t fix_set;

/* One rule's instances in one phase. */
struct candidate {
    const struct rule *rule;
    enum phase phase;
    struct instances instances;
    span_set stalls;
    int64_t stall_ns;
    int64_t threshold_ns; /* what its fix must save */
    int64_t alone_ns;     /* what it saves by itself */

    fix_set after;        /* the fixes without which it does not pay */
    fix_set alternatives; /* those that it leads */
};

struct triage {
    struct model *model;
    struct forecaster forecaster;
    ARRAY(instance_list) matches;       /* by rule */
    ARRAY(struct candidate) candidates; /* in the order of the rules */
    fix_set findings;
};

/* A struct change's context, for triage_apply(). */
struct fixes {
    const struct triage *triage;
    fix_set set;
};

/* Matches every rule that the trace can answer. Borrows the timeline. */
struct triage *triage_new(const struct timeline *timeline);
void triage_free(struct triage *triage);

/* Prices the candidates and picks the findings. */
void triage_choose(struct triage *triage);

/* The candidates of one cause. */
fix_set triage_cause(const struct triage *triage, const char *cause);

/* Makes the edits of a struct fixes. */
void triage_apply(struct editor *editor, const void *fixes);

/* Borrows `fixes`. */
struct change triage_change(const struct fixes *fixes);

static inline fix_set fix_bit(size_t candidate)
{
    return (fix_set)1 << candidate;
}

#endif
