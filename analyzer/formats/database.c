/* Decoding rows is most of the time that reading takes, so each thread decodes a range of rowids
 * on a connection of its own. Rows reach us through an aggregate function, which spares SQLite
 * returning from its virtual machine for each. */
#include "formats/database.h"

#include <pthread.h>
#include <string.h>
#include <sys/stat.h>

#include "base/parallel.h"
#include "base/text.h"
#include "formats/limits.h"
#include "timeline/timeline.h"

enum {
    CHUNK_ROWS = 4096,
    MIN_ROW_BYTES = 16
};

struct worker {
    _Alignas(128) sqlite3 *connection; /* aligned so that threads share no cache line */
    sqlite3_stmt *statement;
    uint32_t text_columns; /* a bit for each */
    ARRAY(union cell) cells;
    ARRAY(char) text; /* text cells hold offsets into this until the chunk is whole */
    int status;
};

struct database {
    struct worker workers[MAX_WORKERS];
    const char *path;
    int64_t size;
    size_t threads;
    struct progress *progress;
};

struct job {
    struct database *database;
    const struct scan *scan;
    void *context;
    char *sql;
    size_t column_count;
    uint32_t text_columns;
    int64_t first, last;
    uint64_t chunk_rows, chunk_count;
    struct error *err;
};

static int64_t keep_text(struct worker *worker, sqlite3_value *value)
{
    const char *text = (const char *)sqlite3_value_text(value);
    if (!text)
        return NULL_VALUE;
    size_t at = worker->text.count, size = strlen(text) + 1;
    array_reserve(&worker->text, at + size);
    memcpy(worker->text.items + at, text, size);
    worker->text.count += size;
    return at;
}

static void take_row(sqlite3_context *context, int count, sqlite3_value **values)
{
    struct worker *worker = sqlite3_user_data(context);
    array_reserve(&worker->cells, worker->cells.count + count);
    union cell *row = worker->cells.items + worker->cells.count;
    worker->cells.count += count;
    for (int i = 0; i < count; i++) {
        if (worker->text_columns >> i & 1) {
            row[i].number = keep_text(worker, values[i]);
            continue;
        }
        row[i].number = sqlite3_value_int64(values[i]);
        if (row[i].number == 0 && sqlite3_value_type(values[i]) == SQLITE_NULL)
            row[i].number = NULL_VALUE;
    }
}

static void end_rows(sqlite3_context *context)
{
    sqlite3_result_null(context);
}

/* Counting allocations would make all threads share one lock. */
static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

int database_connect(const char *path, bool writable, sqlite3 **connection)
{
    static pthread_once_t configured = PTHREAD_ONCE_INIT;
    pthread_once(&configured, configure_sqlite);
    /* Escaping every byte keeps ":memory:", "file:x" and "a?b" plain file names. */
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, *path == '/' ? "file:" : "file:./");
    for (const char *at = path; *at; at++)
        sqlite3_str_appendf(text, "%%%02x", (unsigned char)*at);
    sqlite3_str_appendall(text, writable ? "" : "?immutable=1");
    char *uri = sqlite3_str_finish(text);
    if (!uri)
        memory_exhausted();
    int access = writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY;
    int status =
        sqlite3_open_v2(uri, connection, access | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL);
    sqlite3_free(uri);
    return status;
}

static int connect_worker(const struct database *database, struct worker *worker)
{
    int status = database_connect(database->path, false, &worker->connection);
    if (status != SQLITE_OK)
        return status;
    sqlite3_limit(worker->connection, SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES);
    sqlite3_create_function(worker->connection, "take_row", -1, SQLITE_UTF8 | SQLITE_DIRECTONLY,
                            worker, NULL, take_row, end_rows);
    /* Each page is read once, so a small cache stays in the processor's. */
    return sqlite3_exec(worker->connection,
                        "PRAGMA trusted_schema = OFF; PRAGMA cache_size = 32;"
                        "SELECT 1 FROM sqlite_master LIMIT 1",
                        NULL, NULL, NULL);
}

