#include "formats/store.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/output.h"
#include "base/text.h"
#include "formats/layout.h"

enum {
    BATCH_ROWS = 64 /* to a statement; a divisor of BLOCK_ROWS */
};

static const char schema[] = {
#include "schema.inc"
    0};

struct table_writer {
    sqlite3_stmt *insert_batch, *insert_one;
    int64_t batch[BATCH_ROWS * MAX_RECORD_COLUMNS];
    size_t waiting;          /* rows in the batch */
    int64_t row_count;       /* those included */
    struct span times, keys; /* of the last block */
};

struct store {
    struct sink sink;
    char *path;
    struct output output; /* of a STORE_ATOMIC file */
    sqlite3 *connection;
    sqlite3_stmt *insert_block;
    struct table_writer tables[RECORD_TABLE_COUNT];
    struct catalog_writer *catalog_writer;
    int64_t zero_ns;
    int status, system_errno; /* of the first failure, after which nothing is written */
};

static bool check(struct store *store, int status)
{
    if (store->status == SQLITE_OK && status != SQLITE_OK) {
        store->status = status;
        store->system_errno = sqlite3_system_errno(store->connection);
    }
    return store->status == SQLITE_OK;
}

static bool execute(struct store *store, const char *sql)
{
    return store->status == SQLITE_OK &&
           check(store, sqlite3_exec(store->connection, sql, NULL, NULL, NULL));
}

static bool cannot_write(const struct store *store, struct error *err)
{
    bool has_errno =
        store->system_errno && (store->status == SQLITE_IOERR || store->status == SQLITE_CANTOPEN);
    return error_set(err, "%s: cannot write: %s", store->path,
                     store->status == SQLITE_FULL ? strerror(ENOSPC)
                     : has_errno                  ? strerror(store->system_errno)
                                                  : sqlite3_errstr(store->status));
}

static void insert(struct store *store, sqlite3_stmt *statement, const int64_t *values,
                   size_t count)
{
    if (store->status == SQLITE_OK)
        check(store, layout_insert(statement, values, count));
}

static void write_batch(struct store *store, enum record_table index)
{
    struct table_writer *table = &store->tables[index];
    size_t columns = record_layouts[index].column_count;
    if (table->waiting == BATCH_ROWS)
        insert(store, table->insert_batch, table->batch, BATCH_ROWS * columns);
    else
        for (size_t row = 0; row < table->waiting; row++)
            insert(store, table->insert_one, table->batch + row * columns, columns);
    table->waiting = 0;
}

static void write_block(struct store *store, enum record_table index)
{
    const struct table_writer *table = &store->tables[index];
    const int64_t row[] = {(table->row_count - 1) / BLOCK_ROWS * BLOCK_ID_STEP + index,
                           table->times.start_ns, table->times.end_ns, table->keys.start_ns,
                           table->keys.end_ns};
    insert(store, store->insert_block, row, COUNT_OF(row));
}

static void add_row(struct store *store, enum record_table index, const int64_t *row,
                    struct span times)
{
    const struct record_layout *layout = &record_layouts[index];
    struct table_writer *table = &store->tables[index];
    if (table->row_count++ % BLOCK_ROWS == 0)
        table->times = table->keys = SPAN_NOTHING;
    if (span_is_timed(times))
        span_widen(&table->times, times.start_ns, times.end_ns);
    int64_t key = row[layout->key_column];
    if (key > 0 || (key == 0 && index == TABLE_RANGES))
        span_widen(&table->keys, key, key);
    memcpy(table->batch + table->waiting * layout->column_count, row,
           layout->column_count * sizeof *row);
    if (++table->waiting == BATCH_ROWS)
        write_batch(store, index);
    if (table->row_count % BLOCK_ROWS == 0)
        write_block(store, index);
}

/* The trace starts with the first of the program's own records. */
static struct span own_times(struct store *store, int64_t start_ns, int64_t end_ns)
{
    struct span times = {start_ns, end_ns};
    if (span_is_timed(times))
        store->zero_ns = min_ns(store->zero_ns, start_ns);
    return times;
}

static void take_call(struct sink *sink, const struct call *call)
{
    struct store *store = (struct store *)sink;
    int64_t row[MAX_RECORD_COLUMNS];
    add_row(store, layout_call(call, row), row, own_times(store, call->start_ns, call->end_ns));
}

static void take_detail(struct sink *sink, const struct call_detail *detail)
{
    int64_t row[MAX_RECORD_COLUMNS];
    add_row((struct store *)sink, layout_detail(detail, row), row, SPAN_NOTHING);
}

static void take_op(struct sink *sink, const struct op *op)
{
    struct store *store = (struct store *)sink;
    int64_t row[MAX_RECORD_COLUMNS];
    add_row(store, layout_op(op, row), row, own_times(store, op->start_ns, op->end_ns));
}

static void take_range(struct sink *sink, const struct range *range)
{
    struct store *store = (struct store *)sink;
    int64_t row[MAX_RECORD_COLUMNS];
    if (range->kind != RANGE_TRACING)
        own_times(store, range->start_ns, range->end_ns);
    add_row(store, layout_range(range, row), row, (struct span){range->start_ns, range->end_ns});
}

