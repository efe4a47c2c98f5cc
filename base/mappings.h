/* This process's mappings, as Linux lists them. */
#ifndef ISO_MAPPINGS_H
#define ISO_MAPPINGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct iso_mapping {
    uintptr_t start;
    uintptr_t end;
    int protection;
    bool is_shared;
    uint64_t inode;   /* 0 if no file is behind it */
    uint64_t offset;  /* of the start in that file */
    const char *name; /* its first 60 bytes or more; lasts for the visit */
};

/* In order of address. Returns false without /proc. It allocates nothing, so a forked child may
 * call it. */
bool iso_mappings_visit(void (*visit)(struct iso_mapping mapping, void *argument), void *argument);

/* At the limit of its mappings, a process's calls fail as if memory had run out. If this one is
 * there, puts that cause before the latest failure. */
void iso_mappings_explain_failure(void);

#endif
