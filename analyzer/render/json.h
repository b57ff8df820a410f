/* Writes one JSON document. Inside an object each value takes a key; elsewhere `key` is NULL.
 * Write errors stay in the FILE, for output_commit() to report. */
#ifndef CUTLINE_JSON_H
#define CUTLINE_JSON_H

#include "render/document.h"

struct json;

/* Opens the top-level object, and json_close() ends it. */
struct json *json_open(FILE *file);
void json_close(struct json *json);

void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_text(struct json *json, const char *key, const char *text); /* NULL is null */
void json_take_text(struct json *json, const char *key, char *text);  /* frees it */
void json_integer(struct json *json, const char *key, int64_t value);
void json_integer_if(struct json *json, const char *key, bool known, int64_t value); /* or null */
void json_real(struct json *json, const char *key, double value); /* NaN and infinity are null */
void json_bool(struct json *json, const char *key, bool value);

/* The text as a JSON string, for a writer that repeats it too often to escape it each time. The
 * caller frees the result. */
char *json_literal(const char *text);

void json_finding(struct json *json, const struct finding *finding);

/* Adds to the open object the document's "warnings", and each table under its key, as an array
 * of objects. */
void json_document(struct json *json, const struct document *document);

#endif
