/* Runs the user's command as env(1) would: with its own streams, terminal, signals and status. */
#ifndef CUTLINE_PROGRAM_H
#define CUTLINE_PROGRAM_H

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct program {
    pid_t pid;
    bool has_ended;
    int wait_status;
    bool interrupted; /* cutline itself was asked to stop */

    sigset_t old_mask;
    struct sigaction old_child_action;
    pid_t witness;
    int witness_socket;
};

/* `settings` are NAME=VALUE, ended by NULL. If the command cannot be run, `wait_status` is a
 * shell's for that. Call with no other thread running, and release the program either way. */
bool program_start(struct program *program, char *const argv[], char *const settings[],
                   struct error *err);

/* Passes signals on until the command ends or the time is up. */
void program_wait(struct program *program, int64_t timeout_ns);

/* The exit status, or 128+N after signal N. */
int program_status(const struct program *program);

/* Until this, no signal that can be held ends cutline. */
void program_release(struct program *program);

#endif
