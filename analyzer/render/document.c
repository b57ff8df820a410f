#include "render/document.h"

#include <math.h>
#include <string.h>

#include "rules/diagnosis.h"

void document_add(struct document *document, enum block_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    array_push(&document->blocks, (struct block){.kind = kind, .text = text_vformat(format, args)});
    va_end(args);
}

void document_add_finding(struct document *document, const struct finding *finding)
{
    array_push(&document->blocks, (struct block){.kind = BLOCK_FINDING, .finding = finding});
}

struct table *document_add_table(struct document *document, const char *key, const char *title,
                                 const struct column *columns, size_t column_count)
{
    struct table *table = memory_zeroed(1, sizeof *table);
    *table = (struct table){
        .key = key, .title = title, .columns = columns, .column_count = column_count};
    array_push(&document->blocks, (struct block){.kind = BLOCK_TABLE, .table = table});
    return table;
}

static void table_free(struct table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->cells.count; i++)
        if (table->columns[i % table->column_count].unit == UNIT_TEXT)
            free(table->cells.items[i].text);
    array_free(&table->cells);
    free(table->storage);
    free(table);
}

void document_free(struct document *document)
{
    array_each (block, &document->blocks) {
        free(block->text);
        table_free(block->table);
    }
    array_free(&document->blocks);
}

void table_text(struct table *table, const char *text)
{
    table_take_text(table, text ? memory_copy(text, strlen(text) + 1, 1) : NULL);
}

void table_take_text(struct table *table, char *text)
{
    array_push(&table->cells, (struct cell){.known = text != NULL, .text = text});
}

void table_integer(struct table *table, int64_t value)
{
    table_integer_if(table, true, value);
}

void table_integer_if(struct table *table, bool known, int64_t value)
{
    array_push(&table->cells, (struct cell){.known = known, .integer = value});
}

void table_real(struct table *table, double value)
{
    array_push(&table->cells, (struct cell){.known = isfinite(value), .real = value});
}

void table_unknown(struct table *table)
{
    table_take_text(table, NULL);
}

struct quantity document_real_text(double value)
{
    struct quantity out;
    snprintf(out.text, sizeof out.text, "%.9g", value);
    return out;
}

/* A cell as people read it. The caller frees the result. */
static char *document_cell_text(const struct cell *cell, enum unit unit)
{
    if (!cell->known)
        return text_format("-");
    switch (unit) {
    case UNIT_TEXT:
        return text_format("%s", cell->text);
    case UNIT_NS:
        return text_format("%s", cell->integer ? text_duration(cell->integer).text : "0");
    case UNIT_BYTES:
        return text_format("%s", text_bytes((uint64_t)cell->integer).text);
    case UNIT_RATE:
        return text_format("%s", text_rate(cell->real).text);
    case UNIT_FRACTION:
        return text_format("%s", text_percent(cell->real).text);
    case UNIT_COUNT:
        break;
    }
    return text_format("%lld", (long long)cell->integer);
}

/* "55.0 to 76.0" where the likely value has just given the unit of both, else "688 ms to 2.14 s".
 */
static char *bounds_text(const struct prediction *saving)
{
    struct quantity likely = text_duration(saving->likely_ns);
    struct quantity low = text_duration(saving->low_ns);
    struct quantity high = text_duration(saving->high_ns);
    const char *unit = strchr(likely.text, ' ');
    char *low_unit = strchr(low.text, ' ');
    char *high_unit = strchr(high.text, ' ');
    bool same = (!saving->low_ns || strcmp(low_unit, unit) == 0) && strcmp(high_unit, unit) == 0;
    if (same || !saving->low_ns)
        *low_unit = '\0';
    if (same)
        *high_unit = '\0';
    return text_format("%s to %s", low.text, high.text);
}

