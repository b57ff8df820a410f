#include "render/html.h"

#include <string.h>

#include "render/gnuplot.h"
#include "render/terminal.h"

enum {
    PLOT_WIDTH = 1200,
    CLOSE_UP_WIDTH = 720,
    /* These keep a page to a few megabytes. */
    PLOT_BOXES = 8000,
    CLOSE_UP_BOXES = 1500,
    MAX_CLOSE_UPS = 12,
};

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<style>\n"
    "body { margin: 0 auto; padding: 32px 24px; max-width: 1204px; background: #f6f7f9;\n"
    "  color: #1b1f24; font: 15px/1.5 Arial, sans-serif; overflow-wrap: anywhere }\n"
    "header, footer, .tag, .more { color: #5b6470; font-size: 13px }\n"
    "footer { margin-top: 32px }\n"
    "h1 { margin: 4px 0 12px; font-size: 24px; line-height: 1.3 }\n"
    "h2 { margin: 32px 0 8px; font-size: 19px }\n"
    "h3 { margin: 0 0 6px; font-size: 16px }\n"
    "p, ul { margin: 6px 0 }\n"
    "section + p { color: #5b6470; font-size: 14px }\n"
    "section, body > figure { margin: 16px 0; border: 1px solid #dde1e6; border-radius: 8px;\n"
    "  background: #fff; overflow-x: auto; break-inside: avoid }\n"
    "section { padding: 16px 20px }\n"
    ".warning { padding: 8px 14px; border-left: 4px solid #e69f00; background: #fdf3dc }\n"
    ".finding { display: flex; flex-wrap: wrap; gap: 8px 16px; border-left: 4px solid #d55e00 }\n"
    ".finding > div { flex: 1 1 360px; min-width: 0; font-size: 14px }\n"
    ".finding > figure { flex: 0 1 720px; margin: 0 }\n"
    ".finding ul { padding-left: 20px }\n"
    ".price { margin: 0; color: #00684c; font-size: 16px; font-weight: 600 }\n"
    ".tag { margin: 0 }\n"
    "svg { display: block; width: 100%; height: auto; pointer-events: none }\n"
    "body > figure svg { min-width: 800px }\n"
    "table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }\n"
    "th, td { padding: 4px 24px 4px 0; border-top: 1px solid #e9ecef; text-align: left }\n"
    "th { border-top: 0; color: #5b6470; font-weight: 400; white-space: nowrap }\n"
    "td { min-width: 4em }\n"
    ".number { text-align: right; white-space: nowrap }\n"
    "</style>\n";

/* The page's pictures. They are all drawn by one run of gnuplot, in the order that they appear. */
struct gallery {
    char *script;
    struct picture drawn;
    const char *next; /* in `drawn` */
    size_t close_ups, plots;
};

static void put(FILE *file, const char *text)
{
    char *safe = terminal_safe(text);
    for (const char *at = safe; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&')
            fputs(*at == '<' ? "&lt;" : *at == '>' ? "&gt;" : "&amp;", file);
        else
            fputc(*at, file);
    }
    free(safe);
}

static void put_between(FILE *file, const char *before, const char *text, const char *after)
{
    fputs(before, file);
    put(file, text);
    fprintf(file, "%s\n", after);
}

/* The worst instance with some of its surroundings. The scene is empty if there is no such place.
 */
static struct scene close_up_of(const struct scene *scene, const struct finding *finding)
{
    array_each (subject, scene) {
        array_each (own, &subject->diagnosis->findings) {
            if (own != finding || finding->worst.end_ns <= finding->worst.start_ns)
                continue;
            struct scene close_up = {{*subject}, 1, finding};
            struct span whole = plot_whole_view(subject->timeline), worst = finding->worst;
            /* A fault that repeats is easier to see with its neighbours. */
            int64_t around_ns =
                (worst.end_ns - worst.start_ns) * (finding->instances > 4 ? 6 : 1) / 4;
            struct span view = {max_ns(whole.start_ns, worst.start_ns - around_ns),
                                min_ns(whole.end_ns, worst.end_ns + around_ns)};
            close_up.items[0].view = view.start_ns < view.end_ns ? view : whole;
            return close_up;
        }
    }
    return (struct scene){0};
}

/* Returns whether the picture had anything to show. */
static bool add_picture(struct gallery *gallery, const struct plot_kind *kind,
                        const struct scene *scene)
{
    struct figure figure;
    figure_begin(&figure, MEDIUM_SVG, scene->focus ? CLOSE_UP_WIDTH : PLOT_WIDTH);
    figure.max_boxes = scene->focus ? CLOSE_UP_BOXES : PLOT_BOXES;
    plot_warnings(&figure, scene);
    bool drew = kind->draw(&figure, scene);
    if (drew) {
        char *script = figure_script(&figure, NULL);
        text_append(&gallery->script, "%s", script);
        free(script);
    }
    figure_free(&figure);
    return drew;
}

static void draw_gallery(struct gallery *gallery, const struct document *document,
                         const struct scene *scene, struct error *err)
{
    const struct plot_kind *timeline = plot_kind(0);
    add_picture(gallery, timeline, scene);
    array_each (block, &document->blocks) {
        if (block->kind != BLOCK_FINDING || gallery->close_ups == MAX_CLOSE_UPS)
            continue;
        struct scene close_up = close_up_of(scene, block->finding);
        if (close_up.count)
            gallery->close_ups += add_picture(gallery, timeline, &close_up);
    }
    for (size_t i = 1; plot_kind(i); i++)
        gallery->plots += add_picture(gallery, plot_kind(i), scene);
    if (gnuplot_run(gallery->script, &gallery->drawn, err))
        gallery->next = gallery->drawn.bytes;
    else
        error_prepend(err, "the page has no pictures");
}

