/* Writes records to a cutline SQLite trace, in constant memory apart from the catalog. */
#ifndef CUTLINE_STORE_H
#define CUTLINE_STORE_H

#include "timeline/records.h"

struct store;

enum store_mode {
    STORE_ATOMIC, /* the file appears at store_finish(), or not at all */
    STORE_LIVE,   /* the file is at `path` at once, and what was committed survives a kill */
};

/* Refuses to replace an existing file unless `force`. */
bool store_open(const char *path, enum store_mode mode, bool force, struct store **out,
                struct error *err);

/* Its catalog belongs to the store; entries may still be changed after they were committed. */
struct sink *store_sink(struct store *store);

/* Makes the records so far, and the catalog, durable in a STORE_LIVE file. Until store_finish()
 * that file reads as incomplete. */
bool store_commit(struct store *store, struct error *err);

bool store_finish(struct store *store, struct error *err);

/* Accepts NULL. */
void store_close(struct store *store);

#endif
