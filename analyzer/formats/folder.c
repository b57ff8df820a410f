/* A folder of traces: the ranks of one job, read in parallel onto one time axis, or several runs.
 */
#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parallel.h"
#include "base/text.h"
#include "formats/reader.h"
#include "timeline/merge.h"

/* A file that starts this far from the others did not get its time from the same clock. */
#define MAX_GAP_NS (INT64_C(3600) * 1000000000)

/* One file, read into a timeline of its own. */
struct rank {
    struct timeline *timeline;
    struct span extent;
    char *run_key;
    bool ok, is_foreign, is_empty;
    struct error err;
};

struct job {
    const struct source *folder;
    const path_list *files;
    struct sink *sink;
    struct rank ranks[MAX_WORKERS];
    char *run_key;             /* NULL until a file was merged */
    struct span extent;        /* of the files merged */
    const char *doubt;         /* why their clocks may differ */
    bool has_gaps;             /* one of them overlaps none before it */
    ARRAY(const char *) empty; /* names of files */
    struct error *err;
};

static const char *file_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

/* Whether the same trace lies beside this file, unpacked or exported. */
static bool has_twin(const char *path)
{
    static const char *const twins[][2] = {
        {".gz", ""}, {".nsys-rep", ".sqlite"}, {".nsys-rep", ".sqlite.gz"}, {".qdrep", ".sqlite"}};
    const char *dot = strrchr(path, '.');
    bool found = false;
    for (size_t i = 0; dot && i < COUNT_OF(twins) && !found; i++) {
        char *twin = text_format("%.*s%s", (int)(dot - path), path, twins[i][1]);
        found = strcmp(dot, twins[i][0]) == 0 && access(twin, F_OK) == 0;
        free(twin);
    }
    return found;
}

/* Lists the entries of one type (S_IFREG, S_IFDIR), with rank2 before rank10. */
static bool list_folder(const char *folder, mode_t type, path_list *paths, struct error *err)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort);
    if (count < 0)
        return error_set(err, "cannot open: %s", strerror(errno));
    for (int i = 0; i < count; i++) {
        char *path = text_format("%s/%s", folder, entries[i]->d_name);
        struct stat status;
        if (entries[i]->d_name[0] != '.' && stat(path, &status) == 0 &&
            (status.st_mode & S_IFMT) == type && !has_twin(path))
            array_push(paths, path);
        else
            free(path);
        free(entries[i]);
    }
    free(entries);
    return true;
}

static void free_paths(path_list *paths)
{
    array_each (path, paths)
        free(*path);
    array_free(paths);
}

/* Files with equal keys are one run. Other tools' files have no run id and count as ranks; once
 * imported, only those that say that they are. */
static char *run_key_of(const struct source *source, const struct catalog *catalog)
{
    if (catalog->run_id != NONE)
        return text_format("id %s", catalog_text(catalog, catalog->run_id));
    bool is_rank = catalog->processes.count == 1 && catalog->processes.items[0].rank >= 0;
    return stored_reader.recognizes(source) && !is_rank ? text_format("file %s", source->path)
                                                        : text_format("ranks");
}

static void read_rank(void *context, size_t worker, size_t index)
{
    struct job *job = context;
    struct rank *rank = &job->ranks[worker];
    struct source source = {.path = job->files->items[index],
                            .threads =
                                (job->folder->threads + job->files->count - 1) / job->files->count};
    timeline_free(rank->timeline);
    free(rank->run_key);
    rank->timeline = timeline_new();
    rank->ok = source_open(&source, &rank->err) && source_load(&source, rank->timeline, &rank->err);
    rank->extent = rank->ok ? timeline_extent(rank->timeline) : SPAN_NOTHING;
    rank->run_key = rank->ok ? run_key_of(&source, rank->timeline->catalog) : NULL;
    rank->is_foreign = source.is_foreign;
    rank->is_empty = source.head_size == 0;
    source_close(&source);
}

