/* A report as content without form, so that each output format is written once. */
#ifndef CUTLINE_DOCUMENT_H
#define CUTLINE_DOCUMENT_H

#include <stdio.h>

#include "base/array.h"
#include "base/text.h"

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
    const char *title; /* "busy"; NULL for a column that only JSON and CSV carry */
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
    const char *key;              /* in JSON and CSV; NULL for a table that only people see */
    const char *title;            /* or NULL */
    const struct column *columns; /* static */
    size_t column_count;
    ARRAY(struct cell) cells; /* row after row */
    size_t shown_rows;        /* people see this many rows and a count of the rest; 0 for all */
    size_t unbuilt_rows;      /* further rows that were left out because nobody would see them */
    void *storage;            /* freed with the table, for columns that cannot be static */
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

/* Each appends the next cell. NULL text is unknown. */
void table_text(struct table *table, const char *text);
void table_take_text(struct table *table, char *text);
void table_integer(struct table *table, int64_t value); /* counts, nanoseconds, bytes */
void table_integer_if(struct table *table, bool known, int64_t value);
void table_real(struct table *table, double value); /* rates, fractions; NaN is unknown */
void table_unknown(struct table *table);

static inline size_t table_row_count(const struct table *table)
{
    return table->column_count ? table->cells.count / table->column_count : 0;
}

static inline const struct cell *table_cell(const struct table *table, size_t row, size_t column)
{
    return &table->cells.items[row * table->column_count + column];
}

static inline bool unit_is_real(enum unit unit)
{
    return unit == UNIT_RATE || unit == UNIT_FRACTION;
}

/* A rate or fraction as JSON and CSV write it. */
struct quantity document_real_text(double value);

/* A finding's price ("saves 72 ms (55 to 76)") as people read it. The caller frees the result. */
char *document_price_text(const struct finding *finding);

/* A finding's names for scripts and the manual: "serialized-h2d, pageable-copy, work phase". */
char *document_tag_text(const struct finding *finding);

/* A table as people see it, as unescaped text: its shown rows, and those of its titled columns
 * that have something to say. */
struct grid {
    size_t column_count;
    size_t row_count; /* the first row holds the titles */
    char **texts;     /* row after row */
    bool *numeric;    /* by column: align it to the right */
    size_t hidden_rows;
};

struct grid grid_of(const struct table *table);
void grid_free(struct grid *grid);
char *document_hidden_text(const struct grid *grid); /* "and 3 more rows; ..." */

/* False for a table with no rows or no titled column, which people are not shown. */
bool block_is_shown(const struct block *block);

/* What follows a finding's title and price, in order, as unescaped text. */
struct finding_line {
    const char *label; /* "Fix", or NULL for running text */
    char *text;
    bool detail; /* a line of evidence, to be indented or listed */
};

typedef ARRAY(struct finding_line) finding_lines;

finding_lines finding_lines_of(const struct finding *finding);
void finding_lines_free(finding_lines *lines);

/* Text fits 100 columns. CSV is one rectangle: its first column names each row's table. */
void document_write_text(const struct document *document, bool color, FILE *file);
void document_write_markdown(const struct document *document, FILE *file);
void document_write_csv(const struct document *document, FILE *file);

#endif
