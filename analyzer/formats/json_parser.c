#include "formats/json_parser.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_parse.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* Where in the document the parser is. A key leads to one of these, or to an enum json_field. */
enum place {
    IGNORED = JSON_FIELD_COUNT,
    DOCUMENT,
    TOP,
    EVENTS,
    EVENT,
    ARGS,
    DEVICES,
    DEVICE,
    DISTRIBUTED,
    PLACE_END,
};

struct key {
    const char *text; /* NULL ends a list */
    uint8_t length, leads_to;
};

#define KEY(text, leads_to)                                                                        \
    {                                                                                              \
        text, sizeof(text) - 1, leads_to                                                           \
    }

static const struct key *const keys[PLACE_END] = {
    [TOP] = (const struct key[]){KEY("traceEvents", EVENTS),
                                 KEY("deviceProperties", DEVICES),
                                 KEY("distributedInfo", DISTRIBUTED),
                                 KEY("baseTimeNanoseconds", JSON_BASE_TIME),
                                 KEY("host_name", JSON_HOST),
                                 KEY("WARNING", JSON_WARNING),
                                 {0}},
    [EVENT] = (const struct key[]){KEY("ph", JSON_PHASE),
                                   KEY("cat", JSON_CATEGORY),
                                   KEY("name", JSON_NAME),
                                   KEY("pid", JSON_PID),
                                   KEY("tid", JSON_TID),
                                   KEY("ts", JSON_TIME),
                                   KEY("dur", JSON_DURATION),
                                   KEY("args", ARGS),
                                   {0}},
    [ARGS] = (const struct key[]){KEY("correlation", JSON_CORRELATION),
                                  KEY("device", JSON_DEVICE),
                                  KEY("context", JSON_CONTEXT),
                                  KEY("stream", JSON_STREAM),
                                  KEY("bytes", JSON_BYTES),
                                  KEY("grid", JSON_GRID),
                                  KEY("block", JSON_BLOCK),
                                  KEY("registers per thread", JSON_REGISTERS),
                                  KEY("shared memory", JSON_SHARED_BYTES),
                                  KEY("name", JSON_LABEL),
                                  KEY("inDevice", JSON_DEVICE),
                                  KEY("inContext", JSON_CONTEXT),
                                  KEY("fromDevice", JSON_FROM_DEVICE),
                                  KEY("toDevice", JSON_TO_DEVICE),
                                  KEY("wait_on_stream", JSON_AWAITED_STREAM),
                                  KEY("wait_on_cuda_event_record_corr_id", JSON_AWAITED_RECORD),
                                  {0}},
    [DEVICE] = (const struct key[]){KEY("id", JSON_DEVICE),
                                    KEY("name", JSON_NAME),
                                    KEY("totalGlobalMem", JSON_BYTES),
                                    KEY("numSms", JSON_SM_COUNT),
                                    KEY("computeMajor", JSON_COMPUTE_MAJOR),
                                    KEY("maxThreadsPerMultiprocessor", JSON_THREADS_PER_SM),
                                    {0}},
    [DISTRIBUTED] = (const struct key[]){KEY("rank", JSON_RANK), {0}},
};

/* Kineto does not escape names, so a quote or a backslash in one breaks the JSON. After an error
 * the parser is thrown away, and a new one starts where the text makes sense again. The same goes
 * for inf and nan, which it prints as C does, and Python as Infinity and NaN. */
enum recovery {
    PARSING,
    IN_WORD,  /* such a number among an event's arguments; the event goes on after it */
    SKIPPING, /* to the next "},{" or key of the top level */
    AFTER_BRACE,
    AFTER_COMMA,
};

struct json_parser {
    const struct json_handlers *handlers;
    struct json_outcome outcome;
    yajl_handle yajl;
    uint8_t places[MAX_JSON_DEPTH + 1];
    size_t depth;
    uint8_t next;   /* where the next value goes */
    size_t element; /* its index, in a list of numbers */
    struct json_object top, inner, *object;
    bool events_ended, is_too_deep, made_progress;
    size_t stalled_bytes; /* fed since the last value ended */
    enum recovery recovery;
    char recent[24]; /* the last bytes skipped */
};

static void clear(struct json_object *object)
{
    for (size_t i = 0; i < JSON_TEXT_COUNT; i++)
        object->texts[i].count = 0;
    for (size_t i = 0; i < JSON_FIELD_COUNT; i++)
        object->numbers[i] = NO_NUMBER;
}

static void free_texts(struct json_object *object)
{
    for (size_t i = 0; i < JSON_TEXT_COUNT; i++)
        array_free(&object->texts[i]);
}

/* Exponents and very long numbers. A long double holds any int64_t exactly. */
static int64_t parse_rare_number(const char *text, size_t length, int decimals)
{
    char copy[64] = "", *end;
    memcpy(copy, text, length < sizeof copy ? length : 0);
    long double value = roundl(strtold(copy, &end) * (decimals ? 1000 : 1));
    if (*end || end == copy)
        return decimals ? INT64_MAX : (int64_t)(XXH3_64bits(text, length) >> 33);
    return fabsl(value) < 9e18L ? (int64_t)value : INT64_MAX;
}

