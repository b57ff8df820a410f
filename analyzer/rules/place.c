#include "rules/place.h"

#include "rules/words.h"
#include "timeline/labels.h"

enum {
    MAX_MARKS = 300,
    MAX_SITES = 2
};

struct site_total {
    uint32_t site;
    int64_t ns;
};

static int compare_totals(const void *left, const void *right)
{
    const struct site_total *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->site, b->site);
}

static void append_part(char **place, char *part)
{
    text_append(place, "%s%s", *place ? ", " : "", part);
    free(part);
}

/* The sites that stalled longest, leaving out those that hardly matter. */
static void append_sites(const struct model *model, struct instances instances, char **place)
{
    const struct catalog *catalog = model->timeline->catalog;
    size_t count = catalog->sites.count, named = 0;
    struct site_total *totals = memory_zeroed(count, sizeof *totals);
    for (size_t i = 0; i < instances.count && count; i++) {
        const struct instance *instance = &instances.items[i];
        const struct call_detail *detail =
            timeline_detail(model->timeline, model->graph.steps.items[instance->step].call);
        if (detail && detail->site != NONE) {
            totals[detail->site].site = detail->site;
            totals[detail->site].ns += instance->span.end_ns - instance->span.start_ns;
        }
    }
    qsort(totals, count, sizeof *totals, compare_totals);
    for (; named < count && totals[named].ns > totals[0].ns / 10; named++)
        if (named < MAX_SITES)
            append_part(place, label_site(catalog, totals[named].site));
    if (named > MAX_SITES)
        text_append(place, " and %zu more", named - MAX_SITES);
    free(totals);
}

/* The outermost operator, which is the one that the user wrote, and the innermost range. */
static void append_ranges(const struct timeline *timeline, uint32_t thread, int64_t at_ns,
                          char **place)
{
    const struct range *framework = NULL, *user = NULL;
    array_each (range, &timeline->ranges) {
        if (range->start_ns > at_ns)
            break;
        if (range->thread != thread || range->end_ns < at_ns)
            continue;
        if (range->kind == RANGE_OPERATOR && !framework)
            framework = range;
        else if (range->kind == RANGE_USER)
            user = range;
    }
    if (framework)
        append_part(place, text_format("%s", catalog_text(timeline->catalog, framework->name)));
    if (user)
        append_part(place,
                    text_format("range \"%s\"", catalog_text(timeline->catalog, user->name)));
}

static struct mark mark_of(const struct model *model, const struct instance *instance)
{
    bool on_gpu = instance->task != NONE;
    return (struct mark){instance->span.start_ns, instance->span.end_ns,
                         on_gpu ? model_op(model, instance->task)->stream : NONE,
                         model_call(model, instance->step)->thread};
}

static void append_rows(const struct model *model, struct instances instances, struct mark worst,
                        char **place)
{
    const struct catalog *catalog = model->timeline->catalog;
    bool one_thread = true, one_stream = true;
    array_each (instance, &instances) {
        struct mark mark = mark_of(model, instance);
        one_thread &= mark.thread == worst.thread || mark.start_ns == mark.end_ns;
        one_stream &= mark.stream == worst.stream || mark.start_ns == mark.end_ns;
    }
    append_part(place, label_thread(catalog, worst.thread));
    text_append(place, "%s", one_thread ? "" : " and others");
    if (worst.stream == NONE)
        return;
    append_part(place, label_lane(catalog, catalog->streams.items[worst.stream].lane));
    append_part(place, label_stream(catalog, worst.stream));
    text_append(place, "%s", one_stream ? "" : " and others");
}

static int compare_marks(const void *left, const void *right)
{
    return COMPARE(((const struct mark *)left)->start_ns, ((const struct mark *)right)->start_ns);
}

/* Of each stretch of instances, the longest. */
static void add_marks(const struct model *model, struct instances instances,
                      struct finding *finding)
{
    size_t stride = (instances.count + MAX_MARKS - 1) / MAX_MARKS;
    for (size_t i = 0; i < instances.count; i += stride) {
        size_t count = instances.count - i < stride ? instances.count - i : stride;
        struct mark mark =
            mark_of(model, words_worst((struct instances){instances.items + i, count}));
        if (mark.end_ns > mark.start_ns)
            array_push(&finding->marks, mark);
    }
    array_sort(&finding->marks, compare_marks);
}

void place_finding(const struct model *model, struct instances instances, struct finding *finding)
{
    const struct instance *worst = words_worst(instances);
    struct mark mark = mark_of(model, worst);
    const struct call *call = model_call(model, worst->step);
    /* A stall that ended before its call began was in the host code between calls. */
    bool in_gap = worst->task == NONE && worst->span.end_ns <= call->start_ns;
    append_sites(model, instances, &finding->place);
    append_ranges(model->timeline, mark.thread,
                  in_gap ? (mark.start_ns + mark.end_ns) / 2 : call->start_ns, &finding->place);
    append_rows(model, instances, mark, &finding->place);
    add_marks(model, instances, finding);
    finding->worst = worst->span;
}
