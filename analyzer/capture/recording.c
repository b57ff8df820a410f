#include "capture/recording.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/map.h"
#include "base/paths.h"
#include "base/text.h"
#include "capture/program.h"
#include "capture/spool_folder.h"
#include "formats/spool.h"
#include "formats/store.h"
#include "host/profile.h"
#include "schema/spool.h"

#define POLL_NS 50000000
#define COMMIT_NS 1000000000
#define STRAGGLER_NS 1000000000
#define STRAGGLER_POLL_NS 10000000
#define BATCH_BYTES (4 << 20)
/* Kept back for the catalog and the notes, so that a full disk still leaves a trace that opens. */
#define RESERVE_BYTES (256 << 10)

/* The trace being written. */
struct writer {
    const char *path;
    struct store *store;
    struct spool *spool;
    char *folder;
    int reserve; /* a nameless file of RESERVE_BYTES, or -1 */
    bool is_full;
    size_t uncommitted_bytes; /* of spool, at most */
    int64_t committed_ns;
};

char *recording_find_collector(void)
{
    char *path = paths_private("libcutline-collector.so");
    if (access(path, R_OK) == 0)
        return path;
    free(path);
    return NULL;
}

const char *recording_driver_problem(void)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    return driver ? NULL : "no NVIDIA driver is installed (libcuda.so.1 cannot be loaded)";
}

/* How much the trace can still grow. */
static int64_t room_left(const struct writer *writer)
{
    int64_t room = INT64_MAX;
    struct statvfs disk;
    if (statvfs(writer->folder, &disk) == 0 && disk.f_blocks)
        room = (int64_t)(disk.f_bavail * disk.f_frsize);
    struct rlimit limit;
    struct stat file;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < INT64_MAX &&
        stat(writer->path, &file) == 0)
        room = min_ns(room, (int64_t)limit.rlim_cur - file.st_size - RESERVE_BYTES / 4);
    return room;
}

static void release_reserve(struct writer *writer)
{
    if (writer->reserve >= 0)
        close(writer->reserve);
    writer->reserve = -1;
}

