#include "runtime/comm/am/sorter.h"

#include <stdlib.h>

#define CUT_SHORT "a message is cut short"

bool iso_am_sorter_open(struct iso_am_sorter *sorter, struct iso_am_queue *queues, unsigned ranks,
                        struct iso_am_pool blocks)
{
    *sorter = (struct iso_am_sorter){blocks, calloc(ranks, sizeof *sorter->piles),
                                     calloc(ranks, sizeof *sorter->served)};
    sorter->pool.chains = calloc(ranks, sizeof *sorter->pool.chains);
    if (!sorter->piles || !sorter->served || !sorter->pool.chains) {
        iso_am_sorter_close(sorter);
        return false;
    }
    sorter->pool.chain_count = ranks;
    for (unsigned rank = 0; rank < ranks; rank++)
        sorter->pool.chains[rank].queue = &queues[rank];
    return true;
}

void iso_am_sorter_close(struct iso_am_sorter *sorter)
{
    free(sorter->piles);
    free(sorter->served);
    free(sorter->pool.chains);
    *sorter = (struct iso_am_sorter){0};
}

/* Makes room for one message, after a record of its source if it is the batch's first there. */
static __attribute__((noinline)) bool prepare(struct iso_am_sorter *sorter, unsigned rank,
                                              int source, size_t bytes)
{
    struct iso_am_pile *pile = &sorter->piles[rank];
    struct iso_am_chain *chain = &sorter->pool.chains[rank];
    if (pile->room < iso_am_cost(bytes)) {
        char *cursor = iso_am_chain_extend(&sorter->pool, chain, pile->cursor);
        if (!cursor)
            return false;
        pile->cursor = cursor;
    }
    if (!pile->key) {
        sorter->served[sorter->served_count++] = rank;
        pile->cursor = iso_am_write_head(pile->cursor,
                                         (struct iso_am_head){ISO_AM_SOURCE, 0, (uint32_t)source});
    }
    pile->room = iso_am_chain_room(chain, pile->cursor);
    return true;
}

/* Sorts the message whose head ends at `at + ISO_AM_TAG_SIZE`, and those that share the head.
 * Returns where it stopped, or NULL after setting the fault. */
static inline __attribute__((always_inline)) const char *
sort_run(struct iso_am_sorter *sorter, int source, struct iso_am_head head, size_t bytes,
         const char *at, const char *end, const char **fault)
{
    struct iso_am_pile *piles = sorter->piles;
    unsigned ranks = sorter->pool.chain_count;
    uint64_t key = iso_am_key(head.id, bytes);
    size_t size = ISO_AM_TAG_SIZE + bytes;
    for (unsigned rank = head.tag - ISO_AM_HEADED; rank < ranks; rank = iso_am_read_tag(at)) {
        struct iso_am_pile *pile = &piles[rank];
        if (ISO_UNLIKELY(pile->room < iso_am_cost(bytes) || !pile->key) &&
            !prepare(sorter, rank, source, bytes)) {
            *fault = "its messages exceed the sender's credit";
            return NULL;
        }
        char *start = pile->cursor;
        pile->cursor = iso_am_write(start, &pile->key, key, 0, at + ISO_AM_TAG_SIZE, bytes);
        pile->room -= (size_t)(pile->cursor - start);
        at += size;
        if ((size_t)(end - at) < size)
            break;
    }
    return at;
}

static const char *sort_all(struct iso_am_sorter *sorter, int source, const char *at,
                            const char *end)
{
    const char *fault = NULL;
    while (!fault && at < end) {
        if ((size_t)(end - at) < sizeof(struct iso_am_head))
            return CUT_SHORT;
        struct iso_am_head head = iso_am_read_head(at);
        if (head.tag < ISO_AM_HEADED || head.tag >= ISO_AM_HEADED + sorter->pool.chain_count)
            return "a message lacks its head or its end, or is for no PE of this node";
        if (head.bytes > ISO_AM_MAX_BYTES || head.id == 0)
            return "a message's length or handle is out of range";
        if ((size_t)(end - at) < sizeof head + head.bytes)
            return CUT_SHORT;
        at += sizeof head - ISO_AM_TAG_SIZE;
        at = head.bytes == 8 ? sort_run(sorter, source, head, 8, at, end, &fault)
                             : sort_run(sorter, source, head, head.bytes, at, end, &fault);
    }
    return fault;
}

const char *iso_am_sort(struct iso_am_sorter *sorter, int source, const char *batch, size_t bytes)
{
    sorter->served_count = 0;
    const char *fault = sort_all(sorter, source, batch, batch + bytes);
    for (unsigned i = 0; i < sorter->served_count; i++) {
        unsigned rank = sorter->served[i];
        sorter->piles[rank].key = 0;
        iso_am_publish(&sorter->pool.chains[rank].queue->tail, sorter->piles[rank].cursor);
    }
    return fault;
}
