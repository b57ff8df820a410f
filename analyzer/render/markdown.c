/* A document as GitHub-flavoured Markdown. */
#include <string.h>

#include "render/document.h"
#include "render/terminal.h"
#include "rules/diagnosis.h"

/* Whether the character would start a heading, list or rule at the start of a line. */
static bool opens_block(const char *text, const char *at)
{
    if (at == text)
        return strchr("-+=", *at);
    return (*at == '.' || *at == ')') && at[1] == ' ' && at == text + strspn(text, "0123456789");
}

static void put(FILE *file, const char *text)
{
    char *safe = terminal_safe(text);
    const char *start = safe + strspn(safe, " ");
    for (const char *at = start; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&') {
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", file);
            continue;
        }
        if (strchr("\\`*_[]|~$#@", *at) || strncmp(at, "://", 3) == 0 || opens_block(start, at))
            fputc('\\', file);
        fputc(*at, file);
    }
    free(safe);
}

static void put_line(FILE *file, const char *before, const char *text, const char *after)
{
    fputs(before, file);
    put(file, text);
    fprintf(file, "%s\n", after);
}

static void put_finding(FILE *file, const struct finding *finding, size_t number)
{
    char *price = document_price_text(finding);
    char *tag = document_tag_text(finding);
    fprintf(file, "### %zu. ", number);
    put_line(file, "", finding->title, "\n");
    fprintf(file, "**%s** (%s)\n", price, tag);
    free(price);
    free(tag);

    finding_lines lines = finding_lines_of(finding);
    bool in_list = false;
    array_each (line, &lines) {
        if (!in_list || !line->detail)
            fputc('\n', file);
        in_list = line->detail;
        if (line->label)
            fprintf(file, "**%s:** ", line->label);
        put_line(file, in_list ? "- " : "", line->text, "");
    }
    finding_lines_free(&lines);
}

static void put_table(FILE *file, const struct table *table)
{
    struct grid grid = grid_of(table);
    if (table->title)
        put_line(file, "### ", table->title, "\n");
    for (size_t row = 0; row < grid.row_count; row++) {
        for (size_t column = 0; column < grid.column_count; column++) {
            const char *text = grid.texts[row * grid.column_count + column];
            fputs("| ", file);
            if (grid.numeric[column] && row)
                fputs(text, file);
            else
                put(file, text);
            fputc(' ', file);
        }
        fputs("|\n", file);
        for (size_t column = 0; row == 0 && column < grid.column_count; column++)
            fputs(grid.numeric[column] ? "|--:" : "|---", file);
        if (row == 0)
            fputs("|\n", file);
    }
    if (grid.hidden_rows) {
        char *hidden = document_hidden_text(&grid);
        put_line(file, "\n", hidden, "");
        free(hidden);
    }
    grid_free(&grid);
}

void document_write_markdown(const struct document *document, FILE *file)
{
    size_t findings = 0;
    const char *gap = "";
    array_each (block, &document->blocks) {
        if (!block_is_shown(block))
            continue;
        fputs(gap, file);
        gap = "\n";
        switch (block->kind) {
        case BLOCK_VERDICT:
            put_line(file, "**", block->text, "**");
            break;
        case BLOCK_WARNING:
            put_line(file, "> **Warning:** ", block->text, "");
            break;
        case BLOCK_HEADING:
            put_line(file, "## ", block->text, "");
            break;
        case BLOCK_PARAGRAPH:
            put_line(file, "", block->text, "");
            break;
        case BLOCK_FINDING:
            put_finding(file, block->finding, ++findings);
            break;
        case BLOCK_TABLE:
            put_table(file, block->table);
            break;
        }
    }
}
