/* --show bandwidth: rates by link, by size, between GPUs, and beside other copies. */
#include <math.h>

#include "measure/rivals.h"
#include "replay/model.h"
#include "report/sections.h"
#include "timeline/labels.h"

enum {
    MATRIX_GPUS = 8 /* as many as fit across a page */
};

static void table_flow(struct table *table, const struct catalog *catalog, const struct flow *flow)
{
    table_integer(table, (int64_t)flow->copies);
    table_bytes(table, catalog, flow->bytes);
    table_integer(table, flow->busy_ns);
    table_real(table, flow_rate(flow));
}

/* The link that the copies crossed, if it is one whose limit is known. */
static const struct link *limited_link(const struct report *report, const struct traffic *traffic)
{
    bool up = op_kind_is_upload(traffic->kind);
    bool down = op_kind_is_download(traffic->kind);
    const struct links *links = &report->diagnosis->model->links;
    const struct link *link = &links->of_gpu[traffic->gpu][up ? DIRECTION_H2D : DIRECTION_D2H];
    return (up || down) && link->limit_rate > 0 && link->limit_evidence ? link : NULL;
}

static void add_traffic(struct report *report)
{
    static const struct column columns[] = {
        OWNER_COLUMNS(""),
        {"kind", "kind", UNIT_TEXT},
        {"memory", "memory", UNIT_TEXT},
        {"copies", "copies", UNIT_COUNT},
        {"bytes", "size", UNIT_BYTES},
        {"busy_ns", "time", UNIT_NS},
        {"gbps", "rate", UNIT_RATE},
        {"limit_gbps", "limit", UNIT_RATE},
        {"of_limit", "used", UNIT_FRACTION},
        {"limit_from", "limit from", UNIT_TEXT},
    };
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table = report_table(report, "bandwidth", "Bandwidth by link", columns);
    table->shown_rows = 2 * SHOWN_ROWS;
    bool lacks_limit = false;
    array_each (gpu, &report->gpus) {
        array_each (traffic, &report->bandwidth.traffic) {
            if (traffic->gpu != *gpu)
                continue;
            const struct link *link = limited_link(report, traffic);
            lacks_limit |= (!link || link->limit_evidence == EVIDENCE_TRACE) &&
                           (traffic->kind == OP_H2D || traffic->kind == OP_D2H);
            table_gpu(table, catalog, *gpu);
            table_text(table, label_op_kind(traffic->kind));
            table_text(table, bandwidth_memory_name(traffic->memory));
            table_flow(table, catalog, &traffic->flow);
            table_real(table, link ? link->limit_rate : NAN);
            table_real(table, link ? flow_rate(&traffic->flow) / link->limit_rate : NAN);
            table_text(table, link ? report_evidence_name(link->limit_evidence) : NULL);
        }
    }
    if (!table->cells.count)
        document_add(&report->document, BLOCK_PARAGRAPH, "Bandwidth: there were no copies.");
    else if (!report_knows_bytes(catalog))
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "The trace gives copies no sizes, so their rates are unknown.");
    else if (lacks_limit)
        document_add(&report->document, BLOCK_PARAGRAPH,
                     "A link's limit is unknown here, or only the best rate seen in the trace. "
                     "Traces recorded after `cutline calibrate` hold the true one.");
}

static void add_sizes(struct report *report)
{
    static const struct column columns[] = {
        {"kind", "kind", UNIT_TEXT},       {"memory", "memory", UNIT_TEXT},
        {"min_bytes", "from", UNIT_BYTES}, {"below_bytes", "below", UNIT_BYTES},
        {"copies", "copies", UNIT_COUNT},  {"bytes", "size", UNIT_BYTES},
        {"total_ns", "time", UNIT_NS},     {"gbps", "rate", UNIT_RATE},
    };
    struct table *table = report_table(report, "bandwidth_sizes", "Rate by copy size", columns);
    table->shown_rows = 2 * SHOWN_ROWS;
    array_each (size, &report->bandwidth.sizes) {
        table_text(table, label_op_kind(size->kind));
        table_text(table, bandwidth_memory_name(size->memory));
        table_integer(table, (int64_t)size->min_bytes);
        table_integer(table, (int64_t)(size->min_bytes * 2));
        table_flow(table, report->timeline->catalog, &size->flow);
    }
}

static double peer_rate(const struct peer_traffic *peer)
{
    return flow_rate(&(struct flow){.bytes = peer->bytes, .busy_ns = peer->total_ns});
}

static void table_gpu_id(struct table *table, const struct catalog *catalog, uint32_t gpu)
{
    table_integer_if(table, gpu != NONE, gpu == NONE ? 0 : catalog->gpus.items[gpu].id);
}

