/* The catalog to tables, and back. One description of each table serves both directions. */
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/layout.h"
#include "timeline/labels.h"

enum type {
    TYPE_U8,
    TYPE_I32,
    TYPE_U32, /* NONE is NULL */
    TYPE_I64,
    TYPE_DOUBLE, /* as text, and only last in its table */
};

/* What a field's value must stay below. */
enum bound {
    ANY,
    NAME, /* this and the next two may be NONE */
    MAYBE_PROCESS,
    MAYBE_GPU,
    PROCESS,
    GPU,
    LANE,
    BOOLEAN,
    STREAM_KINDS,
    NOTE_KINDS,
    CALIBRATION_KINDS,
    ORIGINS,
};

struct field {
    const char *column; /* NULL ends a list */
    size_t offset;
    enum type type;
    enum bound bound;
};

#define TYPE_OF(value)                                                                             \
    _Generic((value), bool                                                                         \
             : TYPE_U8, uint8_t                                                                    \
             : TYPE_U8, int32_t                                                                    \
             : TYPE_I32, uint32_t                                                                  \
             : TYPE_U32, int64_t                                                                   \
             : TYPE_I64, uint64_t                                                                  \
             : TYPE_I64, double                                                                    \
             : TYPE_DOUBLE)
#define FIELD_AS(column, type, member, bound)                                                      \
    {                                                                                              \
        column, offsetof(struct type, member), TYPE_OF(((struct type *)0)->member), bound          \
    }
#define FIELD(type, member, bound) FIELD_AS(#member, type, member, bound)

/* The one row of _run. */
struct run_row {
    uint32_t tool, run_id, origin, lacks;
    int64_t epoch_ns, zero_ns;
    bool finished;
};

enum {
    MAX_FIELDS = 16
};

struct table {
    const char *name;
    size_t array_offset, entry_size; /* the array is a member of struct catalog */
    struct field fields[MAX_FIELDS];
};

#define TABLE(name, member, type) name, offsetof(struct catalog, member), sizeof(struct type)

/* A table refers only to those before it. */
static const struct table tables[] = {
    {TABLE("_processes", processes, process),
     {FIELD(process, host, NAME), FIELD(process, name, NAME), FIELD(process, pid, ANY),
      FIELD(process, rank, ANY), FIELD(process, max_queues, ANY),
      FIELD(process, unrecorded, BOOLEAN)}},
    {TABLE("_threads", threads, thread),
     {FIELD(thread, process, PROCESS), FIELD(thread, name, NAME), FIELD(thread, tid, ANY)}},
    {TABLE("_gpus", gpus, gpu),
     {FIELD(gpu, host, NAME), FIELD(gpu, name, NAME), FIELD(gpu, uuid, NAME),
      FIELD(gpu, bus_id, NAME), FIELD(gpu, upstream, NAME), FIELD_AS("number", gpu, id, ANY),
      FIELD(gpu, numa_node, ANY), FIELD(gpu, sm_count, ANY), FIELD(gpu, threads_per_sm, ANY),
      FIELD(gpu, memory_bytes, ANY), FIELD(gpu, pcie_generation, ANY), FIELD(gpu, pcie_width, ANY),
      FIELD(gpu, pcie_max_generation, ANY), FIELD(gpu, pcie_max_width, ANY)}},
    {TABLE("_lanes", lanes, lane),
     {FIELD(lane, process, PROCESS), FIELD(lane, gpu, GPU), FIELD(lane, context_id, ANY)}},
    {TABLE("_streams", streams, stream),
     {FIELD(stream, lane, LANE), FIELD(stream, name, NAME), FIELD(stream, stream_id, ANY),
      FIELD(stream, priority, ANY), FIELD(stream, kind, STREAM_KINDS)}},
    {TABLE("_shapes", shapes, shape),
     {FIELD_AS("grid_x", shape, grid[0], ANY), FIELD_AS("grid_y", shape, grid[1], ANY),
      FIELD_AS("grid_z", shape, grid[2], ANY), FIELD_AS("block_x", shape, block[0], ANY),
      FIELD_AS("block_y", shape, block[1], ANY), FIELD_AS("block_z", shape, block[2], ANY),
      FIELD(shape, shared_bytes, ANY), FIELD(shape, registers, ANY)}},
    {TABLE("_sites", sites, site),
     {FIELD(site, function, NAME), FIELD(site, file, NAME), FIELD(site, line, ANY),
      FIELD_AS("byte_offset", site, offset, ANY)}},
    {TABLE("_notes", notes, note),
     {FIELD(note, kind, NOTE_KINDS), FIELD(note, text, NAME), FIELD(note, process, MAYBE_PROCESS),
      FIELD(note, count, ANY), FIELD(note, start_ns, ANY), FIELD(note, end_ns, ANY)}},
    {TABLE("_calibrations", machine_profile, calibration),
     {FIELD(calibration, kind, CALIBRATION_KINDS), FIELD(calibration, gpu, MAYBE_GPU),
      FIELD(calibration, other_gpu, MAYBE_GPU), FIELD(calibration, bytes, ANY),
      FIELD(calibration, ns, ANY)}},
};

