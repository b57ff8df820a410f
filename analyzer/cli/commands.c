/* The table of commands, in the order that help lists them. */
#include "cli/command.h"

extern const struct command record_command;
extern const struct command report_command;
extern const struct command plot_command;
extern const struct command diff_command;
extern const struct command replay_command;
extern const struct command import_command;
extern const struct command export_command;
extern const struct command calibrate_command;
extern const struct command doctor_command;

const struct command *const commands[] = {
    &record_command, &report_command, &plot_command,      &diff_command,   &replay_command,
    &import_command, &export_command, &calibrate_command, &doctor_command, NULL,
};
