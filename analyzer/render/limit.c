#include "render/limit.h"

#include "base/text.h"

struct limit limit_find(const struct links *links, const bool *used, size_t gpus,
                        enum direction direction)
{
    struct limit limit = {.evidence = EVIDENCE_CALIBRATION};
    bool *counted = memory_zeroed(links->upstreams.count, sizeof *counted);
    bool known = true;
    for (size_t gpu = 0; gpu < gpus; gpu++) {
        const struct link *link = &links->of_gpu[gpu][direction];
        double rate = link->limit_rate;
        enum evidence evidence = link->limit_evidence;
        if (!used[gpu] || (link->upstream != NONE && counted[link->upstream]))
            continue;
        if (link->upstream != NONE) {
            counted[link->upstream] = true;
            rate = links->upstreams.items[link->upstream].rate;
            evidence = links->upstreams.items[link->upstream].evidence;
        } else if (!(rate > 0)) {
            rate = link->pinned_rate.likely;
            evidence = link->pinned_rate.evidence;
        }
        known = known && rate > 0 && evidence != EVIDENCE_NONE;
        limit.rate += rate;
        limit.links++;
        limit.evidence = evidence < limit.evidence ? evidence : limit.evidence;
    }
    free(counted);
    return known ? limit : (struct limit){0};
}

char *limit_text(const struct limit *limit)
{
    static const char *const sources[] = {[EVIDENCE_NONE] = "assumed",
                                          [EVIDENCE_TOPOLOGY] =
                                              "from the PCIe generation and width",
                                          [EVIDENCE_TRACE] = "from rates in this trace",
                                          [EVIDENCE_CALIBRATION] = "as calibrated"};
    char *whose = limit->links > 1 ? text_format("limit of %zu links together", limit->links)
                                   : text_format("link's limit");
    text_append(&whose, ": %s, %s", text_rate(limit->rate).text, sources[limit->evidence]);
    return whose;
}
