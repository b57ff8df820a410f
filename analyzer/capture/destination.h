/* Which files `record` writes: one, one for each of several runs, or this rank's of a job. */
#ifndef CUTLINE_DESTINATION_H
#define CUTLINE_DESTINATION_H

#include "base/array.h"
#include "base/error.h"

#define MAX_RUNS 999

struct destination {
    ARRAY(char *) paths;
    ARRAY(char *) outdated; /* an earlier series' files, but for the first */
    bool is_rank;
};

/* Makes the folder if there is to be one, and checks that every file can be written. Free the
 * destination either way. */
bool destination_plan(const char *output, unsigned runs, bool force,
                      struct destination *destination, struct error *err);
/* Call once the first run is written. What an earlier series left would be compared as if it were
 * of this one. */
void destination_remove_outdated(const struct destination *destination);

void destination_free(struct destination *destination);

/* The same for all ranks of a job, and otherwise new each time. The caller frees it. */
char *destination_run_id(const struct destination *destination);

#endif