/* gnuplot escapes "<" in text, so these tags can only be its own. Its opening tag is replaced by
 * one that scales with the page. */
static void put_next_picture(FILE *file, struct gallery *gallery)
{
    const char *box = gallery->next ? strstr(gallery->next, "viewBox=\"") : NULL;
    const char *content = box ? strstr(box, "<g ") : NULL;
    const char *end = content ? strstr(content, "</svg>") : NULL;
    if (!end)
        return;
    fputs("<figure>\n", file);

    box += strlen("viewBox=\"");
    fprintf(file, "<svg role=\"img\" viewBox=\"%.*s\">\n%.*s</svg>\n</figure>\n",
            (int)strcspn(box, "\""), box, (int)(end - content), content);
    gallery->next = end;
}

static void put_finding_lines(FILE *file, const struct finding *finding)
{
    finding_lines lines = finding_lines_of(finding);
    bool in_list = false;
    array_each (line, &lines) {
        if (line->detail != in_list)
            fputs(in_list ? "</ul>\n" : "<ul>\n", file);
        in_list = line->detail;
        fputs(in_list ? "<li>" : "<p>", file);
        if (line->label)
            fprintf(file, "<b>%s:</b> ", line->label);
        put_between(file, "", line->text, in_list ? "</li>" : "</p>");
    }
    if (in_list)
        fputs("</ul>\n", file);
    finding_lines_free(&lines);
}

static void put_finding(FILE *file, const struct finding *finding, size_t number,
                        const struct scene *scene, struct gallery *gallery)
{
    char *price = document_price_text(finding), *tag = document_tag_text(finding);
    fprintf(file, "<section class=\"finding\">\n<div>\n<h3>%zu. ", number);
    put_between(file, "", finding->title, "</h3>");
    put_between(file, "<p class=\"price\">", price, "</p>");
    put_between(file, "<p class=\"tag\">", tag, "</p>");
    put_finding_lines(file, finding);
    fputs("</div>\n", file);
    struct scene close_up = close_up_of(scene, finding);
    if (close_up.count && gallery->close_ups) {
        put_next_picture(file, gallery);
        gallery->close_ups--;
    }
    fputs("</section>\n", file);
    free(price);
    free(tag);
}

static void put_table(FILE *file, const struct table *table)
{
    struct grid grid = grid_of(table);
    fputs("<section>\n", file);
    if (table->title)
        put_between(file, "<h3>", table->title, "</h3>");
    fputs("<table>\n", file);
    for (size_t row = 0; row < grid.row_count; row++) {
        const char *tag = row ? "td" : "th";
        fputs("<tr>", file);
        for (size_t column = 0; column < grid.column_count; column++) {
            fprintf(file, "<%s%s>", tag, grid.numeric[column] ? " class=\"number\"" : "");
            put(file, grid.texts[row * grid.column_count + column]);
            fprintf(file, "</%s>", tag);
        }
        fputs("</tr>\n", file);
    }
    fputs("</table>\n", file);
    if (grid.hidden_rows) {
        char *hidden = document_hidden_text(&grid);
        put_between(file, "<p class=\"more\">", hidden, "</p>");
        free(hidden);
    }
    fputs("</section>\n", file);
    grid_free(&grid);
}

/* The timeline follows the opening words. */
static void put_blocks(FILE *file, const struct document *document, const struct scene *scene,
                       struct gallery *gallery)
{
    static const char *const tags[][2] = {
        [BLOCK_VERDICT] = {"<h1>", "</h1>"},
        [BLOCK_WARNING] = {"<p class=\"warning\">", "</p>"},
        [BLOCK_HEADING] = {"<h2>", "</h2>"},
        [BLOCK_PARAGRAPH] = {"<p>", "</p>"},
    };
    bool opening = true;
    size_t findings = 0;
    array_each (block, &document->blocks) {
        if (!block_is_shown(block))
            continue;
        if (opening && (block->kind == BLOCK_HEADING || block->kind == BLOCK_FINDING ||
                        block->kind == BLOCK_TABLE)) {
            put_next_picture(file, gallery);
            opening = false;
        }
        if (block->kind == BLOCK_HEADING)
            findings = 0;
        if (block->kind == BLOCK_FINDING)
            put_finding(file, block->finding, ++findings, scene, gallery);
        else if (block->kind == BLOCK_TABLE)
            put_table(file, block->table);
        else
            put_between(file, tags[block->kind][0], block->text, tags[block->kind][1]);
    }
    if (opening)
        put_next_picture(file, gallery);
}

void html_write(const struct document *document, const struct scene *scene, FILE *file,
                struct error *err)
{
    struct gallery gallery = {0};
    draw_gallery(&gallery, document, scene, err);
    char *names = plot_names(scene);
    fputs(head, file);
    put_between(file, "<title>", names, " - cutline</title>\n</head>\n<body>");
    put_between(file, "<header>cutline: ", names, "</header>");
    put_blocks(file, document, scene, &gallery);
    if (!gallery.next)
        put_between(file, "<p class=\"warning\">", err->message, "</p>");
    else if (gallery.plots)
        fputs("<h2>Plots</h2>\n", file);
    for (size_t i = 0; i < gallery.plots; i++)
        put_next_picture(file, &gallery);
    fputs("<footer>Made by cutline " CUTLINE_VERSION ".</footer>\n</body>\n</html>\n", file);
    free(names);
    free(gallery.drawn.bytes);
    free(gallery.script);
}
