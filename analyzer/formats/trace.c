#include "formats/trace.h"

#include "base/parallel.h"
#include "formats/reader.h"
#include "timeline/merge.h"

static bool has_a_story(const struct timeline *timeline)
{
    array_each (process, &timeline->catalog->processes)
        if (process->unrecorded)
            return true;
    return timeline->ops.count || timeline->catalog->outline.length_ns ||
           !catalog_is_complete(timeline->catalog);
}

static bool no_gpu_work(const struct timeline *timeline, struct error *err)
{
    const struct catalog *catalog = timeline->catalog;
    error_format(err, "the trace holds no GPU work: no kernel, copy or memset");
    if (catalog->notes.count == 0)
        return false;
    const struct note *note = array_last(&catalog->notes);
    struct error cause = *err;
    return error_set(err, "%s (%s%s)", cause.message,
                     note->kind == NOTE_SKIPPED ? "records were skipped: " : "",
                     catalog_text(catalog, note->text));
}

bool trace_open_run(const struct trace_run *run, const struct selection *selection,
                    struct timeline **out, struct error *err)
{
    struct progress *progress = progress_start("reading the trace");
    struct source source = {.path = run->path,
                            .threads = parallel_cores(),
                            .progress = progress,
                            .selection = selection,
                            .files = run->files.count ? &run->files : NULL};
    struct timeline *timeline = timeline_new();
    bool ok = source_open(&source, err) && source_load(&source, timeline, err);
    source_close(&source);
    ok = ok && (has_a_story(timeline) || no_gpu_work(timeline, err)) &&
         (!selection || timeline_finish(timeline, selection, err));
    progress_stop(progress);
    *out = ok ? timeline : NULL;
    if (!ok)
        timeline_free(timeline);
    return ok || error_context(err, "%s", run->path);
}

bool trace_open(const char *path, const struct selection *selection, struct timeline **out,
                struct error *err)
{
    return trace_open_run(&(struct trace_run){.path = (char *)path}, selection, out, err);
}

bool trace_emit(const char *path, struct sink *sink, struct error *err)
{
    struct timeline *timeline;
    if (!trace_open_run(&(struct trace_run){.path = (char *)path}, NULL, &timeline, err))
        return false;
    struct progress *progress = progress_start("writing the records");
    timeline_emit(timeline, 0, sink);
    int64_t zero_ns = timeline_extent(timeline).start_ns;
    bool ok = timeline_finish(timeline, &SELECT_ALL, err);
    sink->catalog->outline = (struct outline){
        zero_ns, timeline->wall_ns, timeline->phases.work_start_ns, timeline->phases.work_end_ns};
    progress_stop(progress);
    timeline_free(timeline);
    return ok;
}
