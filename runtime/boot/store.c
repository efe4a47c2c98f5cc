/* Publishing, looking up and fences.
 *
 * PMIx can neither change nor delete a key that was put, and each fence carries all of them again.
 * So every start has keys of its own; and a process that keeps starting turns to the launcher's
 * name service, which is central, and so slower in a large job, but can forget. */
#include <stdio.h>
#include <stdlib.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/boot.h"
#include "runtime/boot/claim.h"
#include "runtime/boot/client.h"

#define LOOK_UP_TRIES 200
#define STARTS_WITH_PUTS 2

struct names {
    char **keys; /* and then NULL */
    size_t count;
};

static struct {
    unsigned starts;
    bool fenced;
    bool uses_names;
    struct names published;
    struct names outdated; /* of the previous start */
} store;

void iso_names_key(const char *key, pmix_key_t full)
{
    const char *job = getenv("PMIX_NAMESPACE");
    snprintf(full, sizeof(pmix_key_t), "isoheap.%.255s.%.200s", job ? job : "", key);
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
    return status;
}

static void *copy_of(const pmix_value_t *value, size_t *bytes)
{
    void *copy = malloc(value->data.bo.size);
    if (!copy)
        iso_fatal("malloc has no memory for %zu bytes from another PE", value->data.bo.size);
    *bytes = value->data.bo.size;
    return memcpy(copy, value->data.bo.bytes, *bytes);
}

static pmix_status_t look_up_name(const char *key, void **data, size_t *bytes)
{
    pmix_pdata_t found;
    PMIX_PDATA_CONSTRUCT(&found);
    iso_names_key(key, found.key);
    iso_annotate_excuse_leaks(true);
    pmix_status_t status = PMIx_Lookup(&found, 1, NULL, 0);
    iso_annotate_excuse_leaks(false);
    if (status == PMIX_SUCCESS && found.value.type != PMIX_BYTE_OBJECT)
        status = PMIX_ERR_NOT_FOUND;
    if (status == PMIX_SUCCESS)
        *data = copy_of(&found.value, bytes);
    PMIX_PDATA_DESTRUCT(&found);
    return status;
}

struct iso_key iso_numbered_key(const char *stem, unsigned number)
{
    struct iso_key key;
    snprintf(key.chars, sizeof key.chars, "%s%u", stem, number);
    return key;
}

static struct iso_key key_of(int pe, const char *key)
{
    struct iso_key full;
    snprintf(full.chars, sizeof full.chars, "isoheap.%u.%u.%d.%s", iso_claim_earlier_programs(),
             store.starts, pe, key);
    return full;
}

static void put(pmix_scope_t scope, const char *key, const void *data, size_t bytes)
{
    pmix_key_t full;
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    snprintf(full, sizeof full, "%s", key);
    iso_client_check("PMIx_Put", PMIx_Put(scope, full, &value));
}

static void remember(const char *key)
{
    struct names *names = &store.published;
    names->keys = (char **)realloc((void *)names->keys, (names->count + 2) * sizeof(char *));
    if (!names->keys || !(names->keys[names->count] = malloc(sizeof(pmix_key_t))))
        iso_fatal("malloc has no memory for the name of a key");
    iso_names_key(key, names->keys[names->count]);
    names->keys[++names->count] = NULL;
}

static void withdraw(struct names *names)
{
    if (names->count == 0)
        return;
    iso_client_check("PMIx_Unpublish", PMIx_Unpublish(names->keys, NULL, 0));
    for (size_t i = 0; i < names->count; i++)
        free(names->keys[i]);
    free((void *)names->keys);
    *names = (struct names){0};
}

static void publish(pmix_scope_t scope, const char *key, const void *data, size_t bytes)
{
    if (iso_boot.group.size == 1)
        return;
    /* The same key on all PEs, where PMIx itself knows whose it is: it keeps a table of them. */
    struct iso_key full = key_of(store.uses_names ? iso_boot.group.pe : 0, key);
    if (!store.uses_names) {
        put(scope, full.chars, data, bytes);
        return;
    }
    iso_client_check("PMIx_Publish", iso_names_publish(full.chars, data, bytes));
    remember(full.chars);
}

