#include "transport/wire.h"

enum iso_wire_verdict iso_wire_read_header(const void *batch, size_t bytes, uint64_t token,
                                           int n_pes, struct iso_wire_header *header)
{
    if (bytes < sizeof *header)
        return ISO_WIRE_FOREIGN;
    memcpy(header, batch, sizeof *header);
    if (header->token != token)
        return ISO_WIRE_FOREIGN;
    if (header->source >= (uint32_t)n_pes || bytes > ISO_WIRE_BATCH_SIZE + ISO_WIRE_MAX_LENT)
        return ISO_WIRE_MALFORMED;
    return ISO_WIRE_ACCEPTED;
}

static struct iso_wire_stride stride_in(const char *payload)
{
    struct iso_wire_stride stride;
    memcpy(&stride, payload, sizeof stride);
    return stride;
}

static const char *check_target(const struct iso_wire_receiver *receiver,
                                const struct iso_wire_record *record, const char *payload)
{
    if (record->region >= ISO_REGION_COUNT)
        return "a record names no region";
    const struct iso_region *region = &receiver->regions[record->region];
    size_t extent = record->length;
    bool reads = record->kind == ISO_WIRE_GET || record->kind == ISO_WIRE_GET_STRIDED ||
                 (record->kind == ISO_WIRE_FETCH && record->op == ISO_ATOMIC_FETCH);
    if (record->region == ISO_REGION_RELOCATED && !reads)
        return "a record would write to constants";

    if (record->kind == ISO_WIRE_PUT_STRIDED || record->kind == ISO_WIRE_GET_STRIDED) {
        struct iso_wire_stride stride = stride_in(payload);
        if (stride.block == 0 || record->length % stride.block != 0)
            return "a strided record has a partial block";
        size_t gaps = record->length / stride.block - 1;
        extent = iso_saturating_add(iso_saturating_mul(gaps, stride.stride), stride.block);
    } else if (record->kind == ISO_WIRE_ATOMIC || record->kind == ISO_WIRE_FETCH) {
        if (record->op >= ISO_ATOMIC_OP_COUNT || (record->length != 4 && record->length != 8))
            return "an atomic is of no known kind";
    }
    if (!iso_fits(record->offset, extent, region->size))
        return "a record leaves its region";
    /* Atomics cannot overlap their cache misses, so have the whole batch's under way by then. */
    __builtin_prefetch(region->base + record->offset, 1, 2);
    return NULL;
}

static bool can_be_lent(const struct iso_wire_record *record)
{
    return record->length <= ISO_WIRE_MAX_LENT && record->length % 8 == 0 &&
           (record->kind == ISO_WIRE_PUT || record->kind == ISO_WIRE_GET ||
            record->kind == ISO_WIRE_REPLY);
}

static const char *check(const struct iso_wire_receiver *receiver, const char *at, const char *end)
{
    size_t replies = 0;
    while (at < end) {
        struct iso_wire_record record;
        if ((size_t)(end - at) < sizeof record)
            return "a record is cut short";
        memcpy(&record, at, sizeof record);
        at += sizeof record;
        if (record.kind >= ISO_WIRE_KIND_COUNT)
            return "a record is of no known kind";
        if (record.length == 0 || (record.length > ISO_WIRE_MAX_DATA && !can_be_lent(&record)))
            return "a record's length is out of range";
        size_t payload = iso_wire_payload_size(&record);
        if ((size_t)(end - at) < payload)
            return "a payload is cut short";

        if (record.kind == ISO_WIRE_REPLY) {
            if (receiver->awaited(receiver->peer, replies++) != record.length)
                return "a reply matches no request";
        } else {
            const char *fault = check_target(receiver, &record, at);
            if (fault)
                return fault;
        }
        at += payload;
    }
    return NULL;
}

static void apply_atomic(const struct iso_wire_receiver *receiver,
                         const struct iso_wire_record *record, const char *payload, char *target)
{
    struct iso_atomic atomic = {.op = (enum iso_atomic_op)record->op, .width = record->length};
    memcpy(&atomic.operand, payload, sizeof atomic.operand);
    if (atomic.op == ISO_ATOMIC_COMPARE_SWAP)
        memcpy(&atomic.expected, payload + sizeof atomic.operand, sizeof atomic.expected);
    uint64_t old = iso_atomic_apply(target, &atomic);
    if (record->kind == ISO_WIRE_FETCH)
        iso_word_store(receiver->make_reply(receiver->peer, atomic.width), atomic.width, old);
}

static void apply_strided(const struct iso_wire_receiver *receiver,
                          const struct iso_wire_record *record, const char *payload, char *target)
{
    struct iso_wire_stride far = stride_in(payload);
    size_t count = record->length / far.block;
    if (record->kind == ISO_WIRE_PUT_STRIDED)
        iso_copy_strided(target, payload + sizeof far,
                         &(struct iso_strides){far.stride, far.block, far.block, count});
    else
        iso_copy_strided(receiver->make_reply(receiver->peer, record->length), target,
                         &(struct iso_strides){far.block, far.stride, far.block, count});
}

static void apply(const struct iso_wire_receiver *receiver, const struct iso_wire_record *record,
                  const char *payload)
{
    if (record->kind == ISO_WIRE_REPLY) {
        receiver->take_reply(receiver->peer, payload);
        return;
    }
    char *target = receiver->regions[record->region].base + record->offset;
    switch (record->kind) {
    case ISO_WIRE_PUT:
        iso_copy(target, payload, record->length);
        break;
    case ISO_WIRE_GET:
        if (record->length > ISO_WIRE_MAX_DATA)
            receiver->lend_reply(receiver->peer, target, record->length);
        else
            iso_copy(receiver->make_reply(receiver->peer, record->length), target, record->length);
        break;
    case ISO_WIRE_PUT_STRIDED:
    case ISO_WIRE_GET_STRIDED:
        apply_strided(receiver, record, payload, target);
        break;
    case ISO_WIRE_KEY:
        receiver->make_key((struct iso_place){record->offset, record->region},
                           receiver->make_reply(receiver->peer, sizeof(struct iso_wire_key)));
        break;
    default:
        apply_atomic(receiver, record, payload, target);
    }
}

const char *iso_wire_apply(const struct iso_wire_receiver *receiver, const char *records,
                           size_t bytes)
{
    const char *end = records + bytes;
    const char *fault = check(receiver, records, end);
    if (fault)
        return fault;
    for (const char *at = records; at < end;) {
        struct iso_wire_record record;
        memcpy(&record, at, sizeof record);
        apply(receiver, &record, at + sizeof record);
        at += sizeof record + iso_wire_payload_size(&record);
        /* The sender may have had a fence here; the records do not say. */
        __atomic_thread_fence(__ATOMIC_RELEASE);
    }
    return NULL;
}
