/* A document as text for a terminal. */
#include <string.h>

#include "render/document.h"
#include "render/terminal.h"
#include "rules/diagnosis.h"

enum {
    PAGE_WIDTH = 100,
    COLUMN_GAP = 2,
    MIN_TEXT_COLUMN = 5,
    FINDING_INDENT = 3,
    DETAIL_INDENT = 5,
};

#define PLAIN ""
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define YELLOW "\033[33m"
#define GREEN "\033[1;32m"

struct page {
    FILE *file;
    bool color;
};

static void put(const struct page *page, const char *style, const char *text, size_t length)
{
    bool styled = page->color && *style;
    fprintf(page->file, "%s%.*s%s", styled ? style : "", (int)length, text,
            styled ? "\033[0m" : "");
}

static void pad(const struct page *page, size_t columns)
{
    fprintf(page->file, "%*s", (int)columns, "");
}

/* Whether a line may end at this space: not between a number and its unit. */
static bool can_break(const char *space)
{
    static const char *const units[] = {"ns",  "us",  "ms",  "s",    "B",   "KiB",
                                        "MiB", "GiB", "TiB", "MB/s", "GB/s"};
    if (*space != ' ' || space[-1] < '0' || space[-1] > '9')
        return *space == ' ';
    size_t length = strcspn(space + 1, " .,;:)");
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strlen(units[i]) == length && strncmp(space + 1, units[i], length) == 0)
            return false;
    return true;
}

static size_t line_length(const char *text, size_t columns)
{
    size_t fit = terminal_fit(text, columns);
    for (size_t length = fit; text[fit] && length > 0; length--)
        if (can_break(text + length))
            return length;
    return fit;
}

/* Leaves the last line open, and returns the column where it ends. */
static size_t put_wrapped(const struct page *page, const char *style, const char *text,
                          size_t indent, size_t later_indent)
{
    char *safe = terminal_safe(text);
    for (const char *line = safe;; indent = later_indent) {
        size_t length = line_length(line, PAGE_WIDTH - indent);
        pad(page, indent);
        put(page, style, line, length);
        if (!line[length]) {
            size_t column = indent + terminal_width(line);
            free(safe);
            return column;
        }
        fputc('\n', page->file);
        line += length + strspn(line + length, " ");
    }
}

/* Frees the text. */
static void put_paragraph(const struct page *page, const char *style, char *text, size_t indent,
                          size_t later_indent)
{
    put_wrapped(page, style, text, indent, later_indent);
    fputc('\n', page->file);
    free(text);
}

static void put_finding(const struct page *page, const struct finding *finding, size_t number)
{
    char *title = text_format("%zu. %s", number, finding->title);
    char *price = document_price_text(finding);
    size_t column = put_wrapped(page, BOLD, title, 0, FINDING_INDENT);
    size_t price_column = PAGE_WIDTH - strlen(price);
    if (column + COLUMN_GAP > price_column) {
        fputc('\n', page->file);
        column = 0;
    }
    put_paragraph(page, GREEN, price, price_column - column, 0);
    free(title);
    put_paragraph(page, DIM, document_tag_text(finding), FINDING_INDENT, FINDING_INDENT);

    finding_lines lines = finding_lines_of(finding);
    array_each (line, &lines) {
        size_t indent = line->detail ? DETAIL_INDENT : FINDING_INDENT;
        char *text = text_format("%s%s%s", line->label ? line->label : "", line->label ? ": " : "",
                                 line->text);
        put_paragraph(page, PLAIN, text, indent, line->detail ? indent + 2 : indent);
    }
    finding_lines_free(&lines);
}

/* Narrows the widest columns of text until the table fits. Numbers are never cut. */
static void fit_widths(const struct grid *grid, size_t *widths)
{
    size_t total = 0;
    for (size_t column = 0; column < grid->column_count; column++)
        total += widths[column] + (column ? COLUMN_GAP : 0);
    for (; total > PAGE_WIDTH; total--) {
        size_t *widest = NULL;
        for (size_t column = 0; column < grid->column_count; column++)
            if (!grid->numeric[column] && widths[column] > (widest ? *widest : MIN_TEXT_COLUMN))
                widest = &widths[column];
        if (!widest)
            return;
        --*widest;
    }
}

