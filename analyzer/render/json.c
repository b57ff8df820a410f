#include "render/json.h"

#include <assert.h>
#include <math.h>
#include <string.h>
#include <yajl/yajl_gen.h>

#include "render/terminal.h"
#include "rules/diagnosis.h"

/* yajl prints a token at a time, which is too fine for stdio, so its own buffer is drained. */
enum {
    DRAIN_BYTES = 1 << 16
};

struct json {
    yajl_gen generator;
    FILE *file;
};

static void drain(struct json *json, size_t above)
{
    const unsigned char *bytes;
    size_t length;
    yajl_gen_get_buf(json->generator, &bytes, &length);
    if (length > above) {
        fwrite(bytes, 1, length, json->file);
        yajl_gen_clear(json->generator);
    }
}

static void check(yajl_gen_status status)
{
    assert(status == yajl_gen_status_ok);
    (void)status;
}

static void put_string(struct json *json, const char *text)
{
    check(yajl_gen_string(json->generator, (const unsigned char *)text, strlen(text)));
}

/* The generator, ready for a value. */
static yajl_gen after_key(struct json *json, const char *key)
{
    if (key)
        put_string(json, key);
    return json->generator;
}

struct json *json_open(FILE *file)
{
    struct json *json = memory_zeroed(1, sizeof *json);
    *json = (struct json){yajl_gen_alloc(NULL), file};
    if (!json->generator)
        memory_exhausted();
    yajl_gen_config(json->generator, yajl_gen_beautify, 1);
    yajl_gen_config(json->generator, yajl_gen_indent_string, "  ");
    json_begin_object(json, NULL);
    return json;
}

void json_close(struct json *json)
{
    if (!json)
        return;
    json_end_object(json);
    drain(json, 0);
    yajl_gen_free(json->generator);
    free(json);
}

void json_begin_object(struct json *json, const char *key)
{
    check(yajl_gen_map_open(after_key(json, key)));
}

void json_end_object(struct json *json)
{
    check(yajl_gen_map_close(json->generator));
    drain(json, DRAIN_BYTES);
}

void json_begin_array(struct json *json, const char *key)
{
    check(yajl_gen_array_open(after_key(json, key)));
}

void json_end_array(struct json *json)
{
    check(yajl_gen_array_close(json->generator));
}

static void json_null(struct json *json, const char *key)
{
    check(yajl_gen_null(after_key(json, key)));
}

static void json_number(struct json *json, const char *key, const char *digits)
{
    check(yajl_gen_number(after_key(json, key), digits, strlen(digits)));
}

void json_text(struct json *json, const char *key, const char *text)
{
    if (!text) {
        json_null(json, key);
        return;
    }
    after_key(json, key);
    /* Names in a trace are valid UTF-8, but a path or an option may not be. */
    char *safe = mbstowcs(NULL, text, 0) == (size_t)-1 ? terminal_safe(text) : NULL;
    put_string(json, safe ? safe : text);
    free(safe);
}

char *json_literal(const char *text)
{
    struct json json = {yajl_gen_alloc(NULL), NULL};
    if (!json.generator)
        memory_exhausted();
    json_text(&json, NULL, text);
    const unsigned char *bytes;
    size_t length;
    yajl_gen_get_buf(json.generator, &bytes, &length);
    char *literal = text_format("%.*s", (int)length, bytes);
    yajl_gen_free(json.generator);
    return literal;
}

void json_take_text(struct json *json, const char *key, char *text)
{
    json_text(json, key, text);
    free(text);
}

void json_integer(struct json *json, const char *key, int64_t value)
{
    check(yajl_gen_integer(after_key(json, key), value));
}

void json_integer_if(struct json *json, const char *key, bool known, int64_t value)
{
    if (known)
        json_integer(json, key, value);
    else
        json_null(json, key);
}

void json_real(struct json *json, const char *key, double value)
{
    if (isfinite(value))
        json_number(json, key, document_real_text(value).text);
    else
        json_null(json, key);
}

void json_bool(struct json *json, const char *key, bool value)
{
    check(yajl_gen_bool(after_key(json, key), value));
}

void json_finding(struct json *json, const struct finding *finding)
{
    json_begin_object(json, NULL);
    json_text(json, "symptom", finding->symptom);
    json_text(json, "cause", finding->cause);
    json_text(json, "phase", phase_name(finding->phase));
    json_text(json, "title", finding->title);
    json_text(json, "summary", finding->summary);
    json_begin_array(json, "evidence");
    array_each (line, &finding->evidence)
        json_text(json, NULL, *line);
    json_end_array(json);
    json_text(json, "place", finding->place);
    json_text(json, "fix", finding->fix);
    json_text(json, "assumption", finding->assumption);
    json_integer_if(json, "saving_ns", finding->priced, finding->saving.likely_ns);
    json_integer_if(json, "saving_low_ns", finding->priced, finding->saving.low_ns);
    json_integer_if(json, "saving_high_ns", finding->priced, finding->saving.high_ns);
    json_integer(json, "stall_ns", finding->stall_ns);
    json_integer(json, "instances", (int64_t)finding->instances);
    json_text(json, "after", finding->after);
    json_begin_array(json, "alternatives");
    array_each (cause, &finding->alternatives)
        json_text(json, NULL, *cause);
    json_end_array(json);
    json_integer(json, "worst_start_ns", finding->worst.start_ns);
    json_integer(json, "worst_end_ns", finding->worst.end_ns);
    json_end_object(json);
}

static void put_cell(struct json *json, const struct column *column, const struct cell *cell)
{
    if (!cell->known)
        json_null(json, column->key);
    else if (column->unit == UNIT_TEXT)
        json_text(json, column->key, cell->text);
    else if (unit_is_real(column->unit))
        json_real(json, column->key, cell->real);
    else
        json_integer(json, column->key, cell->integer);
}

static void put_table(struct json *json, const struct table *table)
{
    json_begin_array(json, table->key);
    for (size_t row = 0; row < table_row_count(table); row++) {
        json_begin_object(json, NULL);
        for (size_t column = 0; column < table->column_count; column++)
            put_cell(json, &table->columns[column], table_cell(table, row, column));
        json_end_object(json);
    }
    json_end_array(json);
}

void json_document(struct json *json, const struct document *document)
{
    json_begin_array(json, "warnings");
    array_each (block, &document->blocks)
        if (block->kind == BLOCK_WARNING)
            json_text(json, NULL, block->text);
    json_end_array(json);
    array_each (block, &document->blocks)
        if (block->kind == BLOCK_TABLE && block->table->key)
            put_table(json, block->table);
}
