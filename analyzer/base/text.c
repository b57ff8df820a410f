#include "base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *text_vformat(const char *format, va_list args)
{
    char *text;
    if (vasprintf(&text, format, args) < 0)
        memory_exhausted();
    return text;
}

char *text_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = text_vformat(format, args);
    va_end(args);
    return text;
}

void text_append(char **text, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *tail = text_vformat(format, args);
    va_end(args);
    char *joined = text_format("%s%s", *text ? *text : "", tail);
    free(tail);
    free(*text);
    *text = joined;
}

/* Three significant digits, or none after the point where the value is whole and may be exact. */
static struct quantity with_unit(double value, const char *unit, bool may_be_exact)
{
    double size = fabs(value);
    int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    if (may_be_exact && value == floor(value))
        decimals = 0;
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.*f %s", decimals, value, unit);
    return out;
}

struct quantity text_duration(int64_t ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double value = (double)ns;
    size_t unit = 0;
    for (; fabs(value) >= 999.5 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    return with_unit(value, units[unit], unit == 0);
}

struct quantity text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 1024 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1024;
    return with_unit(value, units[unit], true);
}

struct quantity text_rate(double gb_per_s)
{
    if (gb_per_s > 0 && gb_per_s < 0.1)
        return with_unit(gb_per_s * 1000, "MB/s", false);
    return with_unit(gb_per_s, "GB/s", false);
}

struct quantity text_percent(double fraction)
{
    double percent = fraction * 100;
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.*f%%", percent != 0 && fabs(percent) < 9.95, percent);
    return out;
}

const char *text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

char *text_shell_path(const char *path)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789_-+.,:/@%=";
    const char *prefix = *path == '-' ? "./" : "";
    if (!path[strspn(path, plain)])
        return text_format("%s%s", prefix, path);
    char *word = text_format("'%s", prefix);
    for (; *path; path++)
        text_append(&word, *path == '\'' ? "%c\\''" : "%c", *path);
    text_append(&word, "'");
    return word;
}
