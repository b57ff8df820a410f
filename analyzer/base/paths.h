/* Where cutline's own files are, wherever it was installed or unpacked. Callers free the results.
 */
#ifndef CUTLINE_PATHS_H
#define CUTLINE_PATHS_H

/* The running executable. */
char *paths_program(void);

/* A file in the private library folder, which need not exist. */
char *paths_private(const char *name);

#endif
