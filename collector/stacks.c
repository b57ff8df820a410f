/* Unwinding takes microseconds, as long as the call being traced. So a thread remembers where the
 * return addresses of its recent stacks lay: if the same words still hold them, it is that stack.
 */
#include "stacks.h"

#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unwind.h>

#include "output.h"

/* Both read words of other functions' frames. */
#define READS_STACK __attribute__((no_sanitize("address", "thread")))

struct walk {
    struct known_stack *stack;
    bool repeatable;
};

struct module_key {
    uintptr_t base;
    char path[PATH_MAX];
};

struct lookup {
    uintptr_t address;
    struct module_key module;
};

static int find_module(struct dl_phdr_info *module, size_t size, void *data)
{
    (void)size;
    struct lookup *lookup = data;
    for (size_t i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD &&
            lookup->address - module->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            lookup->module.base = module->dlpi_addr;
            *stpncpy(lookup->module.path, module->dlpi_name,
                     strnlen(module->dlpi_name, PATH_MAX - 1)) = '\0';
            return 1;
        }
    }
    return 0;
}

static void define_module(uint32_t id, const void *key, size_t size_bytes)
{
    (void)size_bytes;
    const struct module_key *module = key;
    char *path = realpath(*module->path ? module->path : "/proc/self/exe", NULL);
    struct spool_module record = {.id = id};
    struct stat status;
    if (path && stat(path, &status) == 0) {
        record.modified_s = status.st_mtime;
        record.size_bytes = status.st_size;
    }
    output_record(SPOOL_MODULE, &record, sizeof record, path ? path : module->path);
    free(path);
}

static void define_stack(uint32_t id, const void *key, size_t size_bytes)
{
    const uintptr_t *addresses = key;
    struct {
        struct spool_head head;
        uint32_t id;
        struct spool_frame frames[SPOOL_MAX_FRAMES];
    } record = {.id = id};
    size_t depth = 0;
    for (size_t i = 0; i < size_bytes / sizeof *addresses; i++) {
        struct lookup lookup;
        lookup.address = addresses[i];
        if (!dl_iterate_phdr(find_module, &lookup))
            continue; /* generated code */
        size_t key_bytes = offsetof(struct module_key, path) + strlen(lookup.module.path);
        record.frames[depth++] =
            (struct spool_frame){addresses[i] - lookup.module.base,
                                 output_intern(&lookup.module, key_bytes, define_module)};
    }
    output_record(SPOOL_STACK, &record, sizeof(struct spool_stack) + depth * sizeof *record.frames,
                  NULL);
}

READS_STACK static _Unwind_Reason_Code visit_frame(struct _Unwind_Context *context, void *data)
{
    struct walk *walk = data;
    struct known_stack *stack = walk->stack;
    const uintptr_t *top = stack->top;
    const uintptr_t *slot = (const uintptr_t *)_Unwind_GetCFA(context) - 1;
    uintptr_t address = _Unwind_GetIP(context);
    if (!address)
        return _URC_END_OF_STACK;
    if (slot <= top && !stack->depth)
        return _URC_NO_REASON; /* the unwinder's own callers */

    /* Not so on processors that keep return addresses elsewhere, or across a switch of stacks. */
    walk->repeatable &= slot > top && slot - top < (1 << 20) && *slot == address;
    stack->slots[stack->depth] = slot - top;
    stack->addresses[stack->depth++] = address;
    return stack->depth < SPOOL_MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* Innermost first, so that each word read is inside a frame that is known to be there. */
READS_STACK static bool is_current(const struct known_stack *stack)
{
    const uintptr_t *top = stack->top;
    for (uint32_t i = 0; i < stack->depth; i++)
        if (top[stack->slots[i]] != stack->addresses[i])
            return false;
    return true;
}

__attribute__((noinline)) uint32_t stacks_capture(struct stack_memory *memory)
{
    const void *top = __builtin_frame_address(0);
    for (size_t i = 0; i < REMEMBERED_STACKS; i++)
        if (memory->stacks[i].top == top && is_current(&memory->stacks[i]))
            return memory->stacks[i].id;

    struct known_stack *stack = &memory->stacks[memory->next++ % REMEMBERED_STACKS];
    stack->top = top;
    stack->depth = 0;
    struct walk walk = {stack, true};
    _Unwind_Backtrace(visit_frame, &walk);
    stack->id =
        output_intern(stack->addresses, stack->depth * sizeof *stack->addresses, define_stack);
    if (!walk.repeatable || !stack->depth)
        stack->top = NULL;
    return stack->id;
}
