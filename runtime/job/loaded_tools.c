/* Finds a tool among the objects that were loaded before this library, whose definitions win.
 * Comparing addresses would not do: in a program that is not position-independent, a routine's
 * address is a stub that hides what is behind it. */
#include <link.h>
#include <string.h>

#include "base/routine.h"
#include "runtime/job/fast_table.h"

struct symbols {
    const ElfW(Sym) * table;
    const char *names;
    size_t count;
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

static struct symbols symbols_in(ElfW(Addr) base, const ElfW(Dyn) * entry)
{
    struct symbols symbols = {0};
    for (; entry->d_tag != DT_NULL; entry++) {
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

static int inspect(struct dl_phdr_info *object, size_t size, void *found)
{
    (void)size;
    const ElfW(Dyn) *dynamic = NULL;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + header->p_vaddr;
        if (header->p_type == PT_LOAD && (uintptr_t)inspect - start < header->p_memsz)
            return 1; /* this library */
        if (header->p_type == PT_DYNAMIC)
            dynamic = (const ElfW(Dyn) *)start;
    }
    return *(bool *)found = dynamic && defines_a_routine(symbols_in(object->dlpi_addr, dynamic));
}

bool iso_tool_is_loaded(void)
{
    bool found = false;
    dl_iterate_phdr(inspect, &found);
    return found;
}
