/* Publishing, looking up and fences. Launchers cut a value at a blank and limit its length, so data
 * goes in hexadecimal, in pieces, of which all but the last end in "+". A key can be put only once,
 * so every start has its own. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "runtime/boot/pmi/client.h"
#include "runtime/boot/records.h"

#define KEY_SIZE 64
#define LONGEST_VALUE 640 /* which leaves a request room for the longest name and key */
#define SHORTEST_VALUE 16

static const char digits[] = "0123456789abcdef";

static struct {
    char name[257];
    size_t piece; /* bytes of data in a value */
    unsigned starts;
    bool has_fenced; /* in this start */
    struct iso_records kept;
    pthread_mutex_t asking;
} store = {.asking = PTHREAD_MUTEX_INITIALIZER};

static void check(iso_status status)
{
    if (status != ISO_OK)
        iso_fatal_network("%s; another PE or the launcher has probably died", iso_failure());
}

iso_status iso_pmi_open_store(void)
{
    struct iso_pmi_reply reply;
    store.starts++;
    store.has_fenced = false;
    iso_records_clear(&store.kept);
    if (iso_pmi_ask(&reply, "maxes", "get_maxes") != ISO_OK)
        return ISO_FAILED;
    long room = strtol(iso_pmi_field(&reply, "vallen_max"), NULL, 10);
    if (room < SHORTEST_VALUE)
        return iso_fail("the launcher's PMI values are too short: \"%.100s\"", reply.line);
    store.piece = (iso_min((size_t)room, LONGEST_VALUE) - sizeof "+") / 2;

    if (iso_pmi_ask(&reply, "my_kvsname", "get_my_kvsname") != ISO_OK)
        return ISO_FAILED;
    const char *name = iso_pmi_field(&reply, "kvsname");
    snprintf(store.name, sizeof store.name, "%.*s", (int)strcspn(name, ISO_PMI_BLANKS), name);
    return ISO_OK;
}

iso_status iso_pmi_get(const char *key, struct iso_pmi_reply *reply)
{
    return iso_pmi_ask(reply, "get_result", "get kvsname=%s key=%s", store.name, key);
}

struct key {
    char chars[KEY_SIZE];
};

static struct key key_of(int pe, const char *key, unsigned piece)
{
    struct key full;
    snprintf(full.chars, sizeof full.chars, "iso.%x.%d.%s.%x", store.starts, pe, key, piece);
    return full;
}

void iso_pmi_publish(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                     const void *data, size_t bytes)
{
    (void)scope;
    const unsigned char *next = data;
    pthread_mutex_lock(&store.asking);
    for (unsigned piece = 0; piece == 0 || bytes > 0; piece++) {
        struct iso_pmi_reply reply;
        char value[LONGEST_VALUE];
        size_t length = 0;
        for (; bytes > 0 && length < 2 * store.piece; bytes--, next++) {
            value[length++] = digits[*next >> 4];
            value[length++] = digits[*next & 15];
        }
        check(iso_pmi_ask(&reply, "put_result", "put kvsname=%s key=%s value=%.*s%c", store.name,
                          key_of(boot->group.pe, key, piece).chars, (int)length, value,
                          bytes > 0 ? '+' : '.'));
    }
    pthread_mutex_unlock(&store.asking);
}

static unsigned char *fetch(int pe, const char *key, size_t *bytes)
{
    unsigned char *data = NULL;
    *bytes = 0;
    for (unsigned piece = 0;; piece++) {
        struct iso_pmi_reply reply;
        check(iso_pmi_get(key_of(pe, key, piece).chars, &reply));
        const char *value = iso_pmi_field(&reply, "value");
        size_t length = strspn(value, digits);
        if (length % 2 != 0 || (value[length] != '+' && value[length] != '.'))
            iso_fatal_network("the launcher has cut short or changed PE %d's \"%s\"", pe, key);
        data = realloc(data, *bytes + length / 2 + 1);
        if (!data)
            iso_fatal("malloc has no memory for %zu bytes from another PE", *bytes + length / 2);
        for (size_t i = 0; i < length; i += 2)
            data[(*bytes)++] =
                (unsigned char)strtoul((char[]){value[i], value[i + 1], 0}, NULL, 16);
        if (value[length] == '.')
            return data;
    }
}

void *iso_pmi_look_up(int pe, const char *key, size_t *bytes)
{
    pthread_mutex_lock(&store.asking);
    void *data = iso_records_copy(&store.kept, pe, key, bytes);
    if (!data)
        data = fetch(pe, key, bytes);
    pthread_mutex_unlock(&store.asking);
    return data;
}

void iso_pmi_keep(int pe, const char *key)
{
    size_t bytes;
    pthread_mutex_lock(&store.asking);
    void *data = fetch(pe, key, &bytes);
    iso_records_add(&store.kept, pe, key, data, bytes);
    pthread_mutex_unlock(&store.asking);
    free(data);
}

void iso_pmi_fence(const struct iso_boot *boot)
{
    struct iso_pmi_reply reply;
    pthread_mutex_lock(&store.asking);
    if (!store.has_fenced && boot->group.pe < 2) /* two, since either may be the missing one */
        iso_pmi_warn_if_slow("still waiting for other PEs to call shmem_init; if one has exited "
                             "instead, the job will never start");
    store.has_fenced = true;
    check(iso_pmi_ask(&reply, "barrier_out", "barrier_in"));
    pthread_mutex_unlock(&store.asking);
}

void iso_pmi_finalize(void)
{
    struct iso_pmi_reply reply;
    if (pthread_mutex_trylock(&store.asking) != 0)
        return;
    if (iso_pmi_ask(&reply, "finalize_ack", "finalize") != ISO_OK) /* as when MPI was first */
        iso_debug("%s", iso_failure());
    pthread_mutex_unlock(&store.asking);
}
