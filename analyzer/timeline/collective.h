/* Tells kernels that communicate from kernels that compute. */
#ifndef CUTLINE_COLLECTIVE_H
#define CUTLINE_COLLECTIVE_H

#include <stdbool.h>
#include <string.h>

/* The name may be mangled. RCCL keeps NCCL's names, apart from a few of its own. */
static inline bool kernel_is_collective(const char *name)
{
    return strstr(name, "nccl") || strstr(name, "rccl");
}

#endif
