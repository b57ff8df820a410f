/* The folder that a run's processes write to. It lies on local disk, and a link to it, named
 * TRACE.spool, lies beside the trace for whoever has to recover it. */
#ifndef CUTLINE_SPOOL_FOLDER_H
#define CUTLINE_SPOOL_FOLDER_H

#include "base/error.h"
#include "schema/spool.h"

struct spool_folder {
    char *path; /* absolute */
    char *link; /* NULL if it could not be made */
    bool keep;
    int run_file;
    struct spool_header header;
};

/* The run's time starts now. Nothing is left to close after a failure. */
bool spool_folder_create(struct spool_folder *folder, const char *trace, const char *command,
                         const char *run_id, struct error *err);

void spool_folder_started(struct spool_folder *folder, int32_t pid);
void spool_folder_ended(struct spool_folder *folder, int wait_status);

/* Removes the folder and the link unless they are to be kept. */
void spool_folder_close(struct spool_folder *folder);

#endif
