/* Parses a command line by the command's table of options. */
#include <getopt.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/command.h"

enum {
    FIRST_LONG_CODE = 256,
    OPERAND_CODE = 1,
    MAX_OPTIONS = 40
};

static const char *color_choice(size_t index)
{
    static const char *const choices[] = {"auto", "always", "never", NULL};
    return choices[index];
}

static const struct command_option selection_options[] = {
    {"range", 0, "NAME", "analyse only this NVTX range or profiler annotation", NULL},
    {"from", 0, "TIME", "start this long into the trace, such as 1.5s or 20ms", NULL},
    {"to", 0, "TIME", "stop this long into the trace", NULL},
    {"gpu-id", 0, "N", "analyse only this GPU", NULL},
    {0},
};

static const struct command_option common_options[] = {
    {"color", 0, "WHEN", "colour the text: auto, always or never", color_choice},
    {"help", 'h', NULL, "show this help", NULL},
    {0},
};

const struct command_option *command_option(const struct command *command, size_t index)
{
    const struct command_option *lists[] = {
        command->options, command->selects ? selection_options : NULL, common_options};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (const struct command_option *option = lists[i]; option && option->name; option++)
            if (index-- == 0)
                return option;
    return NULL;
}

struct getopt_tables {
    struct option longs[MAX_OPTIONS + 1];
    char shorts[2 * MAX_OPTIONS + 3];
};

static void fill_tables(const struct command *command, struct getopt_tables *tables)
{
    char *letters = stpcpy(tables->shorts, command->runs_program ? "+:" : "-:");
    const struct command_option *option;
    for (size_t i = 0; i < MAX_OPTIONS && (option = command_option(command, i)); i++) {
        tables->longs[i] =
            (struct option){option->name, option->value != NULL, NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            *letters++ = option->letter;
        if (option->letter && option->value)
            *letters++ = ':';
    }
}

static const struct command_option *option_for_code(const struct command *command, int code)
{
    if (code >= FIRST_LONG_CODE)
        return command_option(command, (size_t)(code - FIRST_LONG_CODE));
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)) && option->letter != code; i++)
        continue;
    return option;
}

static void add_operand(struct arguments *arguments, char *text)
{
    array_push(&arguments->operands, text);
    array_push(&arguments->given, (struct argument){NULL, text});
}

static bool collect(const struct command *command, int argc, char **argv,
                    struct arguments *arguments, struct error *err)
{
    struct getopt_tables tables = {0};
    fill_tables(command, &tables);
    optind = 0;
    for (int code; (code = getopt_long(argc, argv, tables.shorts, tables.longs, NULL)) != -1;) {
        const struct command_option *option = option_for_code(command, code);
        if (code == OPERAND_CODE)
            add_operand(arguments, optarg);
        else if (code == ':')
            return error_set(err, "%s needs a value", argv[optind - 1]);
        else if (!option && optopt > 0 && optopt < FIRST_LONG_CODE)
            return error_set(err, "unknown option -%c", optopt);
        else if (!option)
            return error_set(err, "unknown option %s", argv[optind - 1]);
        else
            array_push(&arguments->given, (struct argument){option->name, optarg ? optarg : ""});
    }
    while (optind < argc)
        add_operand(arguments, argv[optind++]);
    array_push(&arguments->operands, NULL);
    arguments->operands.count--;
    return true;
}

static bool parse_color(struct arguments *arguments, struct error *err)
{
    const char *when = arguments_value(arguments, "color");
    if (when && strcmp(when, "auto") != 0) {
        arguments->color = strcmp(when, "always") == 0;
        return arguments->color || strcmp(when, "never") == 0 ||
               error_set(err, "--color takes auto, always or never, not \"%s\"", when);
    }
    const char *term = getenv("TERM");
    const char *no_color = getenv("NO_COLOR");
    arguments->color =
        isatty(STDOUT_FILENO) && term && strcmp(term, "dumb") != 0 && !(no_color && *no_color);
    return true;
}