static bool unreadable(int status, struct error *err)
{
    if (status == SQLITE_NOMEM)
        memory_exhausted();
    if (status == SQLITE_TOOBIG)
        return refuse_large_value(err);
    return error_set(err, "the database is corrupt or cut off (%s)", sqlite3_errstr(status));
}

bool database_open(const char *path, size_t threads, struct progress *progress,
                   struct database **out, struct error *err)
{
    struct database *database = aligned_alloc(_Alignof(struct database), sizeof *database);
    if (!database)
        memory_exhausted();
    *database = (struct database){.path = path, .threads = threads, .progress = progress};
    struct stat file;
    database->size = stat(path, &file) == 0 ? file.st_size : 0;
    int status = connect_worker(database, &database->workers[0]);
    *out = status == SQLITE_OK ? database : NULL;
    if (!*out)
        database_close(database);
    return *out || unreadable(status, err);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        sqlite3_close(database->workers[i].connection);
        array_free(&database->workers[i].cells);
        array_free(&database->workers[i].text);
    }
    free(database);
}

void database_recover(const char *path)
{
    sqlite3 *connection;
    if (database_connect(path, true, &connection) == SQLITE_OK)
        sqlite3_exec(connection,
                     "PRAGMA locking_mode = EXCLUSIVE; SELECT 1 FROM sqlite_master;"
                     "PRAGMA journal_mode = DELETE",
                     NULL, NULL, NULL);
    sqlite3_close(connection);
}

static int query(const struct database *database, const char *sql, int64_t *number)
{
    sqlite3_stmt *statement;
    *number = NULL_VALUE;
    int status = sqlite3_prepare_v2(database->workers[0].connection, sql, -1, &statement, NULL);
    if (status != SQLITE_OK)
        return status;
    if (sqlite3_step(statement) == SQLITE_ROW && sqlite3_column_type(statement, 0) != SQLITE_NULL)
        *number = sqlite3_column_int64(statement, 0);
    return sqlite3_finalize(statement);
}

int64_t database_number(const struct database *database, const char *sql)
{
    int64_t number;
    query(database, sql, &number);
    return number;
}

/* False for a view, whose query could run for ever. With no column, asks about the table. */
static bool has_column(const struct database *database, const char *table, const char *column)
{
    return sqlite3_table_column_metadata(database->workers[0].connection, NULL, table, column, NULL,
                                         NULL, NULL, NULL, NULL) == SQLITE_OK;
}

bool database_has_table(const struct database *database, const char *table)
{
    return has_column(database, table, NULL);
}

static bool add_column(struct job *job, char *word, struct error *err)
{
    bool required = strchr(word, '!'), is_blob = *word == '#';
    if (*word == '$' || is_blob)
        job->text_columns |= UINT32_C(1) << job->column_count;
    const char *comma = job->column_count++ ? ", " : "";
    char *rest;
    for (char *name = strtok_r(word, "$#|!", &rest); name; name = strtok_r(NULL, "$#|!", &rest))
        if (has_column(job->database, job->scan->table, name)) {
            text_append(&job->sql, "%s%s(\"%s\")", comma, is_blob ? "hex" : "", name);
            return true;
        }
    text_append(&job->sql, "%sNULL", comma);
    return !required || error_set(err, "its table %s has no column %s", job->scan->table,
                                  word + strspn(word, "$#"));
}

static bool write_query(struct job *job, struct error *err)
{
    char *words = text_format("%s", job->scan->columns), *rest;
    bool ok = true;
    job->sql = text_format("SELECT take_row(");
    for (char *word = strtok_r(words, " ", &rest); ok && word; word = strtok_r(NULL, " ", &rest))
        ok = add_column(job, word, err);
    text_append(&job->sql, ") FROM \"%s\" NOT INDEXED WHERE rowid BETWEEN ? AND ?",
                job->scan->table);
    free(words);
    return ok;
}

