/* Man pages. */
#include "generate.h"

#include "base/text.h"

/* Writes text as roff, with `quoted code` in bold, and ends the line. */
static void write_roff(const char *text)
{
    bool in_code = false;
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && (*at == '.' || *at == '\''))
            fputs("\\&", stdout);
        if (*at == '`') {
            in_code = !in_code;
            fputs(in_code ? "\\fB" : "\\fR", stdout);
        } else if (*at == '-')
            fputs("\\-", stdout);
        else if (*at == '\\')
            fputs("\\e", stdout);
        else if (*at == '\'')
            fputs("\\(aq", stdout);
        else if (at[0] == '\n' && at[1] == '\n')
            fputs("\n.PP", stdout);
        else
            putchar(*at);
    }
    putchar('\n');
}

static void write_section(const char *title, const char *text)
{
    printf(".SH %s\n", title);
    write_roff(text);
}

static void write_entry(const char *term, const char *meaning)
{
    fputs(".TP\n.B\n", stdout);
    write_roff(term);
    write_roff(meaning);
}

static void write_option(const struct command_option *option)
{
    char *syntax = help_option_syntax(option);
    char *text = help_option_text(option);
    write_entry(syntax, text);
    free(text);
    free(syntax);
}

static void write_overview_sections(void)
{
    puts(".SH COMMANDS");
    for (size_t i = 0; commands[i]; i++) {
        printf(".TP\n.BR cutline\\-%s (1)\n", commands[i]->name);
        write_roff(commands[i]->summary);
    }
    puts(".SH OPTIONS");
    for (const struct command_option *option = help_overview.options; option->name; option++)
        write_option(option);
    puts(".SH ENVIRONMENT");
    write_entry("NO_COLOR", "If set and not empty, text is coloured only with `--color always`.");
    write_entry("TMPDIR",
                "Where `record` keeps its spool, and where gzipped databases are unpacked.");
    write_entry("CUTLINE_CUPTI", "The libcupti to record with, if the program has not loaded one.");
    write_entry("CUTLINE_PROFILE_DIR",
                "Where `calibrate` saves its results, and `record` finds them.");
}

static void write_command_sections(const struct command *command)
{
    puts(".SH OPTIONS");
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        write_option(option);
    write_section("\"EXIT STATUS\"", help_exit_statuses(command));
}

void generate_man_page(const struct command *command)
{
    bool overview = command == &help_overview;
    const char *name = overview ? "" : command->name;
    char *page = text_format("cutline%s%s", overview ? "" : "-", name);
    char *title = text_format("%s - %s", page, command->summary);
    char *synopsis = text_format("`cutline%s%s` %s", overview ? "" : " ", name, command->usage);
    printf(".TH %s 1 \"\" \"cutline " CUTLINE_VERSION "\" \"cutline manual\"\n.nh\n.ad l\n", page);
    write_section("NAME", title);
    write_section("SYNOPSIS", synopsis);
    write_section("DESCRIPTION", command->description);
    if (overview)
        write_overview_sections();
    else
        write_command_sections(command);
    puts(".SH EXAMPLES");
    for (const struct example *example = command->examples; example && example->command; example++)
        write_entry(example->command, example->explanation);
    if (!overview)
        puts(".SH \"SEE ALSO\"\n.BR cutline (1)");
    free(synopsis);
    free(title);
    free(page);
}
