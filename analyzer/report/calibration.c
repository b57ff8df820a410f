#include "report/calibration.h"

#include <math.h>

#include "base/text.h"
#include "device/calibration.h"
#include "replay/links.h"

/* Packet overhead leaves a healthy link about 80 to 90% of its signalling rate. */
#define HEALTHY_FRACTION 0.7
/* An upload that keeps less of its rate than this has been slowed by the other GPU's. */
#define UNDISTURBED_FRACTION 0.85

static double rate(const struct catalog *catalog, enum calibration_kind kind, uint32_t gpu,
                   uint32_t other_gpu, uint64_t bytes)
{
    return (double)bytes / calibration_find_ns(catalog, kind, gpu, other_gpu, bytes);
}

static double full_rate(const struct catalog *catalog, enum calibration_kind kind, uint32_t gpu,
                        uint32_t other_gpu)
{
    return rate(catalog, kind, gpu, other_gpu, CALIBRATION_LARGEST_BYTES);
}

static void warn_of_link(const struct catalog *catalog, uint32_t index, struct document *document)
{
    static const char *const directions[] = {"uploads", "downloads"};
    const struct gpu *gpu = &catalog->gpus.items[index];
    double limit = links_pcie_rate(gpu->pcie_generation, gpu->pcie_width);

    if (limit > 0 && limit < links_pcie_rate(gpu->pcie_max_generation, gpu->pcie_max_width))
        document_add(document, BLOCK_WARNING,
                     "GPU %d runs at PCIe %u x%u, but supports PCIe %u x%u. Check its slot, any "
                     "riser and the firmware's settings.",
                     gpu->id, gpu->pcie_generation, gpu->pcie_width, gpu->pcie_max_generation,
                     gpu->pcie_max_width);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        double reached = full_rate(catalog, CALIBRATION_PINNED_H2D + direction, index, NONE);

        if (reached < HEALTHY_FRACTION * limit)
            document_add(document, BLOCK_WARNING,
                         "GPU %d %s at %s, %s of what PCIe %u x%u carries. Another program may be "
                         "using the link, or this process's memory may be on a far NUMA node.",
                         gpu->id, directions[direction], text_rate(reached).text,
                         text_percent(reached / limit).text, gpu->pcie_generation, gpu->pcie_width);
    }
}

static void warn_of_sharing(const struct catalog *catalog, uint32_t gpu, struct document *document)
{
    double alone = full_rate(catalog, CALIBRATION_PINNED_H2D, gpu, NONE);
    char *others = NULL;

    for (uint32_t other = 0; other < catalog->gpus.count; other++)
        if (full_rate(catalog, CALIBRATION_SHARED_H2D, gpu, other) < UNDISTURBED_FRACTION * alone)
            text_append(&others, "%s%d", others ? " or " : "", catalog->gpus.items[other].id);
    if (others)
        document_add(document, BLOCK_WARNING, "GPU %d's uploads slow down while GPU %s uploads.",
                     catalog->gpus.items[gpu].id, others);
    free(others);
}

static void add_gpus(const struct catalog *catalog, struct document *document)
{
    static const struct column columns[] = {
        {"gpu", "GPU", UNIT_COUNT},   {"name", "name", UNIT_TEXT},
        {"link", "link", UNIT_TEXT},  {"launch_ns", "launch", UNIT_NS},
        {"wait_ns", "wait", UNIT_NS}, {"traced_call_ns", "tracing adds", UNIT_NS},
    };
    struct table *table = document_add_table(document, "gpus", "GPUs, and the cost of a call",
                                             columns, COUNT_OF(columns));

    for (uint32_t index = 0; index < catalog->gpus.count; index++) {
        const struct gpu *gpu = &catalog->gpus.items[index];

        table_integer(table, gpu->id);
        table_text(table, catalog_text(catalog, gpu->name));
        if (gpu->pcie_generation && gpu->pcie_width)
            table_take_text(table,
                            text_format("PCIe %u x%u", gpu->pcie_generation, gpu->pcie_width));
        else
            table_unknown(table);
        for (int kind = CALIBRATION_LAUNCH; kind <= CALIBRATION_TRACED_CALL; kind++) {
            double ns = calibration_find_ns(catalog, kind, index, NONE, 0);

            if (isnan(ns))
                table_unknown(table);
            else
                table_integer(table, llround(ns));
        }
    }
}

static void add_copies(const struct catalog *catalog, struct document *document)
{
    static const struct column columns[] = {
        {"gpu", "GPU", UNIT_COUNT},
        {"bytes", "size", UNIT_BYTES},
        {"pinned_h2d_gbps", "pinned H2D", UNIT_RATE},
        {"pinned_d2h_gbps", "pinned D2H", UNIT_RATE},
        {"pageable_h2d_gbps", "pageable H2D", UNIT_RATE},
        {"pageable_d2h_gbps", "pageable D2H", UNIT_RATE},
        {"device_gbps", "on the GPU", UNIT_RATE},
    };
    struct table *table =
        document_add_table(document, "copies", "Copies, back to back", columns, COUNT_OF(columns));

    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        for (uint64_t bytes = CALIBRATION_SMALLEST_BYTES; bytes <= CALIBRATION_LARGEST_BYTES;
             bytes *= CALIBRATION_SIZE_FACTOR) {
            table_integer(table, catalog->gpus.items[gpu].id);
            table_integer(table, (int64_t)bytes);
            for (int kind = CALIBRATION_PINNED_H2D; kind <= CALIBRATION_DEVICE_COPY; kind++)
                table_real(table, rate(catalog, kind, gpu, NONE, bytes));
        }
    }
}

static void add_both_ways(const struct catalog *catalog, struct document *document)
{
    static const struct column columns[] = {
        {"gpu", "GPU", UNIT_COUNT},
        {"h2d_gbps", "H2D", UNIT_RATE},
        {"d2h_gbps", "D2H", UNIT_RATE},
    };
    struct table *table = document_add_table(document, "both_ways", "Both directions at once",
                                             columns, COUNT_OF(columns));

    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        table_integer(table, catalog->gpus.items[gpu].id);
        table_real(table, full_rate(catalog, CALIBRATION_BOTH_WAYS_H2D, gpu, NONE));
        table_real(table, full_rate(catalog, CALIBRATION_BOTH_WAYS_D2H, gpu, NONE));
    }
}

static void add_pairs(const struct catalog *catalog, struct document *document)
{
    static const struct column columns[] = {
        {"gpu", "GPU", UNIT_COUNT},
        {"other_gpu", "other GPU", UNIT_COUNT},
        {"peer_gbps", "copy to it", UNIT_RATE},
        {"shared_h2d_gbps", "H2D beside its H2D", UNIT_RATE},
    };
    struct table *table =
        document_add_table(document, "pairs", "Pairs of GPUs", columns, COUNT_OF(columns));

    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        for (uint32_t other = 0; other < catalog->gpus.count; other++) {
            if (other == gpu)
                continue;
            table_integer(table, catalog->gpus.items[gpu].id);
            table_integer(table, catalog->gpus.items[other].id);
            table_real(table, full_rate(catalog, CALIBRATION_PEER, gpu, other));
            table_real(table, full_rate(catalog, CALIBRATION_SHARED_H2D, gpu, other));
        }
    }
}

void calibration_summarize(const struct catalog *catalog, struct document *document)
{
    for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++) {
        warn_of_link(catalog, gpu, document);
        warn_of_sharing(catalog, gpu, document);
    }
    add_gpus(catalog, document);
    add_copies(catalog, document);
    add_both_ways(catalog, document);
    if (catalog->gpus.count > 1)
        add_pairs(catalog, document);
}