char *document_price_text(const struct finding *finding)
{
    const struct prediction *saving = &finding->saving;
    if (!finding->priced)
        return text_format("stalled %s", text_duration(finding->stall_ns).text);
    if (saving->likely_ns <= finding->stall_ns / 100)
        return text_format("stalled %s, saves %s", text_duration(finding->stall_ns).text,
                           saving->likely_ns > 0 ? text_duration(saving->likely_ns).text
                                                 : "nothing");
    char *bounds = bounds_text(saving);
    char *price = text_format("saves %s (%s)", text_duration(saving->likely_ns).text, bounds);
    free(bounds);
    return price;
}

static bool column_is_shown(const struct table *table, size_t column, size_t rows)
{
    for (size_t row = 0; table->columns[column].title && row < rows; row++)
        if (table_cell(table, row, column)->known)
            return true;
    return false;
}

struct grid grid_of(const struct table *table)
{
    size_t all_rows = table_row_count(table);
    size_t rows = table->shown_rows && table->shown_rows < all_rows ? table->shown_rows : all_rows;
    struct grid grid = {.row_count = rows + 1,
                        .hidden_rows = all_rows - rows + table->unbuilt_rows};
    for (size_t column = 0; column < table->column_count; column++)
        grid.column_count += column_is_shown(table, column, rows);
    grid.texts = memory_zeroed(grid.row_count * grid.column_count, sizeof *grid.texts);
    grid.numeric = memory_zeroed(grid.column_count, sizeof *grid.numeric);
    for (size_t column = 0, at = 0; column < table->column_count; column++) {
        if (!column_is_shown(table, column, rows))
            continue;
        enum unit unit = table->columns[column].unit;
        grid.numeric[at] = unit != UNIT_TEXT;
        grid.texts[at] = text_format("%s", table->columns[column].title);
        for (size_t row = 0; row < rows; row++)
            grid.texts[(row + 1) * grid.column_count + at] =
                document_cell_text(table_cell(table, row, column), unit);
        at++;
    }
    return grid;
}

void grid_free(struct grid *grid)
{
    for (size_t i = 0; i < grid->row_count * grid->column_count; i++)
        free(grid->texts[i]);
    free(grid->texts);
    free(grid->numeric);
}

static void add_line(finding_lines *lines, const char *label, const char *text, bool detail)
{
    if (text && *text)
        array_push(lines, (struct finding_line){label, text_format("%s", text), detail});
}

finding_lines finding_lines_of(const struct finding *finding)
{
    finding_lines lines = {0};
    add_line(&lines, NULL, finding->summary, false);
    array_each (line, &finding->evidence)
        add_line(&lines, NULL, *line, true);
    add_line(&lines, "Where", finding->place, false);
    add_line(&lines, "Fix", finding->fix, false);

    char *notes = NULL;
    if (finding->after)
        text_append(&notes, " This pays only once %s is fixed.", finding->after);
    for (size_t i = 0; i < finding->alternatives.count; i++)
        text_append(&notes, "%s%s", i ? " or " : " Fixing ", finding->alternatives.items[i]);
    if (finding->alternatives.count)
        text_append(&notes, " instead removes the same stall.");
    if (finding->assumption)
        text_append(&notes, " %s", finding->assumption);
    add_line(&lines, NULL, notes ? notes + 1 : NULL, false);
    free(notes);
    return lines;
}

void finding_lines_free(finding_lines *lines)
{
    array_each (line, lines)
        free(line->text);
    array_free(lines);
}

char *document_tag_text(const struct finding *finding)
{
    static const char *const phases[PHASE_COUNT] = {"start-up", "work phase", "tear-down"};
    return text_format("%s, %s, %s", finding->symptom, finding->cause, phases[finding->phase]);
}

char *document_hidden_text(const struct grid *grid)
{
    return text_format("and %zu more row%s; JSON and CSV have them all", grid->hidden_rows,
                       text_plural(grid->hidden_rows));
}

bool block_is_shown(const struct block *block)
{
    const struct table *table = block->table;
    for (size_t column = 0; table && column < table->column_count; column++)
        if (table->columns[column].title && table->cells.count)
            return true;
    return !table;
}