static const struct table run_table = {"_run",
                                       0,
                                       sizeof(struct run_row),
                                       {FIELD(run_row, tool, NAME), FIELD(run_row, run_id, NAME),
                                        FIELD(run_row, origin, ORIGINS), FIELD(run_row, lacks, ANY),
                                        FIELD(run_row, epoch_ns, ANY), FIELD(run_row, zero_ns, ANY),
                                        FIELD(run_row, finished, BOOLEAN)}};

/* Any of the catalog's arrays, copied in and out so that no pointer changes its type. */
typedef ARRAY(char) entries;

static entries entries_of(const struct catalog *catalog, const struct table *table)
{
    entries array;
    memcpy(&array, (const char *)catalog + table->array_offset, sizeof array);
    return array;
}

static size_t field_count(const struct table *table)
{
    size_t count = 0;
    while (table->fields[count].column)
        count++;
    return count;
}

struct catalog_writer {
    size_t names_written;
    entries written[COUNT_OF(tables)];
};

struct catalog_writer *catalog_writer_new(void)
{
    return memory_zeroed(1, sizeof(struct catalog_writer));
}

void catalog_writer_free(struct catalog_writer *writer)
{
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        array_free(&writer->written[i]);
    free(writer);
}

static int64_t get_number(const void *at, enum type type)
{
    switch (type) {
    case TYPE_U8:
        return *(const uint8_t *)at;
    case TYPE_I32:
        return *(const int32_t *)at;
    case TYPE_U32:
        return *(const uint32_t *)at == NONE ? NULL_VALUE : *(const uint32_t *)at;
    default:
        return *(const int64_t *)at;
    }
}

static int write_entry(sqlite3_stmt *insert, const struct table *table, size_t id,
                       const char *entry)
{
    int64_t values[MAX_FIELDS + 1] = {(int64_t)id};
    size_t count = 1;
    for (const struct field *field = table->fields; field->column; field++) {
        const void *at = entry + field->offset;
        if (field->type == TYPE_DOUBLE)
            sqlite3_bind_text(insert, (int)count + 1, text_format("%.17g", *(const double *)at), -1,
                              free);
        else
            values[count++] = get_number(at, field->type);
    }
    return layout_insert(insert, values, count);
}

/* Writes the entries that differ from `written`, and makes that a copy of them all. */
static int write_table(sqlite3 *connection, const struct table *table, entries now,
                       entries *written)
{
    size_t size = table->entry_size;
    sqlite3_stmt *insert = NULL;
    int status =
        layout_prepare_insert(connection, table->name, field_count(table) + 1, 1, false, &insert);
    written->items = array_grow(written->items, &written->capacity, now.count, size);
    for (size_t id = 0; id < now.count && status == SQLITE_OK; id++) {
        if (id < written->count &&
            memcmp(written->items + id * size, now.items + id * size, size) == 0)
            continue;
        status = write_entry(insert, table, id, now.items + id * size);
        memcpy(written->items + id * size, now.items + id * size, size);
    }
    sqlite3_finalize(insert);
    if (status == SQLITE_OK && now.count < written->count) {
        char *sql = text_format("DELETE FROM %s WHERE id >= %zu", table->name, now.count);
        status = sqlite3_exec(connection, sql, NULL, NULL, NULL);
        free(sql);
    }
    written->count = now.count;
    return status;
}

static int write_names(struct catalog_writer *writer, sqlite3 *connection,
                       const struct catalog *catalog)
{
    sqlite3_stmt *insert = NULL;
    int status = layout_prepare_insert(connection, "_names", 3, 1, false, &insert);
    for (; writer->names_written < catalog->names.count && status == SQLITE_OK;
         writer->names_written++) {
        const char *text = catalog_text(catalog, writer->names_written);
        bool is_mangled = strncmp(text, "_Z", 2) == 0;
        sqlite3_bind_text(insert, 2, text, -1, SQLITE_STATIC);
        sqlite3_bind_text(insert, 3,
                          is_mangled ? label_kernel(catalog, writer->names_written, false) : NULL,
                          -1, free);
        status = layout_insert(insert, &(int64_t){(int64_t)writer->names_written}, 1);
    }
    sqlite3_finalize(insert);
    return status;
}

