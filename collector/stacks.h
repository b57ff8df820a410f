/* The calling thread's stack, as an id. Symbols are looked up later, outside the program. */
#ifndef CUTLINE_COLLECTOR_STACKS_H
#define CUTLINE_COLLECTOR_STACKS_H

#include "schema/spool.h"

#define REMEMBERED_STACKS 32

struct known_stack {
    const void *top;
    uint32_t id;
    uint32_t depth;
    uintptr_t addresses[SPOOL_MAX_FRAMES];
    uint32_t slots[SPOOL_MAX_FRAMES]; /* where each return address lies, in words from `top` */
};

/* One thread's recent stacks. Starts zeroed. */
struct stack_memory {
    unsigned next;
    struct known_stack stacks[REMEMBERED_STACKS];
};

uint32_t stacks_capture(struct stack_memory *memory);

#endif
