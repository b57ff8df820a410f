/* Phrases that several findings share. */
#ifndef CUTLINE_WORDS_H
#define CUTLINE_WORDS_H

#include "rules/rule.h"

/* The instance with the longest stall. */
const struct instance *words_worst(struct instances instances);

/* "44 cudaMemcpyAsync calls", by the name that stalled longest. The caller frees it. */
char *words_calls(const struct model *model, struct instances instances);

/* Adds a line of evidence for each direction among the instances' tasks: count, size and rate. */
void words_add_copy_lines(const struct model *model, struct instances instances,
                          struct finding *finding);

/* Serialized uploads if those were most of the work held back (`other`); else lost overlap. */
const char *words_symptom_of_held_work(const struct model *model, struct instances instances);

/* Adds "The longest waited 150 ms for spin on stream 13.", for the operation behind a task. */
void words_add_blocker_line(const struct model *model, const struct instance *worst,
                            uint32_t blocker, struct finding *finding);

/* States what the price assumes about the link of `task`: its pinned rate, if `rate_matters`, and
 * its rate in both directions at once, if the instances' lane copies both ways. */
void words_assume_link(const struct model *model, uint32_t task, bool rate_matters,
                       struct finding *finding);

#define WORDS_MOVES_COST "This moves the cost earlier, and does not remove it from the process."

#endif
