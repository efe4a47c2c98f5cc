/* Finds functions and lines with libdw. Each call reads the files afresh, so threads share nothing.
 */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/cancellation.h"
#include "base/symbols.h"

#define OWN_EXECUTABLE "/proc/thread-self/exe"
#define MOST_INLINED 16

/* The standard search for debugging files may ask a server, for which no report should wait. */
static const Dwfl_Callbacks callbacks = {.find_debuginfo = dwfl_build_id_find_debuginfo};

/* Starts zeroed, and keeps the latest module open. */
struct reader {
    const struct link_map *loaded;
    Dwfl *session;
    Dwfl_Module *module; /* NULL if the file cannot be read */
};

static bool open_module_at(struct reader *reader, const void *address)
{
    Dl_info info;
    struct link_map *loaded = NULL;
    if (!dladdr1(address, &info, (void **)&loaded, RTLD_DL_LINKMAP) || !loaded)
        return false;
    if (loaded == reader->loaded)
        return true;
    dwfl_end(reader->session);
    *reader = (struct reader){loaded, dwfl_begin(&callbacks)};
    const char *path = loaded->l_name[0] ? loaded->l_name : OWN_EXECUTABLE;
    if (reader->session)
        reader->module = dwfl_report_elf(reader->session, path, path, -1, loaded->l_addr, true);
    if (reader->module && dwfl_report_end(reader->session, NULL, NULL) != 0)
        reader->module = NULL;
    return true;
}

static bool is_mangled(const char *name)
{
    return name && strncmp(name, "_Z", 2) == 0;
}

/* Without the suffix of a copy that the compiler has made, such as ".constprop.0". */
static void copy_name(char *dest, size_t room, const char *symbol)
{
    char *(*demangle)(const char *, char *, size_t *, int *) = NULL;
    void *library = is_mangled(symbol) ? dlopen("libstdc++.so.6", RTLD_LAZY) : NULL;
    void *found = library ? dlsym(library, "__cxa_demangle") : NULL;
    memcpy((void *)&demangle, (const void *)&found, sizeof demangle);
    symbol += symbol[0] == '.'; /* clang's ".omp_outlined." */
    char *bare = strndup(symbol, strcspn(symbol, ".@"));
    char *plain = bare && demangle ? demangle(bare, NULL, NULL, NULL) : NULL;
    snprintf(dest, room, "%s", plain ? plain : bare ? bare : symbol);
    free(plain);
    free(bare);
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute value;
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &value));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Attribute value;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr(entry, attribute, &value), &number) == 0 ? number : 0;
}

/* A function, and those that are inlined in it at one address. */
struct nest {
    Dwarf_Die functions[MOST_INLINED];
    size_t count;
};

/* dwarf_getscopes gives up on link-time optimisation, and on a function that is defined in another.
 */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the program's scopes */
static bool find_nest(Dwarf_Die *scope, Dwarf_Addr address, struct nest *nest)
{
    Dwarf_Die each;
    for (int end = dwarf_child(scope, &each); end == 0; end = dwarf_siblingof(&each, &each)) {
        int tag = dwarf_tag(&each);
        bool is_function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
        bool holds =
            (is_function || tag == DW_TAG_lexical_block) && dwarf_haspc(&each, address) > 0;
        if (holds && is_function && nest->count < MOST_INLINED)
            nest->functions[nest->count++] = each;
        if (((holds || nest->count == 0) && find_nest(&each, address, nest)) || holds)
            return true;
    }
    return false;
}

static void set_line(struct iso_call_site *site, Dwarf_Die *unit, const char *file, int line)
{
    const char *folder = file && file[0] != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    site->line = file ? line : 0;
    snprintf(site->file, sizeof site->file, "%s%s%s", folder ? folder : "", folder ? "/" : "",
             site->line > 0 ? file : "");
}

static void set_line_of_call(struct iso_call_site *site, Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Files *files;
    const char *file = dwarf_getsrcfiles(unit, &files, NULL) == 0
                           ? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL)
                           : NULL;
    set_line(site, unit, file, (int)number_of(inlined, DW_AT_call_line));
}

