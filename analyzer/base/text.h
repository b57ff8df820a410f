/* Building strings, and writing quantities for people. */
#ifndef CUTLINE_TEXT_H
#define CUTLINE_TEXT_H

#include <stdarg.h>
#include <stdint.h>

#include "base/error.h"

/* A new string that the caller frees. */
char *text_format(const char *format, ...) PRINTF_LIKE(1, 2) __attribute__((returns_nonnull));
char *text_vformat(const char *format, va_list args) PRINTF_LIKE(1, 0)
    __attribute__((returns_nonnull));

/* Extends *text, which is NULL or from text_format(). */
void text_append(char **text, const char *format, ...) PRINTF_LIKE(2, 3);

/* A path as the user would have to type it, for a command that we suggest. The caller frees it. */
char *text_shell_path(const char *path);

/* Returned by value, so `printf("%s", text_duration(ns).text)` needs no buffer. The text lasts
 * until the end of that statement. */
struct quantity {
    char text[32];
};

struct quantity text_duration(int64_t ns);     /* "83.2 ms" */
struct quantity text_bytes(uint64_t bytes);    /* "16 MiB" */
struct quantity text_rate(double gb_per_s);    /* "9.14 GB/s"; bytes per nanosecond are GB/s */
struct quantity text_percent(double fraction); /* "4.5%" */

/* "" for a count of one, else "s". */
const char *text_plural(uint64_t count);

#endif
