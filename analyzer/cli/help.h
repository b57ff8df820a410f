/* Help on the terminal, and the text that it shares with the man pages and the manual. */
#ifndef CUTLINE_HELP_H
#define CUTLINE_HELP_H

#include <stdio.h>

#include "cli/command.h"

/* cutline as a whole, described as a command is. It cannot be run. */
extern const struct command help_overview;

/* One paragraph on what the exit statuses mean. */
const char *help_exit_statuses(const struct command *command);

/* "-o, --output FILE". The caller frees it. */
char *help_option_syntax(const struct command_option *option);

/* The option's help, with the values that it takes unless that already names them. The caller
 * frees it. */
char *help_option_text(const struct command_option *option);

void help_write_overview(FILE *file);
void help_write_command(const struct command *command, FILE *file);

#endif
