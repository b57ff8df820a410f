/* Finds the files of a spool, and cuts them into records as they grow. */
#include "formats/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/reader.h"
#include "formats/spool_image.h"
#include "host/symbols.h"
#include "host/topology.h"

#define LARGEST_RECORD_BYTES ((size_t)UINT16_MAX * SPOOL_WORD)
#define CHUNK_BYTES (2 * LARGEST_RECORD_BYTES)
#define LINK_SAMPLE_NS 1000000000

struct spool_file {
    char *name;
    int fd;
    struct image *image; /* NULL until its header is there */
    off_t offset;
    off_t sealed_bytes; /* its size at spool_seal(), if it was then being written; else 0 */
    bool damaged;
};

struct spool {
    struct spool_run run;
    int folder;
    struct map seen;                /* the files' start times */
    ARRAY(struct spool_file) files; /* those not finished */
    size_t image_count;
    bool is_sealed;
    int64_t links_sampled_ns;
    char *chunk;
};

static bool read_header(int fd, struct spool_header *header)
{
    return pread(fd, header, sizeof *header, 0) == sizeof *header &&
           memcmp(header->magic, SPOOL_MAGIC, sizeof header->magic) == 0;
}

static bool read_run(struct spool *spool, struct error *err)
{
    struct spool_run *run = &spool->run;
    struct spool_event end = {0};
    int fd = openat(spool->folder, SPOOL_RUN_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool ok = read_header(fd, &run->header);
    bool ended = pread(fd, &end, sizeof end, sizeof run->header) == sizeof end;
    if (fd >= 0)
        close(fd);
    run->wait_status = ended && end.head.type == SPOOL_EXIT ? (int)end.value : -1;
    run->header.host[sizeof run->header.host - 1] = '\0';
    run->header.run_id[sizeof run->header.run_id - 1] = '\0';
    if (ok && run->header.version > SPOOL_VERSION)
        return error_set(err, "the spool is from a later cutline; use that one to read it");
    return ok || error_set(err, SPOOL_RUN_FILE " is missing or damaged");
}

bool spool_open(const char *folder, struct sink *sink, bool live, struct spool **out,
                struct error *err)
{
    struct spool *spool = memory_zeroed(1, sizeof *spool);
    struct spool_run *run = &spool->run;
    *out = NULL;
    spool->folder = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = spool->folder >= 0 ? read_run(spool, err) : error_set(err, "%s", strerror(errno));
    if (!ok) {
        spool_close(spool);
        return false;
    }
    char host[sizeof run->header.host] = "";
    gethostname(host, sizeof host - 1);
    run->sink = sink;
    run->catalog = sink->catalog;
    run->symbols = symbols_new(sink->catalog);
    run->live = live;
    run->gpuless = NONE;
    run->on_this_host = strcmp(host, run->header.host) == 0;
    run->catalog->tool = catalog_name(run->catalog, "cutline " CUTLINE_VERSION);
    run->catalog->run_id = catalog_name(run->catalog, run->header.run_id);
    run->catalog->epoch_ns = run->header.start_ns;
    spool->chunk = memory_resize(NULL, CHUNK_BYTES, 1);
    *out = spool;
    return true;
}

static int is_image_file(const struct dirent *entry)
{
    return fnmatch("[0-9]*-[0-9]*" SPOOL_SUFFIX, entry->d_name, 0) == 0;
}

static int64_t pid_in_name(const char *name)
{
    return strtoll(strchr(name, '-') + 1, NULL, 10);
}

static void find_new_files(struct spool *spool)
{
    struct dirent **entries = NULL;
    int count = scandirat(spool->folder, ".", &entries, is_image_file, alphasort);
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        uint64_t key = strtoull(name, NULL, 10) ^ (uint64_t)pid_in_name(name) << 40;
        if (map_get(&spool->seen, key) == NONE) {
            map_put(&spool->seen, key, 1);
            array_push(&spool->files,
                       (struct spool_file){.name = text_format("%s", name), .fd = -1});
        }
        free(entries[i]);
    }
    free(entries);
}

