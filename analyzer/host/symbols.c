#include "host/symbols.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <string.h>
#include <sys/stat.h>

#include "base/map.h"
#include "base/text.h"

#define KERNEL_STUB "__device_stub__"

struct module {
    char *path;
    int64_t modified_s, size_bytes;
    bool is_cuda, opened;
    Dwfl *session;
    Dwfl_Module *file;    /* NULL if it cannot be read */
    struct map addresses; /* to the first of their places */
};

/* One function at an address. With inlining there are several, innermost first. */
struct place {
    char *function; /* or NULL */
    char *file;     /* NULL without debug information */
    uint32_t line;
    uint64_t offset;
    bool is_outermost;
};

struct symbols {
    struct catalog *catalog;
    ARRAY(struct module) modules;
    ARRAY(struct place) places;
};

/* Not dwfl_standard_find_debuginfo, which would ask servers on the network about the program. */
static const Dwfl_Callbacks local_files = {
    .find_elf = dwfl_build_id_find_elf,
    .find_debuginfo = dwfl_build_id_find_debuginfo,
    .section_address = dwfl_offline_section_address,
};

static bool matches(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

static bool is_cuda_library(const char *path)
{
    static const char *const libraries[] = {"*/libcutline-collector*",
                                            "*/libcuda.so*",
                                            "*/libcudart.so*",
                                            "*/libcudart-*",
                                            "*/libcupti*",
                                            "*/libcublas*",
                                            "*/libcudnn*",
                                            "*/libcufft*",
                                            "*/libcurand*",
                                            "*/libcusolver*",
                                            "*/libcusparse*",
                                            "*/libnccl.so*",
                                            "*/libnvidia-*",
                                            "*/libc.so*",
                                            "*/libpthread*",
                                            "*/libasan.so*",
                                            "*/libtsan.so*",
                                            NULL};
    return matches(path, libraries);
}

static bool is_cuda_code(const struct place *place)
{
    static const char *const headers[] = {
        "*/cuda_runtime.h", "*/crt/*.h",       "*.stub.c", "*/thrust/*",
        "*/cub/*",          "*/include/c++/*", NULL};
    /* The static runtime comes without debug information, unlike a user's cudaCheck(). */
    static const char *const runtime[] = {
        "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*", "libcudart_static_*", "cudart::*", NULL};
    return place->file ? matches(place->file, headers) : matches(place->function, runtime);
}

struct symbols *symbols_new(struct catalog *catalog)
{
    struct symbols *symbols = memory_zeroed(1, sizeof *symbols);
    symbols->catalog = catalog;
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    array_each (module, &symbols->modules) {
        free(module->path);
        dwfl_end(module->session);
        map_free(&module->addresses);
    }
    array_each (place, &symbols->places) {
        free(place->function);
        free(place->file);
    }
    array_free(&symbols->modules);
    array_free(&symbols->places);
    free(symbols);
}

uint32_t symbols_module(struct symbols *symbols, const struct spool_module *module)
{
    array_each (known, &symbols->modules)
        if (known->modified_s == module->modified_s && known->size_bytes == module->size_bytes &&
            strcmp(known->path, module->path) == 0)
            return known - symbols->modules.items;
    array_push(&symbols->modules, (struct module){.path = text_format("%s", module->path),
                                                  .modified_s = module->modified_s,
                                                  .size_bytes = module->size_bytes,
                                                  .is_cuda = is_cuda_library(module->path)});
    return symbols->modules.count - 1;
}

static void open_module(struct module *module)
{
    struct stat status;
    module->opened = true;
    if (stat(module->path, &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_mtime != module->modified_s || status.st_size != module->size_bytes)
        return;
    module->session = dwfl_begin(&local_files);
    if (!module->session)
        memory_exhausted();
    module->file = dwfl_report_elf(module->session, module->path, module->path, -1, 0, true);
    dwfl_report_end(module->session, NULL, NULL);
}

static char *readable_name(const char *name)
{
    char *demangled = name ? cplus_demangle_v3(name, 0) : NULL;
    return demangled || !name ? demangled : text_format("%s", name);
}

static const char *function_name(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *name =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));
    return name ? name : dwarf_diename(function);
}

/* Clang writes no index of addresses, so every unit is asked. */
static bool find_unit(Dwarf *dwarf, Dwarf_Addr address, Dwarf_Die *unit)
{
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) == 1)
            return true;
    return false;
}

