/* What a reader is given, and the readers. A new format is one file, and a row in file.c. */
#ifndef CUTLINE_READER_H
#define CUTLINE_READER_H

#include <zlib.h>

#include "base/progress.h"
#include "base/scratch.h"
#include "formats/limits.h"
#include "formats/trace.h"

struct database;

/* One input: a file, gzipped or not, or a folder. */
struct source {
    /* Set by the caller, who zeroes the rest: */
    const char *path;
    size_t threads;                    /* how many its reader may use */
    struct progress *progress;         /* may be NULL */
    const struct selection *selection; /* if set, a reader may skip what this does not need */
    const path_list *files;            /* if set, the only ones to read of a folder */
    bool catalog_only;                 /* a reader may skip all records */

    bool is_folder, is_regular;
    bool is_foreign;           /* reading failed because it is no trace at all */
    bool is_unordered;         /* set by a reader whose records may have been shuffled */
    int64_t size;              /* as stored */
    char head[512];            /* the first unpacked bytes, then zeros */
    size_t head_size, head_at; /* how much of the head there is, and how much was handed out */
    gzFile stream;             /* for source_read(); NULL for a folder */
    struct database *database; /* NULL unless the file is SQLite */
    struct scratch scratch;
};

/* Reads the head. Close the source either way. */
bool source_open(struct source *source, struct error *err);
void source_close(struct source *source);

/* Fills a new timeline through whichever reader recognizes the source, and tidies it. */
bool source_load(struct source *source, struct timeline *timeline, struct error *err);

/* Whether other programs can open `path` as it is: it is neither gzipped nor a pipe. */
bool source_is_plain(const struct source *source);

bool source_is_sqlite(const struct source *source);
bool source_open_database(struct source *source, struct error *err);

/* Reads the next unpacked bytes. At the end, or where the file was cut off, *count is 0. */
bool source_read(struct source *source, void *buffer, size_t size, size_t *count,
                 struct error *err);

/* Errors need not name the file. */
struct reader {
    bool (*recognizes)(const struct source *source);
    bool (*read)(struct source *source, struct sink *sink, struct error *err);
};

extern const struct reader stored_reader;
extern const struct reader spool_reader;
extern const struct reader nsys_reader;
extern const struct reader nsys_report_reader;
extern const struct reader nvprof_reader;
extern const struct reader kineto_reader;

/* For a folder that no reader recognizes: its files, as the ranks of one job. */
bool folder_emit(struct source *source, struct sink *sink, struct error *err);

#endif
