#include "render/figure.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "render/terminal.h"

_Static_assert(INK_COUNT <= 64, "a figure keeps a bit for each ink");

static const struct type_style {
    const char *name; /* of its macro in a script */
    int size;
    bool bold;
    const char *color;
} types[TYPE_COUNT] = {
    [TYPE_TITLE] = {"title_text", 18, true, "#1b1f24"},
    [TYPE_HEADING] = {"heading_text", 13, true, "#1b1f24"},
    [TYPE_BODY] = {"body_text", 13, false, "#1b1f24"},
    [TYPE_NOTE] = {"note_text", 12, false, "#5b6470"},
    [TYPE_WARNING] = {"warning_text", 13, true, "#b3261e"},
    [TYPE_FINDING] = {"finding_text", 13, true, "#b84f00"},
    [TYPE_SMALL] = {"small_text", 11, false, "#3b424c"},
    [TYPE_ON_DARK] = {"on_dark_text", 11, false, "#ffffff"},
    [TYPE_ON_LIGHT] = {"on_light_text", 11, false, "#1b1f24"},
};

void figure_begin(struct figure *figure, enum medium medium, double width)
{
    *figure = (struct figure){
        .medium = medium, .is_text = medium >= MEDIUM_TEXT, .width = width, .max_boxes = 12000};
    figure->margin = figure_size(figure, 20, 0);
    figure->gutter = figure_size(figure, 96, 10);
    figure->y = figure_size(figure, 14, 0);
    figure->body = open_memstream(&figure->body_text, &figure->body_size);
    if (!figure->body)
        memory_exhausted();
}

static bool continues_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The width of the character that starts with `byte`. The figures are those of DejaVu Sans, the
 * widest font that is likely to stand in for Arial. */
static double glyph_width(const struct figure *figure, enum type type, char byte)
{
    unsigned char code = (unsigned char)byte;
    if (continues_character(byte))
        return 0;
    if (figure->is_text)
        return 1;
    double ems = code >= 0xe0 || strchr("mwMW@%", code) ? 1.0
                 : strchr(" iljI.,:;'|/", code)         ? 0.32
                 : strchr("frt()[]-!", code)            ? 0.40
                 : strchr("<>=+#&~^", code)             ? 0.84
                 : isupper(code) || code >= 0x80        ? 0.72
                 : isdigit(code)                        ? 0.64
                                                        : 0.61;
    return ems * types[type].size * (types[type].bold ? 1.12 : 1);
}

/* How many bytes of the text fit in `room`. */
static size_t fitting_length(const struct figure *figure, enum type type, const char *text,
                             double room)
{
    size_t length = 0;
    for (; text[length]; length++) {
        room -= glyph_width(figure, type, text[length]);
        if (room < -1e-6)
            break;
    }
    return length;
}

double figure_text_width(const struct figure *figure, enum type type, const char *text)
{
    char *safe = terminal_safe(text);
    double width = 0;
    for (const char *at = safe; *at; at++)
        width += glyph_width(figure, type, *at);
    free(safe);
    return width;
}

static double figure_line_height(const struct figure *figure, enum type type)
{
    return figure_size(figure, round(types[type].size * 1.5), 1);
}

/* gnuplot's scanner and its macro expander disagree about quotes and backslashes, so whatever
 * either might act on is written in octal. Its SVG driver passes "&#x" and "]]>" through, so an
 * invisible word joiner breaks those up. */
static void write_quoted(FILE *file, const char *text, bool for_xml)
{
    fputc('"', file);
    bool escaped = false;
    for (const char *at = text; *at; at++) {
        /* gnuplot 5 would read a digit as part of the escape before it. */
        escaped = strchr("\"'\\`@#{}", *at) || (escaped && *at >= '0' && *at <= '9');
        if (escaped)
            fprintf(file, "\\%03o", (unsigned)*at);
        else
            fputc(*at, file);
        if (for_xml && (strncmp(at, "&#", 2) == 0 || strncmp(at, "]]>", 3) == 0))
            fputs("\u2060", file);
    }
    fputc('"', file);
}

void figure_text(struct figure *figure, enum type type, double x, double y, enum align align,
                 double room, const char *text)
{
    char *shown = terminal_safe(text);
    if (shown[fitting_length(figure, type, shown, room)]) {
        const char *ellipsis = figure->is_text ? "~" : "\u2026";
        room -= figure_text_width(figure, type, ellipsis);
        shown[fitting_length(figure, type, shown, room)] = '\0';
        text_append(&shown, "%s", ellipsis);
    }
    if (figure->is_text) { /* gnuplot would count bytes, not characters */
        x = fmax(0, round(x - figure_text_width(figure, type, shown) * align / 2));
        y = floor(y);
        align = ALIGN_LEFT;
    }
    static const char *const alignments[] = {"left", "center", "right"};
    fputs("set label ", figure->body);
    write_quoted(figure->body, shown, figure->medium == MEDIUM_SVG);
    fprintf(figure->body, " at screen X(%.1f), Y(%.1f) %s @%s\n", x, y, alignments[align],
            types[type].name);
    free(shown);
}

