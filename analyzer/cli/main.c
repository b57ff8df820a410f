/* Picks the command, runs it, and prints its error. */
#include <errno.h>
#include <locale.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/temporary.h"
#include "cli/help.h"
#include "render/terminal.h"

/* Whether one letter added, dropped or changed, or two swapped, makes `typed` into `name`. */
static bool is_one_slip_from(const char *typed, const char *name)
{
    for (; *typed && *typed == *name; typed++)
        name++;
    if (!*typed || !*name)
        return strlen(typed) + strlen(name) <= 1;
    bool swapped = typed[0] == name[1] && typed[1] == name[0] && strcmp(typed + 2, name + 2) == 0;
    return swapped || strcmp(typed + 1, name + 1) == 0 || strcmp(typed + 1, name) == 0 ||
           strcmp(typed, name + 1) == 0;
}

static bool explain_unknown(const char *typed, struct error *err)
{
    for (size_t i = 0; commands[i]; i++)
        if (is_one_slip_from(typed, commands[i]->name))
            return error_set(err, "unknown command \"%s\"; did you mean \"%s\"?", typed,
                             commands[i]->name);
    struct stat file;
    if (stat(typed, &file) == 0) {
        bool is_program = S_ISREG(file.st_mode) && (file.st_mode & S_IXUSR);
        return error_set(err, "\"%s\" is not a command; did you mean `cutline %s %s`?", typed,
                         is_program ? "record --" : "report", typed);
    }
    return error_set(err, "unknown %s \"%s\"; `cutline --help` lists the commands",
                     typed[0] == '-' ? "option" : "command", typed);
}

static const struct command *find_command(const char *name, struct error *err)
{
    for (size_t i = 0; commands[i]; i++)
        if (strcmp(name, commands[i]->name) == 0)
            return commands[i];
    explain_unknown(name, err);
    return NULL;
}

static int run_command(const struct command *command, int argc, char **argv, struct error *err)
{
    struct arguments arguments;
    int status = STATUS_DONE;
    if (!arguments_parse(command, argc, argv, &arguments, err)) {
        struct error cause = *err;
        error_format(err, "%s; see `cutline %s --help`", cause.message, command->name);
        status = command->runs_program ? STATUS_NOT_RECORDED : STATUS_USAGE;
    } else if (arguments_value(&arguments, "help")) {
        help_write_command(command, stdout);
    } else {
        if (!command->runs_program)
            temporary_catch_signals();
        status = command->run(&arguments, err);
    }
    arguments_free(&arguments);
    return status;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int show_help(const char *topic, struct error *err)
{
    if (!topic || asks_for_help(topic)) {
        help_write_overview(stdout);
        return STATUS_DONE;
    }
    const struct command *command = find_command(topic, err);
    if (command)
        help_write_command(command, stdout);
    return command ? STATUS_DONE : STATUS_USAGE;
}

static int dispatch(int argc, char **argv, struct error *err)
{
    if (argc < 2) {
        help_write_overview(stderr);
        return STATUS_USAGE;
    }
    if (asks_for_help(argv[1]))
        return show_help(argv[2], err);
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0) {
        puts("cutline " CUTLINE_VERSION);
        return STATUS_DONE;
    }
    const struct command *command = find_command(argv[1], err);
    return command ? run_command(command, argc - 1, argv + 1, err) : STATUS_USAGE;
}

int main(int argc, char **argv)
{
    memory_configure();
    setlocale(LC_CTYPE, "C.UTF-8"); /* names in traces are UTF-8, whatever the user's locale */
    struct error err = {""};
    int status = dispatch(argc, argv, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status != STATUS_FAILED) {
        error_format(&err, "standard output: cannot write: %s", strerror(errno));
        status = STATUS_FAILED;
    }
    if (*err.message)
        terminal_tell(err.message);
    return status;
}
