/* Names the code or data at an address, for messages. These take the loader's lock, and those that
 * find names and lines use malloc; a signal handler has backtrace.h instead. */
#ifndef ISO_SYMBOLS_H
#define ISO_SYMBOLS_H

#include <stdint.h>

#include "base/log.h"

/* The path of the shared library that holds the address; empty for the executable; or NULL. */
const char *iso_module_name(const void *address);

/* The place of a call. Parts that are not known are empty, or 0. */
struct iso_call_site {
    char function[200];
    char file[400];
    int line;
    char module[64]; /* without its folder */
    uintptr_t offset;
};

/* Finds the calls that return to these addresses. */
void iso_call_sites_find(const void *const *return_addresses, size_t count,
                         struct iso_call_site *sites);

/* The same for a stack, up to main or a NULL, with an entry for each call that was inlined too.
 * Returns how many entries it has made. */
size_t iso_call_sites_unfold(const void *const *return_addresses, size_t count,
                             struct iso_call_site *sites, size_t room);

/* Function, file and line where they are known, and otherwise the module and offset. */
void iso_text_add_site(struct iso_text *text, const struct iso_call_site *site);
void iso_text_add_offset(struct iso_text *text,
                         const struct iso_call_site *site); /* never the line */
void iso_text_add_call_site(struct iso_text *text, const void *return_address);

/* A number for an address in a module, which is the same in every process that has the module; or
 * 0. iso_address_import gives the address here, or NULL. */
uint64_t iso_address_export(const void *address);
const void *iso_address_import(uint64_t exported);

/* The executable's global or static variable at an address, if it has a symbol table. */
bool iso_variable_find(const void *address, char *name, size_t room, size_t *offset);

#endif
