#include "base/symbols.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os.h"

#define BATCH 64       /* addresses for one run of addr2line */
#define OFFSET_BITS 40 /* of an exported address; the rest is a hash of the module's name */
#define OWN_EXECUTABLE "/proc/self/exe"

static const struct link_map *module_of(const void *address)
{
    Dl_info info;
    struct link_map *module = NULL;
    return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

const char *iso_module_name(const void *address)
{
    const struct link_map *module = module_of(address);
    return module ? module->l_name : NULL;
}

static void copy_text(char *dest, size_t room, const char *start, size_t length)
{
    length = iso_min(length, room - 1);
    memcpy(dest, start, length);
    dest[length] = '\0';
}

/* posix_spawn would allocate its file actions, and fork would run the program's handlers. */
static pid_t start_addr2line(char *const *arguments, int output)
{
    char *environment[] = {NULL}; /* nothing preloaded */
    sigset_t previous = iso_signals_block();
    /* NOLINTBEGIN(clang-analyzer-*) the child makes only system calls */
    pid_t child = vfork();
    if (child == 0) {
        if (dup2(output, STDOUT_FILENO) >= 0 &&
            dup2(open("/dev/null", O_WRONLY), STDERR_FILENO) >= 0)
            execvpe(arguments[0], arguments, environment);
        _exit(EXIT_FAILURE);
    }
    /* NOLINTEND(clang-analyzer-*) */
    iso_signals_restore(&previous);
    return child;
}

/* Takes "FUNCTION at FILE:LINE", unless the site has an inner frame already, or this one is in
 * Isoheap's own headers. */
static void take_frame(const char *frame, struct iso_call_site *site)
{
    const char *at = strstr(frame, " at ");
    if (site->function[0] || !at || frame[0] == '?' || strstr(at, "isoheap/inline.h") ||
        strstr(at, "isoheap/generics.h"))
        return;
    copy_text(site->function, sizeof site->function, frame, (size_t)(at - frame));
    const char *file = at + strlen(" at ");
    const char *colon = strrchr(file, ':');
    site->line = colon && file[0] != '?' ? (int)strtol(colon + 1, NULL, 10) : 0;
    if (site->line > 0)
        copy_text(site->file, sizeof site->file, file, (size_t)(colon - file));
}

/* Each address gives a line "0xADDRESS: FRAME", and then one for each frame that it is inlined in.
 */
static void read_frames(int input, struct iso_call_site *const *sites, size_t count)
{
    static const char inlined[] = " (inlined by) ";
    char chunk[512];
    char line[2048] = "";
    size_t length = 0;
    size_t begun = 0;
    for (ssize_t got; (got = read(input, chunk, sizeof chunk)) > 0 || (got < 0 && errno == EINTR);)
        for (ssize_t i = 0; i < got; i++) {
            line[length] = '\0';
            if (chunk[i] != '\n') {
                line[length] = chunk[i];
                length += length + 1 < sizeof line;
                continue;
            }
            const char *space = strchr(line, ' ');
            if (line[0] == '0' && space && begun < count)
                take_frame(space + 1, sites[begun++]);
            else if (begun > 0 && strncmp(line, inlined, strlen(inlined)) == 0)
                take_frame(line + strlen(inlined), sites[begun - 1]);
            length = 0;
        }
}

static void find_in_module(const struct link_map *module, struct iso_call_site *const *sites,
                           size_t count)
{
    char path[PATH_MAX] = "";
    snprintf(path, sizeof path, "%s", module->l_name);
    if (!path[0] && readlink(OWN_EXECUTABLE, path, sizeof path - 1) < 0)
        snprintf(path, sizeof path, "the executable");
    char numbers[BATCH][20];
    char *arguments[4 + BATCH + 1] = {"addr2line", "-aCfip", "-e", path};
    for (size_t i = 0; i < count; i++) {
        copy_text(sites[i]->module, sizeof sites[i]->module, basename(path),
                  strlen(basename(path)));
        snprintf(numbers[i], sizeof numbers[i], "%#lx", sites[i]->offset);
        arguments[4 + i] = numbers[i];
    }
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    pid_t child = start_addr2line(arguments, ends[1]);
    close(ends[1]);
    read_frames(ends[0], sites, count);
    close(ends[0]);
    while (child > 0 && waitpid(child, NULL, 0) < 0 && errno == EINTR) {
    }
}

static const char *call_of(const void *return_address)
{
    return (const char *)((uintptr_t)return_address - 1);
}

void iso_call_sites_find(const void *const *return_addresses, size_t count,
                         struct iso_call_site *sites)
{
    int cause = errno;
    for (size_t i = 0; i < count; i++)
        sites[i] = (struct iso_call_site){.offset = (uintptr_t)return_addresses[i]};
    for (size_t first = 0; first < count; first++) {
        const struct link_map *module = module_of(call_of(return_addresses[first]));
        if (!module || sites[first].module[0])
            continue;
        struct iso_call_site *batch[BATCH];
        size_t size = 0;
        for (size_t i = first; i < count && size < BATCH; i++) {
            if (module_of(call_of(return_addresses[i])) != module)
                continue;
            sites[i].offset = (uintptr_t)call_of(return_addresses[i]) - module->l_addr;
            batch[size++] = &sites[i];
        }
        find_in_module(module, batch, size);
    }
    errno = cause;
}

void iso_text_add_site(struct iso_text *text, const struct iso_call_site *site)
{
    if (site->line > 0)
        iso_text_add(text, "%s at %s:%d", site->function, site->file, site->line);
    else if (site->module[0])
        iso_text_add(text, "%s%s%s+%#lx (build with -g for lines)", site->function,
                     site->function[0] ? " at " : "", site->module, site->offset);
    else
        iso_text_add(text, "an unknown place");
}

void iso_text_add_call_site(struct iso_text *text, const void *return_address)
{
    struct iso_call_site site;
    iso_call_sites_find(&return_address, 1, &site);
    iso_text_add_site(text, &site);
}

struct translation {
    uintptr_t address;
    uint64_t exported;
};

/* Fills in whichever of the two is 0. */
static int translate(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct translation *pair = argument;
    const char *name = basename(module->dlpi_name);
    uint64_t key = (iso_hash(1, name, strlen(name)) | 1) << OFFSET_BITS;
    uint64_t offset = pair->address ? pair->address - module->dlpi_addr : pair->exported - key;
    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && offset - segment->p_vaddr <= segment->p_memsz) {
            *pair = (struct translation){module->dlpi_addr + offset, key + offset};
            return 1;
        }
    }
    return 0;
}

