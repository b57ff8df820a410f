/* A command: its options, its help and its code. Help, man pages and completions come from here. */
#ifndef CUTLINE_COMMAND_H
#define CUTLINE_COMMAND_H

#include "timeline/timeline.h"

enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_GATE = 3,
    STATUS_NOT_RECORDED = 125, /* for a command that runs a program, which owns the lower ones */
};

#define DEFAULT_TRACE "cutline.sqlite"

struct command_option {
    const char *name;  /* without the dashes; NULL ends a list */
    char letter;       /* or 0 */
    const char *value; /* "FILE", or NULL for a switch */
    const char *help;
    const char *(*choice)(size_t index); /* the values it takes, NULL past the last; optional */
};

struct example {
    const char *command; /* NULL ends a list */
    const char *explanation;
};

/* An option with its value ("" for a switch), or an operand if `name` is NULL. */
struct argument {
    const char *name;
    const char *value;
};

struct arguments {
    ARRAY(struct argument) given; /* in the order typed */
    ARRAY(char *) operands;       /* followed by a NULL that is not counted */
    struct selection selection;
    bool color; /* whether standard output should be coloured */
};

struct command {
    const char *name;
    const char *usage;       /* what follows the name */
    const char *summary;     /* one short line */
    const char *description; /* unwrapped paragraphs, separated by blank lines */
    const struct command_option *options;
    const struct example *examples;
    size_t min_operands, max_operands;
    bool selects;      /* takes --range, --from, --to and --gpu-id */
    bool runs_program; /* options stop at the first operand, and signals are left alone */
    /* Returns the exit status. Whatever is then in `err` is printed. */
    int (*run)(const struct arguments *arguments, struct error *err);
};

/* All commands, ended by NULL. */
extern const struct command *const commands[];

/* Every option of a command, its own first; NULL past the last. */
const struct command_option *command_option(const struct command *command, size_t index);

/* argv[0] is the command's name. Failure is bad usage. Free the arguments either way. */
bool arguments_parse(const struct command *command, int argc, char **argv,
                     struct arguments *arguments, struct error *err);
void arguments_free(struct arguments *arguments);

/* The last value given for the option, or NULL. */
const char *arguments_value(const struct arguments *arguments, const char *name);

/* These leave *value alone if the option was not given. Failure is bad usage. */
bool arguments_number(const struct arguments *arguments, const char *name, double min, double max,
                      double *value, struct error *err);
/* Takes "1.5s", "20ms", "300us" or "5ns"; a bare number is seconds. */
bool arguments_duration(const struct arguments *arguments, const char *name, int64_t *value_ns,
                        struct error *err);

/* Reads every use of an option that takes a list such as "a,b", into a bit for each choice.
 * `every` is the word for all of them, or NULL. Failure is bad usage. */
bool arguments_choices(const struct arguments *arguments, const char *option,
                       const char *(*choice)(size_t), const char *every, uint64_t *chosen,
                       struct error *err);

/* The only operand, or DEFAULT_TRACE. */
const char *arguments_trace(const struct arguments *arguments);

#endif