/* Where the inlined function was called. */
static const char *call_position(Dwarf_Die *unit, Dwarf_Die *inlined, int *line)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file_index, call_line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file_index) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &call_line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return NULL;
    *line = (int)call_line;
    return dwarf_filesrc(files, file_index, NULL, NULL);
}

static void add_source_places(struct symbols *symbols, Dwfl_Module *module, uint64_t address)
{
    Dwarf_Addr bias;
    Dwarf_Die unit, *innermost = NULL, *scopes = NULL;
    Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
    if (!dwarf || !find_unit(dwarf, address - bias, &unit))
        return;
    Dwarf_Line *position = dwarf_getsrc_die(&unit, address - bias);
    const char *file = dwarf_linesrc(position, NULL, NULL);
    int line = 0;
    dwarf_lineno(position, &line);

    /* The first call finds the scope; only the second lists what it was inlined into. */
    int count = dwarf_getscopes(&unit, address - bias, &innermost);
    count = count > 0 ? dwarf_getscopes_die(innermost, &scopes) : 0;
    for (int i = 0; file && i < count; i++) {
        int tag = dwarf_tag(&scopes[i]);
        if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
            continue;
        array_push(&symbols->places, (struct place){readable_name(function_name(&scopes[i])),
                                                    text_format("%s", file), line, 0, false});
        file = tag == DW_TAG_subprogram ? NULL : call_position(&unit, &scopes[i], &line);
    }
    if (file && count <= 0) /* libdw finds no scope in a lambda or a local class */
        array_push(&symbols->places,
                   (struct place){readable_name(dwfl_module_addrname(module, address)),
                                  text_format("%s", file), line, 0, false});
    free(innermost);
    free(scopes);
}

static void add_symbol_place(struct symbols *symbols, Dwfl_Module *module, uint64_t address)
{
    GElf_Off offset = 0;
    GElf_Sym symbol;
    const char *name = dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
    if (name && offset >= symbol.st_size) /* only the nearest, in a stripped file */
        name = NULL;
    array_push(&symbols->places,
               (struct place){.function = readable_name(name), .offset = name ? offset : address});
}

static const struct place *places_at(struct symbols *symbols, struct module *module,
                                     uint64_t return_address)
{
    uint32_t first = map_get(&module->addresses, return_address);
    if (first == NONE) {
        uint64_t address = return_address - 1; /* inside the call itself */
        first = symbols->places.count;
        if (!module->opened)
            open_module(module);
        if (module->file)
            add_source_places(symbols, module->file, address);
        if (symbols->places.count == first)
            add_symbol_place(symbols, module->file, address);
        array_last(&symbols->places)->is_outermost = true;
        map_put(&module->addresses, return_address, first);
    }
    return &symbols->places.items[first];
}

static uint32_t add_site(struct catalog *catalog, const struct module *module,
                         const struct place *place)
{
    struct site site = {
        .function = place->function ? catalog_name(catalog, place->function) : NONE,
        .file = catalog_name(catalog, place->file ? place->file : module->path),
        .line = place->line,
        .offset = place->offset,
    };
    return catalog_site(catalog, &site);
}

/* nvcc launches a kernel through a host function of the same name, which calls a stub. */
static bool is_launch_wrapper(const char *function, const char **stub)
{
    const char *callee = *stub;
    *stub = function && strstr(function, KERNEL_STUB) ? function : NULL;
    if (*stub || !callee || !function)
        return *stub;
    char *name = text_format("%.*s", (int)strcspn(function, "<"), function);
    const char *last_part = strrchr(name, ':');
    bool wraps = strstr(callee, last_part ? last_part + 1 : name);
    free(name);
    return wraps;
}

uint32_t symbols_site(struct symbols *symbols, const struct spool_frame *frames, size_t count,
                      bool of_runtime_call)
{
    const char *stub = NULL;
    bool runtime_ahead = of_runtime_call;
    for (const struct spool_frame *frame = frames; frame < frames + count; frame++) {
        struct module *module = &symbols->modules.items[frame->module];
        if (strstr(module->path, "/libcudart"))
            runtime_ahead = false;
        if (module->is_cuda)
            continue;
        for (const struct place *place = places_at(symbols, module, frame->address);; place++) {
            /* In a stripped program, the static runtime can be told only by coming first. */
            bool is_runtime = is_cuda_code(place) || (runtime_ahead && !place->function);
            runtime_ahead = false;
            if (!is_launch_wrapper(place->function, &stub) && !is_runtime)
                return add_site(symbols->catalog, module, place);
            if (place->is_outermost)
                break;
        }
    }
    return NONE;
}
