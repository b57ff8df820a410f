#include "capture/destination.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/text.h"
#include "schema/spool.h"

static bool job_has_several_ranks(void)
{
    static const char *const variables[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (spool_setting(variables[i], 1) > 1)
            return true;
    return false;
}

static bool check_file(const char *path, bool force, struct error *err)
{
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return error_set(err, "%s: not a regular file", path);
    if (!force && lstat(path, &status) == 0)
        return error_set(err, "%s: exists; choose another name with -o, or add --force", path);
    char *copy = text_format("%s", path);
    bool ok = access(dirname(copy), W_OK | X_OK) == 0 ||
              error_set(err, "%s: cannot write: %s", path, strerror(errno));
    free(copy);
    return ok;
}

static char *run_path(const char *folder, unsigned run)
{
    return text_format("%s/run-%03u.sqlite", folder, run);
}

/* Runs of an earlier, longer series would be compared as if they were of this one. */
static bool remove_later_runs(const char *folder, unsigned runs, bool force, struct error *err)
{
    for (bool found = true; found;) {
        char *path = run_path(folder, ++runs);
        found = access(path, F_OK) == 0;
        bool ok = !found || check_file(path, force, err);
        found = found && ok && unlink(path) == 0;
        free(path);
        if (!ok)
            return false;
    }
    return true;
}

static bool plan_folder(const char *folder, unsigned runs, bool force,
                        struct destination *destination, struct error *err)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return error_set(err, "%s: cannot make the folder: %s", folder, strerror(errno));
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    for (unsigned run = 1; run <= runs; run++) {
        array_push(&destination->paths,
                   destination->is_rank
                       ? text_format("%s/%s-rank%d.sqlite", folder, host, spool_rank())
                       : run_path(folder, run));
        if (!check_file(*array_last(&destination->paths), force, err))
            return false;
    }
    return destination->is_rank || remove_later_runs(folder, runs, force, err);
}

bool destination_plan(const char *output, unsigned runs, bool force,
                      struct destination *destination, struct error *err)
{
    struct stat status;
    size_t length = strlen(output);
    if (length == 0 || strcmp(output, "-") == 0)
        return error_set(err, "a trace needs a file; standard output belongs to the program");
    bool names_folder =
        output[length - 1] == '/' || (stat(output, &status) == 0 && S_ISDIR(status.st_mode));
    /* Ranks told to write one file would fight over it, so the name becomes a folder's. */
    destination->is_rank = spool_rank() >= 0 && (names_folder || job_has_several_ranks());
    destination->is_folder = names_folder || runs > 1 || destination->is_rank;
    if (destination->is_rank && runs > 1)
        return error_set(err, "--runs cannot be used inside a launcher; repeat the whole job");
    if (!destination->is_folder) {
        array_push(&destination->paths, text_format("%s", output));
        return check_file(output, force, err);
    }
    while (length > 1 && output[length - 1] == '/')
        length--;
    char *folder = text_format("%.*s", (int)length, output);
    bool ok = plan_folder(folder, runs, force, destination, err);
    free(folder);
    return ok;
}

void destination_free(struct destination *destination)
{
    array_each (path, &destination->paths)
        free(*path);
    array_free(&destination->paths);
}

/* Hashed, since some of these are a job's secrets. */
char *destination_run_id(const struct destination *destination)
{
    static const char *const job_variables[] = {
        "PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports",
        "PMI_KVSNAME",    "PMI_JOBID",
        "SLURM_JOB_ID",   "SLURM_STEP_ID",
        "MASTER_PORT",    "TORCHELASTIC_RUN_ID",
    };
    char *key = NULL;
    for (size_t i = 0; destination->is_rank && i < COUNT_OF(job_variables); i++) {
        const char *value = getenv(job_variables[i]);
        text_append(&key, "%s\n", value ? value : "");
    }
    if (!key)
        key = text_format("%" PRId64 " %d", spool_now(), getpid());
    char *id = text_format("%016" PRIx64, (uint64_t)XXH3_64bits(key, strlen(key)));
    free(key);
    return id;
}
