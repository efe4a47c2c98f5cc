#include "transport/batch.h"

#include <stdlib.h>

#include "base/assert.h"
#include "transport/allocate.h"

#define MAX_SPARE (6 * ISO_MIB)

_Static_assert((size_t)1 << ISO_BATCH_LARGEST == ISO_WIRE_MAX_BATCH, "peers accept every batch");
_Static_assert(offsetof(struct iso_batch, body) ==
                   offsetof(struct iso_batch, header) + sizeof(struct iso_wire_header),
               "the two are sent as one");

struct iso_batch *iso_batch_take(struct iso_batch_pool *pool, unsigned order)
{
    ISO_ASSERT(order >= ISO_BATCH_SMALLEST && order <= ISO_BATCH_LARGEST);
    size_t size = (size_t)1 << order;
    struct iso_batch *batch = pool->spare[order];
    if (batch) {
        pool->spare[order] = batch->next;
        pool->spare_bytes -= size;
    } else {
        batch = iso_net_reallocate(NULL, size);
        pool->bytes += size;
        pool->peak_bytes = iso_max(pool->peak_bytes, pool->bytes);
    }
    *batch = (struct iso_batch){.order = (unsigned char)order, .weight = size};
    return batch;
}

void iso_batch_lend(struct iso_batch *batch, const char *cursor, const void *data, size_t bytes)
{
    ISO_ASSERT(iso_batch_lent_bytes(batch) == 0 && bytes > 0 && bytes <= ISO_WIRE_MAX_LENT);
    batch->parts[0].iov_len = (size_t)(cursor - (char *)&batch->header);
    batch->parts[1] = (struct iovec){(void *)data, bytes};
}

void iso_batch_seal(struct iso_batch *batch, enum iso_wire_type type, const char *cursor,
                    char *limit)
{
    ISO_ASSERT(batch->body <= cursor && cursor <= limit && limit <= iso_batch_end(batch));
    batch->header.type = (uint8_t)type;
    char *start = (char *)&batch->header;
    size_t filled = (size_t)(cursor - start);
    size_t before_loan = iso_batch_lent_bytes(batch) > 0 ? batch->parts[0].iov_len : filled;
    batch->parts[0] = (struct iovec){start, before_loan};
    batch->parts[2] = (struct iovec){start + before_loan, filled - before_loan};
    batch->awaited = (struct iso_awaited *)iso_batch_end(batch);
    batch->last_awaited = (struct iso_awaited *)limit;
}

void iso_batch_give_back(struct iso_batch_pool *pool, struct iso_batch *batch)
{
    ISO_ASSERT(batch->sends == 0 && !batch->pending.completion);
    size_t size = iso_batch_size(batch);
    if (pool->spare_bytes + size > MAX_SPARE && batch->order > ISO_BATCH_SMALLEST) {
        pool->bytes -= size;
        free(batch);
        return;
    }
    batch->next = pool->spare[batch->order];
    pool->spare[batch->order] = batch;
    pool->spare_bytes += size;
}

void iso_batch_pool_empty(struct iso_batch_pool *pool)
{
    ISO_ASSERT(pool->bytes == pool->spare_bytes);
    for (size_t order = 0; order < ISO_COUNT(pool->spare); order++) {
        for (struct iso_batch *next; pool->spare[order]; pool->spare[order] = next) {
            next = pool->spare[order]->next;
            free(pool->spare[order]);
        }
    }
    *pool = (struct iso_batch_pool){0};
}
