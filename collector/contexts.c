#include "contexts.h"

#include <pthread.h>
#include <string.h>

#include "output.h"

/* CU_DEVICE_ATTRIBUTE_MPS_ENABLED, which older headers lack. */
#define ATTRIBUTE_MPS_ENABLED ((CUdevice_attribute)133)

static _Atomic unsigned context_count;
static _Atomic uint32_t generation = 1;

static uint32_t attribute(CUdevice device, CUdevice_attribute which)
{
    int value = 0;
    return driver.DeviceGetAttribute(&value, which, device) == CUDA_SUCCESS ? value : 0;
}

static void describe_device(int ordinal)
{
    CUdevice device;
    if (driver.DeviceGet(&device, ordinal) != CUDA_SUCCESS)
        return;
    struct spool_device record = {
        .ordinal = ordinal,
        .sm_count = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
        .threads_per_sm = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
    };
    CUuuid uuid = {{0}};
    size_t memory_bytes = 0;
    driver.DeviceGetUuid_v2(&uuid, device);
    driver.DeviceTotalMem_v2(&memory_bytes, device);
    driver.DeviceGetName(record.name, sizeof record.name - 1, device);
    driver.DeviceGetPCIBusId(record.bus_id, sizeof record.bus_id - 1, device);
    memcpy(record.uuid, uuid.bytes, sizeof record.uuid);
    record.memory_bytes = memory_bytes;
    output_record(SPOOL_DEVICE, &record, sizeof record, NULL);
    if (attribute(device, ATTRIBUTE_MPS_ENABLED))
        output_note(SPOOL_NOTE_INFO, 0, "ran under the CUDA Multi-Process Service");
}

static void describe_devices(void)
{
    int count = 0;
    driver.DeviceGetCount(&count);
    for (int ordinal = 0; ordinal < count; ordinal++)
        describe_device(ordinal);
}

uint32_t contexts_describe(CUcontext context)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_devices);

    struct spool_context record = {0};
    cupti.GetContextId(context, &record.context);
    cupti.GetDeviceId(context, &record.ordinal);
    cupti.GetStreamIdEx(context, NULL, 0, &record.legacy_stream);
    output_record(SPOOL_CONTEXT, &record, sizeof record, NULL);
    context_count++;
    return record.context;
}

unsigned contexts_count(void)
{
    return context_count;
}

void contexts_forget_handles(void)
{
    generation++;
}

/* The entry for the handle, with id 0 if that is yet to be found. */
static struct known_handle *recall(struct thread_state *thread, const void *handle,
                                   uint32_t context)
{
    uint64_t hash = ((uintptr_t)handle + context) * UINT64_C(0x9e3779b97f4a7c15);
    struct known_handle *known = &thread->handles[(hash >> 32) % REMEMBERED_HANDLES];
    uint32_t now = generation;
    if (known->handle != handle || known->context != context || known->generation != now)
        *known = (struct known_handle){handle, context, now, 0};
    return known;
}

uint32_t contexts_stream_id(struct thread_state *thread, const CUpti_CallbackData *call,
                            CUstream stream, bool per_thread)
{
    if (!stream)
        stream = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    struct known_handle *known = recall(thread, stream, call->contextUid);
    if (known->id)
        return known->id;
    if (stream == CU_STREAM_PER_THREAD || stream == CU_STREAM_LEGACY)
        cupti.GetStreamIdEx(call->context, NULL, stream == CU_STREAM_PER_THREAD, &known->id);
    else /* it need not belong to the current context */
        cupti.GetStreamIdEx(NULL, stream, 0, &known->id);
    return known->id;
}

uint32_t contexts_kernel_name(struct thread_state *thread, const CUpti_CallbackData *call,
                              const void *function)
{
    struct known_handle *known = recall(thread, function, 0);
    if (!known->id)
        known->id = output_name(call->symbolName);
    return known->id;
}
