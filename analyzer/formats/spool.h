/* Reads a spool folder (schema/spool.h) into a sink, while it grows or after its writers died. */
#ifndef CUTLINE_SPOOL_H
#define CUTLINE_SPOOL_H

#include "timeline/records.h"

struct spool;

/* `live` says that the program is running on this machine now. */
bool spool_open(const char *folder, struct sink *sink, bool live, struct spool **out,
                struct error *err);

/* Emits the records in about `budget_bytes` of what is new. Returns the bytes read. */
size_t spool_read(struct spool *spool, size_t budget_bytes, bool *more);

/* From here on, events are counted as lost for `reason` instead of emitted. */
void spool_discard(struct spool *spool, const char *reason);

/* Whether a process that is not known to have finished still has its file open. */
bool spool_has_writers(const struct spool *spool);

/* Nothing that is written from now on will be read, so that reading comes to an end. */
void spool_seal(struct spool *spool);

/* Emits what was still in progress, and notes how each process ended. If none used CUDA, the
 * command is listed as unrecorded, for the reason `why_empty`. */
void spool_finish(struct spool *spool, const char *why_empty);

/* Accepts NULL. */
void spool_close(struct spool *spool);

#endif
