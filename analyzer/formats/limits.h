/* Input past these is refused. MAX_RECORDS and MAX_NAME_BYTES belong to the timeline. */
#ifndef CUTLINE_LIMITS_H
#define CUTLINE_LIMITS_H

#include "base/text.h"

#define MAX_UNPACKED_BYTES (INT64_C(256) << 30)
/* Real traces shrink 5 to 30 times under gzip, and a run of one byte about 1000 times. */
#define MAX_PACKING_RATIO 500

/* Of one string or blob. */
#define MAX_VALUE_BYTES (16 << 20)
#define MAX_JSON_DEPTH 200

/* Returns false. */
static inline bool refuse_large_value(struct error *err)
{
    return error_set(err, "it holds a value larger than %s, which is the limit",
                     text_bytes(MAX_VALUE_BYTES).text);
}

#endif
