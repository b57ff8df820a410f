/* Each form of a document: its layout, and that users' text stays text in it. */
#include <locale.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "render/json.h"
#include "render/terminal.h"
#include "rules/diagnosis.h"

enum form {
    TEXT,
    COLORED,
    MARKDOWN,
    CSV,
    JSON
};

static const struct column columns[] = {
    {"name", "name", UNIT_TEXT},
    {"id", NULL, UNIT_COUNT},
    {"total_ns", "total", UNIT_NS},
    {"gbps", "rate", UNIT_RATE},
};

static struct table *add_table(struct document *document)
{
    return document_add_table(document, "rows", NULL, columns, COUNT_OF(columns));
}

static void add_row(struct table *table, const char *name, int64_t total_ns, double rate)
{
    table_text(table, name);
    table_integer(table, 7);
    table_integer(table, total_ns);
    table_real(table, rate);
}

static char *without_layout(char *json)
{
    char *end = json;
    for (const char *at = json; *at; at++)
        if (*at != ' ' && *at != '\n')
            *end++ = *at;
    *end = '\0';
    return json;
}

static char *render(const struct document *document, enum form form)
{
    char *text;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    if (form == JSON) {
        struct json *json = json_open(file);
        json_document(json, document);
        json_close(json);
    } else if (form == CSV) {
        document_write_csv(document, file);
    } else if (form == MARKDOWN) {
        document_write_markdown(document, file);
    } else {
        document_write_text(document, form == COLORED, file);
    }
    fclose(file);
    return form == JSON ? without_layout(text) : text;
}

/* Frees `actual`. */
static void check_text(char *actual, const char *expected)
{
    assert_string_equal(actual, expected);
    free(actual);
}

static void unknown_is_never_zero(void **state)
{
    (void)state;
    struct document document = {0};
    struct table *table = add_table(&document);
    add_row(table, "up", 83200000, 9.125);
    add_row(table, "down", 0, NAN);
    check_text(render(&document, TEXT), "name    total       rate\n"
                                        "up    83.2 ms  9.12 GB/s\n"
                                        "down        0          -\n");
    check_text(render(&document, MARKDOWN), "| name | total | rate |\n|---|--:|--:|\n"
                                            "| up | 83.2 ms | 9.12 GB/s |\n| down | 0 | - |\n");
    check_text(render(&document, CSV),
               "table,name,id,total_ns,gbps\nrows,up,7,83200000,9.125\nrows,down,7,0,\n");
    check_text(render(&document, JSON),
               "{\"warnings\":[],\"rows\":[{\"name\":\"up\",\"id\":7,\"total_ns\":83200000,"
               "\"gbps\":9.125},{\"name\":\"down\",\"id\":7,\"total_ns\":0,\"gbps\":null}]}");
    document_free(&document);
}

static void people_are_told_of_hidden_rows(void **state)
{
    (void)state;
    struct document document = {0};
    add_table(&document); /* empty, so not shown */
    struct table *table = add_table(&document);
    add_row(table, "a", 1, NAN);
    add_row(table, "b", 2, NAN);
    table->shown_rows = 1;
    table->unbuilt_rows = 3;
    check_text(render(&document, TEXT),
               "name  total\na      1 ns\nand 4 more rows; JSON and CSV have them all\n");
    document_free(&document);
}

static void csv_is_one_rectangle(void **state)
{
    (void)state;
    struct document document = {0};
    document_add(&document, BLOCK_WARNING, "lost, \"some\"");
    document_add(&document, BLOCK_PARAGRAPH, "prose is left out");
    add_row(add_table(&document), "=SUM(A1)", -5, 1);
    check_text(render(&document, CSV), "table,text,name,id,total_ns,gbps\n"
                                       "warnings,\"lost, \"\"some\"\"\",,,,\n"
                                       "rows,,'=SUM(A1),7,-5,1\n");
    document_free(&document);
}

