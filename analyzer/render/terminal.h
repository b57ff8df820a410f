/* Users' text on a terminal. Beyond ASCII these need LC_CTYPE to be UTF-8, which main() sets. */
#ifndef CUTLINE_TERMINAL_H
#define CUTLINE_TERMINAL_H

#include <stddef.h>

/* A copy on one line that cannot move the cursor, recolour or reorder anything: such characters
 * and invalid bytes are spelt out, as in "\n" and "\x1b". The caller frees it. */
char *terminal_safe(const char *text);

/* Writes "cutline: TEXT" as one safe line on standard error. */
void terminal_tell(const char *text);

/* The columns that safe text takes. */
size_t terminal_width(const char *text);

/* How many bytes of safe text fit in `columns`. */
size_t terminal_fit(const char *text, size_t columns);

#endif
