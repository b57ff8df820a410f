/* The table of rules. A new cause is a file in this folder and a row here. */
#include "rules/rule.h"

extern const struct rule pageable_copy_rule, blocking_copy_rule, early_sync_rule,
    default_stream_rule, single_stream_rule, issue_order_rule, turn_taking_rule, alloc_in_loop_rule,
    small_copies_rule, host_bounce_rule, slow_link_rule, page_migration_rule, unfair_share_rule,
    context_creation_rule, module_load_rule, slow_allocation_rule, input_wait_rule,
    launch_bound_rule, uneven_work_rule;

const struct rule *const rules[] = {
    &pageable_copy_rule, &blocking_copy_rule,    &early_sync_rule,  &default_stream_rule,
    &single_stream_rule, &issue_order_rule,      &turn_taking_rule, &alloc_in_loop_rule,
    &small_copies_rule,  &host_bounce_rule,      &slow_link_rule,   &page_migration_rule,
    &unfair_share_rule,  &context_creation_rule, &module_load_rule, &slow_allocation_rule,
    &input_wait_rule,    &launch_bound_rule,     &uneven_work_rule, NULL,
};

const char *diagnosis_cause(size_t index)
{
    return index < COUNT_OF(rules) && rules[index] ? rules[index]->cause : NULL;
}
