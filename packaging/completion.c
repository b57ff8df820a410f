/* Completion for bash and zsh. */
#include "generate.h"

#include <string.h>

static bool takes_path(const struct command_option *option)
{
    static const char *const words[] = {"FILE", "DIR", "FOLDER", "PATH", "TRACE"};
    for (size_t i = 0; option->value && i < COUNT_OF(words); i++)
        if (strstr(option->value, words[i]))
            return true;
    return false;
}

static void write_choices(const struct command_option *option)
{
    const char *choice;
    for (size_t i = 0; option->choice && (choice = option->choice(i)); i++)
        printf("%s%s", i ? " " : "", choice);
}

static void write_command_names(void)
{
    for (size_t i = 0; commands[i]; i++)
        printf("%s ", commands[i]->name);
}

static void write_bash_command(const struct command *command)
{
    const struct command_option *option;
    printf("    %s)\n        options='", command->name);
    for (size_t i = 0; (option = command_option(command, i)); i++)
        printf("%s--%s", i ? " " : "", option->name);
    printf("'\n        operand=%s\n        case $previous in\n",
           command->runs_program ? "command" : "file");
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        if (!option->value)
            continue;
        printf("        --%s", option->name);
        if (option->letter)
            printf(" | -%c", option->letter);
        if (takes_path(option)) {
            puts(") return ;;");
            continue;
        }
        fputs(") _cutline_offer '", stdout);
        write_choices(option);
        puts("'; return ;;");
    }
    puts("        esac ;;");
}

/* With no offer made, `-o default` completes file names. */
void generate_bash_completion(void)
{
    puts("# shellcheck shell=bash\n"
         "_cutline_offer() {\n"
         "    compopt +o default 2>/dev/null\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$1\" -- \"$word\")\n"
         "}\n\n"
         "_cutline() {\n"
         "    local word=$2 previous=$3 options operand\n"
         "    COMPREPLY=()\n"
         "    if ((COMP_CWORD == 1)) || [[ $COMP_CWORD == 2 && $previous == help ]]; then");
    fputs("        _cutline_offer '", stdout);
    write_command_names();
    puts("help --help --version'\n        return\n    fi\n    case ${COMP_WORDS[1]} in");
    for (size_t i = 0; commands[i]; i++)
        write_bash_command(commands[i]);
    puts("    esac\n"
         "    if [[ $operand == command && $previous == -- && $word != */* ]]; then\n"
         "        mapfile -t COMPREPLY < <(compgen -c -- \"$word\")\n"
         "    elif [[ $word == -* && \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]]; then\n"
         "        _cutline_offer \"$options\"\n"
         "    fi\n"
         "}\n\n"
         "complete -o default -F _cutline cutline");
}

/* For use inside single quotes, in a specification where `special` characters have a meaning. */
static void write_zsh_text(const char *text, const char *special)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

static void write_zsh_option(const struct command_option *option)
{
    if (option->letter)
        printf("            '*'{-%c,--%s}'[", option->letter, option->name);
    else
        printf("            '*--%s%s[", option->name, option->value ? "=" : "");
    write_zsh_text(option->help, "[]\\");
    putchar(']');
    if (option->value) {
        putchar(':');
        write_zsh_text(option->value, ":\\");
        fputs(takes_path(option) ? ":_files" : option->choice ? ":(" : ": ", stdout);
        write_choices(option);
    }
    printf("%s' \\\n", option->choice ? ")" : "");
}

static void write_zsh_command(const struct command *command)
{
    printf("    %s)\n        _arguments -S \\\n", command->name);
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        write_zsh_option(option);
    if (command->runs_program)
        fputs("            '*:: :_normal'", stdout);
    else if (command->max_operands)
        fputs("            '*:trace:_files'", stdout);
    puts("\n        ;;");
}

void generate_zsh_completion(void)
{
    puts("#compdef cutline\n\nlocal -a subcommands=(");
    for (size_t i = 0; commands[i]; i++) {
        printf("    '%s:", commands[i]->name);
        write_zsh_text(commands[i]->summary, "");
        puts("'");
    }
    puts("    'help:show the help of a command'\n)\n"
         "if (( CURRENT == 2 )) || [[ $words[2] == help ]]; then\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "(( CURRENT-- ))\n"
         "case $words[1] in");
    for (size_t i = 0; commands[i]; i++)
        write_zsh_command(commands[i]);
    puts("esac");
}
