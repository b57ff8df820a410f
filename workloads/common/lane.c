#include "lane.h"

#include "driver.h"
#include "workload.h"

void lane_open(struct lane *lane, int index)
{
    int gpus = workload_gpu_count();

    lane->gpu = index % gpus;
    lane->primary = index < gpus;
    if (lane->primary) {
        CHECK(cudaSetDevice(lane->gpu));
        CHECK(cudaFree(NULL));
        CHECK(driver()->context_get(&lane->context));
    } else {
        CHECK(driver()->context_create(&lane->context, 0, lane->gpu));
    }
}

void lane_enter(const struct lane *lane)
{
    CHECK(driver()->context_set(lane->context));
}

/* A refusal is no error: the driver then stages the copies itself. */
void lane_connect(const struct lane *a, const struct lane *b)
{
    lane_enter(a);
    driver()->enable_peer(b->context, 0);
    lane_enter(b);
    driver()->enable_peer(a->context, 0);
}

CUresult lane_copy_async(const struct lane *to, void *destination, const struct lane *from,
                         const void *source, size_t bytes, CUstream stream)
{
    return driver()->copy_peer((CUdeviceptr)destination, to->context, (CUdeviceptr)source,
                               from->context, bytes, stream);
}

void lane_close(struct lane *lane)
{
    if (!lane->context)
        return;
    if (lane->primary) {
        CHECK(cudaSetDevice(lane->gpu));
        CHECK(cudaDeviceReset());
    } else {
        CHECK(driver()->context_destroy(lane->context));
    }
    lane->context = NULL;
}