/* `symbol` is NULL for one that is inlined. Only a mangled name says more than the source's. */
static void set_function(struct iso_call_site *site, Dwarf_Die *function, const char *symbol)
{
    const char *name = text_of(function, DW_AT_linkage_name);
    if (!is_mangled(name))
        name = is_mangled(symbol) ? symbol : text_of(function, DW_AT_name);
    copy_name(site->function, sizeof site->function, name ? name : symbol ? symbol : "");
}

static bool is_in_own_header(const struct iso_call_site *site)
{
    return strstr(site->file, "isoheap/inline.h") || strstr(site->file, "isoheap/generics.h") ||
           strstr(site->file, "isoheap/forall.hpp");
}

/* `site` has the module and the offset. */
static size_t find_lines(Dwfl_Module *module, Dwarf_Addr call, struct iso_call_site site,
                         struct iso_call_site *sites, size_t room)
{
    const char *symbol = dwfl_module_addrname(module, call);
    Dwarf_Addr bias = 0;
    Dwarf_Die *unit = NULL;
    while ((unit = dwfl_module_nextcu(module, unit, &bias)) &&
           dwarf_haspc(unit, call - bias) <= 0) {
    }
    int number = 0;
    Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, call - bias) : NULL;
    if (line && dwarf_lineno(line, &number) == 0)
        set_line(&site, unit, dwarf_linesrc(line, NULL, NULL), number);
    struct nest nest = {0};
    if (!unit || !find_nest(unit, call - bias, &nest) || nest.count == 0) {
        copy_name(site.function, sizeof site.function, symbol ? symbol : "");
        sites[0] = site;
        return 1;
    }
    size_t count = 0;
    for (size_t level = nest.count; level-- > 0 && count < room;) {
        set_function(&site, &nest.functions[level], level == 0 ? symbol : NULL);
        if (!is_in_own_header(&site) || (level == 0 && count == 0))
            sites[count++] = site;
        set_line_of_call(&site, unit, &nest.functions[level]);
    }
    return count;
}

/* The call, and then those that it is inlined in. Returns how many. */
static size_t find(struct reader *reader, const void *return_address, struct iso_call_site *sites,
                   size_t room)
{
    uintptr_t call = (uintptr_t)return_address - 1;
    sites[0] = (struct iso_call_site){.offset = (uintptr_t)return_address};
    if (!return_address || !open_module_at(reader, (const void *)call))
        return 1;
    const char *name = reader->loaded->l_name;
    snprintf(sites->module, sizeof sites->module, "%s",
             name[0] ? basename(name) : program_invocation_short_name);
    sites->offset = call - reader->loaded->l_addr;
    return reader->module ? find_lines(reader->module, call, sites[0], sites, room) : 1;
}

void iso_call_sites_find(const void *const *return_addresses, size_t count,
                         struct iso_call_site *sites)
{
    ISO_NO_CANCELLATION;
    int cause = errno;
    struct reader reader = {0};
    for (size_t i = 0; i < count; i++)
        find(&reader, return_addresses[i], &sites[i], 1);
    dwfl_end(reader.session);
    errno = cause;
}

size_t iso_call_sites_unfold(const void *const *return_addresses, size_t count,
                             struct iso_call_site *sites, size_t room)
{
    ISO_NO_CANCELLATION;
    int cause = errno;
    struct reader reader = {0};
    size_t found = 0;
    for (size_t i = 0; i < count && return_addresses[i] && found < room; i++) {
        found += find(&reader, return_addresses[i], sites + found, room - found);
        if (strcmp(sites[found - 1].function, "main") == 0)
            break;
    }
    dwfl_end(reader.session);
    errno = cause;
    return found;
}

bool iso_variable_find(const void *address, char *name, size_t room, size_t *offset)
{
    struct reader reader = {0};
    GElf_Off within = 0;
    GElf_Sym symbol;
    const char *found =
        open_module_at(&reader, address) && reader.module && !reader.loaded->l_name[0]
            ? dwfl_module_addrinfo(reader.module, (uintptr_t)address, &within, &symbol, NULL, NULL,
                                   NULL)
            : NULL;
    bool is_variable =
        found && GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && within < symbol.st_size;
    if (is_variable) {
        copy_name(name, room, found);
        *offset = within;
    }
    dwfl_end(reader.session);
    return is_variable;
}