void figure_paragraph(struct figure *figure, enum type type, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *raw = text_vformat(format, args);
    va_end(args);
    char *text = terminal_safe(raw);
    double room = figure->width - 2 * figure->margin, height = figure_line_height(figure, type);
    int lines_left = 4;
    for (const char *line = text; *line;) {
        size_t length = fitting_length(figure, type, line, room);
        const char *space = line[length] ? memrchr(line, ' ', length + 1) : NULL;
        if (--lines_left == 0)
            length = strlen(line); /* figure_text() shortens it */
        else if (space && space > line)
            length = (size_t)(space - line);
        char *piece = text_format("%.*s", (int)length, line);
        figure_text(figure, type, figure->margin, figure->y + height / 2, ALIGN_LEFT, room, piece);
        free(piece);
        figure->y += height;
        line += length + strspn(line + length, " ");
    }
    free(text);
    free(raw);
}

void figure_heading(struct figure *figure, const char *heading, const char *detail)
{
    double right = figure->width - figure->margin - figure_size(figure, 16, 1);
    double room = right - figure->margin - figure_text_width(figure, TYPE_HEADING, heading) -
                  figure_size(figure, 8, 2);
    bool beside = detail && figure_text_width(figure, TYPE_NOTE, detail) <= room;
    if (beside)
        figure_text(figure, TYPE_NOTE, right,
                    figure->y + figure_line_height(figure, TYPE_HEADING) / 2, ALIGN_RIGHT, room,
                    detail);
    figure_paragraph(figure, TYPE_HEADING, "%s", heading);
    if (detail && !beside)
        figure_paragraph(figure, TYPE_NOTE, "%s", detail);
}

void figure_use_ink(struct figure *figure, enum ink ink)
{
    figure->used |= UINT64_C(1) << ink;
    figure->unlisted |= UINT64_C(1) << ink;
}

int figure_point_type(enum ink ink)
{
    return inks[ink].shape == SHAPE_TRIANGLE ? 9 : inks[ink].shape == SHAPE_DIAMOND ? 13 : 7;
}

static void draw_swatch(struct figure *figure, enum ink ink, double x, double y)
{
    const struct ink_style *style = &inks[ink];
    figure_use_ink(figure, ink);
    if (figure->is_text)
        fprintf(figure->body, "set label '%c' at screen X(%.0f), Y(%.0f) textcolor rgb %s\n",
                ink == INK_PATH ? 'A' : style->glyph, x, floor(y), style->name);
    else if (style->shape == SHAPE_BOX)
        fprintf(figure->body,
                "set object rectangle from screen X(%.0f), Y(%.0f) to screen X(%.0f), Y(%.0f) "
                "fillcolor rgb %s fillstyle solid noborder noclip\n",
                x, y - 5, x + 14, y + 5, style->name);
    else if (style->shape == SHAPE_LINE || style->shape == SHAPE_DASHES)
        fprintf(figure->body,
                "set arrow from screen X(%.0f), Y(%.0f) to screen X(%.0f), Y(%.0f) nohead "
                "linewidth %s linecolor rgb %s\n",
                x, y, x + 14, y, style->shape == SHAPE_LINE ? "2" : "1 dashtype (5,3)",
                style->name);
    else
        fprintf(figure->body,
                "set label '' at screen X(%.0f), Y(%.0f) point pointtype %d linecolor rgb %s\n",
                x + 7, y, figure_point_type(ink), style->name);
}

void figure_legend(struct figure *figure, const struct legend_entry *entries, size_t count)
{
    double swatch = figure_size(figure, 19, 2), height = figure_line_height(figure, TYPE_NOTE);
    double left = figure->gutter, right = figure->width - figure->margin, x = left;
    for (size_t i = 0; i < count; i++) {
        double width = swatch + figure_text_width(figure, TYPE_SMALL, entries[i].text);
        if (x > left && x + width > right) {
            x = left;
            figure->y += height;
        }
        double y = figure->y + height / 2;
        draw_swatch(figure, entries[i].ink, x, y);
        figure_text(figure, TYPE_SMALL, x + swatch, y, ALIGN_LEFT, right - x - swatch,
                    entries[i].text);
        x += width + figure_size(figure, 12, 3);
    }
    figure->y += count ? height : 0;
    figure->unlisted = 0;
}

