/* The part of planning that turns steps and tasks into actions. */
#ifndef CUTLINE_SCRIPTS_H
#define CUTLINE_SCRIPTS_H

#include "device/plan.h"

/* Takes a plan whose lanes and streams are laid out, at least one lane having work, and adds the
 * scripts with their ops, graphs, events and blocks. Without `allocate`, allocating and freeing
 * only take their recorded time. */
void scripts_write(const struct graph *graph, bool allocate, struct plan *plan);

#endif
