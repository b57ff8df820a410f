/* One run of a command under the collector, from its start to a finished trace. */
#ifndef CUTLINE_RECORDING_H
#define CUTLINE_RECORDING_H

#include <stdint.h>

#include "base/error.h"

#define NO_COLLECTOR "this cutline has no collector, which needs the CUDA Toolkit to build"

struct recording {
    char *const *argv;
    const char *path; /* of the trace */
    const char *run_id;
    bool force;
    bool keep_arguments;
    int64_t delay_ns;
    int64_t duration_ns; /* 0 for no limit */
    bool on_request;     /* only between cudaProfilerStart and cudaProfilerStop */
};

struct outcome {
    bool interrupted; /* by a signal to cutline */
    int status;       /* the command's, as a shell gives it; -1 if it was not tried */
    bool has_work;    /* some process used a GPU */
    char *troubles;   /* what is missing and why, a line each, or NULL; the caller frees it */
};

/* False if there is no finished trace. Once the command has started, it runs to its end whatever
 * goes wrong here. */
bool recording_run(const struct recording *recording, struct outcome *outcome, struct error *err);

/* The path of the collector, which the caller frees; NULL if this build has none. */
char *recording_find_collector(void);

/* NULL if the NVIDIA driver can be loaded, else why not. */
const char *recording_driver_problem(void);

#endif
