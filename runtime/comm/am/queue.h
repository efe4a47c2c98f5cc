/* A queue carries records from one writer to one reader on the same node, with no lock. It is a
 * chain of blocks in the writer's shared memory. All of a writer's queues draw on one pool, so a
 * queue that is idle holds one block. */
#ifndef ISO_AM_QUEUE_H
#define ISO_AM_QUEUE_H

#include "base/arith.h"
#include "runtime/comm/am/records.h"

#define ISO_AM_BLOCK_SIZE (16 * ISO_KIB)

/* A block's lines were last in the other end's cache, so each end fetches them this early. */
#define ISO_AM_LOOK_AHEAD 1024

struct iso_am_block {
    struct iso_am_block *next;
    char records[ISO_AM_BLOCK_SIZE - sizeof(void *) - ISO_AM_TAG_SIZE];
    char last_tag[ISO_AM_TAG_SIZE]; /* ISO_AM_NEXT_BLOCK always fits */
};

/* The shared part. It starts zeroed. Its pointers, and the blocks', are the writer's. */
struct iso_am_queue {
    _Alignas(2 * ISO_CACHE_LINE) char *tail;
    struct iso_am_block *first;
    const struct iso_am_queue *self; /* tells the reader how far apart their mappings are */
    _Alignas(2 * ISO_CACHE_LINE) uint64_t blocks_read;
};

/* The writer's end. It starts zeroed but for `queue`. */
struct iso_am_chain {
    struct iso_am_queue *queue;
    struct iso_am_block *oldest;
    struct iso_am_block *newest;
    uint64_t blocks_taken;
    uint64_t blocks_reclaimed;
};

struct iso_am_pool {
    struct iso_am_chain *chains;
    unsigned chain_count;
    struct iso_am_block *fresh; /* never used, up to `end` */
    struct iso_am_block *end;
    void (*commit)(void *start, size_t bytes);
    struct iso_am_block *spare;
};

static inline uint64_t iso_am_chain_unread_blocks(const struct iso_am_chain *chain)
{
    return chain->blocks_taken - __atomic_load_n(&chain->queue->blocks_read, __ATOMIC_ACQUIRE);
}

/* `cursor` is the end of the chain's records; NULL if it has no block. */
static inline size_t iso_am_chain_room(const struct iso_am_chain *chain, const char *cursor)
{
    return cursor ? (size_t)(chain->newest->last_tag - cursor) : 0;
}

/* Returns the cursor in a new block, or NULL if the pool is used up. Publishes nothing. */
char *iso_am_chain_extend(struct iso_am_pool *pool, struct iso_am_chain *chain, char *cursor);

/* NOLINTNEXTLINE(readability-non-const-parameter): the linter does not see atomic stores */
static inline void iso_am_publish(char **tail, char *cursor)
{
    __atomic_store_n(tail, cursor, __ATOMIC_RELEASE);
}

/* The reader's end. It starts zeroed but for `queue`, and `source` if the queue names none. */
struct iso_am_reader {
    struct iso_am_queue *queue;
    uintptr_t shift; /* from the writer's addresses to the reader's */
    const struct iso_am_block *block;
    const char *at;

    /* Of the message at `at`, once iso_am_reader_advance has found one. */
    int source;
    uint32_t id;
    size_t bytes;
};

/* The end of what has been published; equal to `at` if all of it has been read. */
const char *iso_am_reader_limit(struct iso_am_reader *reader);

/* Moves to the next message, and returns false if there is none before the limit. Its data starts
 * at `at + ISO_AM_TAG_SIZE`. The caller moves `at` past it, and past any of the same kind. */
bool iso_am_reader_advance(struct iso_am_reader *reader, const char *limit);

#endif
