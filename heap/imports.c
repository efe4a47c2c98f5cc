#include "heap/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "base/arith.h"
#include "heap/call_sites.h"

static bool is_fixed_mapping(uint32_t flags)
{
    return (flags & MAP_FIXED) && (flags & (MAP_SHARED | MAP_PRIVATE));
}

static bool is_fixed_remapping(uint32_t flags)
{
    return flags < 8 && (flags & MREMAP_FIXED); /* it has only three flags */
}

static bool is_replacing_attachment(uint32_t flags)
{
    return flags & SHM_REMAP;
}

static bool is_harmful_system_call(uint32_t number)
{
#ifdef SYS_fork
    if (number == SYS_fork)
        return true;
#endif
#ifdef SYS_clone3
    if (number == SYS_clone3)
        return true;
#endif
    return number == SYS_clone || number == SYS_madvise || number == SYS_mmap;
}

/* Lists of these end with one that has no name. */
struct function {
    const char *name;
    const char *use;
    struct iso_call_pattern calls;
};

static const struct function against_sharing[] = {
    {"madvise", ""},
    {"process_madvise", ""},
    {"_Fork", ""},
    {"clone", ""},
    {"mmap", " with MAP_FIXED", {.argument = 3, .matches = is_fixed_mapping}},
    {"mmap64", " with MAP_FIXED", {.argument = 3, .matches = is_fixed_mapping}},
    {"mremap", " with MREMAP_FIXED", {.argument = 3, .matches = is_fixed_remapping}},
    {"shmat", " with SHM_REMAP", {.argument = 2, .matches = is_replacing_attachment}},
    {"syscall", " for fork, clone, madvise or mmap", {.matches = is_harmful_system_call}},
    {NULL},
};

static const struct function fork_handlers[] = {
    {"__register_atfork", ", for pthread_atfork, before this library does"},
    {NULL},
};

static const struct function against_deferring[] = {
    {"mprotect", ""},
    {"pkey_mprotect", ""},
    {"munmap", ""},
    {"mremap", ""},
    {"madvise", ""},
    {"unshare", ""},
    {"setns", ""},
    {"_Fork", ""}, /* may be in a signal handler, where threads cannot be listed */
    {"mmap", " with MAP_FIXED", {.argument = 3, .matches = is_fixed_mapping}},
    {"mmap64", " with MAP_FIXED", {.argument = 3, .matches = is_fixed_mapping}},
    {NULL},
};

struct object {
    const struct dl_phdr_info *loaded;
    const ElfW(Dyn) * dynamic;
    const struct function *sought;
};

static uintptr_t number_in(const ElfW(Dyn) * entry, long tag)
{
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The loader relocates these entries, except where they are read-only. */
static const void *table_in(struct object object, long tag)
{
    uintptr_t address = number_in(object.dynamic, tag);
    uintptr_t base = object.loaded->dlpi_addr;
    return (const void *)(address + (address < base ? base : 0));
}

static struct iso_region region_of(const struct dl_phdr_info *loaded, int header)
{
    return (struct iso_region){(char *)(loaded->dlpi_addr + loaded->dlpi_phdr[header].p_vaddr),
                               loaded->dlpi_phdr[header].p_memsz};
}

static bool holds(const struct dl_phdr_info *loaded, const void *address)
{
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        struct iso_region region = region_of(loaded, i);
        if (loaded->dlpi_phdr[i].p_type == PT_LOAD &&
            (uintptr_t)address - (uintptr_t)region.base < region.size)
            return true;
    }
    return false;
}

static bool has_call(const struct dl_phdr_info *loaded, const struct iso_call_pattern *pattern)
{
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &loaded->dlpi_phdr[i];
        if (header->p_type == PT_LOAD && (header->p_flags & PF_X) &&
            (!(header->p_flags & PF_R) || iso_code_has_call(region_of(loaded, i), pattern)))
            return true;
    }
    return false;
}

/* Libraries such as libstdc++ are large and import mmap or syscall for their own ends, so only the
 * executable's code is read. */
static bool can_call(struct object object, bool is_executable, const struct function *function,
                     uintptr_t slot, bool is_for_stub)
{
    struct iso_call_pattern pattern = function->calls;
    pattern.slot = slot;
    pattern.is_for_stub = is_for_stub;
    if (!pattern.matches && !holds(object.loaded, against_sharing))
        return true;
    return is_executable && has_call(object.loaded, &pattern);
}

