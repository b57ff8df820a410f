/* Patterns that several rules look for. */
#ifndef CUTLINE_PATTERNS_H
#define CUTLINE_PATTERNS_H

#include "rules/rule.h"

/* Pairs each download with the upload that took its data on to a GPU unchanged. */
void patterns_find_bounces(const struct model *model, edge_list *bounces);

bool patterns_ends_bounce(const struct scene *scene, uint32_t task);

/* A set for each process, for patterns_free_by_process(). */
span_set *patterns_find_host_faults(const struct model *model);
void patterns_free_by_process(const struct model *model, span_set *sets);

/* How much of the time between two moments the step's process spent in such faults. */
int64_t patterns_host_fault_ns(const struct scene *scene, uint32_t step, int64_t from_ns,
                               int64_t to_ns);

/* Adds an instance for each step that `is_candidate` accepts and after which its thread issued
 * more work in the same span of the window. `task` is the thread's operation up to then, or NONE;
 * `other` is its next one; `amount` is the host time between the step's end and that issue. */
void patterns_find_held_work(const struct model *model,
                             bool (*is_candidate)(const struct model *model, uint32_t step),
                             instance_list *found);

/* Keeps those of the above where the host probably did not need what it waited for. */
void patterns_keep_needless_waits(const struct scene *scene, instance_list *found);

/* Whether the two times lie in one span of the window. */
bool patterns_same_span(const struct model *model, int64_t early_ns, int64_t late_ns);

/* The thread's next step, if it is among the next few of all threads; else NONE. */
uint32_t patterns_next_step(const struct model *model, uint32_t step);

/* The least that an instance of initialization must take to be worth a word: every program has
 * some in its start-up. */
int64_t patterns_notable_set_up_ns(const struct model *model, uint32_t step);

#endif
