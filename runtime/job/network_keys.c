#include "runtime/job/network_keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/assert.h"
#include "base/log.h"
#include "base/os.h"
#include "base/secret.h"
#include "runtime/comm/facts.h"
#include "transport/tcp/keys.h"

_Static_assert(sizeof(struct iso_public_key) == ISO_TCP_KEY_SIZE, "the link's kind of key");

struct node {
    int leader; /* first */
    struct iso_public_key key;
};

static struct {
    struct iso_tcp_keys *own;
    struct iso_public_key *by_pe; /* at a leader, until they are shared */
    struct node *nodes;           /* NULL in a job of one */
    size_t node_count;
    bool is_complete;
    bool are_lone;
} keys;

/* A PE whose start has failed draws no key, yet takes part in sharing one. */
static struct iso_tcp_keys *own_pair(void)
{
    if (!keys.own && !(keys.own = iso_secret_allocate(sizeof *keys.own)))
        iso_fatal("cannot map a page for the node's key: %m");
    return keys.own;
}

static iso_status complete(void)
{
    keys.is_complete = keys.is_complete || iso_tcp_keys_complete(own_pair()) == ISO_OK;
    return keys.is_complete ? ISO_OK : ISO_FAILED;
}

static void *allocate(int count, size_t size)
{
    void *table = calloc((size_t)count, size);
    if (!table)
        iso_fatal("malloc has no memory for a table of %d keys", count);
    return table;
}

iso_status iso_node_keys_draw(const struct iso_group *job, struct iso_public_key *own)
{
    for (size_t at = 0; at < ISO_TCP_KEY_SIZE; at += sizeof(uint64_t))
        if (iso_random((uint64_t *)(own_pair()->secret_key + at)) != ISO_OK)
            return ISO_FAILED;
    if (job->local_rank == 0 && job->local_size < job->size) {
        keys.by_pe = allocate(job->size, sizeof *keys.by_pe);
        if (complete() != ISO_OK)
            return ISO_FAILED;
    }
    memcpy(own, own_pair()->public_key, sizeof *own);
    return ISO_OK;
}

void iso_node_keys_note(int pe, const struct iso_public_key *key)
{
    if (keys.by_pe)
        keys.by_pe[pe] = *key;
}

void iso_node_keys_share(struct iso_boot *boot)
{
    keys.are_lone = boot->group.local_size > 1 && !boot->segment;
    if (!keys.are_lone)
        iso_boot_node_share_secret(boot, own_pair()->secret_key, ISO_TCP_KEY_SIZE);
    if (boot->nodes == 1)
        return;
    keys.nodes = allocate(boot->nodes, sizeof *keys.nodes);
    keys.node_count = (size_t)boot->nodes;
    for (int i = 0; keys.by_pe && i < boot->nodes; i++)
        keys.nodes[i] = (struct node){boot->leaders[i], keys.by_pe[boot->leaders[i]]};
    free(keys.by_pe);
    keys.by_pe = NULL;
    iso_boot_node_broadcast(boot, 0, keys.nodes, keys.node_count * sizeof *keys.nodes);
}

const uint8_t *iso_node_keys_secret(void)
{
    return own_pair()->secret_key;
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

const uint8_t *iso_node_keys_public_of(int pe)
{
    if (!keys.nodes) { /* most such jobs never ask */
        if (complete() != ISO_OK)
            iso_fatal_network("%s", iso_failure());
        return own_pair()->public_key;
    }
    const struct node *node = bsearch(&(int){iso_facts->pes[pe].host}, keys.nodes, keys.node_count,
                                      sizeof *keys.nodes, compare_ranks);
    ISO_ASSERT(node);
    return node->key.bytes;
}

bool iso_node_keys_are_lone(void)
{
    return keys.are_lone;
}

void iso_node_keys_forget(void)
{
    free(keys.by_pe);
    free(keys.nodes);
    iso_secret_free(keys.own, sizeof *keys.own);
    memset(&keys, 0, sizeof keys);
}
