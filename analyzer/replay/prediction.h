#ifndef CUTLINE_REPLAY_PREDICTION_H
#define CUTLINE_REPLAY_PREDICTION_H

#include <stdint.h>

/* A time, or a time saved, with its range. */
struct prediction {
    int64_t likely_ns, low_ns, high_ns;
};

#endif