/* Times 10 to the power of `decimals`, digit by digit: a double would lose nanoseconds. */
static int64_t parse_number(const char *text, size_t length, int decimals)
{
    const char *at = text, *end = text + length;
    uint64_t value = 0;
    for (; at < end && *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (*at - '0');
    if (at == text || at - text + decimals > 19)
        return parse_rare_number(text, length, decimals);
    at += at < end && *at == '.';
    for (int i = 0; i < decimals; i++)
        value = value * 10 + (at < end && *at >= '0' && *at <= '9' ? *at++ - '0' : 0);
    return at == end && value <= INT64_MAX ? (int64_t)value
                                           : parse_rare_number(text, length, decimals);
}

static int on_value(void *context, const char *text, size_t length)
{
    struct json_parser *parser = context;
    enum json_field field = parser->next;
    parser->made_progress = true;
    if (field < JSON_TEXT_COUNT) {
        /* A list's strings are joined. */
        size_t at = parser->element++ && parser->object->texts[field].count
                        ? parser->object->texts[field].count - 1
                        : 0;
        length = at + length > MAX_NAME_BYTES ? MAX_NAME_BYTES - at : length;
        char *copy = array_reserve(&parser->object->texts[field], at + length + 1);
        memcpy(copy + at, text, length);
        copy[at + length] = '\0';
        parser->object->texts[field].count = at + length + 1;
    } else if (field < JSON_FIELD_COUNT &&
               parser->element < (field == JSON_GRID || field == JSON_BLOCK ? 3U : 1U)) {
        parser->object->numbers[field + parser->element++] =
            parse_number(text, length, field <= JSON_DURATION ? 3 : 0);
    }
    return true;
}

static int on_string(void *context, const unsigned char *text, size_t length)
{
    return on_value(context, (const char *)text, length);
}

static int on_key(void *context, const unsigned char *text, size_t length)
{
    struct json_parser *parser = context;
    const struct key *key = keys[parser->places[parser->depth]];
    while (key && key->text &&
           (key->length != length || key->text[0] != (char)text[0] ||
            memcmp(key->text, text, length) != 0))
        key++;
    parser->next = key && key->text ? key->leads_to : IGNORED;
    parser->element = 0;
    return true;
}

static int enter(struct json_parser *parser, int place, int next)
{
    parser->is_too_deep = parser->depth == MAX_JSON_DEPTH;
    if (!parser->is_too_deep)
        parser->places[++parser->depth] = place;
    parser->next = next;
    parser->made_progress = true;
    return !parser->is_too_deep;
}

static int on_object(void *context)
{
    struct json_parser *parser = context;
    int next = parser->next;
    if (next == EVENT || next == DEVICE) {
        parser->object = &parser->inner;
        if (parser->recovery != IN_WORD)
            clear(parser->object);
    }
    return enter(parser, next == DOCUMENT ? TOP : keys[next] ? next : IGNORED, IGNORED);
}

static int on_list(void *context)
{
    struct json_parser *parser = context;
    int next = parser->next;
    if (next == EVENTS || next == DOCUMENT) {
        parser->outcome.has_events = true;
        parser->events_ended = false;
        return enter(parser, EVENTS, EVENT);
    }
    if (next == DEVICES)
        return enter(parser, DEVICES, DEVICE);
    return enter(parser, IGNORED, next < JSON_FIELD_COUNT ? next : IGNORED);
}

static int on_end(void *context)
{
    struct json_parser *parser = context;
    const struct json_handlers *handlers = parser->handlers;
    int left = parser->places[parser->depth--], now = parser->places[parser->depth];
    if (left == EVENT || left == DEVICE) {
        (left == EVENT ? handlers->event : handlers->device)(handlers->context, &parser->inner);
        parser->object = &parser->top;
    }
    parser->events_ended |= left == EVENTS;
    parser->next = now == EVENTS ? EVENT : now == DEVICES ? DEVICE : IGNORED;
    return true;
}

static void *allocate(void *context, size_t size)
{
    (void)context;
    return memory_resize(NULL, size, 1);
}

static void *reallocate(void *context, void *block, size_t size)
{
    (void)context;
    return memory_resize(block, size, 1);
}

static void release(void *context, void *block)
{
    (void)context;
    free(block);
}

/* Starts a new parser, and brings it to where the text resumes. */
static void restart(struct json_parser *parser, const char *prefix)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_value,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_end,
                                             .yajl_start_array = on_list,
                                             .yajl_end_array = on_end};
    if (parser->yajl)
        yajl_free(parser->yajl);
    parser->yajl =
        yajl_alloc(&callbacks, &(yajl_alloc_funcs){allocate, reallocate, release, NULL}, parser);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1); /* the catalog repairs names */
    parser->depth = 0;
    parser->places[0] = parser->next = DOCUMENT;
    parser->object = &parser->top;
    yajl_parse(parser->yajl, (const unsigned char *)prefix, strlen(prefix));
    parser->recovery = PARSING;
}