void iso_boot_publish(const char *key, const void *data, size_t bytes)
{
    if (iso_boot.group.local_size < iso_boot.group.size)
        iso_boot.counts.published += bytes;
    publish(PMIX_GLOBAL, key, data, bytes);
}

void iso_boot_publish_on_node(const char *key, const void *data, size_t bytes)
{
    publish(PMIX_LOCAL, key, data, bytes);
}

static pmix_status_t look_up(int pe, const char *key, void **data, size_t *bytes)
{
    if (store.uses_names)
        return look_up_name(key_of(pe, key).chars, data, bytes);
    pmix_value_t *value;
    pmix_status_t status =
        iso_client_get((pmix_rank_t)pe, key_of(0, key).chars, PMIX_BYTE_OBJECT, &value);
    if (status == PMIX_SUCCESS) {
        *data = copy_of(value, bytes);
        PMIX_VALUE_RELEASE(value);
    }
    return status;
}

void *iso_boot_look_up(int pe, const char *key, size_t *bytes)
{
    void *data = NULL;
    pmix_status_t status;
    __atomic_fetch_add(&iso_boot.counts.look_ups, 1, __ATOMIC_RELAXED);
    /* The progress thread can hear from a PE before this process has left the same fence. */
    for (int tries = 1;
         (status = look_up(pe, key, &data, bytes)) == PMIX_ERR_NOT_FOUND && tries < LOOK_UP_TRIES;
         tries++)
        iso_nap(10 * ISO_MS);
    iso_client_check(store.uses_names ? "PMIx_Lookup" : "PMIx_Get", status);
    return data;
}

void iso_boot_refuse_version(int pe)
{
    iso_fatal("PE %d runs another version of Isoheap; install the same one on all hosts", pe);
}

void iso_store_read(int pe, const char *key, void *data, size_t bytes)
{
    size_t sent = 0;
    void *copy = iso_boot_look_up(pe, key, &sent);
    if (sent != bytes)
        iso_boot_refuse_version(pe);
    memcpy(data, copy, bytes);
    free(copy);
}

/* With NULL, of all PEs. */
static void fence(const pmix_proc_t *procs, size_t count)
{
    pmix_info_t collect;
    iso_boot.counts.fences++;
    bool collects = !store.uses_names;
    PMIX_INFO_CONSTRUCT(&collect);
    snprintf(collect.key, sizeof collect.key, "%s", PMIX_COLLECT_DATA);
    collect.value = (pmix_value_t){.type = PMIX_BOOL, .data.flag = collects};
    iso_annotate_excuse_leaks(true);
    if (collects)
        iso_client_check("PMIx_Commit", PMIx_Commit());
    iso_client_check("PMIx_Fence", store.fenced ? PMIx_Fence(procs, count, &collect, 1)
                                                : iso_absence_fence(&collect, 1));
    withdraw(&store.outdated); /* every PE has come to this start, so none reads them */
    iso_annotate_excuse_leaks(false);
    PMIX_INFO_DESTRUCT(&collect);
    if (!store.fenced)
        iso_claim_host();
    store.fenced = true;
}

void iso_boot_fence(void)
{
    if (iso_boot.group.size > 1)
        fence(NULL, 0);
}

void iso_store_fence_node(void)
{
    size_t count = (size_t)iso_boot.group.local_size;
    pmix_proc_t *procs = calloc(count, sizeof *procs);
    if (!procs)
        iso_fatal("malloc has no memory for the list of this node's PEs");
    for (size_t rank = 0; rank < count; rank++)
        procs[rank] = iso_client_proc((pmix_rank_t)iso_boot.local_pes[rank]);
    fence(procs, count);
    free(procs);
}

/* Slurm has none. All PEs have the same launcher, and so get the same answer. */
static bool has_name_service(void)
{
    struct iso_key key = key_of(iso_boot.group.pe, "probe");
    bool works = iso_names_publish(key.chars, "", 1) == PMIX_SUCCESS;
    if (works)
        remember(key.chars);
    return works;
}

void iso_store_open(void)
{
    if (iso_boot.group.size == 1)
        return;
    store.outdated = store.published;
    store.published = (struct names){0};
    /* PMIx 3 and 4 also keep a script's later programs out of the store that puts go to. */
    if (++store.starts == (iso_claim_earlier_programs() > 0 ? 1 : STARTS_WITH_PUTS + 1))
        store.uses_names = has_name_service();
}
