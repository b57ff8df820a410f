/* Files that must not outlive a failed or interrupted command. Safe to call from any thread. */
#ifndef CUTLINE_TEMPORARY_H
#define CUTLINE_TEMPORARY_H

#include <stdbool.h>

/* Removes the file (or empty folder) at `path` if cutline dies before temporary_forget(path), and
 * borrows `path` until then. Call it before the file is made. */
void temporary_add(const char *path);

/* mkdtemp() and temporary_add(), with no moment between them. Failure sets errno. */
bool temporary_make_folder(char *pattern);

/* Takes the same pointer that was added. */
void temporary_forget(const char *path);

/* For a process that is about to end. Safe in a signal handler. */
void temporary_remove_all(void);

/* Makes fatal signals remove the files first. Signals that the caller ignores stay ignored. */
void temporary_catch_signals(void);

#endif
