#include "render/terminal.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "base/memory.h"

struct glyph {
    size_t bytes;
    int columns; /* negative if it must not reach a terminal */
};

static bool changes_direction(wchar_t code)
{
    return (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

static struct glyph next_glyph(const char *text)
{
    if (*text >= ' ' && *text <= '~')
        return (struct glyph){1, 1};
    wchar_t code;
    size_t available = strnlen(text, 4);
    size_t bytes = mbrtowc(&code, text, available, &(mbstate_t){0});
    if (bytes > available)
        return (struct glyph){1, -1};
    return (struct glyph){bytes, changes_direction(code) ? -1 : wcwidth(code)};
}

char *terminal_safe(const char *text)
{
    char *safe = memory_zeroed(strlen(text) + 1, sizeof "\\xff" - 1);
    char *end = safe;
    while (*text) {
        struct glyph glyph = next_glyph(text);
        for (size_t i = 0; i < glyph.bytes; i++, text++) {
            if (glyph.columns >= 0)
                *end++ = *text;
            else if (*text == '\n' || *text == '\t')
                end = stpcpy(end, *text == '\n' ? "\\n" : "\\t");
            else
                end += sprintf(end, "\\x%02x", (unsigned char)*text);
        }
    }
    return safe;
}

/* Takes as many glyphs as fit in `limit` columns. */
static size_t take(const char *text, size_t limit, size_t *columns)
{
    size_t bytes = 0;
    for (*columns = 0; text[bytes];) {
        struct glyph glyph = next_glyph(text + bytes);
        size_t width = glyph.columns < 0 ? 1 : (size_t)glyph.columns;
        if (*columns + width > limit)
            break;
        *columns += width;
        bytes += glyph.bytes;
    }
    return bytes;
}

void terminal_tell(const char *text)
{
    char *safe = terminal_safe(text);
    fprintf(stderr, "cutline: %s\n", safe);
    free(safe);
}

size_t terminal_width(const char *text)
{
    size_t columns;
    take(text, SIZE_MAX, &columns);
    return columns;
}

size_t terminal_fit(const char *text, size_t columns)
{
    size_t used;
    return take(text, columns, &used);
}
