#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

/* More than the busiest program produces between two drains. Only the part in use is resident. */
#define STAGE_BYTES (4u << 20)

/* Left free on the disk for the program and the trace, or half of it if there is less. */
#define DISK_MARGIN_BYTES (16u << 20)

struct interned {
    UT_hash_handle hh;
    uint32_t id;
    char key[];
};

/* Locks are taken in this order. Appending holds only the last, and only for a copy. */
static pthread_mutex_t intern_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t stage_lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;

static struct interned *interned;
static uint32_t last_id;

/* One fills while the other is written. */
static _Alignas(SPOOL_WORD) char stages[2][STAGE_BYTES];
static char *stage = stages[0];
static size_t staged_bytes;

static struct spool_file {
    bool created;
    bool abandoned;
    int fd;
    char path[PATH_MAX];
    struct stat identity;
    size_t size_bytes;
    uint64_t margin_bytes;
    struct spool_loss loss;
} file;

/* Of the file and the stage, by this thread. A signal handler may read it. */
static _Thread_local volatile sig_atomic_t locks_held;

static void lock(pthread_mutex_t *mutex)
{
    locks_held++;
    pthread_mutex_lock(mutex);
}

static void unlock(pthread_mutex_t *mutex)
{
    pthread_mutex_unlock(mutex);
    locks_held--;
}

bool output_was_interrupted(void)
{
    return locks_held > 0;
}

static bool owns_descriptor(struct stat *status)
{
    return fstat(file.fd, status) == 0 && status->st_ino == file.identity.st_ino &&
           status->st_dev == file.identity.st_dev;
}

static bool open_file(int flags)
{
    int fd = open(file.path, O_WRONLY | O_CLOEXEC | flags, 0600);
    if (fd >= 0 && fd <= STDERR_FILENO) { /* the program closed a standard stream */
        int low = fd;
        fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        close(low);
    }
    file.fd = fd;
    if (fd < 0)
        return false;
    flock(fd, LOCK_EX | LOCK_NB);
    return fstat(fd, &file.identity) == 0;
}

static uint64_t free_bytes(void)
{
    struct statvfs disk;
    return fstatvfs(file.fd, &disk) == 0 && disk.f_blocks ? disk.f_bavail * disk.f_frsize
                                                          : UINT64_MAX;
}

/* Returns how much was written. Stays inside the file size limit, since passing it raises
 * SIGXFSZ in the program. */
static size_t append_to_file(const void *data, size_t size_bytes)
{
    size_t done = 0;
    while (done < size_bytes && !file.loss.error) {
        struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
        getrlimit(RLIMIT_FSIZE, &limit);
        uint64_t room_bytes = free_bytes();
        if (file.size_bytes >= limit.rlim_cur || room_bytes <= file.margin_bytes) {
            file.loss.error = file.size_bytes >= limit.rlim_cur ? EFBIG : ENOSPC;
            break;
        }
        ssize_t wrote =
            pwrite(file.fd, (const char *)data + done,
                   MIN(size_bytes - done, room_bytes - file.margin_bytes), (off_t)file.size_bytes);
        if (wrote > 0) {
            done += wrote;
            file.size_bytes += wrote;
        } else if (errno != EINTR) {
            file.loss.error = errno;
        }
    }
    return done;
}

static void create_file(void)
{
    struct spool_header header = {
        .version = SPOOL_VERSION,
        .pid = getpid(),
        .start_ns = spool_now(),
        .rank = spool_rank(),
        .max_queues = spool_setting("CUDA_DEVICE_MAX_CONNECTIONS", 0),
    };
    memcpy(header.magic, SPOOL_MAGIC, sizeof header.magic);
    gethostname(header.host, sizeof header.host - 1);
    snprintf(header.program, sizeof header.program, "%s", program_invocation_short_name);

    const char *folder = getenv(SPOOL_ENV_FOLDER);
    snprintf(file.path, sizeof file.path, "%s/%019" PRId64 "-%d" SPOOL_SUFFIX, folder ? folder : "",
             header.start_ns, header.pid);
    file.created = true;
    file.fd = -1;
    file.abandoned = !folder || !open_file(O_CREAT | O_EXCL);
    if (!file.abandoned) {
        append_to_file(&header, sizeof header);
        file.margin_bytes = MIN(DISK_MARGIN_BYTES, free_bytes() / 2);
    } else if (folder && errno != ENOENT) { /* with no folder, the recording is simply over */
        dprintf(STDERR_FILENO, "cutline: process %d is not recorded: %s: %s\n", header.pid, folder,
                strerror(errno));
    }
}

/* The program may close descriptors that it did not open, and reuse their numbers. */
static bool file_is_usable(void)
{
    struct stat status;
    if (!file.abandoned)
        file.abandoned = owns_descriptor(&status) ? status.st_nlink == 0 : !open_file(0);
    return !file.abandoned;
}

