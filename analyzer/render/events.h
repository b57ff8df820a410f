/* Writes the Trace Event JSON that Perfetto reads, as a stream, and keeps to its rules: slices on
 * one track nest, every track has a number of its own, and so has every arrow.
 *
 * A trace repeats a few names millions of times, so callers quote each once (see json_literal()),
 * and an event is only pasted together. Parameters named `literal` take such JSON text. */
#ifndef CUTLINE_EVENTS_H
#define CUTLINE_EVENTS_H

#include <zlib.h>

#include "base/array.h"
#include "timeline/spans.h"

struct events;

/* One thread or stream. A slice that cannot nest in its first track goes to a further one. */
struct events_row;

/* A track's numbers: the group's, and its own. */
struct track_id {
    uint32_t pid, tid;
};

/* Write errors stay in `file`. */
struct events *events_open(gzFile file);
void events_close(struct events *events);

/* Groups and rows are listed in the order that they are added. Both free their name. */
uint32_t events_group(struct events *events, char *name);
/* Slices may lie inside each other only if `nests`. The row lasts until events_close(). */
struct events_row *events_row(struct events *events, uint32_t group, char *name, bool nests);

/* A row's slices must come by start, an enclosing one first. Arguments may follow. */
struct track_id events_slice(struct events *events, struct events_row *row, const char *category,
                             const char *literal, struct span span);

/* Each adds an argument to the latest slice. Keys are plain words. */
void events_argument(struct events *events, const char *key, const char *literal);
void events_integer(struct events *events, const char *key, uint64_t value);

/* From the slice that starts at `from_ns` to the one that starts at `to_ns`, which is no earlier.
 */
void events_arrow(struct events *events, struct track_id from, int64_t from_ns, struct track_id to,
                  int64_t to_ns);

/* A rate in GB/s, which holds until the counter's next sample. `name` is a plain word. */
void events_counter(struct events *events, uint32_t group, const char *name, int64_t at_ns,
                    double rate);

/* A mark across all tracks. */
void events_marker(struct events *events, const char *literal, int64_t at_ns);

#endif
