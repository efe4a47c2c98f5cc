#include "transport/batch.h"

#include <stdlib.h>

#include "base/assert.h"
#include "transport/allocate.h"
#include "transport/tuning.h"

_Static_assert((size_t)1 << ISO_BATCH_LARGEST == ISO_LINK_SHORT_MESSAGE, "every link takes it");
_Static_assert((size_t)1 << ISO_PAYLOAD_LARGEST == ISO_WIRE_MAX_PAYLOAD, "any can be copied");
_Static_assert(offsetof(struct iso_batch, body) ==
                   offsetof(struct iso_batch, header) + sizeof(struct iso_wire_header),
               "the two are sent as one");

static void *take_buffer(struct iso_batch_pool *pool, unsigned order)
{
    size_t size = (size_t)1 << order;
    void *buffer = pool->spare[order];
    if (buffer) {
        memcpy((void *)&pool->spare[order], buffer, sizeof buffer);
        pool->spare_bytes -= size;
        return buffer;
    }
    pool->bytes += size;
    pool->peak_bytes = iso_max(pool->peak_bytes, pool->bytes);
    /* Some CPUs copy at a tenth of their speed to just past the source's offset in a page. */
    return iso_net_need(aligned_alloc(ISO_CACHE_LINE, size), size);
}

static void give_back_buffer(struct iso_batch_pool *pool, void *buffer, unsigned order)
{
    size_t size = (size_t)1 << order;
    if (pool->spare_bytes + size > ISO_MOST_SPARE && order > ISO_BATCH_SMALLEST) {
        pool->bytes -= size;
        free(buffer);
        return;
    }
    memcpy(buffer, (const void *)&pool->spare[order], sizeof buffer);
    pool->spare[order] = buffer;
    pool->spare_bytes += size;
}

struct iso_batch *iso_batch_take(struct iso_batch_pool *pool, unsigned order)
{
    ISO_ASSERT(order >= ISO_BATCH_SMALLEST && order <= ISO_BATCH_LARGEST);
    struct iso_batch *batch = take_buffer(pool, order);
    *batch = (struct iso_batch){.order = (unsigned char)order, .in_flight = 1U << order};
    return batch;
}

void iso_batch_set_payload(struct iso_batch *batch, const char *cursor, const void *data,
                           size_t bytes)
{
    ISO_ASSERT(iso_batch_payload(batch) == 0 && bytes > 0 && bytes <= ISO_WIRE_MAX_PAYLOAD);
    batch->parts[0].iov_len = (size_t)(cursor - (char *)&batch->header);
    batch->parts[1] = (struct iovec){(void *)data, bytes};
}

static unsigned order_of_payload(const struct iso_batch *batch)
{
    return iso_log2(iso_max(iso_batch_payload(batch), 1U << ISO_BATCH_SMALLEST) - 1) + 1;
}

void iso_batch_copy_payload(struct iso_batch_pool *pool, struct iso_batch *batch)
{
    ISO_ASSERT(batch->sends == 0 && !batch->owns_payload);
    struct iovec *payload = &batch->parts[1];
    payload->iov_base =
        memcpy(take_buffer(pool, order_of_payload(batch)), payload->iov_base, payload->iov_len);
    batch->owns_payload = true;
}

void iso_batch_seal(struct iso_batch *batch, enum iso_wire_type type, const char *cursor,
                    char *limit)
{
    ISO_ASSERT(batch->body <= cursor && cursor <= limit && limit <= iso_batch_end(batch));
    batch->header.type = (uint8_t)type;
    char *start = (char *)&batch->header;
    size_t filled = (size_t)(cursor - start);
    size_t head = iso_batch_payload(batch) > 0 ? batch->parts[0].iov_len : filled;
    batch->parts[0] = (struct iovec){start, head};
    batch->parts[2] = (struct iovec){start + head, filled - head};
    batch->awaited = (struct iso_awaited *)iso_batch_end(batch);
    batch->last_awaited = (struct iso_awaited *)limit;
    batch->in_flight += (uint32_t)iso_batch_payload(batch);
    /* Words are not counted as they are asked for. */
    batch->answers += (uint32_t)((size_t)(batch->awaited - batch->last_awaited) * sizeof(uint64_t));
}

void iso_batch_give_back(struct iso_batch_pool *pool, struct iso_batch *batch)
{
    ISO_ASSERT(batch->sends == 0 && !batch->pending.completion);
    if (batch->owns_payload)
        give_back_buffer(pool, batch->parts[1].iov_base, order_of_payload(batch));
    give_back_buffer(pool, batch, batch->order);
}

void iso_batch_pool_empty(struct iso_batch_pool *pool)
{
    ISO_ASSERT(pool->bytes == pool->spare_bytes);
    for (unsigned order = 0; order < ISO_COUNT(pool->spare); order++)
        while (pool->spare[order])
            free(take_buffer(pool, order));
    *pool = (struct iso_batch_pool){0};
}
