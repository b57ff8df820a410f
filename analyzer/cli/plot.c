/* cutline plot: pictures of one trace, or of two on the same axes. */
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/output.h"
#include "base/progress.h"
#include "base/text.h"
#include "cli/overwrite.h"
#include "formats/trace.h"
#include "render/gnuplot.h"
#include "render/plot.h"

struct request {
    const char *path; /* NULL for standard output */
    enum medium medium;
    double width;
    ARRAY(const struct plot_kind *) kinds;
    bool needs_diagnosis;
};

static const char *kind_choice(size_t index)
{
    if (plot_kind(index))
        return plot_kind(index)->name;
    return plot_kind(index - 1) ? "all" : NULL;
}

static bool parse_kinds(const struct arguments *arguments, struct request *request,
                        struct error *err)
{
    uint64_t chosen = !arguments_value(arguments, "kind");
    if (!arguments_choices(arguments, "kind", kind_choice, "all", &chosen, err))
        return false;
    for (size_t i = 0; plot_kind(i); i++) {
        if (!(chosen >> i & 1))
            continue;
        array_push(&request->kinds, plot_kind(i));
        request->needs_diagnosis |= plot_kind(i)->needs_diagnosis;
    }
    return true;
}

static bool parse_medium(const struct arguments *arguments, struct request *request,
                         struct error *err)
{
    static const char *const extensions[] = {[MEDIUM_SVG] = ".svg",
                                             [MEDIUM_PNG] = ".png",
                                             [MEDIUM_PDF] = ".pdf",
                                             [MEDIUM_TEXT] = ".txt"};
    const char *path = arguments_value(arguments, "output");
    if (!path || strcmp(path, "-") == 0) {
        request->medium = arguments->color ? MEDIUM_COLOR_TEXT : MEDIUM_TEXT;
        return true;
    }
    request->path = path;
    for (request->medium = 0; request->medium < COUNT_OF(extensions); request->medium++)
        if (output_has_extension(path, extensions[request->medium]))
            return overwrite_spares_traces(arguments, path, err);
    return error_set(err, "%s: a picture's name must end in .svg, .png, .pdf or .txt", path);
}

static bool parse_width(const struct arguments *arguments, struct request *request,
                        struct error *err)
{
    bool is_text = request->medium >= MEDIUM_TEXT;
    double least = is_text ? 60 : 700, most = is_text ? 1000 : 8000;
    request->width = is_text ? 100 : 1200;
    struct winsize terminal;
    if (!request->path && ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) == 0 &&
        terminal.ws_col >= least && terminal.ws_col <= most)
        request->width = terminal.ws_col;
    bool ok = arguments_number(arguments, "width", least, most, &request->width, err);
    request->width = (int)request->width;
    return ok;
}

static void draw(struct figure *figure, const struct request *request, const struct scene *scene)
{
    figure_begin(figure, request->medium, request->width);
    figure->max_boxes /= request->kinds.count;
    char *title = plot_names(scene);
    figure_paragraph(figure, TYPE_TITLE, "%s", title);
    free(title);
    plot_warnings(figure, scene);
    array_each (kind, &request->kinds)
        (*kind)->draw(figure, scene);
}

/* Beside the picture, which it redraws when run in that folder. */
static bool keep_script(const struct figure *figure, const char *picture_path, struct error *err)
{
    char *path = NULL;
    if (picture_path)
        path =
            text_format("%.*s.gp", (int)(strrchr(picture_path, '.') - picture_path), picture_path);
    char *script = figure_script(figure, picture_path ? basename(picture_path) : NULL);
    struct output output;
    bool ok = output_open(&output, path, err);
    if (ok) {
        fputs(script, output.file);
        ok = output_commit(&output, err);
    }
    free(script);
    free(path);
    return ok;
}

/* gnuplot starts text with a form feed, and pads its lines with spaces. */
static void write_trimmed(const char *text, FILE *file)
{
    for (const char *line = text + strspn(text, "\f"); *line;) {
        size_t length = strcspn(line, "\n"), kept = length;
        while (kept && line[kept - 1] == ' ')
            kept--;
        fprintf(file, "%.*s\n", (int)kept, line);
        line += length + (line[length] != '\0');
    }
}