/* What must be added to the rank's times to put them on the job's axis. */
static int64_t line_up(struct job *job, const struct rank *rank)
{
    int64_t epoch_ns = rank->timeline->catalog->epoch_ns,
            job_epoch_ns = job->sink->catalog->epoch_ns;
    if (!span_is_timed(rank->extent))
        return 0;
    if (!span_is_timed(job->extent)) { /* the first file with records sets the axis */
        job->sink->catalog->epoch_ns = epoch_ns;
        return 0;
    }
    double shift_ns = (double)epoch_ns - (double)job_epoch_ns;
    double late_ns = (double)rank->extent.start_ns + shift_ns - (double)job->extent.end_ns;
    double early_ns = (double)job->extent.start_ns - shift_ns - (double)rank->extent.end_ns;
    if (epoch_ns <= 0 || job_epoch_ns <= 0 || late_ns > MAX_GAP_NS || early_ns > MAX_GAP_NS) {
        job->doubt = "the files' clocks cannot be lined up, so each is shown from its own start";
        return job->extent.start_ns - rank->extent.start_ns;
    }
    job->has_gaps |= late_ns > 0 || early_ns > 0;
    return epoch_ns - job_epoch_ns;
}

/* Without host names, only a device number that two ranks both use hints at several hosts. */
static bool may_be_elsewhere(const struct catalog *job, const struct catalog *rank)
{
    array_each (gpu, &rank->gpus)
        for (size_t i = 0; gpu->host == NONE && gpu->uuid == NONE && i < job->gpus.count; i++)
            if (job->gpus.items[i].id == gpu->id)
                return true;
    return false;
}

/* A profiler on a schedule writes one file per cycle. Taken as ranks, they would double the GPUs.
 */
static bool is_another_cycle(const struct job *job, const struct rank *rank, int64_t shift_ns)
{
    const struct catalog *merged = job->sink->catalog, *own = rank->timeline->catalog;
    if (own->run_id != NONE || own->processes.count != 1 || !span_is_timed(rank->extent) ||
        (rank->extent.start_ns + shift_ns <= job->extent.end_ns &&
         rank->extent.end_ns + shift_ns >= job->extent.start_ns))
        return false;
    const struct process *process = &own->processes.items[0];
    array_each (other, &merged->processes)
        if (other->pid == process->pid && other->rank == process->rank &&
            strcmp(catalog_text(merged, other->host), catalog_text(own, process->host)) == 0)
            return true;
    return false;
}

static bool looks_like_a_trace(const char *name)
{
    return strstr(name, ".sqlite") || strstr(name, ".json") || strstr(name, ".nvvp") ||
           strstr(name, ".nvprof") || strstr(name, ".nsys-rep");
}

static bool merge_rank(void *context, size_t worker, size_t index)
{
    struct job *job = context;
    const struct rank *rank = &job->ranks[worker];
    const char *name = file_name(job->files->items[index]);
    progress_update(job->folder->progress, "reading the ranks", (index + 1.0) / job->files->count);
    if (rank->is_foreign) { /* a log or a plot, unless a rank died before it wrote anything */
        if (rank->is_empty && looks_like_a_trace(name) && !strstr(name, "-journal"))
            array_push(&job->empty, name);
        return true;
    }
    if (!rank->ok)
        return error_set(job->err, "%s: %s", name, rank->err.message);
    if (job->run_key && strcmp(job->run_key, rank->run_key) != 0)
        return error_set(job->err,
                         "the folder holds separate runs, not the ranks of one; name one of its "
                         "files, such as %s, or compare them with cutline diff",
                         name);
    int64_t shift_ns = line_up(job, rank);
    if (is_another_cycle(job, rank, shift_ns))
        return error_set(job->err,
                         "%s records the same process as another file, at another time; name one "
                         "file, or a folder with one file per rank",
                         name);
    if (!job->doubt && may_be_elsewhere(job->sink->catalog, rank->timeline->catalog))
        job->doubt = "the files name no host and reuse device numbers, so their clocks may differ";
    timeline_emit(rank->timeline, shift_ns, job->sink);
    if (span_is_timed(rank->extent))
        span_widen(&job->extent, rank->extent.start_ns + shift_ns, rank->extent.end_ns + shift_ns);
    if (!job->run_key)
        job->run_key = text_format("%s", rank->run_key);
    return true;
}

