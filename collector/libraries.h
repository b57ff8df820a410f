/* CUPTI and the driver, found at run time. */
#ifndef CUTLINE_COLLECTOR_LIBRARIES_H
#define CUTLINE_COLLECTOR_LIBRARIES_H

#include <stdbool.h>

#include <cupti.h>

#define CUPTI_FUNCTIONS(X)                                                                         \
    X(ActivityConfigureUnifiedMemoryCounter)                                                       \
    X(ActivityDisable)                                                                             \
    X(ActivityEnable)                                                                              \
    X(ActivityFlushAll)                                                                            \
    X(ActivityGetNextRecord)                                                                       \
    X(ActivityGetNumDroppedRecords)                                                                \
    X(ActivityRegisterCallbacks)                                                                   \
    X(ActivityRegisterTimestampCallback)                                                           \
    X(ActivitySetAttribute)                                                                        \
    X(EnableCallback)                                                                              \
    X(GetCallbackName)                                                                             \
    X(GetContextId)                                                                                \
    X(GetDeviceId)                                                                                 \
    X(GetResultString)                                                                             \
    X(GetStreamIdEx)                                                                               \
    X(GetVersion)                                                                                  \
    X(SetThreadIdType)                                                                             \
    X(Subscribe)                                                                                   \
    X(Unsubscribe)

#define DRIVER_FUNCTIONS(X)                                                                        \
    X(DeviceGet)                                                                                   \
    X(DeviceGetAttribute)                                                                          \
    X(DeviceGetCount)                                                                              \
    X(DeviceGetName)                                                                               \
    X(DeviceGetPCIBusId)                                                                           \
    X(DeviceGetUuid_v2)                                                                            \
    X(DeviceTotalMem_v2)                                                                           \
    X(DriverGetVersion)                                                                            \
    X(StreamIsCapturing)

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define CUPTI_MEMBER(name) __typeof__(cupti##name) *name;
#define DRIVER_MEMBER(name) __typeof__(cu##name) *name;
/* NOLINTEND(bugprone-macro-parentheses) */

extern struct cupti {
    CUPTI_FUNCTIONS(CUPTI_MEMBER)
    void *handle;
    uint32_t version;
} cupti;

extern struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
    int version;
} driver;

/* Fills both tables, or writes a failure note. */
bool libraries_load(void);

const char *libraries_error(CUptiResult result);

#endif
