#include "base/symbols.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "base/arith.h"

#define OFFSET_BITS 40 /* of an exported address; the rest is a hash of the module's name */

const char *iso_module_name(const void *address)
{
    Dl_info info;
    struct link_map *module = NULL;
    return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module->l_name : NULL;
}

void iso_text_add_offset(struct iso_text *text, const struct iso_call_site *site)
{
    iso_text_add(text, "%s%s%s%s%#lx", site->function, site->function[0] ? " at " : "",
                 site->module, site->module[0] ? "+" : "", site->offset);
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
