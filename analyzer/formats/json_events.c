/* Parses on several threads. The text is cut where it looks as if one event ends and the next
 * begins, and each thread parses a piece on that guess. One parser follows the document itself: if
 * it agrees with the guess, the piece's events are passed on, and if not it parses the piece. */
#include "formats/json_events.h"

#include <ctype.h>
#include <string.h>

#include "base/parallel.h"
#include "formats/json_parser.h"

enum {
    PIECE_BYTES = 1 << 18
};

typedef ARRAY(char) bytes;

struct kept_event {
    int64_t numbers[JSON_FIELD_COUNT];
    uint32_t text_sizes[JSON_TEXT_COUNT];
};

struct piece {
    _Alignas(128) bytes text; /* aligned so that threads share no cache line */
    bool is_guessed;          /* both its ends look like boundaries between events */
    bool is_sound;
    struct json_handlers handlers;
    struct json_parser *parser;
    ARRAY(struct kept_event) events;
    bytes event_texts; /* one after another */
};

struct reading {
    struct piece pieces[MAX_WORKERS];
    struct source *source;
    const struct json_handlers *handlers;
    struct json_parser *parser;
    bytes rest; /* what followed the last cut */
    bool cut_at_boundary, at_end, failed;
    size_t pending, unread_mark; /* pieces not yet collected; bytes of a byte order mark */
    struct error *err;
};

static void append(bytes *to, const char *text, size_t length)
{
    array_reserve(to, to->count + length);
    if (length)
        memcpy(to->items + to->count, text, length);
    to->count += length;
}

static void keep_event(void *context, const struct json_object *event)
{
    struct piece *piece = context;
    array_reserve(&piece->events, piece->events.count + 1);
    struct kept_event *kept = &piece->events.items[piece->events.count++];
    memcpy(kept->numbers, event->numbers, sizeof kept->numbers);
    for (size_t i = 0; i < JSON_TEXT_COUNT; i++) {
        kept->text_sizes[i] = event->texts[i].count;
        append(&piece->event_texts, event->texts[i].items, event->texts[i].count);
    }
}

static void pass_on_events(const struct piece *piece, const struct json_handlers *handlers)
{
    char *text = piece->event_texts.items;
    struct json_object event;
    array_each (kept, &piece->events) {
        memcpy(event.numbers, kept->numbers, sizeof event.numbers);
        for (size_t i = 0; i < JSON_TEXT_COUNT; text += kept->text_sizes[i++]) {
            event.texts[i].items = text;
            event.texts[i].count = kept->text_sizes[i];
        }
        handlers->event(handlers->context, &event);
    }
}

/* Where the last '{' that follows "}," is, or 0. */
static size_t last_boundary(const char *text, size_t length)
{
    size_t brace = 0;
    const char *expected = "";
    for (size_t at = length; at-- > 0;) {
        if (text[at] == '{') {
            brace = at;
            expected = ",}";
        } else if (*expected && text[at] == *expected) {
            if (!*++expected)
                return brace;
        } else if (!isspace((unsigned char)text[at])) {
            expected = "";
        }
    }
    return 0;
}

static bool read_piece(struct reading *reading, struct piece *piece)
{
    bytes *text = &piece->text;
    size_t count;
    append(text, reading->rest.items, reading->rest.count);
    array_reserve(text, text->count + PIECE_BYTES);
    if (!source_read(reading->source, text->items + text->count, PIECE_BYTES, &count, reading->err))
        return false;
    memset(text->items, ' ', reading->unread_mark);
    text->count += count;
    size_t cut = count ? last_boundary(text->items, text->count) : 0;
    piece->is_guessed = reading->cut_at_boundary && cut;
    reading->unread_mark = reading->rest.count = 0;
    if (cut) {
        append(&reading->rest, text->items + cut, text->count - cut);
        text->count = cut;
    }
    reading->cut_at_boundary = cut;
    reading->at_end = count == 0;
    reading->pending += text->count > 0;
    return true;
}

static void parse_piece(void *context, size_t worker, size_t index)
{
    (void)index;
    struct reading *reading = context;
    struct piece *piece = &reading->pieces[worker];
    piece->is_sound = false;
    if (piece->text.count == 0 || !piece->is_guessed || reading->source->threads < 2)
        return;
    if (!piece->parser) {
        piece->handlers = (struct json_handlers){.context = piece, .event = keep_event};
        piece->parser = json_parser_new(&piece->handlers);
    }
    piece->events.count = piece->event_texts.count = 0;
    piece->is_sound = json_parser_try_events(piece->parser, piece->text.items, piece->text.count);
}

/* Takes in the worker's piece, and gives it the next. False when none is left. */
static bool exchange_piece(void *context, size_t worker, size_t index)
{
    (void)index;
    struct reading *reading = context;
    struct piece *piece = &reading->pieces[worker];
    if (piece->is_sound && json_parser_is_between_events(reading->parser))
        pass_on_events(piece, reading->handlers);
    else if (piece->text.count)
        reading->failed =
            !json_parser_feed(reading->parser, piece->text.items, piece->text.count, reading->err);
    reading->pending -= piece->text.count > 0;
    piece->text.count = 0;
    if (!reading->failed && !reading->at_end)
        reading->failed = !read_piece(reading, piece);
    return !reading->failed && (!reading->at_end || reading->pending);
}

static size_t byte_order_mark_size(const struct source *source)
{
    return strncmp(source->head, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

bool json_events_recognize(const struct source *source)
{
    const char *text = source->head + byte_order_mark_size(source);
    text += strspn(text, " \t\r\n");
    const char *second = *text ? text + 1 + strspn(text + 1, " \t\r\n") : text;
    return (*text == '{' && *second == '"') || (*text == '[' && *second == '{');
}

bool json_events_read(struct source *source, const struct json_handlers *handlers,
                      struct json_outcome *outcome, struct error *err)
{
    struct reading reading = {.source = source,
                              .handlers = handlers,
                              .parser = json_parser_new(handlers),
                              .unread_mark = byte_order_mark_size(source),
                              .err = err};
    parallel_in_order(SIZE_MAX, source->threads, &reading, parse_piece, exchange_piece);
    *outcome = json_parser_finish(reading.parser);
    json_parser_free(reading.parser);
    array_free(&reading.rest);
    for (struct piece *piece = reading.pieces; piece < reading.pieces + MAX_WORKERS; piece++) {
        json_parser_free(piece->parser);
        array_free(&piece->text);
        array_free(&piece->events);
        array_free(&piece->event_texts);
    }
    return !reading.failed;
}
