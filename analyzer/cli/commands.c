/* The table of commands, in the order that help lists them. */
#include "cli/command.h"

extern const struct command report_command;
extern const struct command import_command;

const struct command *const commands[] = {
    &report_command,
    &import_command,
    NULL,
};
