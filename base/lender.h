/* Processes that can already exchange bytes, and lend that to a start in place of a launcher. */
#ifndef ISO_LENDER_H
#define ISO_LENDER_H

#include <stdbool.h>
#include <stddef.h>

#include "base/compiler.h"

/* As shmemx_boot_t. */
struct iso_lender {
    int pe;
    int size;
    int (*allgather)(const void *mine, void *all, size_t bytes, void *argument);
    void *argument;
};

/* While this thread runs the all-gather, what it calls cannot reach other PEs yet. */
extern ISO_THREAD_LOCAL bool iso_is_in_allgather ISO_HIDDEN;

#endif
