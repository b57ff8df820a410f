#include "libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <string.h>

#include "output.h"

struct cupti cupti;
struct driver driver;

struct search {
    const char *prefix;
    char path[PATH_MAX];
};

static int match_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct search *search = data;
    if (strncmp(basename(module->dlpi_name), search->prefix, strlen(search->prefix)) != 0)
        return 0;
    snprintf(search->path, sizeof search->path, "%s", module->dlpi_name);
    return 1;
}

static void *open_in(const char *folder, const char *soname)
{
    /* The layouts of the CUDA Toolkit, of its older releases, and of Python's packages. */
    static const char *const places[] = {".", "lib64", "extras/CUPTI/lib64",
                                         "../../cuda_cupti/lib"};
    void *handle = NULL;
    for (size_t i = 0; folder && *folder && !handle && i < COUNT_OF(places); i++) {
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s/%s", folder, places[i], soname);
        handle = dlopen(path, RTLD_LAZY);
    }
    return handle;
}

/* The newest that the driver supports: an older CUPTI works on a newer driver, not the reverse. */
static void *open_installed_cupti(void)
{
    static const struct {
        const char *soname;
        int oldest_driver;
    } releases[] = {
        {"libcupti.so.13", 13000}, {"libcupti.so.12", 12000}, {"libcupti.so.11.8", 11000}};

    struct search runtime = {.prefix = "libcudart.so"};
    if (dl_iterate_phdr(match_module, &runtime))
        *basename(runtime.path) = '\0';
    const char *folders[] = {runtime.path, getenv("CUDA_HOME"), getenv("CUDA_PATH"),
                             "/usr/local/cuda", CUTLINE_CUDA_LIBRARY_DIR};

    void *handle = NULL;
    for (size_t i = 0; !handle && i < COUNT_OF(releases); i++) {
        if (driver.version < releases[i].oldest_driver)
            continue;
        handle = dlopen(releases[i].soname, RTLD_LAZY);
        for (size_t j = 0; !handle && j < COUNT_OF(folders); j++)
            handle = open_in(folders[j], releases[i].soname);
    }
    if (!handle)
        output_note(SPOOL_NOTE_FAILURE, 0,
                    "no libcupti that fits the CUDA %d.%d driver was found; install CUPTI, or set "
                    "CUTLINE_CUPTI to its path",
                    driver.version / 1000, driver.version % 1000 / 10);
    return handle;
}

static void *open_cupti(void)
{
    /* Two copies in one process do not work, so the program's own always wins. */
    struct search mapped = {.prefix = "libcupti"};
    const char *path =
        dl_iterate_phdr(match_module, &mapped) ? mapped.path : getenv("CUTLINE_CUPTI");
    if (!path || !*path)
        return open_installed_cupti();
    void *handle = dlopen(path, RTLD_LAZY);
    if (!handle)
        output_note(SPOOL_NOTE_FAILURE, 0, "cannot load CUPTI: %s", dlerror());
    return handle;
}

static bool resolve(void *handle, const char *name, void *function)
{
    void *address = dlsym(handle, name);
    memcpy(function, &address, sizeof address);
    if (!address)
        output_note(SPOOL_NOTE_FAILURE, 0, "%s is missing: CUDA 11.8 or later is needed", name);
    return address;
}

#define RESOLVE_CUPTI(name) &&resolve(cupti.handle, "cupti" #name, &cupti.name)
#define RESOLVE_DRIVER(name) &&resolve(libcuda, "cu" #name, &driver.name)

bool libraries_load(void)
{
    void *libcuda = dlopen("libcuda.so.1", RTLD_LAZY);
    if (!libcuda)
        output_note(SPOOL_NOTE_FAILURE, 0, "cannot load the driver: %s", dlerror());
    if (!(libcuda DRIVER_FUNCTIONS(RESOLVE_DRIVER)))
        return false;
    driver.DriverGetVersion(&driver.version);

    cupti.handle = open_cupti();
    if (!(cupti.handle CUPTI_FUNCTIONS(RESOLVE_CUPTI)))
        return false;
    cupti.GetVersion(&cupti.version);
    return true;
}

const char *libraries_error(CUptiResult result)
{
    const char *text = NULL;
    cupti.GetResultString(result, &text);
    return text ? text : "an unknown CUPTI error";
}
