/* Where a GPU sits on this machine's PCIe tree, from sysfs. */
#ifndef CUTLINE_TOPOLOGY_H
#define CUTLINE_TOPOLOGY_H

#include "timeline/catalog.h"

#define TOPOLOGY_DEVICES "/sys/bus/pci/devices"

/* Fills in what `devices` tells of the GPU with this bus id; virtual machines may hide all of it.
 * An idle link slows down, so its present generation and width are taken only if it is `busy`,
 * and the best seen so far is kept. */
void topology_describe(struct catalog *catalog, uint32_t gpu, const char *devices, bool busy);

#endif