/* Counts the events among the records that do not end within `written_bytes`. */
static void count_loss(const char *records, size_t size_bytes, size_t written_bytes)
{
    for (size_t at = 0; at < size_bytes;) {
        const struct spool_head *head = (const void *)(records + at);
        at += (size_t)head->words * SPOOL_WORD;
        file.loss.records +=
            at > written_bytes && (head->type == SPOOL_CALL || head->type == SPOOL_OP ||
                                   head->type == SPOOL_RANGE_BEGIN || head->type == SPOOL_OVERHEAD);
    }
    if (file.size_bytes >= sizeof(struct spool_header) &&
        pwrite(file.fd, &file.loss, sizeof file.loss, offsetof(struct spool_header, loss)) < 0)
        file.abandoned = true;
}

bool output_drain(void)
{
    int saved_errno = errno, cancel_state;
    /* One of the program's threads, cancelled in a write, would keep the lock for ever. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock(&file_lock);
    lock(&stage_lock);
    const char *records = stage;
    size_t size_bytes = staged_bytes;
    stage = stages[stage == stages[0]];
    staged_bytes = 0;
    unlock(&stage_lock);

    if (size_bytes && !file.created)
        create_file();
    if (size_bytes && file_is_usable()) {
        size_t written_bytes = append_to_file(records, size_bytes);
        if (written_bytes < size_bytes)
            count_loss(records, size_bytes, written_bytes);
    }
    bool wanted = !file.abandoned;
    unlock(&file_lock);
    pthread_setcancelstate(cancel_state, NULL);
    errno = saved_errno;
    return wanted;
}

/* Returns with the stage locked. */
static char *reserve(size_t size_bytes)
{
    lock(&stage_lock);
    while (staged_bytes + size_bytes > STAGE_BYTES) {
        unlock(&stage_lock);
        output_drain();
        lock(&stage_lock);
    }
    staged_bytes += size_bytes;
    return stage + staged_bytes - size_bytes;
}

void output_records(const void *records, size_t size_bytes)
{
    memcpy(reserve(size_bytes), records, size_bytes);
    unlock(&stage_lock);
}

void output_record(enum spool_type type, void *record, size_t size_bytes, const char *text)
{
    size_t length = text ? strnlen(text, SPOOL_MAX_TEXT) : 0;
    struct spool_head *head = record;
    *head = spool_head(type, size_bytes + length + (text != NULL));
    size_t total_bytes = (size_t)head->words * SPOOL_WORD;

    char *place = reserve(total_bytes);
    memset(place + total_bytes - SPOOL_WORD, 0, SPOOL_WORD);
    memcpy(place, record, size_bytes);
    if (text)
        memcpy(place + size_bytes, text, length);
    unlock(&stage_lock);
}

void output_event(enum spool_type type, uint32_t value, int64_t time_ns)
{
    struct spool_event event = {.value = value, .time_ns = time_ns};
    output_record(type, &event, sizeof event, NULL);
}

void output_text(enum spool_type type, uint32_t id, const char *text)
{
    struct spool_text record = {.id = id};
    output_record(type, &record, sizeof record, text ? text : "");
}

void output_note(enum spool_note_kind kind, uint64_t count, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    struct spool_note note = {.kind = kind, .count = count};
    output_record(SPOOL_NOTE, &note, sizeof note, text);
}

void output_overhead(enum spool_overhead_kind kind, const char *name, uint32_t tid,
                     int64_t start_ns, int64_t end_ns)
{
    struct spool_overhead overhead = {
        .tid = tid, .start_ns = start_ns, .end_ns = end_ns, .kind = kind};
    overhead.name = output_name(name);
    output_record(SPOOL_OVERHEAD, &overhead, sizeof overhead, NULL);
}

static const struct interned *intern(const void *key, size_t size_bytes, output_definer *define)
{
    pthread_mutex_lock(&intern_lock);
    struct interned *entry;
    HASH_FIND(hh, interned, key, size_bytes, entry);
    if (!entry && (entry = malloc(sizeof *entry + size_bytes))) {
        entry->id = ++last_id;
        memcpy(entry->key, key, size_bytes);
        HASH_ADD(hh, interned, key, size_bytes, entry);
        define(entry->id, key, size_bytes);
    }
    pthread_mutex_unlock(&intern_lock);
    return entry;
}

uint32_t output_intern(const void *key, size_t size_bytes, output_definer *define)
{
    const struct interned *entry = intern(key, size_bytes, define);
    return entry ? entry->id : 0;
}

static void define_text(uint32_t id, const void *text, size_t size_bytes)
{
    (void)size_bytes;
    output_text(SPOOL_TEXT, id, text);
}

uint32_t output_name(const char *text)
{
    return text ? output_intern(text, strlen(text) + 1, define_text) : 0;
}

const char *output_keep(const char *text)
{
    const struct interned *entry = intern(text, strlen(text) + 1, define_text);
    return entry ? entry->key : NULL;
}

void output_after_fork(void)
{
    /* Threads that no longer exist may have held the locks, or been changing the table. */
    intern_lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    file_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    stage_lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
    interned = NULL;
    last_id = 0;
    staged_bytes = 0;
    struct stat status;
    if (file.created && owns_descriptor(&status))
        close(file.fd);
    file = (struct spool_file){0};
}
