/* The table of readers, and how a file finds its own: by content. */
#include <string.h>

#include "formats/exported.h"
#include "formats/reader.h"
#include "timeline/merge.h"

static const struct reader *const readers[] = {
    &spool_reader,       &stored_reader, &nsys_reader,
    &nsys_report_reader, &nvprof_reader, &kineto_reader,
};

/* It looks enough like the PyTorch profiler's JSON to be misread as that. */
static bool is_export(const struct source *source)
{
    return strncmp(source->head, EXPORTED_OPENING, strlen(EXPORTED_OPENING)) == 0;
}

static bool not_a_trace(struct source *source, struct error *err)
{
    source->is_foreign = true;
    if (source->head_size == 0)
        return error_set(err, "the file is empty");
    if (is_export(source))
        return error_set(err, "it was exported for Perfetto, and cannot be read back; name the "
                              "trace that it was made from");
    if (source->database)
        return error_set(err, "this database is not a trace of cutline, Nsight Systems or nvprof");
    if (memcmp(source->head,
               "\xfd"
               "7zXZ",
               5) == 0 ||
        memcmp(source->head, "\x28\xb5\x2f\xfd", 4) == 0 ||
        memcmp(source->head, "PK\3\4", 4) == 0 || strncmp(source->head + 257, "ustar", 5) == 0)
        return error_set(
            err, "it is an archive, or is compressed with other than gzip; unpack it first");
    return error_set(
        err,
        "not a trace; cutline reads its own, Nsight Systems', nvprof's and the PyTorch profiler's");
}

static bool emit(struct source *source, struct sink *sink, struct error *err)
{
    if (source_is_sqlite(source) && !source_open_database(source, err))
        return false;
    for (size_t i = 0; i < COUNT_OF(readers) && !is_export(source); i++)
        if (readers[i]->recognizes(source))
            return readers[i]->read(source, sink, err);
    return source->is_folder ? folder_emit(source, sink, err) : not_a_trace(source, err);
}

bool source_load(struct source *source, struct timeline *timeline, struct error *err)
{
    if (!emit(source, timeline_sink(timeline), err))
        return false;
    progress_update(source->progress, "putting the records in order", -1);
    if (source->is_unordered)
        timeline_renumber(timeline);
    return timeline_tidy(timeline, err);
}
