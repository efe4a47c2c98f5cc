/* Copies of what PEs have published, by PE and key, for a launcher that cannot be asked later.
 * The owner locks it. Private to runtime/boot. */
#ifndef ISO_BOOT_RECORDS_H
#define ISO_BOOT_RECORDS_H

#include <stddef.h>

#include "runtime/boot/steps.h"

/* Starts as zeros. */
struct iso_records {
    void *tree;
};

void iso_records_add(struct iso_records *records, int pe, const char *key, const void *data,
                     size_t bytes);

/* A copy from malloc, or NULL if there is no such record. */
void *iso_records_copy(const struct iso_records *records, int pe, const char *key, size_t *bytes);

void iso_records_clear(struct iso_records *records);

#endif
