/* Reads whole tables of an SQLite file that may be of any version, damaged, or not ours. */
#ifndef CUTLINE_DATABASE_H
#define CUTLINE_DATABASE_H

#include <sqlite3.h>

#include "base/array.h"
#include "base/error.h"
#include "base/progress.h"

/* An integer that is NULL, or whose column is missing. Cut to 32 bits, it is NONE. */
#define NULL_VALUE (INT64_MIN + UINT32_MAX)

/* One column of a row. Text lasts until the row's visit ends, and is NULL if the value is. */
union cell {
    int64_t number;
    const char *text;
};

/* What to read from a table. `columns` holds names separated by spaces: "start! $text a|b".
 * '!' must exist, '$' is text, '#' is a blob as hexadecimal, and of "a|b" the first that exists
 * is read. */
struct scan {
    const char *table; /* one that does not exist has no rows */
    const char *columns;
    void (*visit)(void *context, const union cell *row);
};

struct database;

/* A connection for one thread at a time. Returns an SQLite status; close it either way. Unless
 * `writable`, the file is neither locked nor changed. */
int database_connect(const char *path, bool writable, sqlite3 **connection);

/* Never writes to the file, nor locks it. Borrows `path`. */
bool database_open(const char *path, size_t threads, struct progress *progress,
                   struct database **out, struct error *err);

/* Accepts NULL. */
void database_close(struct database *database);

/* Applies and removes the journal beside a file that may be changed. */
void database_recover(const char *path);

bool database_has_table(const struct database *database, const char *table);

/* The result of a query for one integer, or NULL_VALUE. */
int64_t database_number(const struct database *database, const char *sql);

/* Visits the rows in rowid order, one at a time but from any thread. */
bool database_scan(struct database *database, const struct scan *scan, void *context,
                   struct error *err);

/* Likewise, from rowid `first` to rowid `last`. */
bool database_scan_rows(struct database *database, const struct scan *scan, int64_t first,
                        int64_t last, void *context, struct error *err);

/* Each of `count` scans in turn. */
bool database_scan_all(struct database *database, const struct scan *scans, size_t count,
                       void *context, struct error *err);

static inline int64_t cell_or(union cell cell, int64_t otherwise)
{
    return cell.number == NULL_VALUE ? otherwise : cell.number;
}

#endif