static bool commit(struct store *store, bool finished)
{
    for (enum record_table i = 0; i < RECORD_TABLE_COUNT; i++) {
        write_batch(store, i);
        if (store->tables[i].row_count % BLOCK_ROWS)
            write_block(store, i);
    }
    struct run_state state = {store->zero_ns == INT64_MAX ? 0 : store->zero_ns, finished};
    return store->status == SQLITE_OK &&
           check(store, catalog_write(store->catalog_writer, store->connection, store->sink.catalog,
                                      state)) &&
           execute(store, finished ? "COMMIT" : "COMMIT; BEGIN");
}

/* A stale journal would be applied to the new file. */
static void remove_journals(const char *path)
{
    static const char *const suffixes[] = {"-journal", "-wal"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *journal = text_format("%s%s", path, suffixes[i]);
        unlink(journal);
        free(journal);
    }
}

static bool make_file(struct store *store, enum store_mode mode, bool force, struct error *err)
{
    const char *path = store->path;
    struct stat status;
    if (strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return error_set(err, "%s: cannot write: a trace needs a regular file", path);
    if (!force && lstat(path, &status) == 0)
        return error_set(err, "%s: already exists; add --force to replace it", path);
    if (mode == STORE_ATOMIC)
        return output_open(&store->output, path, err);
    if (force)
        unlink(path);
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0)
        return error_set(err, "%s: cannot write: %s", path, strerror(errno));
    close(file);
    remove_journals(path);
    return true;
}

static bool create_tables(struct store *store, enum store_mode mode)
{
    const char *path = mode == STORE_ATOMIC ? store->output.temporary : store->path;
    if (!check(store, database_connect(path, true, &store->connection)))
        return false;
    sqlite3_busy_timeout(store->connection, 10000); /* someone may be querying a live file */
    /* Appending touches few old pages, so a rollback journal costs less than a write-ahead log. */
    char *settings =
        text_format("PRAGMA page_size = 4096; PRAGMA synchronous = OFF; PRAGMA journal_mode = %s;"
                    "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d",
                    mode == STORE_LIVE ? "DELETE" : "OFF", STORE_APPLICATION_ID, STORE_VERSION);
    bool ok = execute(store, settings) && execute(store, schema) &&
              check(store, layout_prepare_insert(store->connection, "_blocks", 5, 1, false,
                                                 &store->insert_block));
    free(settings);
    for (size_t i = 0; ok && i < RECORD_TABLE_COUNT; i++) {
        const struct record_layout *layout = &record_layouts[i];
        struct table_writer *table = &store->tables[i];
        ok = check(store,
                   layout_prepare_insert(store->connection, layout->table, layout->column_count,
                                         BATCH_ROWS, true, &table->insert_batch)) &&
             check(store, layout_prepare_insert(store->connection, layout->table,
                                                layout->column_count, 1, true, &table->insert_one));
    }
    return ok && commit(store, false);
}

bool store_open(const char *path, enum store_mode mode, bool force, struct store **out,
                struct error *err)
{
    struct store *store = memory_zeroed(1, sizeof *store);
    store->sink = (struct sink){catalog_new(), take_call, take_detail, take_op, take_range};
    store->path = text_format("%s", path);
    store->catalog_writer = catalog_writer_new();
    store->zero_ns = INT64_MAX;
    bool made = make_file(store, mode, force, err);
    bool ok = made && (create_tables(store, mode) || cannot_write(store, err));
    *out = ok ? store : NULL;
    if (!ok)
        store_close(store);
    if (!ok && made && mode == STORE_LIVE)
        unlink(path);
    return ok;
}

struct sink *store_sink(struct store *store)
{
    return &store->sink;
}

bool store_commit(struct store *store, struct error *err)
{
    return commit(store, false) || cannot_write(store, err);
}

static void disconnect(struct store *store)
{
    if (!store->connection)
        return;
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(store->connection, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(store->connection);
    store->connection = NULL;
    if (store->status == SQLITE_OK)
        store->status = SQLITE_MISUSE;
}

static void write_outline(struct store *store)
{
    const struct outline *outline = &store->sink.catalog->outline;
    const int64_t row[] = {0, outline->zero_ns, outline->length_ns, outline->work_start_ns,
                           outline->work_end_ns};
    sqlite3_stmt *statement;
    if (outline->length_ns && store->status == SQLITE_OK &&
        check(store, layout_prepare_insert(store->connection, "_outline", COUNT_OF(row), 1, false,
                                           &statement)))
        insert(store, statement, row, COUNT_OF(row));
}

bool store_finish(struct store *store, struct error *err)
{
    write_outline(store);
    if (!commit(store, true))
        return cannot_write(store, err);
    disconnect(store);
    if (!store->output.file)
        return true;
    remove_journals(store->path);
    return output_commit(&store->output, err);
}

void store_close(struct store *store)
{
    if (!store)
        return;
    disconnect(store);
    output_close(&store->output);
    catalog_writer_free(store->catalog_writer);
    catalog_free(store->sink.catalog);
    free(store->path);
    free(store);
}
