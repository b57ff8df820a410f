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

/* The launcher's number of ranks, or 1. */
static int64_t job_size(void)
{
    static const char *const variables[] = {"WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS"};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (spool_setting(variables[i], 1) > 1)
            return spool_setting(variables[i], 1);
    return 1;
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

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool make_folder(const char *path, struct error *err)
{
    if (mkdir(path, 0777) != 0 && errno != EEXIST)
        return error_set(err, "%s: cannot make the folder: %s", path, strerror(errno));
    return is_folder(path) ||
           error_set(err,
                     "%s: is a file, and several traces need a folder; choose another name with -o",
                     path);
}

static bool plan_rank(const char *folder, bool force, struct destination *destination,
                      struct error *err)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    array_push(&destination->paths, text_format("%s/%s-rank%d.sqlite", folder, host, spool_rank()));
    return check_file(destination->paths.items[0], force, err);
}

static bool plan_series(const char *folder, unsigned runs, bool force,
                        struct destination *destination, struct error *err)
{
    bool ok = true;
    for (unsigned run = 1; ok && run <= MAX_RUNS; run++) {
        char *path = text_format("%s/run-%03u.sqlite", folder, run);
        bool exists = access(path, F_OK) == 0;
        if (exists || run <= runs)
            ok = check_file(path, force, err);
        if (run <= runs)
            array_push(&destination->paths, text_format("%s", path));
        if (exists && run > 1)
            array_push(&destination->outdated, text_format("%s", path));
        free(path);
    }
    return ok;
}

/* Ranks told to write one file would fight over it, so the name becomes a folder's. A shell from
 * `srun --pty` is rank 0 too, and may run a series. */
static bool writes_as_rank(bool names_folder, unsigned runs)
{
    int32_t rank = spool_rank();
    return rank >= 0 && (job_size() > 1 || (names_folder && (rank > 0 || runs == 1)));
}

bool destination_plan(const char *output, unsigned runs, bool force,
                      struct destination *destination, struct error *err)
{
    size_t length = strlen(output);
    if (length == 0 || strcmp(output, "-") == 0)
        return error_set(err, "a trace needs a file; standard output belongs to the program");
    bool names_folder = output[length - 1] == '/' || is_folder(output);
    destination->is_rank = writes_as_rank(names_folder, runs);
    if (destination->is_rank && runs > 1)
        return error_set(err, "--runs cannot be used inside a launcher; repeat the whole job");
    if (!names_folder && runs == 1 && !destination->is_rank) {
        array_push(&destination->paths, text_format("%s", output));
        return check_file(output, force, err);
    }
    if (!make_folder(output, err))
        return false;
    while (length > 1 && output[length - 1] == '/')
        length--;
    char *folder = text_format("%.*s", (int)length, output);
    bool ok = destination->is_rank ? plan_rank(folder, force, destination, err)
                                   : plan_series(folder, runs, force, destination, err);
    free(folder);
    return ok;
}

void destination_remove_outdated(const struct destination *destination)
{
    array_each (path, &destination->outdated)
        unlink(*path);
}

void destination_free(struct destination *destination)
{
    array_each (path, &destination->paths)
        free(*path);
    array_each (path, &destination->outdated)
        free(*path);
    array_free(&destination->paths);
    array_free(&destination->outdated);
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
    /* With the size, since torchrun's defaults are the same for every job. */
    char *key = destination->is_rank ? text_format("%" PRId64, job_size())
                                     : text_format("%" PRId64 " %d", spool_now(), getpid());
    for (size_t i = 0; destination->is_rank && i < COUNT_OF(job_variables); i++) {
        const char *value = getenv(job_variables[i]);
        text_append(&key, "\n%s", value ? value : "");
    }
    char *id = text_format("%016" PRIx64, (uint64_t)XXH3_64bits(key, strlen(key)));
    free(key);
    return id;
}
