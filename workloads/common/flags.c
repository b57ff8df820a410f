#include "workload.h"

#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_FLAGS = 16,
    MAX_REPEAT = 1000,
    OPTION_FAULTY = 256,
    OPTION_TUNED,
    OPTION_REPEAT,
    OPTION_HELP,
    OPTION_FIRST_FLAG
};

static void print_value(const struct flag *flag, int value)
{
    if (flag->choices[0])
        printf("%s", flag->choices[value]);
    else
        printf("%d", value);
}

static void print_flag(const struct flag *flag)
{
    printf("  --%s %s", flag->name, flag->choices[0] ? flag->choices[0] : "N");
    for (size_t i = 1; i < COUNT_OF(flag->choices) && flag->choices[i]; i++)
        printf("|%s", flag->choices[i]);
    printf("\n      %s (%s", flag->help, flag->faulty == flag->tuned ? "default " : "tuned: ");
    print_value(flag, flag->tuned);
    if (flag->faulty != flag->tuned) {
        printf("; faulty: ");
        print_value(flag, flag->faulty);
    }
    printf(")\n");
}

static void print_help(const struct usage *usage)
{
    printf("Usage: %s %s%s[--faulty|--tuned] [OPTION]...\n%s\n\n", program_invocation_short_name,
           usage->operand ? usage->operand : "", usage->operand ? " " : "", usage->summary);
    printf("  --faulty, --tuned\n      the form to run (default tuned)\n"
           "  --repeat N\n      time N passes and print their median (default 1)\n");
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++)
        print_flag(flag);
    if (usage->list_operands) {
        printf("\n%s is one of:\n", usage->operand);
        usage->list_operands();
    }
}

static int parse_number(const char *name, const char *text, int min, int max)
{
    char *end;
    long value = strtol(text, &end, 10);

    if (end == text || *end || value < min || value > max)
        workload_fail(EXIT_USAGE, "--%s takes a number from %d to %d, not '%s'", name, min, max,
                      text);
    return (int)value;
}

static int parse_value(const struct flag *flag, const char *text)
{
    if (!flag->choices[0])
        return parse_number(flag->name, text, flag->min, flag->max);
    for (size_t i = 0; i < COUNT_OF(flag->choices) && flag->choices[i]; i++)
        if (strcmp(text, flag->choices[i]) == 0)
            return (int)i;
    workload_fail(EXIT_USAGE, "--%s does not take '%s'; see --help", flag->name, text);
}

struct options workload_parse(int argc, char **argv, const struct usage *usage)
{
    enum {
        COMMON = OPTION_FIRST_FLAG - OPTION_FAULTY
    };
    struct option table[COMMON + MAX_FLAGS + 1] = {
        {"faulty", no_argument, NULL, OPTION_FAULTY},
        {"tuned", no_argument, NULL, OPTION_TUNED},
        {"repeat", required_argument, NULL, OPTION_REPEAT},
        {"help", no_argument, NULL, OPTION_HELP},
    };
    const char *given[MAX_FLAGS] = {0};
    struct options options = {.repeat = 1};
    int count = 0;

    for (; usage->flags && usage->flags[count].name; count++)
        table[COMMON + count] = (struct option){usage->flags[count].name, required_argument, NULL,
                                                OPTION_FIRST_FLAG + count};
    for (int option; (option = getopt_long(argc, argv, "", table, NULL)) != -1;) {
        if (option >= OPTION_FIRST_FLAG) {
            given[option - OPTION_FIRST_FLAG] = optarg;
        } else if (option == OPTION_FAULTY || option == OPTION_TUNED) {
            options.faulty = option == OPTION_FAULTY;
        } else if (option == OPTION_REPEAT) {
            options.repeat = parse_number("repeat", optarg, 1, MAX_REPEAT);
        } else if (option == OPTION_HELP) {
            print_help(usage);
            exit(EXIT_SUCCESS);
        } else {
            exit(EXIT_USAGE);
        }
    }
    if (usage->operand && optind == argc)
        workload_fail(EXIT_USAGE, "name a %s; see --help", usage->operand);
    if (usage->operand)
        options.operand = argv[optind++];
    if (optind < argc)
        workload_fail(EXIT_USAGE, "unexpected argument '%s'; see --help", argv[optind]);
    for (int i = 0; i < count; i++) {
        const struct flag *flag = &usage->flags[i];
        int preset = options.faulty ? flag->faulty : flag->tuned;

        *flag->value = given[i] ? parse_value(flag, given[i]) : preset;
    }
    return options;
}
