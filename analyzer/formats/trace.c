/* Finds the reader for a file, by its content. */
#include "formats/trace.h"

#include "base/parallel.h"
#include "formats/reader.h"

static const struct reader *const readers[] = {
    &nsys_reader,
};

static bool read_source(struct source *source, struct sink *sink, struct error *err)
{
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->recognizes(source))
            return readers[i]->read(source, sink, err);
    return error_set(err, "not a trace that cutline can read");
}

bool trace_open(const char *path, const struct selection *selection, struct timeline **out,
                struct error *err)
{
    struct progress *progress = progress_start("reading the trace");
    struct source source = {.path = path, .threads = parallel_cores(), .progress = progress};
    struct timeline *timeline = timeline_new();
    bool ok = source_open(&source, err) && read_source(&source, timeline_sink(timeline), err);
    source_close(&source);
    ok = ok && timeline_finish(timeline, selection, err);
    progress_stop(progress);
    *out = ok ? timeline : NULL;
    if (!ok)
        timeline_free(timeline);
    return ok || error_context(err, "%s", path);
}
