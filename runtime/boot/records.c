#include "runtime/boot/records.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

struct record {
    int pe;
    char key[ISO_STEP_KEY_SIZE];
    size_t bytes; /* that follow it */
};

static int compare(const void *a, const void *b)
{
    const struct record *one = a;
    const struct record *other = b;
    return one->pe != other->pe ? one->pe - other->pe : strcmp(one->key, other->key);
}

static struct record heading(int pe, const char *key, size_t bytes)
{
    struct record record = {.pe = pe, .bytes = bytes};
    snprintf(record.key, sizeof record.key, "%s", key);
    return record;
}

void iso_records_add(struct iso_records *records, int pe, const char *key, const void *data,
                     size_t bytes)
{
    struct record *record = iso_boot_allocate(1, sizeof *record + bytes);
    *record = heading(pe, key, bytes);
    memcpy(record + 1, data, bytes);
    struct record **kept = (struct record **)tsearch(record, &records->tree, compare);
    if (!kept)
        iso_fatal("malloc has no memory for what PE %d has published", pe);
    if (*kept != record)
        free(record);
}

void *iso_records_copy(const struct iso_records *records, int pe, const char *key, size_t *bytes)
{
    struct record wanted = heading(pe, key, 0);
    struct record **found = (struct record **)tfind(&wanted, &records->tree, compare);
    if (!found)
        return NULL;
    *bytes = (*found)->bytes;
    return memcpy(iso_boot_allocate(1, *bytes), *found + 1, *bytes);
}

void iso_records_clear(struct iso_records *records)
{
    tdestroy(records->tree, free);
    records->tree = NULL;
}