static void add_notes(struct job *job)
{
    struct catalog *catalog = job->sink->catalog;
    array_each (name, &job->empty) {
        char *text = text_format("%s is empty", *name);
        catalog_note(catalog, NOTE_INCOMPLETE, NONE, 0, text);
        free(text);
    }
    array_each (process, &catalog->processes)
        if (!job->doubt && process->host != catalog->processes.items[0].host)
            job->doubt = "the ranks ran on several hosts, whose clocks agree only roughly";
    if (job->has_gaps)
        catalog_note(catalog, NOTE_INFO, NONE, 0,
                     "some of the files do not overlap in time; if they are separate runs, open "
                     "them one at a time");
    if (job->doubt) {
        catalog->lacks |= LACKS_COMMON_CLOCK;
        catalog_note(catalog, NOTE_INFO, NONE, 0, job->doubt);
    } else if (job->files->count > 1 && catalog->processes.count > 1) {
        catalog_note(catalog, NOTE_INFO, NONE, 0,
                     "the ranks were lined up by the wall-clock times in their files");
    }
}

bool folder_emit(struct source *source, struct sink *sink, struct error *err)
{
    path_list listed = {0};
    if (!source->files && !list_folder(source->path, S_IFREG, &listed, err))
        return false;
    struct job job = {.folder = source,
                      .files = source->files ? source->files : &listed,
                      .sink = sink,
                      .extent = SPAN_NOTHING,
                      .err = err};
    bool ok = parallel_in_order(job.files->count, source->threads, &job, read_rank, merge_rank) &&
              (job.run_key || error_set(err, "the folder holds no trace"));
    add_notes(&job);
    for (size_t i = 0; i < MAX_WORKERS; i++) {
        timeline_free(job.ranks[i].timeline);
        free(job.ranks[i].run_key);
    }
    free(job.run_key);
    array_free(&job.empty);
    free_paths(&listed);
    return ok;
}

/* The run key of a cutline trace, or NULL for any other file. */
static char *peek_run_key(const char *path)
{
    struct source source = {.path = path, .threads = 1, .catalog_only = true};
    struct timeline *timeline = timeline_new();
    struct error ignored; /* opening the run will report it */
    char *key = NULL;
    if (source_open(&source, &ignored) && stored_reader.recognizes(&source)) {
        bool ok = source_load(&source, timeline, &ignored);
        key = ok ? run_key_of(&source, timeline->catalog) : text_format("file %s", path);
    }
    source_close(&source);
    timeline_free(timeline);
    return key;
}

static void group_files(const char *folder, const path_list *files, run_list *runs)
{
    struct catalog *keys = catalog_new(); /* its names number the keys in order of appearance */
    size_t first = runs->count;
    array_each (file, files) {
        char *key = peek_run_key(*file);
        size_t run = key ? first + catalog_name(keys, key) : SIZE_MAX;
        if (run == runs->count)
            array_push(runs, (struct trace_run){.path = text_format("%s", folder)});
        if (key)
            array_push(&runs->items[run].files, text_format("%s", *file));
        free(key);
    }
    catalog_free(keys);
    for (size_t i = first; i < runs->count; i++) {
        struct trace_run *run = &runs->items[i];
        if (run->files.count == 1) {
            free(run->path);
            run->path = run->files.items[0];
            array_free(&run->files);
        }
    }
}

bool trace_list_runs(const char *path, run_list *runs, struct error *err)
{
    struct stat status;
    path_list files = {0}, folders = {0};
    size_t first = runs->count;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode) &&
        !(list_folder(path, S_IFREG, &files, err) && list_folder(path, S_IFDIR, &folders, err))) {
        free_paths(&files);
        return error_context(err, "%s", path);
    }
    group_files(path, &files, runs);
    for (size_t i = 0; files.count == 0 && i < folders.count; i++)
        array_push(runs, (struct trace_run){.path = text_format("%s", folders.items[i])});
    if (runs->count == first)
        array_push(runs, (struct trace_run){.path = text_format("%s", path)});
    free_paths(&files);
    free_paths(&folders);
    return true;
}

void trace_free_runs(run_list *runs)
{
    array_each (run, runs) {
        free(run->path);
        free_paths(&run->files);
    }
    array_free(runs);
}