/* Names often differ only at their ends, so it is the middle that goes. Replaces *text. */
static void elide(char **text, size_t width)
{
    static const char dots[] = "..";
    size_t full_width = terminal_width(*text);
    if (full_width <= width)
        return;
    size_t kept = width - strlen(dots);
    const char *tail = *text + terminal_fit(*text, full_width - kept / 2);
    if (terminal_width(tail) > kept / 2)
        tail += terminal_fit(tail, 2); /* the cut fell inside a wide character */
    char *elided =
        text_format("%.*s%s%s", (int)terminal_fit(*text, kept - kept / 2), *text, dots, tail);
    free(*text);
    *text = elided;
}

static void put_row(const struct page *page, const struct grid *grid, size_t row,
                    const size_t *widths)
{
    size_t owed = 0; /* spaces, written only if something follows them */
    for (size_t column = 0; column < grid->column_count; column++) {
        char **text = &grid->texts[row * grid->column_count + column];
        elide(text, widths[column]);
        size_t slack = widths[column] - terminal_width(*text);
        if (**text) {
            pad(page, owed + (grid->numeric[column] ? slack : 0));
            put(page, row ? PLAIN : DIM, *text, strlen(*text));
            owed = grid->numeric[column] ? 0 : slack;
        } else {
            owed += slack;
        }
        owed += COLUMN_GAP;
    }
    fputc('\n', page->file);
}

static void put_table(const struct page *page, const struct table *table)
{
    struct grid grid = grid_of(table);
    size_t *widths = memory_zeroed(grid.column_count, sizeof *widths);
    for (size_t i = 0; i < grid.row_count * grid.column_count; i++) {
        char *safe = terminal_safe(grid.texts[i]);
        free(grid.texts[i]);
        grid.texts[i] = safe;
        size_t width = terminal_width(safe);
        if (width > widths[i % grid.column_count])
            widths[i % grid.column_count] = width < PAGE_WIDTH ? width : PAGE_WIDTH;
    }
    fit_widths(&grid, widths);
    if (table->title)
        put_paragraph(page, BOLD, text_format("%s", table->title), 0, 0);
    for (size_t row = 0; row < grid.row_count; row++)
        put_row(page, &grid, row, widths);
    if (grid.hidden_rows)
        put_paragraph(page, DIM, document_hidden_text(&grid), 0, 0);
    free(widths);
    grid_free(&grid);
}

/* The lines under a verdict stay with it, and warnings stay together; all else stands apart. */
static bool needs_blank_line(enum block_kind before, enum block_kind kind)
{
    if (before == BLOCK_VERDICT)
        return kind != BLOCK_PARAGRAPH && kind != BLOCK_WARNING;
    return kind != BLOCK_WARNING || before != BLOCK_WARNING;
}

void document_write_text(const struct document *document, bool color, FILE *file)
{
    const struct page page = {file, color};
    const struct block *before = NULL;
    size_t findings = 0;
    array_each (block, &document->blocks) {
        if (!block_is_shown(block))
            continue;
        bool stands_apart = before && needs_blank_line(before->kind, block->kind);
        if (stands_apart)
            fputc('\n', file);
        if (!before || stands_apart) /* the first of a group decides what may join it */
            before = block;
        if (block->kind == BLOCK_FINDING)
            put_finding(&page, block->finding, ++findings);
        else if (block->kind == BLOCK_TABLE)
            put_table(&page, block->table);
        else if (block->kind == BLOCK_WARNING)
            put_paragraph(&page, YELLOW, text_format("Warning: %s", block->text), 0, 2);
        else
            put_paragraph(&page, block->kind == BLOCK_PARAGRAPH ? PLAIN : BOLD,
                          text_format("%s", block->text), 0, 0);
    }
}