void figure_note(struct figure *figure, const char *text)
{
    double height = figure_line_height(figure, TYPE_NOTE);
    figure_text(figure, TYPE_NOTE, figure->gutter, figure->y + height / 2, ALIGN_LEFT,
                figure->width - figure->margin - figure->gutter, text);
    figure->y += height;
}

void figure_ink_legend(struct figure *figure)
{
    struct legend_entry entries[INK_COUNT];
    size_t count = 0;
    /* GPU work comes first and the marks last, which is not the order of painting. */
    static const enum ink runs[][2] = {
        {INK_KERNEL, INK_FINDING}, {INK_IDLE, INK_KERNEL}, {INK_FINDING, INK_COUNT}, {0, INK_IDLE}};
    for (size_t run = 0; run < COUNT_OF(runs); run++)
        for (enum ink ink = runs[run][0]; ink < runs[run][1]; ink++)
            if ((figure->unlisted >> ink & 1) && inks[ink].label)
                entries[count++] = (struct legend_entry){ink, ink == INK_PATH && figure->is_text
                                                                  ? "capitals and _: critical path"
                                                                  : inks[ink].label};
    figure_legend(figure, entries, count);
}

/* The scales make text and lines as large in every medium as they are in SVG. A PNG has two dots
 * to the pixel, to stay sharp on today's screens. */
static const char *const terminals[] = {
    [MEDIUM_SVG] = "svg size width, height font font_name.',12' background 'white'",
    [MEDIUM_PNG] = "pngcairo size 2 * width, 2 * height font font_name.',12' fontscale 1.5 "
                   "linewidth 2 dashlength 2 pointscale 1.5",
    [MEDIUM_PDF] = "pdfcairo size width / 96., height / 96. font font_name.',12' "
                   "fontscale 0.5625 linewidth 0.75 pointscale 0.56 background 'white'",
    [MEDIUM_TEXT] = "dumb nofeed size width, height mono",
    [MEDIUM_COLOR_TEXT] = "dumb nofeed size width, height ansi256",
};

static void write_styles(const struct figure *figure, FILE *file)
{
    fputs("\n# Colours\n", file);
    for (int ink = 0; ink < INK_COUNT; ink++)
        if (figure->used >> ink & 1)
            fprintf(file, "%s = '#%06x'\n", inks[ink].name, inks[ink].rgb);
    fputs("\n# Text\nfont_name = 'Arial'\n", file);
    for (const struct type_style *type = types; type < types + TYPE_COUNT; type++) {
        /* A terminal's background may be dark, so text keeps the terminal's own colour. */
        if (figure->is_text)
            fprintf(file, "%s = 'front'\n", type->name);
        else
            fprintf(file, "%s = \"font font_name.'%s,%d' textcolor rgb '%s' front\"\n", type->name,
                    type->bold ? " Bold" : "", type->size, type->color);
    }
}

static void write_header(const struct figure *figure, const char *output_name, FILE *file)
{
    fputs("# Drawn by cutline. Run it with gnuplot 5.4 or later.\nreset\nset encoding utf8\n",
          file);
    write_styles(figure, file);
    fprintf(file, "\n# The layout is in pixels from the top left corner.\nwidth = %.0f\n",
            figure->width);
    fprintf(file, "height = %.0f\n", ceil(figure->y + figure_size(figure, 12, 1)));
    if (figure->is_text)
        fputs("X(x) = (x + 0.01) / (width - 1.)\nY(y) = (height - 0.99 - y) / (height - 1.)\n",
              file);
    else
        fputs("X(x) = x / real(width)\nY(y) = 1 - y / real(height)\n", file);
    fprintf(file, "set terminal %s noenhanced\n", terminals[figure->medium]);
    if (output_name) {
        /* With "./", a name that starts with | is not taken for a command. */
        char *printable = terminal_safe(output_name), *path = text_format("./%s", printable);
        fputs("set output ", file);
        write_quoted(file, path, false);
        fputc('\n', file);
        free(path);
        free(printable);
    }
    fputs("unset key\nset border 0\nunset tics\nset multiplot\n\n", file);
}

char *figure_script(const struct figure *figure, const char *output_name)
{
    char *script;
    size_t size;
    FILE *file = open_memstream(&script, &size);
    if (!file || fflush(figure->body) != 0)
        memory_exhausted();
    write_header(figure, output_name, file);
    fputs(figure->body_text, file);
    /* Labels appear with the plot that follows them, so an empty one ends the figure. */
    fputs("plot [0:1] [0:1] NaN\nunset multiplot\nunset output\n", file);
    if (fclose(file) != 0)
        memory_exhausted();
    return script;
}

void figure_free(struct figure *figure)
{
    fclose(figure->body);
    free(figure->body_text);
}