static const struct function *search_relocations(struct object object, bool is_executable,
                                                 long table_tag, long size_tag)
{
    const ElfW(Sym) *symbols = table_in(object, DT_SYMTAB);
    const char *names = table_in(object, DT_STRTAB);
    const ElfW(Rela) *relocations = table_in(object, table_tag);
    size_t count = number_in(object.dynamic, size_tag) / sizeof *relocations;
    for (size_t i = 0; i < count; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        if (symbol == symbols || symbol->st_shndx != SHN_UNDEF)
            continue;
        uintptr_t slot = object.loaded->dlpi_addr + relocations[i].r_offset;
        for (const struct function *each = object.sought; each->name; each++)
            if (strcmp(names + symbol->st_name, each->name) == 0 &&
                can_call(object, is_executable, each, slot, table_tag == DT_JMPREL))
                return each;
    }
    return NULL;
}

/* Whether a variable that the library defines has been moved into the executable, which uses it. */
static bool has_variable_in(struct object library, const struct dl_phdr_info *executable)
{
    const ElfW(Sym) *symbols = table_in(library, DT_SYMTAB);
    const ElfW(Rela) *relocations = table_in(library, DT_RELA);
    for (size_t i = 0; i < number_in(library.dynamic, DT_RELASZ) / sizeof *relocations; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
        const void *address;
        if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol->st_info) != STT_OBJECT)
            continue;
        memcpy((void *)&address,
               (const void *)(library.loaded->dlpi_addr + relocations[i].r_offset), sizeof address);
        if (holds(executable, address))
            return true;
    }
    return false;
}

struct search;
typedef bool object_filter(struct search *search, struct object object, bool is_executable);

struct search {
    const struct function *sought;
    object_filter *concerns; /* or NULL for every object */
    const void *allocator;   /* an address in the object that has malloc */
    const char *own_path;
    const ElfW(Dyn) * needed; /* the executable's entries, and their names */
    const char *names;
    struct dl_phdr_info executable;
    bool precedes_us; /* from here on, objects may run code before this library's constructors */
    iso_status status;
};

static bool is_named_by_executable(const struct search *search, const char *path)
{
    for (const ElfW(Dyn) *entry = search->needed; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_NEEDED &&
            strcmp(basename(search->names + entry->d_un.d_val), basename(path)) == 0)
            return true;
    return false;
}

/* With the static library, the executable names these too. They get none of its variables. */
static bool is_our_dependency(const char *path)
{
    static const char *const names[] = {"libhwloc.", "libpmix.", "libsodium."};
    for (size_t i = 0; i < ISO_COUNT(names); i++)
        if (strncmp(basename(path), names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* Libraries are initialized in the reverse of their order, and all before the executable. If that
 * does not name this one, dlopen may have loaded it last. */
static bool may_register_first(struct search *search, struct object object, bool is_executable)
{
    if (holds(object.loaded, against_sharing)) {
        search->precedes_us = true;
        return false;
    }
    if (is_executable)
        return search->precedes_us = !is_named_by_executable(search, search->own_path);
    return search->precedes_us && has_variable_in(object, &search->executable);
}

/* The executable comes first. A library that replaces malloc advises on its own memory. */
static int inspect(struct dl_phdr_info *loaded, size_t size, void *argument)
{
    (void)size;
    struct search *search = argument;
    struct object object = {loaded, NULL, search->sought};
    for (int i = 0; i < loaded->dlpi_phnum; i++)
        if (loaded->dlpi_phdr[i].p_type == PT_DYNAMIC)
            object.dynamic = (const ElfW(Dyn) *)region_of(loaded, i).base;
    bool is_executable = !search->needed;
    if (is_executable) {
        search->needed = object.dynamic;
        search->names = table_in(object, DT_STRTAB);
        search->executable = *loaded;
    } else if (!is_named_by_executable(search, loaded->dlpi_name) ||
               is_our_dependency(loaded->dlpi_name) || holds(loaded, search->allocator)) {
        return 0;
    }
    if (search->concerns && search->needed && !search->concerns(search, object, is_executable))
        return 0;
    const struct function *found =
        search_relocations(object, is_executable, DT_JMPREL, DT_PLTRELSZ);
    if (!found)
        found = search_relocations(object, is_executable, DT_RELA, DT_RELASZ);
    if (found)
        search->status =
            iso_fail("%s can call %s%s", is_executable ? "the program" : loaded->dlpi_name,
                     found->name, found->use);
    return found || !search->needed;
}

static iso_status search_for(const struct function *sought, object_filter *concerns)
{
    Dl_info own;
    struct search search = {sought, concerns, dlsym(RTLD_DEFAULT, "malloc"),
                            dladdr(against_sharing, &own) ? own.dli_fname : "", .status = ISO_OK};
    dl_iterate_phdr(inspect, &search);
    return search.status;
}

iso_status iso_imports_allow_sharing(void)
{
    if (search_for(against_sharing, NULL) != ISO_OK)
        return ISO_FAILED;
    return search_for(fork_handlers, may_register_first);
}

iso_status iso_imports_allow_deferred_copy(void)
{
    return search_for(against_deferring, NULL);
}
