#include "base/memory.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/temporary.h"

enum {
    OWN_MAPPING_BYTES = 1 << 20
};

/* Left alone, glibc raises both limits as large blocks are freed, and then keeps such blocks. */
void memory_configure(void)
{
    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * OWN_MAPPING_BYTES);
}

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