static bool parse_selection(struct arguments *arguments, struct error *err)
{
    struct selection *selection = &arguments->selection;
    double gpu_id = selection->gpu_id;
    selection->range = arguments_value(arguments, "range");
    if (!arguments_duration(arguments, "from", &selection->from_ns, err) ||
        !arguments_duration(arguments, "to", &selection->to_ns, err) ||
        !arguments_number(arguments, "gpu-id", 0, UINT16_MAX, &gpu_id, err))
        return false;
    selection->gpu_id = (int32_t)gpu_id;
    if (selection->gpu_id != gpu_id)
        return error_set(err, "--gpu-id takes a whole number");
    return selection->from_ns < selection->to_ns || error_set(err, "--to must come after --from");
}

bool arguments_parse(const struct command *command, int argc, char **argv,
                     struct arguments *arguments, struct error *err)
{
    *arguments = (struct arguments){.selection = SELECT_ALL};
    if (!collect(command, argc, argv, arguments, err))
        return false;
    if (arguments_value(arguments, "help"))
        return true;
    size_t count = arguments->operands.count;
    if (count > command->max_operands && command->max_operands == 1)
        return error_set(err, "%s takes one trace; for the ranks of a job, name their folder",
                         command->name);
    if (count < command->min_operands || count > command->max_operands)
        return error_set(err, "usage: cutline %s %s", command->name, command->usage);
    return parse_color(arguments, err) && parse_selection(arguments, err);
}

void arguments_free(struct arguments *arguments)
{
    array_free(&arguments->given);
    array_free(&arguments->operands);
}

const char *arguments_value(const struct arguments *arguments, const char *name)
{
    const char *value = NULL;
    array_each (argument, &arguments->given)
        if (argument->name && strcmp(argument->name, name) == 0)
            value = argument->value;
    return value;
}

bool arguments_number(const struct arguments *arguments, const char *name, double min, double max,
                      double *value, struct error *err)
{
    const char *text = arguments_value(arguments, name);
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= min && number <= max))
        return error_set(err, "--%s takes a number from %g to %g, not \"%s\"", name, min, max,
                         text);
    *value = number;
    return true;
}

bool arguments_duration(const struct arguments *arguments, const char *name, int64_t *value_ns,
                        struct error *err)
{
    static const struct {
        const char *suffix;
        double ns;
    } units[] = {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"ns", 1}};
    const char *text = arguments_value(arguments, name);
    if (!text)
        return true;
    char *end;
    double number = strtod(text, &end);
    for (size_t i = 0; end != text && i < COUNT_OF(units); i++) {
        double ns = number * units[i].ns;
        if (strcmp(end, units[i].suffix) == 0 && ns >= 0 && ns < 0x1p62) {
            *value_ns = llround(ns);
            return true;
        }
    }
    return error_set(err, "--%s takes a time such as 1.5s, 20ms or 300us, not \"%s\"", name, text);
}

const char *arguments_trace(const struct arguments *arguments)
{
    return arguments->operands.count ? arguments->operands.items[0] : DEFAULT_TRACE;
}

static bool unknown_choice(const char *option, const char *(*choice)(size_t), const char *word,
                           size_t length, struct error *err)
{
    char *choices = NULL;
    for (size_t i = 0; choice(i); i++)
        text_append(&choices, "%s%s", i ? ", " : "", choice(i));
    error_format(err, "--%s does not take \"%.*s\"; it takes %s", option, (int)length, word,
                 choices);
    free(choices);
    return false;
}

bool arguments_choices(const struct arguments *arguments, const char *option,
                       const char *(*choice)(size_t), const char *every, uint64_t *chosen,
                       struct error *err)
{
    array_each (argument, &arguments->given) {
        if (!argument->name || strcmp(argument->name, option) != 0)
            continue;
        const char *word = argument->value;
        do {
            size_t length = strcspn(word, ",");
            size_t i = 0;
            while (choice(i) && !(strncmp(word, choice(i), length) == 0 && !choice(i)[length]))
                i++;
            if (!choice(i))
                return unknown_choice(option, choice, word, length, err);
            *chosen |= every && strcmp(choice(i), every) == 0 ? UINT64_MAX : UINT64_C(1) << i;
            word += length;
        } while (*word++);
    }
    return true;
}