static void decode_chunk(void *context, size_t worker_index, size_t chunk)
{
    const struct job *job = context;
    struct worker *worker = &job->database->workers[worker_index];
    worker->cells.count = worker->text.count = 0;
    worker->text_columns = job->text_columns;
    worker->status = worker->connection ? SQLITE_OK : connect_worker(job->database, worker);
    if (worker->status == SQLITE_OK && !worker->statement)
        worker->status =
            sqlite3_prepare_v2(worker->connection, job->sql, -1, &worker->statement, NULL);
    if (worker->status != SQLITE_OK)
        return;
    uint64_t first = (uint64_t)job->first + chunk * job->chunk_rows;
    bool is_last = chunk + 1 == job->chunk_count;
    sqlite3_bind_int64(worker->statement, 1, (int64_t)first);
    sqlite3_bind_int64(worker->statement, 2,
                       is_last ? job->last : (int64_t)(first + job->chunk_rows - 1));
    sqlite3_step(worker->statement);
    worker->status = sqlite3_reset(worker->statement);
}

static bool visit_chunk(void *context, size_t worker_index, size_t chunk)
{
    const struct job *job = context;
    struct worker *worker = &job->database->workers[worker_index];
    if (worker->status != SQLITE_OK)
        return unreadable(worker->status, job->err);
    for (size_t at = 0; at < worker->cells.count; at += job->column_count) {
        union cell *row = worker->cells.items + at;
        for (uint32_t left = job->text_columns; left; left &= left - 1) {
            union cell *cell = &row[__builtin_ctz(left)];
            cell->text = cell->number == NULL_VALUE ? NULL : worker->text.items + cell->number;
        }
        job->scan->visit(job->context, row);
    }
    progress_update(job->database->progress, "reading a table", (chunk + 1.0) / job->chunk_count);
    return true;
}

bool database_scan_rows(struct database *database, const struct scan *scan, int64_t first,
                        int64_t last, void *context, struct error *err)
{
    struct job job = {database, scan, context, .first = first, .last = last, .err = err};
    /* Rowids may be sparse, so the file's size bounds the number of chunks. */
    uint64_t spread = (uint64_t)last - (uint64_t)first;
    job.chunk_rows = CHUNK_ROWS + spread / (database->size / CHUNK_ROWS + 2);
    job.chunk_count = first > last ? 0 : spread / job.chunk_rows + 1;
    bool ok = write_query(&job, err) && parallel_in_order(job.chunk_count, database->threads, &job,
                                                          decode_chunk, visit_chunk);
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        sqlite3_finalize(database->workers[i].statement);
        database->workers[i].statement = NULL;
    }
    free(job.sql);
    return ok;
}

static bool find_rowid(const struct database *database, const char *function, const char *table,
                       int64_t *rowid, struct error *err)
{
    char *sql = text_format("SELECT %s(rowid) FROM \"%s\" NOT INDEXED", function, table);
    int status = query(database, sql, rowid);
    free(sql);
    return status == SQLITE_OK || unreadable(status, err);
}

bool database_scan(struct database *database, const struct scan *scan, void *context,
                   struct error *err)
{
    int64_t first, last;
    if (!database_has_table(database, scan->table))
        return true;
    if (!find_rowid(database, "min", scan->table, &first, err) ||
        !find_rowid(database, "max", scan->table, &last, err))
        return false;
    /* Counting the rows would read them all. In a small file, a wide spread is only sparse. */
    if ((uint64_t)last - (uint64_t)first > MAX_RECORDS &&
        database->size / MIN_ROW_BYTES > MAX_RECORDS)
        return refuse_many_records(err);
    return last == NULL_VALUE || database_scan_rows(database, scan, first, last, context, err);
}

bool database_scan_all(struct database *database, const struct scan *scans, size_t count,
                       void *context, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!database_scan(database, &scans[i], context, err))
            return false;
    return true;
}