static void add_peers(struct report *report)
{
    static const struct column columns[] = {
        {"src_gpu", "from GPU", UNIT_COUNT}, {"dst_gpu", "to GPU", UNIT_COUNT},
        {"route", "route", UNIT_TEXT},       {"copies", "copies", UNIT_COUNT},
        {"bytes", "size", UNIT_BYTES},       {"total_ns", "time", UNIT_NS},
        {"mean_ns", "mean", UNIT_NS},        {"gbps", "rate", UNIT_RATE},
    };
    const struct catalog *catalog = report->timeline->catalog;
    struct table *table = report_table(report, "peers", "Copies between GPUs", columns);
    array_each (peer, &report->bandwidth.peers) {
        table_gpu_id(table, catalog, peer->src_gpu);
        table_gpu_id(table, catalog, peer->dst_gpu);
        table_text(table, peer->staged ? "staged" : "direct");
        table_integer(table, (int64_t)peer->copies);
        table_bytes(table, catalog, peer->bytes);
        table_integer(table, peer->total_ns);
        table_integer(table, peer->total_ns / (int64_t)peer->copies);
        table_real(table, peer_rate(peer));
    }
}

static double rate_between(const struct report *report, uint32_t src, uint32_t dst, bool staged)
{
    array_each (peer, &report->bandwidth.peers)
        if (peer->src_gpu == src && peer->dst_gpu == dst && peer->staged == staged)
            return peer_rate(peer);
    return NAN;
}

/* The rates of the "peers" table again, laid out for people. */
static void add_matrix(struct report *report, bool staged)
{
    const struct catalog *catalog = report->timeline->catalog;
    uint32_t gpus[MATRIX_GPUS];
    size_t count = 0;
    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        bool takes_part = false;
        array_each (peer, &report->bandwidth.peers)
            takes_part |= peer->staged == staged && (peer->src_gpu == gpu || peer->dst_gpu == gpu);
        if (takes_part && count == MATRIX_GPUS)
            return;
        if (takes_part)
            gpus[count++] = gpu;
    }
    if (count < 2)
        return;
    struct {
        struct column columns[MATRIX_GPUS + 1];
        struct quantity titles[MATRIX_GPUS];
    } *header = memory_zeroed(1, sizeof *header);
    header->columns[0] = (struct column){"src_gpu", "from GPU", UNIT_COUNT};
    for (size_t i = 0; i < count; i++) {
        snprintf(header->titles[i].text, sizeof header->titles[i].text, "to %d",
                 catalog->gpus.items[gpus[i]].id);
        header->columns[i + 1] = (struct column){"gbps", header->titles[i].text, UNIT_RATE};
    }
    struct table *table = report_add_table(
        report, NULL, staged ? "GPU to GPU, staged through the host" : "GPU to GPU, direct",
        header->columns, count + 1);
    table->storage = header;
    for (size_t src = 0; src < count; src++) {
        table_gpu_id(table, catalog, gpus[src]);
        for (size_t dst = 0; dst < count; dst++)
            table_real(table, rate_between(report, gpus[src], gpus[dst], staged));
    }
}

static void add_rivals(struct report *report)
{
    static const enum rival order[] = {RIVAL_NONE, RIVAL_OPPOSITE, RIVAL_LANE, RIVAL_GPU};
    static const struct column columns[] = {
        OWNER_COLUMNS(""),
        {"direction", "direction", UNIT_TEXT},
        {"memory", "memory", UNIT_TEXT},
        {"alone_copies", NULL, UNIT_COUNT},
        {"alone_gbps", "alone", UNIT_RATE},
        {"both_ways_copies", NULL, UNIT_COUNT},
        {"both_ways_gbps", "beside the other way", UNIT_RATE},
        {"other_lane_copies", NULL, UNIT_COUNT},
        {"other_lane_gbps", "beside another lane", UNIT_RATE},
        {"other_gpu_copies", NULL, UNIT_COUNT},
        {"other_gpu_gbps", "beside another GPU", UNIT_RATE},
    };
    struct table *table =
        report_table(report, "bandwidth_rivals", "Median rate of copies of 1 MiB or more", columns);
    rivalries all = rivals_measure(report->timeline);
    array_each (gpu, &report->gpus) {
        array_each (rivalry, &all) {
            if (rivalry->gpu != *gpu)
                continue;
            table_gpu(table, report->timeline->catalog, *gpu);
            table_text(table, report_direction_name(rivalry->direction));
            table_text(table, bandwidth_memory_name(rivalry->memory));
            for (size_t i = 0; i < COUNT_OF(order); i++) {
                table_integer(table, (int64_t)rivalry->copies[order[i]]);
                table_real(table, rivalry->median_rate[order[i]]);
            }
        }
    }
    array_free(&all);
}

void section_bandwidth(struct report *report)
{
    add_traffic(report);
    add_sizes(report);
    add_matrix(report, false);
    add_matrix(report, true);
    add_peers(report);
    add_rivals(report);
    section_contention(report);
}
