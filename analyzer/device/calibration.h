/* Measures this machine's links and calls, by the host's clock. */
#ifndef CUTLINE_CALIBRATION_H
#define CUTLINE_CALIBRATION_H

#include "device/backend.h"
#include "timeline/catalog.h"

#define CALIBRATION_SMALLEST_BYTES (UINT64_C(4) << 10)
#define CALIBRATION_LARGEST_BYTES (UINT64_C(64) << 20)
#define CALIBRATION_SIZE_FACTOR 4

/* Adds every GPU to an empty catalog, and fills its machine_profile with all but the cost of a
 * traced call. Copies are measured at each size; those that compete, only at the largest. */
bool calibration_measure(const struct backend *backend, struct catalog *catalog, struct error *err);

/* The host time per launch on the first GPU. */
bool calibration_measure_launch(const struct backend *backend, double *ns, struct error *err);

/* NaN if the catalog has no such measurement. */
double calibration_find_ns(const struct catalog *catalog, enum calibration_kind kind, uint32_t gpu,
                           uint32_t other_gpu, uint64_t bytes);

#endif
