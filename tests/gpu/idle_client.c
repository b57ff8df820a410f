/* A CUPTI client that asks for kernels and copies and throws them away: the least that tracing can
 * cost. The driver loads it through CUDA_INJECTION64_PATH. */
#include <stdlib.h>

#include <cupti.h>

#define BUFFER_BYTES (256 * 1024)

int InitializeInjection(void);

static void CUPTIAPI lend(uint8_t **buffer, size_t *size_bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *size_bytes = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI discard(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size_bytes,
                             size_t used_bytes)
{
    (void)context, (void)stream, (void)size_bytes, (void)used_bytes;
    free(buffer);
}

int InitializeInjection(void)
{
    if (cuptiActivityRegisterCallbacks(lend, discard) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) != CUPTI_SUCCESS ||
        cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY) != CUPTI_SUCCESS)
        abort();
    return 1;
}
