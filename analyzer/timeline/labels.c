#include "timeline/labels.h"

#include <ctype.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "base/text.h"

enum {
    /* The demangler recurses once per level of nesting, so a longer name could exhaust the stack.
     */
    MAX_MANGLED_LENGTH = 16384,
    /* A template argument this long is a functor or a configuration, not a plain type. */
    TELLING_WORD_LENGTH = 13,
};

char *label_lane(const struct catalog *catalog, uint32_t lane)
{
    const struct lane *self = &catalog->lanes.items[lane];
    bool other_process = false;
    bool other_context = false;
    array_each (other, &catalog->lanes) {
        if (other != self && other->gpu == self->gpu)
            *(other->process == self->process ? &other_context : &other_process) = true;
    }
    char *label = text_format("GPU %d", catalog->gpus.items[self->gpu].id);
    if (other_process) {
        char *process = label_process(catalog, self->process);
        text_append(&label, " %s", process);
        free(process);
    }
    if (other_context)
        text_append(&label, " context %u", self->context_id);
    return label;
}

char *label_stream(const struct catalog *catalog, uint32_t stream)
{
    const struct stream *self = &catalog->streams.items[stream];
    if (self->stream_id == NONE)
        return text_format("unified memory");
    return text_format("stream %u", self->stream_id);
}

char *label_thread(const struct catalog *catalog, uint32_t thread)
{
    return text_format("thread %lld", (long long)catalog->threads.items[thread].tid);
}

/* Several processes can carry one rank, as when a rank starts helpers. */
static bool rank_names_it(const struct catalog *catalog, const struct process *self)
{
    array_each (other, &catalog->processes)
        if (other != self && other->rank == self->rank && !other->unrecorded)
            return false;
    return true;
}

char *label_process(const struct catalog *catalog, uint32_t process)
{
    const struct process *self = &catalog->processes.items[process];
    if (self->rank < 0)
        return text_format("pid %lld", (long long)self->pid);
    if (rank_names_it(catalog, self))
        return text_format("rank %d", self->rank);
    return text_format("rank %d pid %lld", self->rank, (long long)self->pid);
}

char *label_site(const struct catalog *catalog, uint32_t site)
{
    const struct site *self = &catalog->sites.items[site];
    const char *path = catalog_text(catalog, self->file);
    const char *slash = strrchr(path, '/');
    const char *file = slash ? slash + 1 : path;
    unsigned long long offset = self->offset;
    if (self->function == NONE)
        return self->line ? text_format("%s:%u", file, self->line)
                          : text_format("%s+0x%llx", file, offset);
    char *label = label_kernel(catalog, self->function, true);
    if (self->line)
        text_append(&label, " (%s:%u)", file, self->line);
    else if (*file)
        text_append(&label, "+0x%llx (%s)", offset, file);
    return label;
}

/* The length of the nameless namespace that the text starts with, or 0. */
static size_t anonymous_length(const char *text)
{
    const char *spelling = *text == '(' ? "(anonymous namespace)::" : "<unnamed>::";
    return *text == *spelling && strncmp(text, spelling, strlen(spelling)) == 0 ? strlen(spelling)
                                                                                : 0;
}

/* Drops what lies in <> and (), and the words before the name. Text that is not a C++ signature
 * (no parameter list and no template arguments) is left alone, spaces and all. */
char *label_shortened(const char *signature)
{
    char *name = memory_zeroed(strlen(signature) + 1, 1);
    size_t length = 0;
    size_t depth = 0;
    bool bracketed = false;
    for (const char *at = signature; *at; at++) {
        size_t skipped = anonymous_length(at);
        if (skipped) {
            at += skipped - 1;
        } else if (*at == '<' || *at == '(') {
            depth++;
            bracketed = true;
        } else if (depth) {
            depth -= *at == '>' || *at == ')';
        } else if (*at != ' ') {
            name[length++] = *at;
        } else if (at > signature && at[-1] == ')') {
            break; /* qualifiers follow the parameters */
        } else {
            length = 0;
        }
    }
    name[length] = '\0';
    /* Free text may have brackets too, but leaves no identifier. */
    if (bracketed && (isalpha((unsigned char)*name) || *name == '_') && !strpbrk(name, "`$@\"'"))
        return name;
    free(name);
    return text_format("%s", signature);
}

char *label_kernel(const struct catalog *catalog, uint32_t name, bool shorten)
{
    const char *text = catalog_text(catalog, name);
    char *full = NULL;
    if (strncmp(text, "_Z", 2) == 0 && strnlen(text, MAX_MANGLED_LENGTH) < MAX_MANGLED_LENGTH)
        full = cplus_demangle_v3(text, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT);
    if (!full)
        full = text_format("%s", *text ? text : "(unnamed)");
    if (!shorten)
        return full;
    char *label = label_shortened(full);
    free(full);
    return label;
}

/* The template arguments that follow the name, without spaces and without any parameter lists
 * inside them; "" if there are none. */
static char *template_arguments(const char *signature)
{
    char *arguments = memory_zeroed(strlen(signature) + 1, 1);
    size_t length = 0;
    size_t angles = 0;
    size_t parentheses = 0;
    for (const char *at = signature; *at; at++) {
        size_t skipped = anonymous_length(at);
        if (skipped) {
            at += skipped - 1;
        } else if (*at == '(' && !angles) {
            break;
        } else if (*at == '(' || parentheses) {
            parentheses += (*at == '(') - (*at == ')');
        } else if (*at == ' ') {
            length = angles ? length : 0; /* those were the return type's */
        } else if (*at == '<' || angles) {
            angles += (*at == '<') - (*at == '>');
            arguments[length++] = *at;
        }
    }
    arguments[length] = '\0';
    return arguments;
}

char *label_variant(const char *signature)
{
    char *label = label_shortened(signature);
    char *arguments = template_arguments(strcmp(label, signature) != 0 ? signature : "");
    const char *longest = arguments;
    size_t longest_length = 0;
    for (const char *word = arguments; *word;) {
        size_t length = strcspn(word, "<>,:*&{}#");
        if (length > longest_length) {
            longest = word;
            longest_length = length;
        }
        word += length ? length : 1;
    }
    if (longest_length >= TELLING_WORD_LENGTH)
        text_append(&label, "<%.*s>", (int)longest_length, longest);
    else
        text_append(&label, "%s", arguments);
    free(arguments);
    return label;
}

const char *label_op_kind(enum op_kind kind)
{
    static const char *const labels[OP_KIND_COUNT] = {
        [OP_KERNEL] = "kernel",
        [OP_H2D] = "H2D copy",
        [OP_D2H] = "D2H copy",
        [OP_D2D] = "device copy",
        [OP_PEER] = "peer copy",
        [OP_H2H] = "host copy",
        [OP_MEMSET] = "memset",
        [OP_MIGRATE_H2D] = "H2D migration",
        [OP_MIGRATE_D2H] = "D2H migration",
        [OP_MIGRATE_PEER] = "peer migration",
    };
    return labels[kind];
}

char *label_op(const struct timeline *timeline, const struct op *op)
{
    if (op->kind == OP_KERNEL)
        return label_kernel(timeline->catalog, op->name, true);
    if (!op->bytes)
        return text_format("%s", label_op_kind(op->kind));
    return text_format("%s %s", text_bytes(op->bytes).text, label_op_kind(op->kind));
}
