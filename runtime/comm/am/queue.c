#include "runtime/comm/am/queue.h"

_Static_assert(sizeof(struct iso_am_block) == ISO_AM_BLOCK_SIZE, "blocks lie back to back");

static void reclaim(struct iso_am_pool *pool, struct iso_am_chain *chain)
{
    if (chain->oldest == chain->newest) /* which spares a look at the reader's line */
        return;
    uint64_t read = chain->blocks_taken - iso_am_chain_unread_blocks(chain);
    for (; chain->blocks_reclaimed < read; chain->blocks_reclaimed++) {
        struct iso_am_block *block = chain->oldest;
        ISO_ASSERT(block != chain->newest);
        chain->oldest = block->next;
        block->next = pool->spare;
        pool->spare = block;
    }
}

/* A fresh block is the last resort, so no more memory is touched than was ever needed at once. */
static struct iso_am_block *take(struct iso_am_pool *pool, struct iso_am_chain *chain)
{
    reclaim(pool, chain);
    for (unsigned i = 0; !pool->spare && i < pool->chain_count; i++)
        reclaim(pool, &pool->chains[i]);
    struct iso_am_block *block = pool->spare;
    if (block) {
        pool->spare = block->next;
    } else if (pool->fresh < pool->end) {
        block = pool->fresh++;
        pool->commit(block, sizeof *block);
    }
    return block;
}

char *iso_am_chain_extend(struct iso_am_pool *pool, struct iso_am_chain *chain, char *cursor)
{
    ISO_ASSERT(!cursor == !chain->newest);
    struct iso_am_block *block = take(pool, chain);
    if (!block)
        return NULL;
    if (cursor) {
        iso_am_write_tag(cursor, ISO_AM_NEXT_BLOCK);
        chain->newest->next = block;
    } else {
        chain->oldest = chain->queue->first = block;
        chain->queue->self = chain->queue;
    }
    chain->newest = block;
    chain->blocks_taken++;
    return block->records;
}

static void enter(struct iso_am_reader *reader, const struct iso_am_block *writers_block)
{
    reader->block = (const struct iso_am_block *)((uintptr_t)writers_block + reader->shift);
    reader->at = reader->block->records;
}

const char *iso_am_reader_limit(struct iso_am_reader *reader)
{
    const struct iso_am_queue *queue = reader->queue;
    const char *tail = __atomic_load_n(&queue->tail, __ATOMIC_ACQUIRE);
    if (ISO_UNLIKELY(!reader->block && tail)) {
        reader->shift = (uintptr_t)queue - (uintptr_t)queue->self;
        enter(reader, queue->first);
    }
    return (const char *)((uintptr_t)tail + reader->shift);
}

bool iso_am_reader_advance(struct iso_am_reader *reader, const char *limit)
{
    while (reader->at != limit) {
        unsigned tag = iso_am_read_tag(reader->at);
        if (tag < ISO_AM_RANKS)
            return true;
        if (tag == ISO_AM_NEXT_BLOCK) {
            enter(reader, reader->block->next);
            uint64_t *read = &reader->queue->blocks_read;
            __atomic_store_n(read, __atomic_load_n(read, __ATOMIC_RELAXED) + 1, __ATOMIC_RELEASE);
            continue;
        }
        struct iso_am_head head = iso_am_read_head(reader->at);
        reader->at += sizeof head;
        if (tag == ISO_AM_SOURCE) {
            reader->source = (int)head.id;
            continue;
        }
        reader->id = head.id;
        reader->bytes = head.bytes;
        reader->at -= ISO_AM_TAG_SIZE;
        return true;
    }
    return false;
}
