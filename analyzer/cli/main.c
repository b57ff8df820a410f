/* Picks the command, runs it, and prints its error. */
#include <stdio.h>
#include <string.h>

#include "base/temporary.h"
#include "cli/command.h"

static int run_command(const struct command *command, int argc, char **argv, struct error *err)
{
    struct arguments arguments;
    int status = STATUS_USAGE;
    if (arguments_parse(command, argc, argv, &arguments, err)) {
        if (!command->runs_program)
            temporary_catch_signals();
        status = command->run(&arguments, err);
    }
    arguments_free(&arguments);
    return status;
}

static int dispatch(int argc, char **argv, struct error *err)
{
    for (size_t i = 0; argc > 1 && commands[i]; i++)
        if (strcmp(argv[1], commands[i]->name) == 0)
            return run_command(commands[i], argc - 1, argv + 1, err);
    error_format(err, "unknown command");
    return STATUS_USAGE;
}

int main(int argc, char **argv)
{
    struct error err = {""};
    int status = dispatch(argc, argv, &err);
    if (*err.message)
        fprintf(stderr, "cutline: %s\n", err.message);
    return status;
}
