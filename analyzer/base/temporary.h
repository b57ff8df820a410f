/* Files that must not outlive a failed or interrupted command. Safe to call from any thread. */
#ifndef CUTLINE_TEMPORARY_H
#define CUTLINE_TEMPORARY_H

/* Removes the file (or empty folder) at `path` if cutline dies before temporary_forget(path).
 * Paths go in reverse order, so add a folder before its files. Borrows `path` until then. */
void temporary_add(const char *path);

/* Takes the same pointer that was added. */
void temporary_forget(const char *path);

/* Safe in a signal handler. */
void temporary_remove_all(void);

/* Makes fatal signals remove the files first. Signals that the caller ignores stay ignored. */
void temporary_catch_signals(void);

#endif