int catalog_write(struct catalog_writer *writer, sqlite3 *connection, const struct catalog *catalog,
                  struct run_state state)
{
    int status = write_names(writer, connection, catalog);
    for (size_t i = 0; i < COUNT_OF(tables) && status == SQLITE_OK; i++)
        status = write_table(connection, &tables[i], entries_of(catalog, &tables[i]),
                             &writer->written[i]);
    struct run_row run = {catalog->tool,     catalog->run_id, catalog->origin, catalog->lacks,
                          catalog->epoch_ns, state.zero_ns,   state.finished};
    entries none = {0};
    if (status == SQLITE_OK)
        status = write_table(connection, &run_table, (entries){(char *)&run, 1, 1}, &none);
    array_free(&none);
    return status;
}

struct reading {
    struct catalog *catalog;
    const struct table *table;
    entries read;
    bool is_sound;
};

static bool is_within(const struct catalog *catalog, enum bound bound, int64_t value)
{
    const size_t counts[] = {
        [NAME] = catalog->names.count,
        [MAYBE_PROCESS] = catalog->processes.count,
        [MAYBE_GPU] = catalog->gpus.count,
        [PROCESS] = catalog->processes.count,
        [GPU] = catalog->gpus.count,
        [LANE] = catalog->lanes.count,
        [BOOLEAN] = 2,
        [STREAM_KINDS] = STREAM_NON_BLOCKING + 1,
        [NOTE_KINDS] = NOTE_INFO + 1,
        [CALIBRATION_KINDS] = CALIBRATION_KIND_COUNT,
        [ORIGINS] = ORIGIN_SYNTHETIC + 1,
    };
    return bound == ANY || (value == NULL_VALUE && bound <= MAYBE_GPU) ||
           (uint64_t)value < counts[bound];
}

static bool set_field(const struct catalog *catalog, const struct field *field, union cell cell,
                      void *at)
{
    switch (field->type) {
    case TYPE_DOUBLE:
        *(double *)at = cell.text ? strtod(cell.text, NULL) : NAN;
        return isfinite(*(double *)at);
    case TYPE_U8:
        *(uint8_t *)at = cell.number;
        break;
    case TYPE_I64:
        *(int64_t *)at = cell.number;
        break;
    default:
        *(uint32_t *)at = cell.number;
    }
    return is_within(catalog, field->bound, cell.number);
}

static void read_entry(void *context, const union cell *row)
{
    struct reading *reading = context;
    entries *read = &reading->read;
    size_t size = reading->table->entry_size;
    reading->is_sound &= row->number == (int64_t)read->count;
    read->items = array_grow(read->items, &read->capacity, read->count + 1, size);
    char *entry = memset(read->items + read->count++ * size, 0, size);
    for (const struct field *field = reading->table->fields; field->column; field++)
        reading->is_sound &= set_field(reading->catalog, field, *++row, entry + field->offset);
}

static void read_name(void *context, const union cell *row)
{
    struct reading *reading = context;
    reading->is_sound &=
        row[1].text && catalog_name(reading->catalog, row[1].text) == row[0].number;
}

/* Leaves the entries in reading->read, for the caller to take or free. */
static bool read_table(struct database *database, const struct table *table,
                       struct reading *reading, struct error *err)
{
    char *columns = text_format("id!");
    for (const struct field *field = table->fields; field->column; field++)
        text_append(&columns, " %s%s!", field->type == TYPE_DOUBLE ? "$" : "", field->column);
    reading->table = table;
    reading->read = (entries){0};
    bool ok =
        database_scan(database, &(struct scan){table->name, columns, read_entry}, reading, err);
    free(columns);
    return ok;
}

bool catalog_read(struct database *database, struct catalog *catalog, struct run_state *state,
                  struct error *err)
{
    struct reading reading = {.catalog = catalog, .is_sound = true};
    bool ok =
        database_scan(database, &(struct scan){"_names", "id! $text!", read_name}, &reading, err);
    for (size_t i = 0; ok && i < COUNT_OF(tables); i++) {
        ok = read_table(database, &tables[i], &reading, err);
        memcpy((char *)catalog + tables[i].array_offset, &reading.read, sizeof reading.read);
    }
    if (!ok)
        return false;
    ok = read_table(database, &run_table, &reading, err);
    if (ok && (!reading.is_sound || reading.read.count != 1))
        ok = error_set(err, "the database is corrupt (its catalog does not hold together)");
    if (ok) {
        struct run_row run;
        memcpy(&run, reading.read.items, sizeof run);
        catalog->tool = run.tool;
        catalog->run_id = run.run_id;
        catalog->origin = run.origin;
        catalog->lacks = run.lacks;
        catalog->epoch_ns = run.epoch_ns;
        *state = (struct run_state){run.zero_ns, run.finished};
    }
    array_free(&reading.read);
    return ok;
}
