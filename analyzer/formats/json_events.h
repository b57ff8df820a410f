/* Streams a trace in Chrome's JSON format, as Kineto writes it, and picks out the fields that
 * matter. It carries on past a damaged event, and keeps what precedes a cut. */
#ifndef CUTLINE_JSON_EVENTS_H
#define CUTLINE_JSON_EVENTS_H

#include "formats/reader.h"

#define NO_NUMBER INT64_MIN

enum json_field {
    /* Text: */
    JSON_PHASE,
    JSON_CATEGORY,
    JSON_NAME,
    JSON_LABEL, /* args.name */
    JSON_HOST,
    JSON_WARNING,
    JSON_TEXT_COUNT,
    /* Microseconds in the file, nanoseconds here: */
    JSON_TIME = JSON_TEXT_COUNT,
    JSON_DURATION,
    /* Integers. A word in place of one becomes its hash. */
    JSON_PID,
    JSON_TID,
    JSON_CORRELATION,
    JSON_DEVICE,
    JSON_CONTEXT,
    JSON_STREAM,
    JSON_BYTES,
    JSON_FROM_DEVICE,
    JSON_TO_DEVICE,
    JSON_AWAITED_STREAM,
    JSON_AWAITED_RECORD,
    JSON_REGISTERS,
    JSON_SHARED_BYTES,
    JSON_GRID,
    JSON_BLOCK = JSON_GRID + 3,
    JSON_SM_COUNT = JSON_BLOCK + 3,
    JSON_COMPUTE_MAJOR,
    JSON_THREADS_PER_SM,
    JSON_BASE_TIME,
    JSON_RANK,
    JSON_FIELD_COUNT,
};

/* An event, an entry of deviceProperties, or the top level. */
struct json_object {
    ARRAY(char) texts[JSON_TEXT_COUNT];
    int64_t numbers[JSON_FIELD_COUNT]; /* NO_NUMBER where absent */
};

/* "" if absent. */
static inline const char *json_text(const struct json_object *object, enum json_field field)
{
    return object->texts[field].count ? object->texts[field].items : "";
}

struct json_outcome {
    bool has_events; /* it has a list of events, if only an empty one */
    bool is_cut_off;
    uint64_t damaged_events;
};

struct json_handlers {
    void *context;
    void (*event)(void *context, const struct json_object *event);
    void (*device)(void *context, const struct json_object *device);
    void (*top)(void *context, const struct json_object *top); /* called last */
};

/* Whether the source starts like JSON. */
bool json_events_recognize(const struct source *source);

bool json_events_read(struct source *source, const struct json_handlers *handlers,
                      struct json_outcome *outcome, struct error *err);

#endif
