/* How records and the catalog lie in the tables of schema/tables.sql, for the writer and the
 * reader alike. */
#ifndef CUTLINE_LAYOUT_H
#define CUTLINE_LAYOUT_H

#include "formats/database.h"
#include "timeline/records.h"
#include "timeline/spans.h"

#define STORE_APPLICATION_ID 0x4375744c /* "CutL" */
#define STORE_VERSION 1

enum record_table {
    TABLE_CALLS,
    TABLE_KERNELS,
    TABLE_TRANSFERS,
    TABLE_RANGES,
    TABLE_DETAILS,
    RECORD_TABLE_COUNT,
};

enum {
    BLOCK_ROWS = 4096,
    BLOCK_ID_STEP = 8,
    MAX_RECORD_COLUMNS = 12
};

struct record_layout {
    const char *table;
    const char *columns; /* in the table's order, without its id; the block's key is `key_column` */
    size_t column_count, key_column;
};

extern const struct record_layout record_layouts[RECORD_TABLE_COUNT];

/* Each fills a row, with NULL_VALUE for NULL, and says which table it belongs in. */
enum record_table layout_call(const struct call *call, int64_t *row);
enum record_table layout_detail(const struct call_detail *detail, int64_t *row);
enum record_table layout_op(const struct op *op, int64_t *row);
enum record_table layout_range(const struct range *range, int64_t *row);

/* The reverse. False, with nothing emitted, if the row refers to what is not in the catalog. */
bool layout_emit(enum record_table table, const union cell *row, struct sink *sink);

/* Remembers what it wrote last time, and writes only what has changed. */
struct catalog_writer;

struct catalog_writer *catalog_writer_new(void);
void catalog_writer_free(struct catalog_writer *writer);

/* How a trace stands, beside its catalog. */
struct run_state {
    int64_t zero_ns;
    bool finished;
};

/* Returns an SQLite status. */
int catalog_write(struct catalog_writer *writer, sqlite3 *connection, const struct catalog *catalog,
                  struct run_state state);

/* Into an empty catalog. */
bool catalog_read(struct database *database, struct catalog *catalog, struct run_state *state,
                  struct error *err);

/* Prepares "REPLACE INTO table VALUES" for `rows` rows of `columns` values. With `new_ids`, each
 * row also gets the next id. */
int layout_prepare_insert(sqlite3 *connection, const char *table, size_t columns, size_t rows,
                          bool new_ids, sqlite3_stmt **statement);

/* Binds the values from the first parameter on, and runs the statement. */
int layout_insert(sqlite3_stmt *statement, const int64_t *values, size_t count);

#endif
