/* What `cutline replay` tells its user. */
#ifndef CUTLINE_PREDICTION_H
#define CUTLINE_PREDICTION_H

#include "device/reexecute.h"
#include "render/document.h"
#include "rules/triage.h"

struct what_if {
    uint64_t asked_fixes; /* a bit for each choice of --fix */
    struct fixes fixes;
    double kernel_scale, link_rate;
    bool on_gpu;
    int64_t limit_ns;
};

struct replay_outcome {
    const struct timeline *timeline;
    const struct triage *triage;
    struct prediction predicted;
    struct reexecution measured; /* no passes without --gpu */
    struct document document;
};

/* These add to outcome->document. */
void prediction_add_verdict(struct replay_outcome *outcome, const struct what_if *what_if);
void prediction_add_measurement(struct replay_outcome *outcome, const struct what_if *what_if);

void prediction_write_json(const struct replay_outcome *outcome, FILE *file);

#endif