static bool writer_open(struct writer *writer, const struct recording *recording,
                        const char *spool_folder, struct error *err)
{
    char *copy = text_format("%s", recording->path);
    writer->folder = text_format("%s", dirname(copy));
    free(copy);
    writer->path = recording->path;
    writer->committed_ns = clock_now_ns();
    if (!store_open(recording->path, STORE_LIVE, recording->force, &writer->store, err))
        return false;
    writer->reserve = open(writer->folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (writer->reserve >= 0 && fallocate(writer->reserve, 0, 0, RESERVE_BYTES) != 0)
        release_reserve(writer);
    return spool_open(spool_folder, store_sink(writer->store), true, &writer->spool, err);
}

static void writer_close(struct writer *writer)
{
    spool_close(writer->spool);
    store_close(writer->store);
    release_reserve(writer);
    free(writer->folder);
}

/* Moves one batch from the spool to the trace. Rows take less room than their spool records, but
 * a commit holds them twice, in the journal too. */
static bool writer_step(struct writer *writer, bool *more, struct error *err)
{
    int64_t spare_bytes = room_left(writer) / 4 - (int64_t)writer->uncommitted_bytes;
    bool is_tight = !writer->is_full && spare_bytes < BATCH_BYTES;
    if (is_tight && spare_bytes < RESERVE_BYTES / 16 && !writer->uncommitted_bytes) {
        writer->is_full = true;
        spool_discard(writer->spool, "no room was left for the trace");
    }
    size_t budget_bytes = is_tight && !writer->is_full ? max_ns(spare_bytes, 1) : BATCH_BYTES;
    writer->uncommitted_bytes += spool_read(writer->spool, budget_bytes, more);

    int64_t now_ns = clock_now_ns();
    if (writer->is_full || !writer->uncommitted_bytes ||
        (!is_tight && now_ns - writer->committed_ns < COMMIT_NS))
        return true;
    writer->uncommitted_bytes = 0;
    writer->committed_ns = now_ns;
    return store_commit(writer->store, err);
}

static bool follow(struct writer *writer, struct program *program, struct error *err)
{
    for (bool more = false; !program->has_ended; program_wait(program, more ? 0 : POLL_NS))
        if (!writer_step(writer, &more, err))
            return false;
    return true;
}

/* A launcher can return just before the last of its processes is gone. One that it left running
 * in the background is not waited for, but all that is in the spool by then is read. */
static bool read_the_rest(struct writer *writer, struct error *err)
{
    int64_t until_ns = clock_now_ns() + STRAGGLER_NS;
    bool more;
    for (;;) {
        if (!writer_step(writer, &more, err))
            return false;
        if (clock_now_ns() > until_ns || (!more && !spool_has_writers(writer->spool)))
            break;
        if (!more)
            nanosleep(&(struct timespec){0, STRAGGLER_POLL_NS}, NULL);
    }
    spool_seal(writer->spool);
    do {
        if (!writer_step(writer, &more, err))
            return false;
    } while (more);
    return true;
}

static void note_arguments(struct catalog *catalog, char *const argv[])
{
    char *text = text_format("the command was:");
    for (; *argv; argv++)
        text_append(&text, " %s", *argv);
    catalog_note(catalog, NOTE_INFO, NONE, 0, text);
    free(text);
}

static void summarize(const struct catalog *catalog, struct outcome *outcome)
{
    array_each (lane, &catalog->lanes)
        outcome->has_work |= !catalog->processes.items[lane->process].unrecorded;
    struct map told = {0};
    array_each (note, &catalog->notes) {
        bool explains = note->process != NONE && catalog->processes.items[note->process].unrecorded;
        if ((note->kind == NOTE_INFO && !explains) || map_get(&told, note->text) != NONE)
            continue;
        map_put(&told, note->text, 1);
        text_append(&outcome->troubles, "%s: %s\n",
                    explains ? "nothing was recorded" : "the trace is incomplete",
                    catalog_text(catalog, note->text));
    }
    map_free(&told);
}

/* What to say if no process turns out to have used CUDA. */
static const char *why_empty(const struct catalog *catalog, const char *collector)
{
    if (!collector)
        return NO_COLLECTOR;
    const char *problem = catalog->gpus.count ? NULL : recording_driver_problem();
    return problem ? problem : "the program made no CUDA call";
}

static bool writer_finish(struct writer *writer, const struct recording *recording,
                          const char *collector, struct error *err)
{
    if (!read_the_rest(writer, err))
        return false;
    struct catalog *catalog = store_sink(writer->store)->catalog;
    release_reserve(writer);
    spool_finish(writer->spool, why_empty(catalog, collector));
    if (recording->keep_arguments)
        note_arguments(catalog, recording->argv);
    profile_embed(catalog);
    return store_finish(writer->store, err);
}

static bool start(struct program *program, const struct recording *recording,
                  const struct spool_folder *folder, const char *collector, struct error *err)
{
    if (!collector)
        return program_start(program, recording->argv, (char *[]){NULL}, err);
    int64_t start_ns = folder->header.start_ns + recording->delay_ns;
    char *settings[] = {
        text_format("CUDA_INJECTION64_PATH=%s", collector),
        text_format("NVTX_INJECTION64_PATH=%s", collector),
        text_format(SPOOL_ENV_FOLDER "=%s", folder->path),
        text_format(SPOOL_ENV_START "=%" PRId64, recording->delay_ns ? start_ns : 0),
        text_format(SPOOL_ENV_STOP "=%" PRId64,
                    recording->duration_ns ? start_ns + recording->duration_ns : INT64_MAX),
        text_format(SPOOL_ENV_ON_REQUEST "=%d", recording->on_request),
        NULL,
    };
    bool ok = program_start(program, recording->argv, settings, err);
    for (char **setting = settings; *setting; setting++)
        free(*setting);
    return ok;
}

/* The spool is kept if it holds more than the trace. */
static bool write_trace(struct program *program, const struct recording *recording,
                        struct spool_folder *folder, const char *collector, struct outcome *outcome,
                        struct error *err)
{
    struct writer writer = {.reserve = -1};
    spool_folder_started(folder, program->pid);
    bool ok = writer_open(&writer, recording, folder->path, err) && follow(&writer, program, err);
    while (!program->has_ended)
        program_wait(program, COMMIT_NS);
    spool_folder_ended(folder, program->wait_status);
    ok = ok && writer_finish(&writer, recording, collector, err);
    if (ok)
        summarize(store_sink(writer.store)->catalog, outcome);
    folder->keep = !ok || writer.is_full;
    writer_close(&writer);
    return ok;
}

bool recording_run(const struct recording *recording, struct outcome *outcome, struct error *err)
{
    *outcome = (struct outcome){.status = -1};
    struct spool_folder folder;
    if (!spool_folder_create(&folder, recording->path, recording->argv[0], recording->run_id, err))
        return false;

    char *collector = recording_find_collector();
    struct program program;
    bool ok = start(&program, recording, &folder, collector, err) &&
              write_trace(&program, recording, &folder, collector, outcome, err);
    if (folder.keep)
        fprintf(stderr, "cutline: the spool is kept; `cutline import %s -o FILE` recovers it\n",
                folder.path);
    spool_folder_close(&folder);
    program_release(&program);
    outcome->status = program_status(&program);
    outcome->interrupted = program.interrupted;
    free(collector);
    return ok;
}
