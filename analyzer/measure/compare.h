/* Compares the runs before a change with those after it. Runs are added one at a time and only
 * sums are kept, so no two timelines need be in memory together. Nothing is matched by process,
 * stream or context number.
 *
 * The scope is the time that is judged: the selected window, or else the work phase. */
#ifndef CUTLINE_COMPARE_H
#define CUTLINE_COMPARE_H

#include "base/map.h"
#include "rules/diagnosis.h"

enum side_index {
    BEFORE,
    AFTER,
    SIDE_COUNT,
};

enum {
    RUN_SLICES = 16
};

struct run {
    const char *path;     /* in the comparison's names */
    uint64_t fingerprint; /* equal for one capture, whatever file it is in */
    int64_t scope_ns, startup_ns;
    int64_t path_ns[PATH_KIND_COUNT]; /* sums to scope_ns */
    uint64_t ops;                     /* in the scope */
    int64_t slice_ns[RUN_SLICES];     /* how long each equal share of those took */
    size_t slices;
};

/* Means over a side's runs; NaN where a trace cannot tell. */
enum figure_index {
    FIGURE_PROCESSES, /* these are of the whole window, as a report's totals are */
    FIGURE_GPUS,
    FIGURE_KERNELS,
    FIGURE_KERNEL_NS,
    FIGURE_H2D_BYTES,
    FIGURE_D2H_BYTES,
    FIGURE_PEER_BYTES,
    FIGURE_RANGE_INSTANCES, /* of the selected range */
    FIGURE_KERNEL_ONLY_NS,  /* these are of the scope, and summed over the GPUs */
    FIGURE_COPY_ONLY_NS,
    FIGURE_BOTH_NS,
    FIGURE_IDLE_NS,
    FIGURE_HIDDEN, /* the fraction of copying that ran beside a kernel */
    FIGURE_COUNT,
};

struct side {
    ARRAY(struct run) runs;
    double figures[FIGURE_COUNT];
    double promised_ns;    /* the mean saving of all fixes together */
    char *gpu_models;      /* of the last run's working GPUs, or NULL if unknown */
    char *links;           /* likewise, their PCIe links */
    ARRAY(uint32_t) uuids; /* names: of the GPUs used, in all runs */
    const char *tool;
    bool predicted, synthetic;
    bool lacks_startup;
    const char *incomplete; /* a run that lost records, or NULL */
    const char *empty;      /* a run of which nothing was recorded, or NULL */
};

/* Like things in the scope, added up. Means over a side's runs. */
struct amount {
    double count, ns;
    double size;    /* bytes (NaN if unknown), or for kernels, threads */
    double busy_ns; /* of copies: `ns`, with those that a GPU ran at once counted once */
};

struct item {
    const char *name;
    struct amount of[SIDE_COUNT];
};

struct items {
    ARRAY(struct item) list; /* those that moved most first */
    struct map by_name;
};

enum cause_status {
    CAUSE_FIXED,
    CAUSE_NEW,
    CAUSE_KEPT,
    CAUSE_UNCHECKED, /* found on one side, but the other's trace cannot tell */
    CAUSE_ABSENT,    /* in most runs of both sides */
};

struct cause_tally {
    unsigned runs;         /* in which it led a finding */
    unsigned last_run;     /* the latest of those, counted from 1 */
    unsigned alternatives; /* how often it was another finding's alternative */
    bool unchecked;
    double saving_ns; /* the mean over those runs, in all phases; NaN if not priced */
    double scope_saving_ns, scope_low_ns, scope_high_ns; /* likewise, in the scope */
};

struct cause_change {
    const char *cause;
    const char *title; /* of a finding, or NULL if there never was one */
    enum phase phase;
    enum cause_status status;
    struct cause_tally of[SIDE_COUNT];
};

enum verdict {
    VERDICT_FASTER,
    VERDICT_SLOWER,
    VERDICT_SAME,
    VERDICT_UNCLEAR,
};

enum method {
    METHOD_NOISE_FLOOR,
    METHOD_WELCH,
    METHOD_IDENTICAL,
};

/* How one time changed. The interval is that of after_ns - before_ns. */
struct time_change {
    enum verdict verdict;
    enum method method;
    int64_t before_ns, after_ns;
    int64_t low_ns, high_ns;
};

/* Why the runs' times cannot be set against each other. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_EMPTY,
    OBSTACLE_INCOMPLETE,
    OBSTACLE_GPU_COUNT,
    OBSTACLE_AMOUNT_OF_WORK, /* in all and per unit of work, they get different verdicts */
};

struct comparison {
    struct selection selection;
    bool whole_window; /* the scope is the window, not the work phase */
    struct side sides[SIDE_COUNT];
    struct items kernels, copies, ranges;
    ARRAY(struct cause_change) causes;
    ARRAY(const char *) repeats; /* runs left out as a capture that their side already had */
    struct catalog *names;

    /* Set by comparison_finish(): */
    struct time_change change;
    int64_t startup_ns[SIDE_COUNT];
    enum obstacle obstacle;
    double work_ratio;           /* how many times as much of the same work "after" does */
    struct time_change per_unit; /* `change`, with "after" scaled to the same amount of work */
    bool other_machine;          /* the sides share no GPU */
    int64_t path_ns[SIDE_COUNT][PATH_KIND_COUNT]; /* sum to before_ns and after_ns */
    struct prediction predicted; /* for the fixed findings in the scope; all 0 if none */
};

struct comparison *comparison_new(const struct selection *selection, bool whole_window);
void comparison_free(struct comparison *comparison);

/* Borrows nothing. */
void comparison_add(struct comparison *comparison, enum side_index side, const char *path,
                    const struct timeline *timeline, const struct diagnosis *diagnosis);

/* Each side needs a run. */
void comparison_finish(struct comparison *comparison);

/* Whether "after" is slower beyond noise, and by more than `fraction`; or whether runs that are
 * not comparable leave that open. */
bool comparison_fails_gate(const struct comparison *comparison, double fraction);

static inline const char *side_name(enum side_index side)
{
    return side == BEFORE ? "before" : "after";
}

const char *verdict_name(enum verdict verdict);

/* after / before - 1; NaN if before is 0. */
double relative_change(double before, double after);

#endif
