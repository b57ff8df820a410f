#include "base/pool.h"

enum {
    FIRST_BLOCK_BYTES = 4096
};

const char *pool_copy(struct pool *pool, const char *text, size_t length)
{
    if (length >= pool->size - pool->used) {
        pool->size = 2 * pool->size + FIRST_BLOCK_BYTES + length;
        pool->used = 0;
        array_push(&pool->blocks, memory_resize(NULL, pool->size, 1));
    }
    char *copy = *array_last(&pool->blocks) + pool->used;
    memcpy(copy, text, length);
    copy[length] = '\0';
    pool->used += length + 1;
    return copy;
}

void pool_free(struct pool *pool)
{
    array_each (block, &pool->blocks)
        free(*block);
    array_free(&pool->blocks);
    *pool = (struct pool){0};
}
