/* Allocation that does not fail: out of memory, cutline removes its temporary files and exits. */
#ifndef CUTLINE_MEMORY_H
#define CUTLINE_MEMORY_H

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Results are never NULL, even for a count of 0, and are released with free(). */
void *memory_zeroed(size_t count, size_t size) __attribute__((returns_nonnull, malloc));
void *memory_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_copy(const void *block, size_t count, size_t size) __attribute__((returns_nonnull));

/* Makes freed memory go back to the system. For main() to call first. */
void memory_configure(void);

/* For allocations that a library failed to make. */
_Noreturn void memory_exhausted(void);

#endif
