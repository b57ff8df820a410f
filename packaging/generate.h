/* Everything that is generated from the table of commands at build time. */
#ifndef CUTLINE_GENERATE_H
#define CUTLINE_GENERATE_H

#include "cli/help.h"

/* Each writes to standard output. */
void generate_man_page(const struct command *command); /* `help_overview` gives cutline(1) */
void generate_markdown(void);
void generate_bash_completion(void);
void generate_zsh_completion(void);

#endif