static void seek_top_key(struct json_parser *parser, char byte)
{
    static const char *const resumptions[] = {"{\"traceEvents\"", "{\"baseTimeNanoseconds\"",
                                              "{\"distributedInfo\"", "{\"deviceProperties\""};
    char *end = parser->recent + sizeof parser->recent;
    memmove(parser->recent, parser->recent + 1, sizeof parser->recent - 1);
    end[-1] = byte;
    for (size_t i = 0; byte == '"' && i < COUNT_OF(resumptions); i++) {
        size_t length = strlen(resumptions[i]) - 1;
        if (memcmp(end - length, resumptions[i] + 1, length) == 0)
            restart(parser, resumptions[i]);
    }
}

/* A "}]" may end the events or only a list inside one, so the search for another goes on. */
static void skip_byte(struct json_parser *parser, char byte)
{
    enum recovery now = parser->recovery;
    parser->made_progress = true;
    if (now == AFTER_COMMA && byte == '{' && parser->outcome.has_events) {
        restart(parser, "{\"traceEvents\":[{");
        return;
    }
    parser->events_ended |= now != SKIPPING && byte == ']' && parser->outcome.has_events;
    if (byte == '}')
        parser->recovery = AFTER_BRACE;
    else if (byte == ',' && now != SKIPPING)
        parser->recovery = AFTER_COMMA;
    else if (!isspace((unsigned char)byte))
        parser->recovery = SKIPPING;
    seek_top_key(parser, byte);
}

/* Returns how many bytes it took, which is at least one. */
static size_t parse_some(struct json_parser *parser, const char *text, size_t length)
{
    if (parser->recovery == IN_WORD) {
        if (isalpha((unsigned char)*text))
            return 1;
        restart(parser, "{\"traceEvents\":[{\"args\":{\"\":null");
    }
    if (parser->recovery != PARSING) {
        skip_byte(parser, *text);
        return 1;
    }
    if (yajl_parse(parser->yajl, (const unsigned char *)text, length) == yajl_status_ok)
        return length;
    size_t used = yajl_get_bytes_consumed(parser->yajl);
    used = used < 1 ? 1 : used < length ? used : length;
    char byte = text[used - 1];
    if (parser->places[parser->depth] == ARGS && byte && strchr("-iInNa", byte)) {
        parser->recovery = IN_WORD;
        return used;
    }
    bool in_events = parser->outcome.has_events && !parser->events_ended;
    bool between_events = parser->places[parser->depth] == EVENTS;
    /* The byte at fault may be where to resume, as after a missing or a trailing comma. */
    parser->outcome.damaged_events += in_events && !(between_events && strchr("{],", byte));
    parser->recovery = between_events ? AFTER_COMMA : SKIPPING;
    skip_byte(parser, byte);
    return used;
}

struct json_parser *json_parser_new(const struct json_handlers *handlers)
{
    struct json_parser *parser = memory_zeroed(1, sizeof *parser);
    parser->handlers = handlers;
    clear(&parser->top);
    restart(parser, "");
    return parser;
}

void json_parser_free(struct json_parser *parser)
{
    if (!parser)
        return;
    yajl_free(parser->yajl);
    free_texts(&parser->top);
    free_texts(&parser->inner);
    free(parser);
}

bool json_parser_feed(struct json_parser *parser, const char *text, size_t length,
                      struct error *err)
{
    parser->made_progress = false;
    for (size_t at = 0; at < length && !parser->is_too_deep;)
        at += parse_some(parser, text + at, length - at);
    if (parser->is_too_deep)
        return error_set(err, "its JSON is nested deeper than %d levels, which is the limit",
                         MAX_JSON_DEPTH);
    parser->stalled_bytes = parser->made_progress ? 0 : parser->stalled_bytes + length;
    return parser->stalled_bytes < MAX_VALUE_BYTES || refuse_large_value(err);
}

bool json_parser_is_between_events(const struct json_parser *parser)
{
    return parser->recovery == PARSING && parser->places[parser->depth] == EVENTS;
}

/* As a bare list, so that whatever follows the list's end is an error. */
bool json_parser_try_events(struct json_parser *parser, const char *text, size_t length)
{
    restart(parser, "[");
    return yajl_parse(parser->yajl, (const unsigned char *)text, length) == yajl_status_ok &&
           json_parser_is_between_events(parser);
}

struct json_outcome json_parser_finish(struct json_parser *parser)
{
    parser->handlers->top(parser->handlers->context, &parser->top);
    parser->outcome.is_cut_off = !parser->events_ended;
    return parser->outcome;
}
