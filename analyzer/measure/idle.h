/* Why each GPU was idle: each gap is charged to whatever kept back the operation that ended it. */
#ifndef CUTLINE_IDLE_H
#define CUTLINE_IDLE_H

#include "measure/host_time.h"

/* These sum to the GPU's idle time. */
struct idle {
    struct delays delays;
    int64_t unknown_ns;  /* before operations whose calls were not recorded */
    int64_t finished_ns; /* after its last operation */
};

/* Indexed like catalog->gpus. The caller frees it. */
struct idle *idle_measure(const struct model *model);

#endif
