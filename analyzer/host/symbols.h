/* Turns a recorded stack into the place in the user's code that made the call. */
#ifndef CUTLINE_SYMBOLS_H
#define CUTLINE_SYMBOLS_H

#include "schema/spool.h"
#include "timeline/catalog.h"

struct symbols;

/* Sites are added to `catalog`, which must outlive this. */
struct symbols *symbols_new(struct catalog *catalog);
void symbols_free(struct symbols *symbols);

/* The index of a module, for the frames below. Its file is read on first use, and only if it is
 * still the one that ran. */
uint32_t symbols_module(struct symbols *symbols, const struct spool_module *module);

/* The innermost frame outside CUDA's own libraries and headers, or NONE. */
uint32_t symbols_site(struct symbols *symbols, const struct spool_frame *frames, size_t count,
                      bool of_runtime_call);

#endif
