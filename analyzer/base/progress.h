/* A line on standard error, if that is a terminal, for work that has taken over a second. */
#ifndef CUTLINE_PROGRESS_H
#define CUTLINE_PROGRESS_H

struct progress;

/* `stage` is our own text ("reading the trace"), and is borrowed. NULL without a terminal, which
 * the functions below accept. Write nothing else to the terminal until progress_stop(). */
struct progress *progress_start(const char *stage);

/* Says how much of which stage is done; a negative fraction is unknown. Safe from any thread. */
void progress_update(struct progress *progress, const char *stage, double fraction);

/* Erases the line. */
void progress_stop(struct progress *progress);

#endif
