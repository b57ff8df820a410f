/* Turns a run and its diagnosis into a document, which any renderer can then write. */
#ifndef CUTLINE_REPORT_H
#define CUTLINE_REPORT_H

#include "measure/bandwidth.h"
#include "measure/overlap.h"
#include "measure/totals.h"
#include "render/document.h"
#include "rules/diagnosis.h"

/* How much the reader has room for. */
enum extent {
    EXTENT_VERDICT, /* a few lines */
    EXTENT_SCREEN,  /* the main findings in full, the others a line each */
    EXTENT_PAGE,    /* every finding, and the top of each table */
    EXTENT_DATA,    /* everything, for a program */
};

/* What --show takes. */
enum section {
    SECTION_FINDINGS,
    SECTION_LANES,
    SECTION_OVERLAP,
    SECTION_BANDWIDTH,
    SECTION_STARTUP,
    SECTION_KERNELS,
    SECTION_CALLS,
    SECTION_PATH,
    SECTION_COUNT,
};

struct report_options {
    const char *trace; /* its path, as the user gave it */
    enum extent extent;
    unsigned sections; /* a bit for each enum section; 0 for the default report */
};

struct report {
    const struct timeline *timeline;
    struct report_options options;
    struct diagnosis *diagnosis;
    struct totals totals;
    struct overlap overlap;
    struct bandwidth bandwidth;
    ARRAY(uint32_t) gpus, lanes; /* those that had work, in the order that they are listed */
    struct document document;
};

/* Borrows the timeline and the options' text until report_free(). */
struct report *report_new(const struct timeline *timeline, const struct report_options *options);

/* Accepts NULL. */
void report_free(struct report *report);

/* "overlap"; NULL from SECTION_COUNT on. */
const char *report_section_name(size_t section);

/* Whether a finding has this cause, as its own or as an alternative. */
bool report_blames(const struct diagnosis *diagnosis, const char *cause);

void report_write_json(const struct report *report, FILE *file);

/* The few lines that follow a recording, ending with the command that tells more. */
void report_write_verdict(const struct timeline *timeline, const char *trace, bool color,
                          FILE *file);

#endif
