/* The rate that pictures draw as the ceiling over some GPUs' copies. */
#ifndef CUTLINE_LIMIT_H
#define CUTLINE_LIMIT_H

#include "replay/links.h"

struct limit {
    double rate; /* 0 if unknown */
    size_t links;
    enum evidence evidence; /* the weakest among them */
};

/* What the links of the GPUs in `used` can carry together. A shared port counts once. */
struct limit limit_find(const struct links *links, const bool *used, size_t gpus,
                        enum direction direction);

/* Says where the figure comes from. The caller frees it. */
char *limit_text(const struct limit *limit);

#endif
