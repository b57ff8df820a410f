/* A document as one CSV rectangle, so that any reader takes it. The columns are those of all its
 * tables together, and each row leaves empty the ones that are not its own. */
#include <string.h>

#include "render/document.h"
#include "render/terminal.h"
#include "rules/diagnosis.h"

typedef ARRAY(const char *) key_list;

static const struct column message_columns[] = {{"text", NULL, UNIT_TEXT}};

static const struct column finding_columns[] = {
    {"symptom", NULL, UNIT_TEXT},     {"cause", NULL, UNIT_TEXT},
    {"phase", NULL, UNIT_TEXT},       {"saving_ns", NULL, UNIT_NS},
    {"saving_low_ns", NULL, UNIT_NS}, {"saving_high_ns", NULL, UNIT_NS},
    {"stall_ns", NULL, UNIT_NS},      {"summary", NULL, UNIT_TEXT},
    {"place", NULL, UNIT_TEXT},       {"fix", NULL, UNIT_TEXT},
};

static void tabulate_finding(struct document *extra, const struct finding *finding)
{
    struct table *table =
        document_add_table(extra, "findings", NULL, finding_columns, COUNT_OF(finding_columns));
    table_text(table, finding->symptom);
    table_text(table, finding->cause);
    table_text(table, phase_name(finding->phase));
    table_integer_if(table, finding->priced, finding->saving.likely_ns);
    table_integer_if(table, finding->priced, finding->saving.low_ns);
    table_integer_if(table, finding->priced, finding->saving.high_ns);
    table_integer(table, finding->stall_ns);
    table_text(table, finding->summary);
    table_text(table, finding->place);
    table_text(table, finding->fix);
}

/* The block as a table, which `extra` owns if it had to be made; NULL for prose. */
static const struct table *table_for(const struct block *block, struct document *extra)
{
    if (block->kind == BLOCK_TABLE)
        return block->table->key ? block->table : NULL;
    if (block->kind == BLOCK_FINDING) {
        tabulate_finding(extra, block->finding);
    } else if (block->kind == BLOCK_VERDICT || block->kind == BLOCK_WARNING) {
        const char *key = block->kind == BLOCK_VERDICT ? "verdict" : "warnings";
        table_text(document_add_table(extra, key, NULL, message_columns, 1), block->text);
    } else {
        return NULL;
    }
    return array_last(&extra->blocks)->table;
}

/* Adds the key if it is new. */
static size_t key_index(key_list *keys, const char *key)
{
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->items[i], key) == 0)
            return i;
    array_push(keys, key);
    return keys->count - 1;
}

static void put_text(FILE *file, const char *text)
{
    char *safe = terminal_safe(text);
    bool quoted = strpbrk(safe, ",;\"");
    char first = safe[strspn(safe, " ")];
    if (quoted)
        fputc('"', file);
    /* A spreadsheet would run it as a formula. */
    if (first && strchr("=+-@", first))
        fputc('\'', file);
    for (const char *at = safe; *at; at++) {
        if (*at == '"')
            fputc('"', file);
        fputc_unlocked(*at, file);
    }
    if (quoted)
        fputc('"', file);
    free(safe);
}

static void put_cell(FILE *file, const struct cell *cell, enum unit unit)
{
    if (!cell->known)
        return;
    if (unit == UNIT_TEXT)
        put_text(file, cell->text);
    else if (unit_is_real(unit))
        fputs(document_real_text(cell->real).text, file);
    else
        fprintf(file, "%lld", (long long)cell->integer);
}

static void put_table(FILE *file, const struct table *table, key_list *keys)
{
    const struct column **columns = memory_zeroed(keys->count, sizeof *columns);
    for (size_t i = 0; i < table->column_count; i++)
        columns[key_index(keys, table->columns[i].key)] = &table->columns[i];
    for (size_t row = 0; row < table_row_count(table); row++) {
        fputs(table->key, file);
        for (size_t i = 0; i < keys->count; i++) {
            fputc_unlocked(',', file);
            if (columns[i])
                put_cell(file, table_cell(table, row, (size_t)(columns[i] - table->columns)),
                         columns[i]->unit);
        }
        fputc('\n', file);
    }
    free(columns);
}

void document_write_csv(const struct document *document, FILE *file)
{
    struct document extra = {0};
    ARRAY(const struct table *) tables = {0};
    key_list keys = {0};
    array_each (block, &document->blocks) {
        const struct table *table = table_for(block, &extra);
        if (!table)
            continue;
        array_push(&tables, table);
        for (size_t i = 0; i < table->column_count; i++)
            key_index(&keys, table->columns[i].key);
    }
    fputs("table", file);
    array_each (key, &keys)
        fprintf(file, ",%s", *key);
    fputc('\n', file);
    array_each (table, &tables)
        put_table(file, *table, &keys);
    array_free(&keys);
    array_free(&tables);
    document_free(&extra);
}
