/* How much work the window holds. Operations count whole, and overlaps are summed. */
#ifndef CUTLINE_TOTALS_H
#define CUTLINE_TOTALS_H

#include "timeline/timeline.h"

struct op_total {
    uint64_t count;
    uint64_t bytes; /* 0 for kernels; unknown with LACKS_COPY_SIZES */
    int64_t ns;
};

struct totals {
    uint32_t processes;      /* that called CUDA or had GPU work */
    uint32_t gpus_with_work; /* that ran a kernel, copy or memset */
    struct op_total of[OP_KIND_COUNT];
};

struct totals totals_measure(const struct timeline *timeline);

/* Whether no process was recorded on a GPU, as when recording did not work. No gate may pass on
 * that. */
bool totals_nothing_recorded(const struct catalog *catalog);

#endif
