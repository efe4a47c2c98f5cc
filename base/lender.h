/* Processes that can already exchange bytes, and lend that to a start in place of a launcher. */
#ifndef ISO_LENDER_H
#define ISO_LENDER_H

#include <stddef.h>

/* As shmemx_boot_t. */
struct iso_lender {
    int pe;
    int size;
    int (*allgather)(const void *mine, void *all, size_t bytes, void *argument);
    void *argument;
};

#endif
