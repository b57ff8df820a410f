/* Copies one run's catalog and records into another's. */
#ifndef CUTLINE_MERGE_H
#define CUTLINE_MERGE_H

#include "timeline/timeline.h"

/* Adds the entries of `from`. GPUs that have the same UUID become one; processes never do. Into an
 * empty catalog, every entry keeps its index. */
void catalog_merge(struct catalog *into, const struct catalog *from);

/* Likewise, and emits the records `shift_ns` later. The timeline must not be finished. */
void timeline_emit(const struct timeline *timeline, int64_t shift_ns, struct sink *sink);

/* Gives the catalog an order that does not depend on that of the records: names by their text, and
 * the rest by id. For a timeline that is not yet tidied. */
void timeline_renumber(struct timeline *timeline);

#endif
