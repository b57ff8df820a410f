/* The parser under json_events.h, which is fed its text piece by piece. */
#ifndef CUTLINE_JSON_PARSER_H
#define CUTLINE_JSON_PARSER_H

#include "formats/json_events.h"

struct json_parser;

/* Borrows the handlers. */
struct json_parser *json_parser_new(const struct json_handlers *handlers);

/* Accepts NULL. */
void json_parser_free(struct json_parser *parser);

/* Fails only on text past the limits. */
bool json_parser_feed(struct json_parser *parser, const char *text, size_t length,
                      struct error *err);

/* Whether it is in the list of events, but not in an event. */
bool json_parser_is_between_events(const struct json_parser *parser);

/* Starts afresh on a piece from the middle of that list. True if it was sound events only. */
bool json_parser_try_events(struct json_parser *parser, const char *text, size_t length);

/* Hands over the top level. */
struct json_outcome json_parser_finish(struct json_parser *parser);

#endif
