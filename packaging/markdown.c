/* The manual's page on commands. */
#include "generate.h"

static void write_cell(const char *text)
{
    for (; *text; text++)
        printf("%s%c", *text == '|' ? "\\" : "", *text);
}

static void write_option(const struct command_option *option)
{
    char *syntax = help_option_syntax(option);
    char *text = help_option_text(option);
    fputs("| `", stdout);
    write_cell(syntax);
    fputs("` | ", stdout);
    write_cell(text);
    puts(" |");
    free(text);
    free(syntax);
}

static void write_command(const struct command *command)
{
    printf("\n## %s\n\n    cutline %s %s\n\n%s\n\n| option | meaning |\n|---|---|\n", command->name,
           command->name, command->usage, command->description);
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        write_option(option);
    puts("\n```sh");
    for (const struct example *example = command->examples; example && example->command; example++)
        printf("# %s\n%s\n", example->explanation, example->command);
    printf("```\n\nExit status: %s\n", help_exit_statuses(command));
}

void generate_markdown(void)
{
    puts("<!-- Generated from analyzer/cli by `cmake --build build --target update-docs`. -->\n");
    printf("# Commands\n\n%s\n\n", help_overview.description);
    puts("`cutline help COMMAND` and `man cutline-COMMAND` show the same text as this page.\n");
    puts("| command | job |\n|---|---|");
    for (size_t i = 0; commands[i]; i++) {
        printf("| [%s](#%s) | ", commands[i]->name, commands[i]->name);
        write_cell(commands[i]->summary);
        puts(" |");
    }
    for (size_t i = 0; commands[i]; i++)
        write_command(commands[i]);
}
