#include "base/memory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/temporary.h"

void memory_exhausted(void)
{
    temporary_remove_all();
    fputs("cutline: out of memory; select a shorter window with --range, --from or --to\n", stderr);
    _exit(1);
}

void *memory_zeroed(size_t count, size_t size)
{
    void *block = calloc(count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_resize(void *block, size_t count, size_t size)
{
    block = reallocarray(block, count ? count : 1, size);
    if (!block)
        memory_exhausted();
    return block;
}

void *memory_copy(const void *block, size_t count, size_t size)
{
    void *copy = memory_resize(NULL, count, size);
    if (count)
        memcpy(copy, block, count * size);
    return copy;
}
