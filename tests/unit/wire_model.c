#include "tests/unit/wire_model.h"

#include "tests/unit/require.h"

__extension__ typedef unsigned __int128 wide;

enum {
    REGIONS = ISO_REGION_COUNT,
    OPEN_REQUESTS = 2,
    KEY_SIZE = sizeof(struct iso_wire_key)
};

static const size_t region_sizes[REGIONS] = {
    [ISO_REGION_HEAP] = MODEL_HEAP_SIZE,
    [ISO_REGION_ARENA] = MODEL_ARENA_SIZE,
    [ISO_REGION_GLOBALS] = MODEL_GLOBALS_SIZE,
    [ISO_REGION_RELOCATED] = MODEL_GLOBALS_SIZE,
};
static const size_t awaited_sizes[OPEN_REQUESTS] = {MODEL_FIRST_AWAITED, MODEL_SECOND_AWAITED};

/* All that a batch can change. Each part is allocated apart, for AddressSanitizer to guard. */
struct receiver {
    struct iso_region regions[ISO_REGION_COUNT];
    char *replies;
    size_t replied;
    char taken[OPEN_REQUESTS][8];
    size_t taken_count;
};

static struct receiver fresh_receiver(void)
{
    static char pattern[MODEL_HEAP_SIZE + REGIONS];
    for (size_t i = pattern[1] ? sizeof pattern : 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % 251);
    struct receiver made = {0};
    for (int id = 0; id < REGIONS; id++) {
        made.regions[id] =
            (struct iso_region){malloc(region_sizes[id] ? region_sizes[id] : 1), region_sizes[id]};
        REQUIRE(made.regions[id].base);
        memcpy(made.regions[id].base, pattern + id, region_sizes[id]);
    }
    return made;
}

static void discard(struct receiver *receiver)
{
    for (int id = 0; id < REGIONS; id++)
        free(receiver->regions[id].base);
    free(receiver->replies);
}

static size_t awaited(void *peer, size_t index)
{
    index += ((struct receiver *)peer)->taken_count;
    return index < OPEN_REQUESTS ? awaited_sizes[index] : 0;
}

static void take_reply(void *peer, const void *data)
{
    struct receiver *receiver = peer;
    REQUIRE(receiver->taken_count < OPEN_REQUESTS);
    memcpy(receiver->taken[receiver->taken_count], data, awaited(peer, 0));
    receiver->taken_count++;
}

static void *make_reply(void *peer, size_t bytes)
{
    struct receiver *receiver = peer;
    size_t at = receiver->replied;
    receiver->replied += (bytes + 7) / 8 * 8;
    char *replies = realloc(receiver->replies, receiver->replied);
    REQUIRE(replies);
    receiver->replies = replies;
    return memset(replies + at, 0, receiver->replied - at);
}

static void lend_reply(void *peer, const void *data, size_t bytes)
{
    REQUIRE(bytes % 8 == 0);
    memcpy(make_reply(peer, bytes), data, bytes);
}

static void make_key(struct iso_place place, struct iso_wire_key *key)
{
    key->address = place.offset * 8 + place.region;
}

struct cursor {
    const char *at;
    size_t left;
};

/* Returns NULL if the bytes and their padding are not all there. */
static const char *consume(struct cursor *cursor, size_t bytes)
{
    bytes = (bytes + 7) / 8 * 8;
    if (bytes > cursor->left)
        return NULL;
    *cursor = (struct cursor){cursor->at + bytes, cursor->left - bytes};
    return cursor->at - bytes;
}

static bool read_into(struct cursor *cursor, void *value, size_t bytes)
{
    const char *source = consume(cursor, bytes);
    if (source)
        memcpy(value, source, bytes);
    return source != NULL;
}

/* The target of a record's index-th byte, or NULL if that is outside the region. */
static char *byte_at(const struct receiver *receiver, const struct iso_wire_record *record,
                     struct iso_wire_stride shape, size_t index)
{
    wide offset = record->offset + (wide)(index / shape.block) * shape.stride + index % shape.block;
    if (record->region >= REGIONS || offset >= region_sizes[record->region])
        return NULL;
    return receiver->regions[record->region].base + offset;
}

static bool transfer(struct receiver *receiver, const struct iso_wire_record *record,
                     struct cursor *cursor)
{
    struct iso_wire_stride shape = {1, 1};
    bool strided = record->kind == ISO_WIRE_PUT_STRIDED || record->kind == ISO_WIRE_GET_STRIDED;
    if (strided && !read_into(cursor, &shape, sizeof shape))
        return false;
    if (shape.block == 0 || record->length % shape.block != 0)
        return false;
    bool put = record->kind == ISO_WIRE_PUT || record->kind == ISO_WIRE_PUT_STRIDED;
    const char *data = put ? consume(cursor, record->length) : NULL;
    char *reply = put ? NULL : make_reply(receiver, record->length);
    for (size_t i = 0; i < record->length; i++) {
        char *target = byte_at(receiver, record, shape, i);
        if (target && data)
            *target = data[i];
        else if (target && reply)
            reply[i] = *target;
        else
            return false;
    }
    return true;
}

