#include "cli/help.h"

#include <string.h>

#include "base/text.h"

enum {
    LINE_WIDTH = 80,
    COMMAND_COLUMN = 13,
    OPTION_COLUMN = 28,
    EXPLANATION_COLUMN = 6,
};

static const struct command_option overview_options[] = {
    {"help", 'h', NULL, "show this help; `cutline help COMMAND` shows a command's", NULL},
    {"version", 'V', NULL, "show the version", NULL},
    {0},
};

static const struct example overview_examples[] = {
    {"cutline record -o before.sqlite -- ./app", "Record any CUDA program, unmodified."},
    {"cutline report before.sqlite", "See what to fix, ranked by the time it would save."},
    {"cutline plot before.sqlite -o before.svg", "Draw the timeline."},
    {"cutline diff before.sqlite after.sqlite", "Check that the change helped."},
    {0},
};

const struct command help_overview = {
    .name = "cutline",
    .usage = "COMMAND [OPTIONS] [ARGUMENT]...",
    .summary = "find out why the GPUs waited, and what a fix would save",
    .description =
        "cutline tells you why a CUDA program's GPUs waited, what to change, and how much time "
        "the change will save. Then it checks whether it did.\n\n"
        "A trace is a file from `cutline record`, an SQLite export from Nsight Systems, an nvprof "
        "profile or a PyTorch (Kineto) JSON trace, gzipped or not; or a folder of one job's files.",
    .options = overview_options,
    .examples = overview_examples,
};

const char *help_exit_statuses(const struct command *command)
{
    if (command->runs_program)
        return "The program's own, or 128+N if signal N ended it; 125 if cutline itself failed, "
               "126 if the program could not be run, 127 if it was not found.";
    return "0 done, 1 bad input or failure, 2 bad usage, 3 a gate that was asked for failed.";
}

char *help_option_syntax(const struct command_option *option)
{
    char *syntax = NULL;
    if (option->letter)
        text_append(&syntax, "-%c, ", option->letter);
    text_append(&syntax, "--%s", option->name);
    if (option->value)
        text_append(&syntax, " %s", option->value);
    return syntax;
}

static bool names_its_choices(const struct command_option *option)
{
    const char *choice;
    for (size_t i = 0; option->choice && (choice = option->choice(i)); i++)
        if (!strstr(option->help, choice))
            return false;
    return true;
}

char *help_option_text(const struct command_option *option)
{
    char *text = text_format("%s", option->help);
    if (names_its_choices(option))
        return text;
    const char *choice;
    for (size_t i = 0; (choice = option->choice(i)); i++)
        text_append(&text, "%s%s", i ? ", " : " (", choice);
    text_append(&text, ")");
    return text;
}

/* Continues a line that has reached column `indent`, and ends the last line. */
static void write_wrapped(const char *text, int indent, FILE *file)
{
    int column = indent;
    while (*text) {
        int length = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + length > LINE_WIDTH)
            column = fprintf(file, "\n%*s", indent, "") - 1;
        column += fprintf(file, "%s%.*s", column > indent ? " " : "", length, text);
        text += length;
        if (*text == '\n')
            column = fprintf(file, "\n%*s", indent, "") - 1;
        text += *text != '\0';
    }
    fputc('\n', file);
}

static void write_entry(const char *term, const char *meaning, int column, FILE *file)
{
    int used = fprintf(file, "  %s", term);
    if (used + 2 > column) {
        fputc('\n', file);
        used = 0;
    }
    fprintf(file, "%*s", column - used, "");
    write_wrapped(meaning, column, file);
}

static void write_option(const struct command_option *option, FILE *file)
{
    char *syntax = help_option_syntax(option);
    char *aligned = text_format("%s%s", option->letter ? "" : "    ", syntax);
    char *text = help_option_text(option);
    write_entry(aligned, text, OPTION_COLUMN, file);
    free(text);
    free(aligned);
    free(syntax);
}

static void write_examples(const struct example *examples, FILE *file)
{
    if (examples)
        fputs("\nExamples:\n", file);
    for (const struct example *example = examples; example && example->command; example++)
        write_entry(example->command, example->explanation, EXPLANATION_COLUMN, file);
}

void help_write_overview(FILE *file)
{
    fprintf(file, "Usage: cutline %s\n\n", help_overview.usage);
    write_wrapped(help_overview.description, 0, file);
    fputs("\nCommands:\n", file);
    for (size_t i = 0; commands[i]; i++)
        write_entry(commands[i]->name, commands[i]->summary, COMMAND_COLUMN, file);
    fputs("\nOptions:\n", file);
    for (const struct command_option *option = overview_options; option->name; option++)
        write_option(option, file);
    write_examples(overview_examples, file);
}

void help_write_command(const struct command *command, FILE *file)
{
    fprintf(file, "Usage: cutline %s %s\n\n", command->name, command->usage);
    write_wrapped(command->description, 0, file);
    fputs("\nOptions:\n", file);
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        write_option(option, file);
    write_examples(command->examples, file);
    fputs("\nExit status:\n  ", file);
    write_wrapped(help_exit_statuses(command), 2, file);
}
