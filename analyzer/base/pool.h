/* Holds many strings that are freed together, without the cost of an allocation for each. */
#ifndef CUTLINE_POOL_H
#define CUTLINE_POOL_H

#include "base/array.h"

/* A zeroed pool is empty. */
struct pool {
    ARRAY(char *) blocks;
    size_t size, used; /* of the last block */
};

/* Adds a NUL. The copy stays where it is until pool_free(). */
const char *pool_copy(struct pool *pool, const char *text, size_t length);

void pool_free(struct pool *pool);

#endif
