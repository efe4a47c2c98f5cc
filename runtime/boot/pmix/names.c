#include "runtime/boot/pmix/names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/annotate.h"
#include "base/log.h"
#include "runtime/boot/claim.h"

#define STARTS_WITH_PUTS 2

struct list {
    char **keys; /* and then NULL */
    size_t count;
};

static struct {
    bool in_use;
    struct list published;
    struct list outdated;
} names;

void iso_names_key(const char *key, pmix_key_t full)
{
    const char *job = getenv("PMIX_NAMESPACE");
    snprintf(full, sizeof(pmix_key_t), "isoheap.%.255s.%.200s", job ? job : "", key);
}

static void remember(struct list *list, const char *full)
{
    list->keys = (char **)realloc((void *)list->keys, (list->count + 2) * sizeof(char *));
    if (!list->keys || !(list->keys[list->count] = strdup(full)))
        iso_fatal("malloc has no memory for the name of a key");
    list->keys[++list->count] = NULL;
}

pmix_status_t iso_names_publish(const char *key, const void *data, size_t bytes)
{
    pmix_info_t info;
    PMIX_INFO_CONSTRUCT(&info);
    iso_names_key(key, info.key);
    info.value = (pmix_value_t){.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Publish(&info, 1);
    iso_annotate_excuse_leaks(false);
    if (status == PMIX_SUCCESS)
        remember(&names.published, info.key);
    return status;
}

pmix_status_t iso_names_look_up(const char *key, pmix_value_t **value)
{
    pmix_pdata_t found;
    PMIX_PDATA_CONSTRUCT(&found);
    iso_names_key(key, found.key);
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Lookup(&found, 1, NULL, 0);
    iso_annotate_excuse_leaks(false);
    if (status == PMIX_SUCCESS && found.value.type != PMIX_BYTE_OBJECT)
        status = PMIX_ERR_NOT_FOUND;
    if (status == PMIX_SUCCESS && !(*value = malloc(sizeof **value)))
        status = PMIX_ERR_NOMEM;
    if (status == PMIX_SUCCESS)
        **value = found.value;
    else
        PMIX_PDATA_DESTRUCT(&found);
    return status;
}

pmix_status_t iso_names_withdraw_outdated(void)
{
    struct list *list = &names.outdated;
    pmix_status_t status = list->count > 0 ? PMIx_Unpublish(list->keys, NULL, 0) : PMIX_SUCCESS;
    for (size_t i = 0; i < list->count; i++)
        free(list->keys[i]);
    free((void *)list->keys);
    *list = (struct list){0};
    return status;
}

bool iso_names_begin(unsigned start, const char *probe)
{
    names.outdated = names.published;
    names.published = (struct list){0};
    if (start == (iso_claim_earlier_programs() > 0 ? 1 : STARTS_WITH_PUTS + 1))
        names.in_use = iso_names_publish(probe, "", 1) == PMIX_SUCCESS; /* Slurm has none */
    return names.in_use;
}