static bool open_image(struct spool *spool, struct spool_file *file)
{
    struct spool_header header;
    if (file->fd < 0)
        file->fd = openat(spool->folder, file->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (!file->image && read_header(file->fd, &header)) {
        header.program[sizeof header.program - 1] = '\0';
        file->image = image_new(&spool->run, &header);
        file->offset = sizeof header;
    }
    return file->image;
}

/* Returns the bytes of the whole records that it took. */
static size_t read_chunk(struct spool *spool, struct spool_file *file, size_t budget_bytes)
{
    bool is_over = file->damaged || (file->sealed_bytes && file->offset >= file->sealed_bytes);
    ssize_t got = is_over ? 0 : pread(file->fd, spool->chunk, CHUNK_BYTES, file->offset);
    size_t at = 0;
    while (got > 0 && at < budget_bytes && at + SPOOL_WORD <= (size_t)got) {
        const struct spool_head *record = (const void *)(spool->chunk + at);
        size_t size_bytes = record->words * (size_t)SPOOL_WORD;
        file->damaged = size_bytes == 0;
        if (file->damaged || at + size_bytes > (size_t)got)
            break;
        image_take(file->image, record);
        at += size_bytes;
    }
    file->offset += (off_t)at;
    return at;
}

static bool is_being_written(const struct spool_file *file)
{
    if (flock(file->fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(file->fd, LOCK_UN);
    return false;
}

static void add_unrecorded(struct spool_run *run, int64_t pid, enum note_kind kind, const char *why)
{
    struct catalog *catalog = run->catalog;
    uint32_t index = catalog_add_process(catalog, catalog_name(catalog, run->header.host), pid);
    struct process *process = &catalog->processes.items[index];
    process->unrecorded = true;
    process->rank = run->header.rank < 0 ? -1 : run->header.rank;
    if (pid == run->header.pid)
        process->name = catalog_name_sized(
            catalog, run->header.program, strnlen(run->header.program, sizeof run->header.program));
    catalog_note(catalog, kind, index, 0, why);
}

static void close_file(struct spool_file *file)
{
    image_free(file->image);
    free(file->name);
    if (file->fd >= 0)
        close(file->fd);
}

static void finish_file(struct spool *spool, struct spool_file *file)
{
    struct spool_header header;
    spool->image_count += !file->image || (file->image->used_cuda && !file->image->found_no_gpu);
    if (!file->image) {
        add_unrecorded(&spool->run, pid_in_name(file->name), NOTE_LOST,
                       "its spool is empty or unreadable; the disk may have been full");
    } else {
        if (read_header(file->fd, &header))
            file->image->header.loss = header.loss;
        if (file->damaged)
            catalog_note(spool->run.catalog, NOTE_LOST, file->image->process, 0,
                         "the rest of its spool is damaged");
        image_finish(file->image, file->sealed_bytes || is_being_written(file));
    }
    close_file(file);
}

/* The command itself is left until its exit status is known. */
static bool has_ended(const struct spool *spool, const struct spool_file *file)
{
    pid_t pid = file->image->header.pid;
    return !spool->run.live || (pid != spool->run.header.pid && kill(pid, 0) != 0 &&
                                errno == ESRCH && !is_being_written(file));
}

static void sample_links(struct spool *spool)
{
    struct spool_run *run = &spool->run;
    int64_t now_ns = clock_now_ns();
    if (!run->live || !run->busy_gpus.count)
        return;
    bool due = now_ns - spool->links_sampled_ns > LINK_SAMPLE_NS;
    array_each (gpu, &run->catalog->gpus) {
        uint32_t index = gpu - run->catalog->gpus.items;
        if ((due || !gpu->pcie_width) && map_get(&run->busy_gpus, index) != NONE)
            topology_describe(run->catalog, index, TOPOLOGY_DEVICES, true);
    }
    if (due)
        spool->links_sampled_ns = now_ns;
    map_free(&run->busy_gpus);
}

size_t spool_read(struct spool *spool, size_t budget_bytes, bool *more)
{
    if (!spool->is_sealed)
        find_new_files(spool);
    *more = false;
    size_t kept = 0, total_bytes = 0, share_bytes = budget_bytes / (spool->files.count | 1) + 1;
    array_each (file, &spool->files) {
        bool is_open = open_image(spool, file), ended = is_open && has_ended(spool, file);
        size_t taken_bytes = 0, chunk_bytes = is_open;
        while (chunk_bytes && taken_bytes < share_bytes)
            taken_bytes += chunk_bytes = read_chunk(spool, file, share_bytes - taken_bytes);
        total_bytes += taken_bytes;
        *more |= chunk_bytes > 0;
        if (ended && !chunk_bytes)
            finish_file(spool, file);
        else
            spool->files.items[kept++] = *file;
    }
    spool->files.count = kept;
    sample_links(spool);
    return total_bytes;
}

void spool_discard(struct spool *spool, const char *reason)
{
    spool->run.discarding = reason;
}

bool spool_has_writers(const struct spool *spool)
{
    array_each (file, &spool->files)
        if (file->image && file->image->used_cuda && file->image->ending == SPOOL_NO_CUDA &&
            is_being_written(file))
            return true;
    return false;
}

void spool_seal(struct spool *spool)
{
    find_new_files(spool);
    spool->is_sealed = true;
    struct stat status;
    array_each (file, &spool->files)
        if (open_image(spool, file) && is_being_written(file) && fstat(file->fd, &status) == 0)
            file->sealed_bytes = status.st_size;
}

void spool_finish(struct spool *spool, const char *why_empty)
{
    struct spool_run *run = &spool->run;
    struct catalog *catalog = run->catalog;
    read_run(spool, &(struct error){""}); /* again, for the exit status */
    array_each (file, &spool->files)
        finish_file(spool, file);
    spool->files.count = 0;
    if (!spool->image_count && run->gpuless != NONE) {
        catalog->processes.items[run->gpuless].unrecorded = true;
        catalog_note(catalog, NOTE_INFO, run->gpuless, 0,
                     "cuInit failed: the program found no usable GPU");
    } else if (!spool->image_count) {
        add_unrecorded(run, run->header.pid, NOTE_INFO, why_empty);
    }

    if (run->wait_status >= 0 && WIFSIGNALED(run->wait_status)) {
        char *death = spool_death(run->wait_status);
        uint32_t text = catalog_name(catalog, death);
        bool is_noted = false;
        array_each (note, &catalog->notes)
            is_noted |= note->text == text;
        if (!is_noted)
            catalog_note(catalog, NOTE_INCOMPLETE, NONE, 0, death);
        free(death);
    }
    if (run->discarded) {
        struct note *note = catalog_note(catalog, NOTE_LOST, NONE, run->discarded, run->discarding);
        note->start_ns = run->discarded_from_ns;
        note->end_ns = run->discarded_to_ns;
    }
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;
    array_each (file, &spool->files)
        close_file(file);
    if (spool->folder >= 0)
        close(spool->folder);
    symbols_free(spool->run.symbols);
    map_free(&spool->run.busy_gpus);
    map_free(&spool->seen);
    array_free(&spool->run.stream_ends);
    array_free(&spool->files);
    free(spool->chunk);
    free(spool);
}

static bool recognizes_spool(const struct source *source)
{
    char *path = text_format("%s/" SPOOL_RUN_FILE, source->path);
    bool found = source->is_folder && access(path, F_OK) == 0;
    free(path);
    return found;
}

static bool read_spool(struct source *source, struct sink *sink, struct error *err)
{
    struct spool *spool;
    if (!spool_open(source->path, sink, false, &spool, err))
        return false;
    spool_read(spool, SIZE_MAX / 2, &(bool){false});
    spool_finish(spool, "made no CUDA call");
    spool_close(spool);
    return true;
}

const struct reader spool_reader = {recognizes_spool, read_spool};
