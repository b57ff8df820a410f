/* Which form a command's result takes, from --json and the name given to -o. */
#ifndef CUTLINE_FORM_H
#define CUTLINE_FORM_H

#include "cli/command.h"
#include "render/document.h"

enum form {
    FORM_TEXT,
    FORM_MARKDOWN,
    FORM_CSV,
    FORM_JSON,
    FORM_HTML,
};

/* Whether the path, which may be NULL, ends as the name of one of the forms does. */
bool form_is_named_by(const char *path);

/* Reads the options "json" and "output". Failure is bad usage. */
bool form_choose(const struct arguments *arguments, enum form *form, struct error *err);

/* For the forms that need nothing but the document. Only standard output is ever coloured. */
void form_write(enum form form, const struct document *document, const struct arguments *arguments,
                FILE *file);

#endif
