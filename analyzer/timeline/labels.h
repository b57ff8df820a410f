/* What people call the things in a trace. Every result is a new string that the caller frees; it
 * holds the user's text, which each renderer must still escape. */
#ifndef CUTLINE_LABELS_H
#define CUTLINE_LABELS_H

#include "timeline/timeline.h"

/* "GPU 1"; with "pid 77" or "rank 3" and "context 2" only where needed to tell lanes apart. */
char *label_lane(const struct catalog *catalog, uint32_t lane);
char *label_stream(const struct catalog *catalog, uint32_t stream);   /* "stream 13" */
char *label_thread(const struct catalog *catalog, uint32_t thread);   /* "thread 4242" */
char *label_process(const struct catalog *catalog, uint32_t process); /* "pid 77", "rank 3" */
char *label_site(const struct catalog *catalog, uint32_t site);       /* "upload (main.c:31)" */

/* Demangled; then without return type, parameters and template arguments, if `shorten`. */
char *label_kernel(const struct catalog *catalog, uint32_t name, bool shorten);

/* That short name, from the demangled one. */
char *label_shortened(const char *signature);

/* The short name, with what best tells it from other instances of its template: the longest word
 * of its arguments ("elementwise<AddFunctor_f32>"), or all of them if they are plain. */
char *label_variant(const char *signature);

/* A kernel's short name, or "16 MiB H2D copy". */
char *label_op(const struct timeline *timeline, const struct op *op);

/* "H2D copy"; not to be freed. */
const char *label_op_kind(enum op_kind kind);

#endif
