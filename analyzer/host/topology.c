#include "host/topology.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

struct pcie_link {
    uint8_t generation, width;
};

static double read_number(const char *folder, const char *name, double otherwise)
{
    char *path = text_format("%s/%s", folder, name), text[64] = "", *end;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return otherwise;
    bool read = fgets(text, sizeof text, file);
    fclose(file);
    double value = strtod(text, &end);
    return read && end != text ? value : otherwise;
}

/* Both 0 unless both are known. */
static struct pcie_link read_link(const char *folder, const char *speed_file,
                                  const char *width_file)
{
    static const double gigatransfers[] = {2.5, 5, 8, 16, 32, 64, 128};
    double speed = read_number(folder, speed_file, 0), width = read_number(folder, width_file, 0);
    uint8_t generation = 0;
    while (generation < COUNT_OF(gigatransfers) && speed >= gigatransfers[generation])
        generation++;
    bool known = generation && width >= 1 && width <= 32;
    return known ? (struct pcie_link){generation, (uint8_t)width} : (struct pcie_link){0, 0};
}

/* Each generation doubles the last, near enough. */
static unsigned capacity(struct pcie_link link)
{
    return (unsigned)link.width << link.generation;
}

static bool is_pci_device(const char *name)
{
    return fnmatch("????*:??:??.?", name, 0) == 0;
}

/* Shortens `path` as it climbs. */
static struct pcie_link narrowest_hop(char *path)
{
    struct pcie_link narrowest = {0, 0};
    for (char *slash; (slash = strrchr(path, '/')) && is_pci_device(slash + 1); *slash = '\0') {
        struct pcie_link hop = read_link(path, "current_link_speed", "current_link_width");
        if (hop.width && (!narrowest.width || capacity(hop) < capacity(narrowest)))
            narrowest = hop;
    }
    return narrowest;
}

static uint32_t upstream_of(struct catalog *catalog, const char *path)
{
    const char *end = strrchr(path, '/'), *start = strstr(path, "/pci");
    start = start ? strchr(start + 1, '/') : NULL; /* past the root complex, which is no link */
    return start && start < end ? catalog_name_sized(catalog, start + 1, end - start - 1) : NONE;
}

void topology_describe(struct catalog *catalog, uint32_t index, const char *devices, bool busy)
{
    struct gpu *gpu = &catalog->gpus.items[index];
    const char *bus_id = catalog_text(catalog, gpu->bus_id);
    char *link = text_format("%s/%s", devices, bus_id);
    char *path = is_pci_device(bus_id) && !strchr(bus_id, '/') ? realpath(link, NULL) : NULL;
    free(link);
    if (!path)
        return;

    struct pcie_link most = read_link(path, "max_link_speed", "max_link_width");
    gpu->pcie_max_generation = most.generation;
    gpu->pcie_max_width = most.width;
    gpu->numa_node = (int32_t)read_number(path, "numa_node", -1);
    gpu->upstream = upstream_of(catalog, path);

    struct pcie_link now = busy ? narrowest_hop(path) : (struct pcie_link){0, 0};
    if (capacity(now) > capacity((struct pcie_link){gpu->pcie_generation, gpu->pcie_width})) {
        gpu->pcie_generation = now.generation;
        gpu->pcie_width = now.width;
    }
    free(path);
}
