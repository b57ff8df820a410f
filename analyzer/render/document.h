/* A report as content without form, so that each output format is written once. */
#ifndef CUTLINE_DOCUMENT_H
#define CUTLINE_DOCUMENT_H

#include <stdio.h>

#include "base/array.h"
#include "base/error.h"

struct finding;

/* Text, Markdown and HTML scale a number by its unit; JSON and CSV write it as it is. */
enum unit {
    UNIT_TEXT,
    UNIT_COUNT,
    UNIT_NS,
    UNIT_BYTES,
    UNIT_RATE,     /* GB/s */
    UNIT_FRACTION, /* shown as a percentage */
};

struct column {
    const char *key;   /* "busy_ns" */
    const char *title; /* "busy" */
    enum unit unit;
};

struct cell {
    bool known; /* false is "-" for people, null in JSON and empty in CSV */
    union {
        char *text; /* owned */
        int64_t integer;
        double real;
    };
};

struct table {
    const char *key; /* in JSON and CSV */
    const char *title;
    const struct column *columns; /* static */
    size_t column_count;
    ARRAY(struct cell) cells; /* row after row */
    size_t shown_rows;        /* people see this many rows and a count of the rest; 0 for all */
};

enum block_kind {
    BLOCK_VERDICT, /* the first line */
    BLOCK_WARNING,
    BLOCK_HEADING,
    BLOCK_PARAGRAPH,
    BLOCK_FINDING,
    BLOCK_TABLE,
};

struct block {
    enum block_kind kind;
    char *text;                    /* owned; plain and unwrapped */
    const struct finding *finding; /* borrowed */
    struct table *table;           /* owned */
};

/* A zeroed document is empty. */
struct document {
    ARRAY(struct block) blocks;
};

void document_add(struct document *document, enum block_kind kind, const char *format, ...)
    PRINTF_LIKE(3, 4);
void document_add_finding(struct document *document, const struct finding *finding);
struct table *document_add_table(struct document *document, const char *key, const char *title,
                                 const struct column *columns, size_t column_count);
void document_free(struct document *document);

/* Each appends the next cell. */
void table_text(struct table *table, const char *text);
void table_take_text(struct table *table, char *text);
void table_integer(struct table *table, int64_t value); /* counts, nanoseconds, bytes */
void table_real(struct table *table, double value);     /* rates, fractions; NaN is unknown */
void table_unknown(struct table *table);

/* A cell, and a finding's price ("saves 72 ms (55 to 76)"), as people read them. The caller frees
 * the result. */
char *document_cell_text(const struct cell *cell, enum unit unit);
char *document_price_text(const struct finding *finding);

void document_write_text(const struct document *document, bool color, FILE *file);
void document_write_markdown(const struct document *document, FILE *file);
void document_write_csv(const struct document *document, FILE *file);

#endif