static bool write_picture(const struct figure *figure, struct output *output, struct error *err)
{
    char *script = figure_script(figure, NULL);
    struct picture picture;
    bool ok = gnuplot_run(script, &picture, err);
    if (ok && figure->is_text)
        write_trimmed(picture.bytes, output->file);
    else if (ok)
        fwrite(picture.bytes, 1, picture.size, output->file);
    free(picture.bytes);
    free(script);
    return ok && output_commit(output, err);
}

static bool plot(const struct arguments *arguments, const struct request *request,
                 struct error *err)
{
    struct timeline *timelines[MAX_SUBJECTS] = {0};
    struct diagnosis *diagnoses[MAX_SUBJECTS] = {0};
    struct scene scene = {.count = arguments->operands.count > 1 ? 2 : 1};
    struct output output;
    bool ok = output_open(&output, request->path, err);
    for (size_t i = 0; ok && i < scene.count; i++) {
        const char *path = i ? arguments->operands.items[i] : arguments_trace(arguments);
        ok = trace_open(path, &arguments->selection, &timelines[i], err);
        if (!ok)
            break;
        struct progress *progress = progress_start("analysing the trace");
        diagnoses[i] = request->needs_diagnosis ? diagnosis_new(timelines[i]) : NULL;
        progress_stop(progress);
        scene.items[i] = plot_subject(path, timelines[i], diagnoses[i]);
        if (arguments_value(arguments, "all") || arguments_value(arguments, "from"))
            scene.items[i].view = plot_whole_view(timelines[i]);
    }
    if (ok) {
        struct figure figure;
        draw(&figure, request, &scene);
        bool wants_script = arguments_value(arguments, "script");
        ok = !wants_script || keep_script(&figure, request->path, err);
        if (ok && (request->path || !wants_script))
            ok = write_picture(&figure, &output, err);
        figure_free(&figure);
    }
    output_close(&output);
    for (size_t i = 0; i < scene.count; i++) {
        diagnosis_free(diagnoses[i]);
        timeline_free(timelines[i]);
    }
    return ok;
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct request request = {0};
    int status = STATUS_USAGE;
    if (parse_kinds(arguments, &request, err) && parse_medium(arguments, &request, err) &&
        parse_width(arguments, &request, err))
        status = plot(arguments, &request, err) ? STATUS_DONE : STATUS_FAILED;
    array_free(&request.kinds);
    return status;
}

const struct command plot_command = {
    .name = "plot",
    .usage = "[TRACE [TRACE]] [-o FILE] [--kind KIND,...]",
    .summary = "draw the timeline, bandwidth, overlap or start-up",
    .description =
        "Draws a trace with gnuplot, as SVG, PNG or PDF, or as text in the terminal. Two traces "
        "are drawn one above the other on the same axes: before and after, or traced and "
        "predicted.\n\n"
        "The timeline shows host threads and each GPU's streams, with the findings and the "
        "critical path marked. bandwidth stacks each context's rate over time under the link's "
        "limit. sizes sets rate against copy size. overlap splits each GPU's time into kernels, "
        "copies, both and idle. startup splits the time before each context's first kernel by "
        "cause.\n\n"
        "Unless a range or a time is selected, pictures show the work phase. Events are merged to "
        "the picture's resolution, so a trace of any size gives a small file.",
    .options =
        (const struct command_option[]){
            {"output", 'o', "FILE", "write .svg, .png, .pdf or .txt; default: text on stdout",
             NULL},
            {"kind", 'k', "KIND,...", "what to draw; default: timeline", kind_choice},
            {"all", 0, NULL, "show start-up and tear-down too", NULL},
            {"width", 0, "N", "width in pixels (default 1200), or in characters for text", NULL},
            {"script", 0, NULL, "keep the gnuplot script and its data beside FILE, as NAME.gp",
             NULL},
            {0},
        },
    .examples =
        (const struct example[]){
            {"cutline plot before.sqlite", "the timeline, in the terminal"},
            {"cutline plot before.sqlite after.sqlite -o tuning.png", "two runs on one time axis"},
            {"cutline plot run.sqlite --kind timeline,bandwidth --from 1.2s --to 1.25s -o zoom.svg",
             "50 ms of a run, with each link's traffic below"},
            {0},
        },
    .max_operands = MAX_SUBJECTS,
    .selects = true,
    .run = run,
};
