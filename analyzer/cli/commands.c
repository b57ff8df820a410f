/* The table of commands, in the order that help lists them. */
#include "cli/command.h"

extern const struct command record_command;
extern const struct command report_command;
extern const struct command import_command;
extern const struct command doctor_command;

const struct command *const commands[] = {
    &record_command, &report_command, &import_command, &doctor_command, NULL,
};
