/* The parts of a report, each of which appends its blocks to report->document. */
#ifndef CUTLINE_SECTIONS_H
#define CUTLINE_SECTIONS_H

#include "report/report.h"

void section_verdict(struct report *report);
void section_findings(struct report *report);
void section_checks(struct report *report);

void section_lanes(struct report *report);
void section_overlap(struct report *report);
void section_bandwidth(struct report *report);
void section_contention(struct report *report);
void section_startup(struct report *report);
void section_kernels(struct report *report);
void section_calls(struct report *report);
void section_path(struct report *report);

/* People are shown this many rows of a table that has no better limit. */
enum {
    SHOWN_ROWS = 32
};

#define report_table(report, key, title, columns)                                                  \
    report_add_table(report, key, title, columns, COUNT_OF(columns))
struct table *report_add_table(struct report *report, const char *key, const char *title,
                               const struct column *columns, size_t column_count);

/* The columns that say whose row it is, and their cells: a label for people, numbers for programs.
 */
#define OWNER_COLUMNS(title)                                                                       \
    {"label", title, UNIT_TEXT}, {"gpu", NULL, UNIT_COUNT}, {"pid", NULL, UNIT_COUNT},             \
        {"rank", NULL, UNIT_COUNT},                                                                \
    {                                                                                              \
        "context", NULL, UNIT_COUNT                                                                \
    }
void table_lane(struct table *table, const struct catalog *catalog, uint32_t lane);
void table_gpu(struct table *table, const struct catalog *catalog, uint32_t gpu);
void table_process(struct table *table, const struct catalog *catalog, uint32_t process);

/* A sum of bytes, which is unknown if the source gave its copies no sizes. */
void table_bytes(struct table *table, const struct catalog *catalog, uint64_t bytes);
bool report_knows_bytes(const struct catalog *catalog);

/* part / whole; unknown if the whole is 0. */
void table_fraction(struct table *table, int64_t part, int64_t whole);

/* The part of the window that lies in the phase. */
int64_t report_phase_ns(const struct report *report, enum phase phase);

const char *report_direction_name(enum direction direction); /* "H2D" */
const char *report_evidence_name(enum evidence evidence);    /* "topology"; NULL for none */

#endif
