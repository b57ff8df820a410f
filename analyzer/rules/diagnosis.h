/* What is wrong with a run, and what fixing it would save. All text is plain, unwrapped and may
 * hold the user's names, so each renderer escapes it. */
#ifndef CUTLINE_DIAGNOSIS_H
#define CUTLINE_DIAGNOSIS_H

#include "replay/links.h"
#include "replay/path.h"
#include "replay/prediction.h"

struct model;
struct triage;

/* Where a finding shows on the timeline. Either `stream` or `thread` may be NONE. */
struct mark {
    int64_t start_ns, end_ns;
    uint32_t stream, thread;
};

struct finding {
    const char *symptom; /* "serialized-h2d" */
    const char *cause;   /* "pageable-copy" */
    enum phase phase;
    char *title;            /* "Serialized H2D copies: pageable host memory" */
    char *summary;          /* a sentence or two of evidence */
    ARRAY(char *) evidence; /* a few short lines more */
    char *place;            /* call sites or operators, range, thread, lane, stream */
    char *fix;              /* with the condition under which it is valid */
    char *assumption;       /* what the price rests on, or that it only moves the cost; or NULL */
    bool priced;            /* false if the replay cannot be trusted: show `stall_ns` instead */
    struct prediction saving;
    int64_t stall_ns; /* the wall time that the instances cover, overlaps counted once */
    uint64_t instances;
    const char *after;                /* a cause that must be fixed before this pays, or NULL */
    ARRAY(const char *) alternatives; /* causes whose fixes remove the same stall */
    ARRAY(struct mark) marks;         /* by time, at most a few hundred */
    struct span worst;                /* the place to zoom in on */
};

struct unchecked {
    const char *cause;
    const char *reason; /* "the trace has no memory kinds" */
};

struct diagnosis {
    ARRAY(struct finding) findings; /* work phase first, then by saving */
    ARRAY(struct unchecked) unchecked;
    ARRAY(char *) remarks; /* on what is amiss but costs too little to be a finding */
    struct path path;
    enum path_kind bound; /* what takes most of the path in the work phase */
    int64_t replayed_ns;  /* the simulation with no edit, to compare with wall_ns */
    bool trusted;         /* it was close enough to put prices on findings */
    struct prediction all_fixes;
    struct prediction work_fixes; /* those of the work phase alone */
    struct prediction time_left;  /* the untraced run with all fixes, if trusted */
    const struct model *model;    /* see replay/model.h */
    struct triage *triage;        /* see rules/triage.h */
};

/* Borrows the timeline until diagnosis_free(). */
struct diagnosis *diagnosis_new(const struct timeline *timeline);

/* Accepts NULL. */
void diagnosis_free(struct diagnosis *diagnosis);

/* The causes in the order of the rules table; NULL past the last. */
const char *diagnosis_cause(size_t index);

#endif
