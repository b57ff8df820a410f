/* Which GPUs reach the host through one port: by calibration, by rates that fall together in the
 * trace, or by the recorded PCIe tree, in that order of trust. */
#include <math.h>
#include <string.h>

#include "replay/link_use.h"

enum {
    MAX_SAMPLES = 64
};

/* Two links share a port if together they move less than this many times what one can. */
#define SHARED_BELOW 1.35

enum verdict {
    UNTESTED,
    SEPARATE,
    SHARED,
};

struct subject {
    const struct catalog *catalog;
    link_uses uses;
    struct links *links;
    enum direction direction;
};

/* Mean rates of one link's copies; 0 where there were none. */
struct rates {
    double apart, together;
};

static struct rates rates_beside(const struct link_use *use, const struct link_use *other)
{
    double bytes[2] = {0}, ns[2] = {0};
    for (size_t i = 0; i < use->copies.count; i += use->copies.count / MAX_SAMPLES + 1) {
        const struct link_copy *copy = &use->copies.items[i];
        double overlap = link_copy_overlap(copy, other);
        if (copy->crowded || (overlap > 0.1 && overlap < 0.8))
            continue;
        bytes[overlap >= 0.8] += copy->bytes;
        ns[overlap >= 0.8] += (double)link_copy_ns(copy);
    }
    return (struct rates){ns[0] > 0 ? bytes[0] / ns[0] : 0, ns[1] > 0 ? bytes[1] / ns[1] : 0};
}

static double calibrated_beside(const struct subject *subject, uint32_t gpu, uint32_t other,
                                enum calibration_kind kind)
{
    double rate = 0;
    array_each (entry, &subject->catalog->machine_profile)
        if (entry->kind == kind && entry->gpu == gpu && entry->ns > 0 &&
            (kind != CALIBRATION_SHARED_H2D || entry->other_gpu == other))
            rate = fmax(rate, (double)entry->bytes / entry->ns);
    return rate;
}

static enum verdict judge(struct rates a, struct rates b, double *port_rate)
{
    double alone = fmax(a.apart, b.apart);
    if (alone == 0 || a.together == 0 || b.together == 0)
        return UNTESTED;
    /* A link that is slow even alone has not been slowed by its neighbour. */
    double sum_apart = (a.apart > 0 ? a.apart : alone) + (b.apart > 0 ? b.apart : alone);
    *port_rate = fmax(alone, a.together + b.together);
    bool fell = a.together + b.together < 0.8 * sum_apart;
    return fell && *port_rate < SHARED_BELOW * alone ? SHARED : SEPARATE;
}

/* The first bridge below the root complex is the port whose bandwidth all behind it share. */
static bool share_a_root_port(const struct catalog *catalog, uint32_t a, uint32_t b)
{
    const char *left = catalog_text(catalog, catalog->gpus.items[a].upstream);
    const char *right = catalog_text(catalog, catalog->gpus.items[b].upstream);
    size_t length = strcspn(left, "/");
    return length && length == strcspn(right, "/") && strncmp(left, right, length) == 0;
}

static bool find_port(const struct subject *subject, uint32_t a, uint32_t b, struct upstream *port)
{
    const struct link_use *left = &subject->uses[a][subject->direction];
    const struct link_use *right = &subject->uses[b][subject->direction];
    struct rates calibrated[2];
    for (int i = 0; i < 2; i++)
        calibrated[i] = (struct rates){
            calibrated_beside(subject, i ? b : a, NONE, CALIBRATION_PINNED_H2D),
            calibrated_beside(subject, i ? b : a, i ? a : b, CALIBRATION_SHARED_H2D)};
    *port = (struct upstream){subject->direction, 0, EVIDENCE_CALIBRATION};
    enum verdict verdict = judge(calibrated[0], calibrated[1], &port->rate);
    if (verdict != UNTESTED)
        return verdict == SHARED;
    bool in_tree = share_a_root_port(subject->catalog, a, b);
    struct rates seen[2] = {rates_beside(left, right), rates_beside(right, left)};
    port->evidence = in_tree ? EVIDENCE_TOPOLOGY : EVIDENCE_TRACE;
    verdict = judge(seen[0], seen[1], &port->rate);
    if (verdict != UNTESTED)
        return verdict == SHARED;
    port->rate = fmax(seen[0].together + seen[1].together,
                      subject->links->of_gpu[a][subject->direction].pinned_rate.likely);
    return in_tree;
}

/* A link that only ever ran beside its neighbours looks slower than it is. */
static void join_port(const struct subject *subject, uint32_t gpu, uint32_t upstream)
{
    struct link *link = &subject->links->of_gpu[gpu][subject->direction];
    double rate = subject->links->upstreams.items[upstream].rate;
    link->upstream = upstream;
    if (link->pinned_rate.evidence == EVIDENCE_TRACE && link->pinned_rate.likely < 0.9 * rate)
        link->pinned_rate = (struct estimate){0.9 * rate, rate, 1.05 * rate, EVIDENCE_TRACE};
}

static void group_with_earlier(const struct subject *subject, uint32_t gpu)
{
    const struct gpu *gpus = subject->catalog->gpus.items;
    for (uint32_t other = 0; other < gpu; other++) {
        struct upstream port;
        if (gpus[other].host != gpus[gpu].host || !find_port(subject, other, gpu, &port))
            continue;
        uint32_t upstream = subject->links->of_gpu[other][subject->direction].upstream;
        if (upstream == NONE) {
            upstream = (uint32_t)subject->links->upstreams.count;
            array_push(&subject->links->upstreams, port);
            join_port(subject, other, upstream);
        }
        join_port(subject, gpu, upstream);
        return;
    }
}

void upstreams_find(const struct catalog *catalog, link_uses uses, struct links *links)
{
    for (enum direction direction = 0; direction < DIRECTION_COUNT; direction++)
        for (uint32_t gpu = 0; gpu < catalog->gpus.count; gpu++)
            group_with_earlier(&(struct subject){catalog, uses, links, direction}, gpu);
}