static void markdown_takes_names_literally(void **state)
{
    (void)state;
    struct document document = {0};
    document_add(&document, BLOCK_PARAGRAPH, "- <script>`a`|$(b)[c](http://d) @e\n# f");
    document_add(&document, BLOCK_PARAGRAPH, "1. not a list");
    check_text(render(&document, MARKDOWN),
               "\\- &lt;script&gt;\\`a\\`\\|\\$(b)\\[c\\](http\\://d) \\@e\\\\n\\# f\n\n"
               "1\\. not a list\n");
    document_free(&document);
}

static void terminal_text_cannot_drive_a_terminal(void **state)
{
    (void)state;
    check_text(terminal_safe("a\033[2J\r\n\t\x7f"), "a\\x1b[2J\\x0d\\n\\t\\x7f");
    check_text(terminal_safe("\xc2\x9b|\xe2\x80\xae|\xff|\xe6\xa0"), /* NOLINT(*-bidirectional) */
               "\\xc2\\x9b|\\xe2\\x80\\xae|\\xff|\\xe6\\xa0");
    check_text(terminal_safe("核é"), "核é");
    assert_int_equal(terminal_width("核é"), 3);
    assert_int_equal(terminal_fit("核核", 3), 3);
}

static void prices_read_naturally(void **state)
{
    (void)state;
    struct finding finding = {
        .priced = true, .saving = {72000000, 55000000, 76000000}, .stall_ns = 9000};
    check_text(document_price_text(&finding), "saves 72.0 ms (55.0 to 76.0)");
    finding.saving = (struct prediction){2000000, 0, 1500000000};
    check_text(document_price_text(&finding), "saves 2.00 ms (0 to 1.50 s)");
    finding.saving = (struct prediction){1890000000, 688000000, 2140000000};
    check_text(document_price_text(&finding), "saves 1.89 s (688 ms to 2.14 s)");
    finding.saving = (struct prediction){0};
    check_text(document_price_text(&finding), "stalled 9.00 us, saves nothing");
    finding.priced = false;
    check_text(document_price_text(&finding), "stalled 9.00 us");
}

static char *random_name(unsigned *seed)
{
    static const char *const pieces[] = {"a", "word ", "核", "é", "\n", "\033[1m", "12 ms", " "};
    char *name = text_format("x");
    for (int left = rand_r(seed) % 150; left > 0; left--)
        text_append(&name, "%s", pieces[rand_r(seed) % (1 + rand_r(seed) % COUNT_OF(pieces))]);
    return name;
}

static void any_text_fits_100_columns(void **state)
{
    (void)state;
    for (unsigned seed = 1, round = 0; round < 300; round++) {
        char *name = random_name(&seed);
        struct finding finding = {.symptom = "s", .cause = "c", .title = name, .summary = name};
        array_push(&finding.evidence, name);
        struct document document = {0};
        document_add(&document, BLOCK_VERDICT, "%s", name);
        document_add(&document, BLOCK_WARNING, "%s", name);
        document_add_finding(&document, &finding);
        add_row(add_table(&document), name, 123456, 55);
        char *text = render(&document, TEXT);
        assert_null(strchr(text, '\033'));
        assert_non_null(strstr(text, "123 us  55.0 GB/s\n"));
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            assert_in_range(terminal_width(line), 0, 100);
        free(text);
        document_free(&document);
        array_free(&finding.evidence);
        free(name);
    }
}

static void colour_is_reset_on_each_line(void **state)
{
    (void)state;
    struct document document = {0};
    document_add(&document, BLOCK_VERDICT, "fine");
    check_text(render(&document, COLORED), "\033[1mfine\033[0m\n");
    document_free(&document);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unknown_is_never_zero),
        cmocka_unit_test(people_are_told_of_hidden_rows),
        cmocka_unit_test(csv_is_one_rectangle),
        cmocka_unit_test(markdown_takes_names_literally),
        cmocka_unit_test(terminal_text_cannot_drive_a_terminal),
        cmocka_unit_test(prices_read_naturally),
        cmocka_unit_test(any_text_fits_100_columns),
        cmocka_unit_test(colour_is_reset_on_each_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
