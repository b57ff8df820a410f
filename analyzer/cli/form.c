#include "cli/form.h"

#include "base/output.h"
#include "cli/overwrite.h"

static const char *const extensions[] = {
    [FORM_TEXT] = ".txt",  [FORM_MARKDOWN] = ".md", [FORM_CSV] = ".csv",
    [FORM_JSON] = ".json", [FORM_HTML] = ".html",
};

bool form_is_named_by(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        if (output_has_extension(path, extensions[i]))
            return true;
    return false;
}

bool form_choose(const struct arguments *arguments, enum form *form, struct error *err)
{
    const char *path = arguments_value(arguments, "output");
    bool json = arguments_value(arguments, "json");
    *form = json ? FORM_JSON : FORM_TEXT;
    for (size_t i = 0; i < COUNT_OF(extensions); i++) {
        if (!output_has_extension(path, extensions[i]))
            continue;
        *form = (enum form)i;
        if (json && *form != FORM_JSON)
            return error_set(err, "%s: --json writes JSON; give -o a name ending in .json", path);
        return overwrite_spares_traces(arguments, path, err);
    }
    if (output_is_stream(path)) /* its name says nothing of the form */
        return true;
    char *known = NULL;
    for (size_t i = 0; i < COUNT_OF(extensions); i++)
        text_append(&known, " %s", extensions[i]);
    error_format(err, "%s: -o takes a name that ends in one of%s", path, known);
    free(known);
    return false;
}

void form_write(enum form form, const struct document *document, const struct arguments *arguments,
                FILE *file)
{
    if (form == FORM_MARKDOWN)
        document_write_markdown(document, file);
    else if (form == FORM_CSV)
        document_write_csv(document, file);
    else
        document_write_text(document, arguments->color && file == stdout, file);
}