uint64_t iso_address_export(const void *address)
{
    struct translation pair = {.address = (uintptr_t)address};
    if (address)
        dl_iterate_phdr(translate, &pair);
    return pair.exported;
}

const void *iso_address_import(uint64_t exported)
{
    struct translation pair = {.exported = exported};
    if (exported)
        dl_iterate_phdr(translate, &pair);
    return (const void *)pair.address;
}

static const ElfW(Sym) *
    find_object(const char *image, size_t size, uintptr_t value, const ElfW(Shdr) * *names)
{
    const ElfW(Ehdr) *header = (const void *)image;
    if (size < sizeof *header ||
        !iso_fits(header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr)), size))
        return NULL;
    const ElfW(Shdr) *sections = (const void *)(image + header->e_shoff);
    for (const ElfW(Shdr) *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB || table->sh_link >= header->e_shnum ||
            !iso_fits(table->sh_offset, table->sh_size, size))
            continue;
        *names = &sections[table->sh_link];
        const ElfW(Sym) *symbols = (const void *)(image + table->sh_offset);
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++)
            if (ELF64_ST_TYPE(symbols[i].st_info) == STT_OBJECT &&
                value - symbols[i].st_value < symbols[i].st_size &&
                symbols[i].st_name < (*names)->sh_size &&
                iso_fits((*names)->sh_offset, (*names)->sh_size, size))
                return &symbols[i];
    }
    return NULL;
}

bool iso_variable_find(const void *address, char *name, size_t room, size_t *offset)
{
    const struct link_map *module = module_of(address);
    int file = module && !module->l_name[0] ? open(OWN_EXECUTABLE, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return false;
    struct stat status;
    size_t size = fstat(file, &status) == 0 ? (size_t)status.st_size : 0;
    char *image = mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (image == MAP_FAILED)
        return false;
    const ElfW(Shdr) *names = NULL;
    uintptr_t value = (uintptr_t)address - module->l_addr;
    const ElfW(Sym) *symbol = find_object(image, size, value, &names);
    if (symbol) {
        const char *start = image + names->sh_offset + symbol->st_name;
        copy_text(name, room, start, strnlen(start, names->sh_size - symbol->st_name));
        *offset = value - symbol->st_value;
    }
    munmap(image, size);
    return symbol != NULL;
}
