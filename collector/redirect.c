#include "redirect.h"

#include <dlfcn.h>
#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if defined(__x86_64__)
#define BINDS_FUNCTION(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#elif defined(__aarch64__)
#define BINDS_FUNCTION(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#else
#error "CUDA on Linux runs on x86-64 and AArch64"
#endif

struct job {
    const struct redirect *redirects;
    uintptr_t library_base;
    Elf64_Sym *exports[32]; /* by redirect */
};

/* A module's dynamic section, by tag. */
struct tables {
    uintptr_t values[DT_NUM];
    size_t relative_count;
};

static int protection_at(const struct dl_phdr_info *module, uintptr_t address, uintptr_t page_mask)
{
    int protection = PROT_NONE;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        uintptr_t start = module->dlpi_addr + segment->p_vaddr, end = start + segment->p_memsz;
        if (segment->p_type == PT_GNU_RELRO && address >= start && address < (end & page_mask))
            return PROT_READ;
        if (segment->p_type == PT_LOAD && address >= start && address < end)
            protection = PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                         (segment->p_flags & PF_X ? PROT_EXEC : 0);
    }
    return protection;
}

static void overwrite(const struct dl_phdr_info *module, uint64_t *word, uint64_t value)
{
    uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
    void *page = (void *)((uintptr_t)word & -page_bytes);
    int protection = protection_at(module, (uintptr_t)word, -page_bytes);
    if (protection == PROT_NONE || mprotect(page, page_bytes, protection | PROT_WRITE) != 0)
        return;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    mprotect(page, page_bytes, protection);
}

static bool read_tables(const struct dl_phdr_info *module, struct tables *tables)
{
    *tables = (struct tables){0};
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &module->dlpi_phdr[i];
        /* The loader turns offsets into addresses only in a writable section. */
        if (segment->p_type != PT_DYNAMIC || !(segment->p_flags & PF_W))
            continue;
        for (const Elf64_Dyn *entry = (void *)(module->dlpi_addr + segment->p_vaddr); entry->d_tag;
             entry++) {
            if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
                tables->values[entry->d_tag] = entry->d_un.d_val;
            if (entry->d_tag == DT_RELACOUNT)
                tables->relative_count = entry->d_un.d_val;
        }
    }
    return tables->values[DT_SYMTAB] && tables->values[DT_STRTAB];
}

static void rebind(const struct dl_phdr_info *module, const struct tables *tables,
                   const struct redirect *redirects, int table_tag, int size_tag, size_t first)
{
    const Elf64_Rela *relocations = (const void *)tables->values[table_tag];
    const Elf64_Sym *symbols = (const void *)tables->values[DT_SYMTAB];
    for (size_t i = first; relocations && i < tables->values[size_tag] / sizeof *relocations; i++) {
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (!BINDS_FUNCTION(ELF64_R_TYPE(relocations[i].r_info)) || symbol->st_shndx != SHN_UNDEF)
            continue;
        const char *name = (const char *)tables->values[DT_STRTAB] + symbol->st_name;
        for (const struct redirect *redirect = redirects; redirect->name; redirect++)
            if (strcmp(name, redirect->name) == 0)
                overwrite(module, (uint64_t *)(module->dlpi_addr + relocations[i].r_offset),
                          (uintptr_t)redirect->replacement);
    }
}

static int visit_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    const struct job *job = data;
    struct tables tables;
    bool is_collector = protection_at(module, (uintptr_t)visit_module, 0) != PROT_NONE;
    if (is_collector || !read_tables(module, &tables))
        return 0;
    if (module->dlpi_addr == job->library_base) {
        for (size_t i = 0; job->redirects[i].name; i++)
            if (job->exports[i])
                overwrite(module, &job->exports[i]->st_value,
                          (uintptr_t)job->redirects[i].replacement - module->dlpi_addr);
        return 0;
    }
    rebind(module, &tables, job->redirects, DT_JMPREL, DT_PLTRELSZ, 0);
    rebind(module, &tables, job->redirects, DT_RELA, DT_RELASZ, tables.relative_count);
    return 0;
}

void redirect_apply(const struct redirect *redirects, void *library)
{
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return;
    struct job job = {.redirects = redirects, .library_base = map->l_addr};
    for (size_t i = 0; redirects[i].name; i++) {
        void *address = dlsym(library, redirects[i].name);
        Dl_info found;
        void *symbol = NULL;
        if (address && dladdr1(address, &found, &symbol, RTLD_DL_SYMENT) &&
            (uintptr_t)found.dli_fbase == map->l_addr && found.dli_sname &&
            strcmp(found.dli_sname, redirects[i].name) == 0)
            job.exports[i] = symbol;
    }
    dl_iterate_phdr(visit_module, &job);
}
