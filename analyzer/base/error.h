/* The one error shape: a fallible function returns bool and fills a struct error on failure. */
#ifndef CUTLINE_ERROR_H
#define CUTLINE_ERROR_H

#include <stdbool.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

struct error {
    char message[2048]; /* one line: file, cause, remedy */
};

void error_format(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);
void error_prepend(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Both evaluate to false, for `return error_set(...)`; as macros, static analysis sees that too. */
#define error_set(...) (error_format(__VA_ARGS__), error_failure())
/* Puts "<context>: " in front of the message. */
#define error_context(...) (error_prepend(__VA_ARGS__), error_failure())

static inline bool error_failure(void)
{
    return false;
}

#endif
