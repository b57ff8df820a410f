/* Opens an input, unpacking it where SQLite needs a plain file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "formats/database.h"
#include "formats/reader.h"

enum {
    BUFFER_BYTES = 1 << 17
};

static bool was_cut_off(struct source *source)
{
    int code;
    gzerror(source->stream, &code);
    return code == Z_BUF_ERROR;
}

static bool within_limits(struct source *source, struct error *err)
{
    int64_t unpacked = gztell(source->stream), packed = gzoffset(source->stream);
    if (unpacked > MAX_UNPACKED_BYTES)
        return error_set(err, "it is larger than %s, which is the limit",
                         text_bytes(MAX_UNPACKED_BYTES).text);
    if (packed > 0 && unpacked > (64 << 20) && unpacked / packed > MAX_PACKING_RATIO)
        return error_set(err,
                         "it unpacks to over %d times its size, as no trace does; gunzip it "
                         "first if it is one",
                         MAX_PACKING_RATIO);
    progress_update(source->progress, "reading the trace",
                    source->size ? (double)packed / source->size : -1);
    return true;
}

bool source_read(struct source *source, void *buffer, size_t size, size_t *count, struct error *err)
{
    /* The head is handed out again rather than rewound, so that a pipe works too. */
    size_t left = source->head_size - source->head_at;
    if (left) {
        *count = left < size ? left : size;
        memcpy(buffer, source->head + source->head_at, *count);
        source->head_at += *count;
        return true;
    }
    int got = gzread(source->stream, buffer, size);
    *count = got > 0 ? got : 0;
    if (got >= 0 || was_cut_off(source))
        return within_limits(source, err);
    int code;
    gzerror(source->stream, &code);
    if (code == Z_ERRNO)
        return error_set(err, "cannot read: %s", strerror(errno));
    return error_set(err, "its gzip data is corrupt");
}

static bool cannot_unpack(const char *path, struct error *err)
{
    return error_set(err, "cannot unpack it to %s: %s; set TMPDIR", path, strerror(errno));
}

static bool unpack(struct source *source, const char *path, struct error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return cannot_unpack(path, err);
    char *buffer = memory_resize(NULL, BUFFER_BYTES, 1);
    bool ok = true;
    for (size_t count = 1; ok && count;)
        ok = source_read(source, buffer, BUFFER_BYTES, &count, err) &&
             (fwrite(buffer, 1, count, file) == count || cannot_unpack(path, err));
    free(buffer);
    if (fclose(file) != 0 && ok)
        return cannot_unpack(path, err);
    return ok && (!was_cut_off(source) || error_set(err, "it is cut off; copy it again"));
}

static bool open_stream(struct source *source, struct error *err)
{
    source->stream = gzopen(source->path, "rbe");
    if (!source->stream)
        return error_set(err, "cannot open: %s", strerror(errno));
    gzbuffer(source->stream, BUFFER_BYTES / 4);
    size_t count;
    bool ok = source_read(source, source->head, sizeof source->head - 1, &count, err);
    source->head_size = count;
    return ok;
}

/* A writer that died leaves a journal, which SQLite must apply. It does that to a copy. */
static bool copy_journal(struct source *source, const char *suffix, bool *found, struct error *err)
{
    char *path = text_format("%s%s", source->path, suffix);
    char *name = text_format("trace%s", suffix);
    struct source journal = {.path = path};
    struct stat status;
    bool ok = true;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0) {
        const char *copy = scratch_file(&source->scratch, name, err);
        ok = copy && open_stream(&journal, err) && unpack(&journal, copy, err);
        *found = true;
    }
    source_close(&journal);
    free(name);
    free(path);
    return ok;
}

bool source_is_plain(const struct source *source)
{
    return source->is_regular && gzdirect(source->stream);
}

bool source_is_sqlite(const struct source *source)
{
    return strcmp(source->head, "SQLite format 3") == 0;
}

bool source_open_database(struct source *source, struct error *err)
{
    bool has_journal = false;
    if (!copy_journal(source, "-journal", &has_journal, err) ||
        !copy_journal(source, "-wal", &has_journal, err))
        return false;
    const char *path = source->path;
    if (has_journal || !source_is_plain(source)) {
        path = scratch_file(&source->scratch, "trace", err);
        if (!path || !unpack(source, path, err))
            return false;
    }
    if (has_journal)
        database_recover(path);
    return database_open(path, source->threads, source->progress, &source->database, err);
}

bool source_open(struct source *source, struct error *err)
{
    struct stat status;
    if (stat(source->path, &status) != 0)
        return error_set(err, "cannot open: %s", strerror(errno));
    source->size = status.st_size;
    source->is_folder = S_ISDIR(status.st_mode);
    source->is_regular = S_ISREG(status.st_mode);
    return source->is_folder || open_stream(source, err);
}

void source_close(struct source *source)
{
    database_close(source->database);
    if (source->stream)
        gzclose(source->stream);
    scratch_close(&source->scratch);
    *source = (struct source){0};
}
