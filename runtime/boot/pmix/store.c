/* Publishing, looking up and fences. Every start has keys of its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/annotate.h"
#include "base/log.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/pmix/absence.h"
#include "runtime/boot/pmix/client.h"
#include "runtime/boot/pmix/names.h"

struct iso_pmix_key {
    pmix_key_t chars;
};

static struct {
    unsigned starts;
    unsigned fences; /* of this start */
    bool uses_names;
    /* The progress thread can hear from a PE, and look it up, before this process has left the
     * fence that brings the data. */
    pthread_mutex_t fencing;
} store = {.fencing = PTHREAD_MUTEX_INITIALIZER};

static void check(const char *call, pmix_status_t status)
{
    if (status == PMIX_SUCCESS)
        return;
    if (store.fences <= 1)
        iso_absence_check();
    bool may_be_late = status == PMIX_ERR_TIMEOUT && getenv("SLURM_JOB_ID");
    iso_fatal_network("%s failed (%s); another PE or the launcher has probably died%s", call,
                      PMIx_Error_string(status),
                      may_be_late ? ", or SLURM_PMIX_TIMEOUT is too short" : "");
}

static struct iso_pmix_key key_of(int pe, const char *key)
{
    struct iso_pmix_key full;
    snprintf(full.chars, sizeof full.chars, "isoheap.%u.%u.%d.%s", iso_claim_earlier_programs(),
             store.starts, pe, key);
    return full;
}

void iso_pmix_open_store(int pe)
{
    store.starts++;
    store.fences = 0;
    store.uses_names = iso_names_begin(store.starts, key_of(pe, "probe").chars);
}

void iso_pmix_publish(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                      const void *data, size_t bytes)
{
    if (store.uses_names) {
        check("PMIx_Publish", iso_names_publish(key_of(boot->group.pe, key).chars, data, bytes));
        return;
    }
    /* The same key on all PEs, as PMIx itself knows whose it is: it keeps a table of them. */
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    check("PMIx_Put", PMIx_Put(scope == ISO_SCOPE_NODE ? PMIX_LOCAL : PMIX_GLOBAL,
                               key_of(0, key).chars, &value));
}

void *iso_pmix_look_up(int pe, const char *key, size_t *bytes)
{
    pmix_value_t *value;
    pthread_mutex_lock(&store.fencing);
    pthread_mutex_unlock(&store.fencing);
    if (store.uses_names)
        check("PMIx_Lookup", iso_names_look_up(key_of(pe, key).chars, &value));
    else
        check("PMIx_Get",
              iso_pmix_get((pmix_rank_t)pe, key_of(0, key).chars, PMIX_BYTE_OBJECT, &value));
    *bytes = value->data.bo.size;
    void *copy = malloc(*bytes);
    if (!copy)
        iso_fatal("malloc has no memory for %zu bytes from another PE", *bytes);
    memcpy(copy, value->data.bo.bytes, *bytes);
    PMIX_VALUE_RELEASE(value);
    return copy;
}

/* With NULL, of all PEs. */
static void fence(const struct iso_boot *boot, const pmix_proc_t *procs, size_t count)
{
    pmix_info_t collect;
    bool is_first = store.fences++ == 0;
    PMIX_INFO_CONSTRUCT(&collect);
    snprintf(collect.key, sizeof collect.key, "%s", PMIX_COLLECT_DATA);
    collect.value = (pmix_value_t){.type = PMIX_BOOL, .data.flag = !store.uses_names};
    pthread_mutex_lock(&store.fencing);
    iso_annotate_excuse_leaks(true);
    if (!store.uses_names)
        check("PMIx_Commit", PMIx_Commit());
    check("PMIx_Fence", is_first ? iso_absence_fence(&collect, &boot->group)
                                 : PMIx_Fence(procs, count, &collect, 1));
    check("PMIx_Unpublish", iso_names_withdraw_outdated());
    iso_annotate_excuse_leaks(false);
    pthread_mutex_unlock(&store.fencing);
    PMIX_INFO_DESTRUCT(&collect);
    if (is_first && store.starts == 1)
        iso_claim_host();
}

void iso_pmix_fence(const struct iso_boot *boot)
{
    fence(boot, NULL, 0);
}

void iso_pmix_fence_node(const struct iso_boot *boot)
{
    size_t count = (size_t)boot->group.local_size;
    pmix_proc_t *procs = calloc(count, sizeof *procs);
    if (!procs)
        iso_fatal("malloc has no memory for the list of this node's PEs");
    for (size_t rank = 0; rank < count; rank++)
        procs[rank] = iso_pmix_proc((pmix_rank_t)boot->local_pes[rank]);
    fence(boot, procs, count);
    free(procs);
}

void iso_pmix_barrier(const struct iso_boot *boot)
{
    (void)boot;
    iso_annotate_excuse_leaks(true);
    check("PMIx_Fence", PMIx_Fence(NULL, 0, NULL, 0));
    iso_annotate_excuse_leaks(false);
}
