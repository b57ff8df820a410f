/* The end of --show bandwidth: which links are shared, and who got what on them. */
#include <math.h>

#include "measure/sharing.h"
#include "replay/model.h"
#include "report/sections.h"

enum {
    SHOWN_STRETCHES = 8
};

struct stretch {
    const struct shared_link *link;
    const struct contention *contention;
};

static void add_upstreams(struct report *report)
{
    static const struct column columns[] = {
        {"port", "port", UNIT_COUNT},
        {"direction", "direction", UNIT_TEXT},
        {"gpu_ids", "GPUs", UNIT_TEXT},
        {"gbps", "rate", UNIT_RATE},
        {"known_from", "known from", UNIT_TEXT},
    };
    const struct catalog *catalog = report->timeline->catalog;
    const struct links *links = &report->diagnosis->model->links;
    struct table *table = report_table(report, "upstreams", "Shared upstream ports", columns);
    bool inferred = false;
    for (uint32_t port = 0; port < links->upstreams.count; port++) {
        const struct upstream *upstream = &links->upstreams.items[port];
        char *ids = NULL;
        for (size_t gpu = 0; gpu < catalog->gpus.count; gpu++)
            if (links->of_gpu[gpu][upstream->direction].upstream == port)
                text_append(&ids, "%s%d", ids ? " " : "", catalog->gpus.items[gpu].id);
        table_integer(table, port);
        table_text(table, report_direction_name(upstream->direction));
        table_take_text(table, ids);
        table_real(table, upstream->rate > 0 ? upstream->rate : NAN);
        table_text(table, report_evidence_name(upstream->evidence));
        inferred |= upstream->evidence == EVIDENCE_TRACE;
    }
    if (inferred)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "A port known from the trace is inferred from rates that fall together.");
    if (!links->upstreams.count && report->gpus.count > 1)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "Nothing in the trace shows that GPUs share an upstream port.");
}

static char *link_label(const struct catalog *catalog, const struct shared_link *link)
{
    const char *direction = report_direction_name(link->direction);
    if (link->gpu == NONE)
        return text_format("port %u %s", link->upstream, direction);
    return text_format("GPU %d %s", catalog->gpus.items[link->gpu].id, direction);
}

#define SHARE_COLUMNS                                                                              \
    OWNER_COLUMNS("lane"), {"copies", "copies", UNIT_COUNT},                                       \
        {"mean_bytes", "mean size", UNIT_BYTES}, {"contended_ns", NULL, UNIT_NS},                  \
        {"gbps", "delivered", UNIT_RATE}, {"share", "share", UNIT_FRACTION},                       \
        {"alone_gbps", "alone", UNIT_RATE},                                                        \
    {                                                                                              \
        "mean_wait_ns", "mean wait", UNIT_NS                                                       \
    }

static void table_share(struct table *table, const struct catalog *catalog,
                        const struct share *share)
{
    table_lane(table, catalog, share->lane);
    table_integer(table, (int64_t)share->copies);
    table_bytes(table, catalog, share->copy_bytes / share->copies);
    table_integer(table, share->contended_ns);
    table_real(table, report_knows_bytes(catalog) ? share->rate : NAN);
    table_real(table, share->fraction);
    table_real(table, share->alone_rate);
    table_integer(table, share->wait_ns / (int64_t)share->copies);
}

static void add_link_shares(struct report *report, const struct sharing *sharing)
{
    static const struct column columns[] = {{"link", "link", UNIT_TEXT}, SHARE_COLUMNS};
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table =
        report_table(report, "link_shares", "Shares of each link while it was contended", columns);
    array_each (link, &sharing->links) {
        array_each (share, &link->whole.shares) {
            table_take_text(table, link_label(catalog, link));
            table_share(table, catalog, share);
        }
    }
}

static int compare_stretches(const void *left, const void *right)
{
    const struct contention *a = ((const struct stretch *)left)->contention;
    const struct contention *b = ((const struct stretch *)right)->contention;
    return a->contended_ns != b->contended_ns ? COMPARE(b->contended_ns, a->contended_ns)
                                              : COMPARE(a->span.start_ns, b->span.start_ns);
}

static void add_stretches(struct report *report, const struct stretch *stretches, size_t count)
{
    static const struct column columns[] = {
        {"stretch", "stretch", UNIT_COUNT},     {"link", "link", UNIT_TEXT},
        {"start_ns", "from", UNIT_NS},          {"end_ns", "to", UNIT_NS},
        {"contended_ns", "contended", UNIT_NS}, {"link_busy", "link busy", UNIT_FRACTION},
        {"lanes", "lanes", UNIT_COUNT},
    };
    struct table *table =
        report_table(report, "contention", "Stretches of contention, longest first", columns);
    table->shown_rows = SHOWN_STRETCHES;
    for (size_t i = 0; i < count; i++) {
        const struct contention *contention = stretches[i].contention;
        table_integer(table, (int64_t)i + 1);
        table_take_text(table, link_label(report->timeline->catalog, stretches[i].link));
        table_integer(table, contention->span.start_ns);
        table_integer(table, contention->span.end_ns);
        table_integer(table, contention->contended_ns);
        table_fraction(table, contention->busy_ns, contention->contended_ns);
        table_integer(table, (int64_t)contention->shares.count);
    }
}

static void add_stretch_shares(struct report *report, const struct stretch *stretches, size_t count)
{
    static const struct column columns[] = {{"stretch", "stretch", UNIT_COUNT}, SHARE_COLUMNS};
    struct table *table = report_table(report, "stretch_shares", "Shares in each stretch", columns);
    for (size_t i = 0; i < count; i++) {
        if (i >= SHOWN_STRETCHES && report->options.extent != EXTENT_DATA) {
            table->unbuilt_rows += stretches[i].contention->shares.count;
            continue;
        }
        array_each (share, &stretches[i].contention->shares) {
            table_integer(table, (int64_t)i + 1);
            table_share(table, report->timeline->catalog, share);
        }
    }
}

void section_contention(struct report *report)
{
    struct sharing sharing;
    sharing_measure(report->diagnosis->model, &sharing);
    ARRAY(struct stretch) stretches = {0};
    array_each (link, &sharing.links)
        array_each (contention, &link->stretches)
            array_push(&stretches, (struct stretch){link, contention});
    array_sort(&stretches, compare_stretches);

    add_upstreams(report);
    add_link_shares(report, &sharing);
    add_stretches(report, stretches.items, stretches.count);
    /* With one stretch a link, people have just read these. */
    if (stretches.count > sharing.links.count || report->options.extent == EXTENT_DATA)
        add_stretch_shares(report, stretches.items, stretches.count);
    array_free(&stretches);
    sharing_free(&sharing);
}
