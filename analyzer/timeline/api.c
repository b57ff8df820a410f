#include "timeline/api.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

/* Names without their "cuda", "cu" or "hip". The first prefix that matches decides. */
static const struct {
    const char *prefix;
    enum call_kind kind;
} kinds[] = {
    {"LaunchHostFunc", CALL_OTHER},
    {"Launch", CALL_LAUNCH},
    {"ExtLaunch", CALL_LAUNCH},
    {"ModuleLaunch", CALL_LAUNCH},
    {"ExtModuleLaunch", CALL_LAUNCH},
    {"HccModuleLaunch", CALL_LAUNCH},
    {"GraphLaunch", CALL_GRAPH_LAUNCH},
    {"Memcpy", CALL_COPY},
    {"Memset", CALL_MEMSET},
    {"MemPrefetch", CALL_PREFETCH},
    {"EventRecord", CALL_EVENT_RECORD},
    {"StreamWaitEvent", CALL_STREAM_WAIT},
    {"StreamSynchronize", CALL_STREAM_SYNC},
    {"EventSynchronize", CALL_EVENT_SYNC},
    {"DeviceSynchronize", CALL_DEVICE_SYNC},
    {"ThreadSynchronize", CALL_DEVICE_SYNC},
    {"CtxSynchronize", CALL_DEVICE_SYNC},
    {"StreamQuery", CALL_QUERY},
    {"EventQuery", CALL_QUERY},
    {"MallocAsync", CALL_OTHER},
    {"MallocFromPool", CALL_OTHER},
    {"MemAllocAsync", CALL_OTHER},
    {"MemAllocFromPool", CALL_OTHER},
    {"FreeAsync", CALL_OTHER},
    {"MemFreeAsync", CALL_OTHER},
    {"MallocHost", CALL_PIN},
    {"HostAlloc", CALL_PIN},
    {"HostMalloc", CALL_PIN},
    {"HostRegister", CALL_PIN},
    {"MemAllocHost", CALL_PIN},
    {"MemHostAlloc", CALL_PIN},
    {"MemHostRegister", CALL_PIN},
    {"FreeHost", CALL_UNPIN},
    {"HostFree", CALL_UNPIN},
    {"HostUnregister", CALL_UNPIN},
    {"MemFreeHost", CALL_UNPIN},
    {"MemHostUnregister", CALL_UNPIN},
    {"Malloc", CALL_ALLOC},
    {"ExtMalloc", CALL_ALLOC},
    {"MemAlloc", CALL_ALLOC},
    {"ArrayCreate", CALL_ALLOC},
    {"Array3DCreate", CALL_ALLOC},
    {"MipmappedArrayCreate", CALL_ALLOC},
    {"Free", CALL_FREE},
    {"MemFree", CALL_FREE},
    {"ArrayDestroy", CALL_FREE},
    {"MipmappedArrayDestroy", CALL_FREE},
    {"InitDevice", CALL_CONTEXT},
    {"Init", CALL_INIT},
    {"CtxCreate", CALL_CONTEXT},
    {"DevicePrimaryCtxRetain", CALL_CONTEXT},
    {"ModuleLoad", CALL_MODULE},
    {"LibraryLoad", CALL_MODULE},
    {"FuncLoad", CALL_MODULE},
    {"LinkAdd", CALL_MODULE},
    {"LinkComplete", CALL_MODULE},
    {"CtxDestroy", CALL_DESTROY},
    {"DeviceReset", CALL_DESTROY},
    {"ThreadExit", CALL_DESTROY},
    {"DevicePrimaryCtxReset", CALL_DESTROY},
    {"DevicePrimaryCtxRelease", CALL_DESTROY},
};

/* What follows the prefix, or NULL. */
static const char *after(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) == 0 ? name + length : NULL;
}

enum call_kind api_call_kind(const char *name)
{
    static const char *const families[] = {"cuda", "cu", "hip"};
    const char *verb = NULL;
    for (size_t i = 0; i < COUNT_OF(families) && !verb; i++)
        verb = after(name, families[i]);
    for (size_t i = 0; verb && i < COUNT_OF(kinds); i++)
        if (after(verb, kinds[i].prefix))
            return kinds[i].kind == CALL_COPY && strstr(verb, "Async") ? CALL_COPY_ASYNC
                                                                       : kinds[i].kind;
    return CALL_OTHER;
}

bool api_is_driver(const char *name)
{
    return after(name, "cu") && isupper((unsigned char)name[2]);
}

size_t api_plain_length(const char *name, bool *per_thread)
{
    size_t length = strlen(name);
    *per_thread = false;
    for (const char *suffix; (suffix = memrchr(name, '_', length)); length = suffix - name) {
        size_t size = name + length - suffix;
        if (size == 5 && (after(suffix, "_ptsz") || after(suffix, "_ptds")))
            *per_thread = true;
        else if (size < 3 || suffix[1] != 'v' || strspn(suffix + 2, "0123456789") != size - 2)
            break;
    }
    return length;
}