static bool update(struct receiver *receiver, const struct iso_wire_record *record,
                   struct cursor *cursor)
{
    uint64_t operand;
    uint64_t expected = 0;
    bool narrow = record->length == 4;
    if (record->op >= ISO_ATOMIC_OP_COUNT || (!narrow && record->length != 8) ||
        !read_into(cursor, &operand, 8) ||
        (record->op == ISO_ATOMIC_COMPARE_SWAP && !read_into(cursor, &expected, 8)) ||
        !byte_at(receiver, record, (struct iso_wire_stride){1, 1}, record->length - 1))
        return false;
    char *word = receiver->regions[record->region].base + record->offset;
    uint32_t half = 0;
    uint64_t old = 0;
    void *value = narrow ? (void *)&half : &old;
    memcpy(value, word, record->length);
    old |= half;

    const uint64_t results[ISO_ATOMIC_OP_COUNT] = {
        [ISO_ATOMIC_FETCH] = old,
        [ISO_ATOMIC_SET] = operand,
        [ISO_ATOMIC_SWAP] = operand,
        [ISO_ATOMIC_COMPARE_SWAP] = old == (narrow ? (uint32_t)expected : expected) ? operand : old,
        [ISO_ATOMIC_ADD] = old + operand,
        [ISO_ATOMIC_AND] = old & operand,
        [ISO_ATOMIC_OR] = old | operand,
        [ISO_ATOMIC_XOR] = old ^ operand,
    };
    char *reply = record->kind == ISO_WIRE_FETCH ? make_reply(receiver, record->length) : NULL;
    if (reply && record->op != ISO_ATOMIC_SET)
        memcpy(reply, word, record->length);
    old = results[record->op];
    half = (uint32_t)old;
    memcpy(word, value, record->length);
    return true;
}

static bool suits_constants(const struct iso_wire_record *record)
{
    if (record->kind == ISO_WIRE_FETCH)
        return record->op == ISO_ATOMIC_FETCH;
    return record->kind == ISO_WIRE_GET || record->kind == ISO_WIRE_GET_STRIDED ||
           record->kind == ISO_WIRE_REPLY;
}

static bool interpret(struct receiver *receiver, struct cursor *cursor)
{
    struct iso_wire_record record;
    const char *data;
    if (!read_into(cursor, &record, sizeof record) || record.length < 1)
        return false;
    bool lendable =
        (record.kind == ISO_WIRE_PUT || record.kind == ISO_WIRE_GET) && record.length % 8 == 0;
    if (record.length > (lendable ? 225280 : 16384))
        return false;
    if (record.region == ISO_REGION_RELOCATED && !suits_constants(&record))
        return false;
    switch (record.kind) {
    case ISO_WIRE_PUT:
    case ISO_WIRE_PUT_STRIDED:
    case ISO_WIRE_GET:
    case ISO_WIRE_GET_STRIDED:
        return transfer(receiver, &record, cursor);
    case ISO_WIRE_ATOMIC:
    case ISO_WIRE_FETCH:
        return update(receiver, &record, cursor);
    case ISO_WIRE_KEY:
        make_key((struct iso_place){record.offset, record.region}, make_reply(receiver, KEY_SIZE));
        return byte_at(receiver, &record, (struct iso_wire_stride){1, 1}, record.length - 1) !=
               NULL;
    case ISO_WIRE_REPLY:
        data = consume(cursor, record.length);
        if (!data || awaited(receiver, 0) != record.length)
            return false;
        take_reply(receiver, data);
        return true;
    default:
        return false;
    }
}

const char *model_apply(const void *records, size_t bytes)
{
    struct receiver expected = fresh_receiver();
    bool valid = true;
    for (struct cursor cursor = {records, bytes}; valid && cursor.left > 0;)
        valid = interpret(&expected, &cursor);
    if (!valid) {
        discard(&expected);
        expected = fresh_receiver();
    }

    struct receiver actual = fresh_receiver();
    char *exact = malloc(bytes ? bytes : 1); /* so that reading past the end is caught */
    REQUIRE(exact);
    struct iso_wire_receiver calls = {actual.regions, &actual,    awaited, take_reply,
                                      make_reply,     lend_reply, make_key};
    const char *fault = iso_wire_apply(&calls, memcpy(exact, records, bytes), bytes);
    free(exact);

    REQUIRE(valid == (fault == NULL));
    for (int id = 0; id < REGIONS; id++)
        REQUIRE(memcmp(actual.regions[id].base, expected.regions[id].base, region_sizes[id]) == 0);
    REQUIRE(actual.replied == expected.replied && actual.taken_count == expected.taken_count);
    REQUIRE(!actual.replies ||
            (expected.replies && memcmp(actual.replies, expected.replies, actual.replied) == 0));
    REQUIRE(memcmp(actual.taken, expected.taken, sizeof actual.taken) == 0);
    discard(&actual);
    discard(&expected);
    return fault;
}
