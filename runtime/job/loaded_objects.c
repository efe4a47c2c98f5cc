#include "runtime/job/loaded_objects.h"

#include <link.h>
#include <string.h>

#include "base/routine.h"

struct symbols {
    const ElfW(Sym) * table;
    const char *names;
    size_t count; /* which may leave out those that are imported */
    struct {
        const ElfW(Rela) * table;
        size_t bytes;
    } relocations[2];
    bool is_this_library;
};

/* The GNU hash table has no count, but its last chain ends at the last symbol. */
static size_t count_in_gnu_hash(const uint32_t *hash)
{
    uint32_t bucket_count = hash[0];
    uint32_t first_hashed = hash[1];
    const uint32_t *buckets = hash + 4 + hash[2] * (sizeof(ElfW(Addr)) / sizeof *hash);
    const uint32_t *chains = buckets + bucket_count;
    uint32_t last = 0;
    for (uint32_t i = 0; i < bucket_count; i++)
        last = buckets[i] > last ? buckets[i] : last;
    if (last < first_hashed)
        return 0;
    while (!(chains[last - first_hashed] & 1))
        last++;
    return last + 1;
}

static struct symbols symbols_in(const struct dl_phdr_info *object)
{
    struct symbols symbols = {0};
    ElfW(Addr) base = object->dlpi_addr;
    const ElfW(Dyn) *entry = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = base + header->p_vaddr;
        if (header->p_type == PT_LOAD && (uintptr_t)symbols_in - start < header->p_memsz)
            symbols.is_this_library = true;
        if (header->p_type == PT_DYNAMIC)
            entry = (const ElfW(Dyn) *)start;
    }
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these entries, except where they are read-only. */
        const void *address =
            (const void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_SYMTAB)
            symbols.table = address;
        else if (entry->d_tag == DT_STRTAB)
            symbols.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            symbols.count = count_in_gnu_hash(address);
        else if (entry->d_tag == DT_HASH)
            symbols.count = ((const uint32_t *)address)[1];
        else if (entry->d_tag == DT_JMPREL || entry->d_tag == DT_RELA)
            symbols.relocations[entry->d_tag == DT_RELA].table = address;
        else if (entry->d_tag == DT_PLTRELSZ || entry->d_tag == DT_RELASZ)
            symbols.relocations[entry->d_tag == DT_RELASZ].bytes = entry->d_un.d_val;
    }
    return symbols;
}

/* A program's own shmem_helper is no tool, so the name must be one of the library's. */
static bool is_routine(const char *name)
{
    if (strncmp(name, "shmem_", strlen("shmem_")) != 0)
        return false;
    for (unsigned routine = 1; routine < ISO_ROUTINE_LIMIT; routine++)
        if (strcmp(name, iso_routine_name(routine)) == 0)
            return true;
    return false;
}

static bool defines_a_routine(struct symbols symbols)
{
    for (size_t i = 0; symbols.table && symbols.names && i < symbols.count; i++)
        if (symbols.table[i].st_shndx != SHN_UNDEF &&
            is_routine(symbols.names + symbols.table[i].st_name))
            return true;
    return false;
}

/* Comparing addresses would not do: in a program that is not position-independent, a routine's
 * address is a stub that hides what is behind it. */
static int find_tool(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    struct symbols symbols = symbols_in(object);
    return symbols.is_this_library || (*(bool *)found = defines_a_routine(symbols));
}

bool iso_tool_is_loaded(void)
{
    bool found = false;
    dl_iterate_phdr(find_tool, &found);
    return found;
}

/* A tool's call of the pshmem_ twin is the program's only if the tool is linked into it. */
static bool is_init(const char *name, bool is_in_executable)
{
    name += is_in_executable && name[0] == 'p';
    return strncmp(name, "shmem_init", strlen("shmem_init")) == 0 ||
           strncmp(name, "start_pes", strlen("start_pes")) == 0;
}

static int find_init(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    struct symbols symbols = symbols_in(object);
    bool is_executable = !object->dlpi_name[0];
    if (symbols.is_this_library)
        return is_executable; /* a static link takes the library only for a call */
    for (int kind = 0; symbols.table && symbols.names && kind < 2; kind++) {
        const ElfW(Rela) *table = symbols.relocations[kind].table;
        for (size_t i = 0; table && i < symbols.relocations[kind].bytes / sizeof *table; i++) {
            size_t index = ELF64_R_SYM(table[i].r_info);
            if (index > 0 && symbols.table[index].st_shndx == SHN_UNDEF &&
                is_init(symbols.names + symbols.table[index].st_name, is_executable))
                return 1;
        }
    }
    return 0;
}

bool iso_program_can_start(void)
{
    return dl_iterate_phdr(find_init, NULL) != 0;
}
