#include "capture/spool_folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* The whole run file is written at once, so that updating it needs no room. */
static bool write_run_file(const struct spool_folder *folder, struct spool_event end)
{
    struct {
        struct spool_header header;
        struct spool_event end;
    } file = {folder->header, end};
    return pwrite(folder->run_file, &file, sizeof file, 0) == sizeof file;
}

static void remove_folder(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    rmdir(path);
}

static bool create_in(struct spool_folder *folder, const char *parent)
{
    char *absolute = parent && *parent ? realpath(parent, NULL) : NULL;
    if (!absolute)
        return false;
    folder->path = text_format("%s/cutline-XXXXXX", absolute);
    free(absolute);
    if (mkdtemp(folder->path)) {
        char *path = text_format("%s/" SPOOL_RUN_FILE, folder->path);
        folder->run_file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        free(path);
        if (write_run_file(folder, (struct spool_event){0}))
            return true;
        int cause = errno;
        spool_folder_close(folder);
        errno = cause;
    }
    free(folder->path);
    folder->path = NULL;
    return false;
}

bool spool_folder_create(struct spool_folder *folder, const char *trace, const char *command,
                         const char *run_id, struct error *err)
{
    *folder = (struct spool_folder){
        .header = {.version = SPOOL_VERSION, .start_ns = spool_now(), .rank = spool_rank()}};
    struct spool_header *header = &folder->header;
    memcpy(header->magic, SPOOL_MAGIC, sizeof header->magic);
    gethostname(header->host, sizeof header->host - 1);
    snprintf(header->program, sizeof header->program, "%s", basename(command));
    snprintf(header->run_id, sizeof header->run_id, "%s", run_id);

    /* /var/tmp before /tmp, which is often kept in memory. */
    if (!create_in(folder, getenv("TMPDIR")) && !create_in(folder, "/var/tmp") &&
        !create_in(folder, "/tmp"))
        return error_set(err,
                         "cannot make a spool folder: %s; set TMPDIR to a local disk with room",
                         strerror(errno));

    char *link = text_format("%s" SPOOL_SUFFIX, trace);
    char *earlier = realpath(link, NULL);
    if (readlink(link, &(char){0}, 1) > 0 && unlink(link) == 0 && earlier)
        fprintf(stderr, "cutline: the spool of an earlier run is still in %s\n", earlier);
    free(earlier);
    if (symlink(folder->path, link) == 0)
        folder->link = link;
    else
        free(link);
    return true;
}

void spool_folder_started(struct spool_folder *folder, int32_t pid)
{
    folder->header.pid = pid;
    write_run_file(folder, (struct spool_event){0});
}

void spool_folder_ended(struct spool_folder *folder, int wait_status)
{
    write_run_file(folder, (struct spool_event){spool_head(SPOOL_EXIT, sizeof(struct spool_event)),
                                                wait_status, spool_now()});
}

void spool_folder_close(struct spool_folder *folder)
{
    if (folder->run_file >= 0)
        close(folder->run_file);
    if (!folder->keep)
        remove_folder(folder->path);
    if (!folder->keep && folder->link)
        unlink(folder->link);
    free(folder->path);
    free(folder->link);
    folder->path = folder->link = NULL;
}
