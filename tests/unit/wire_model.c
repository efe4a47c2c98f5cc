#include "tests/unit/wire_model.h"

#include "tests/unit/require.h"

__extension__ typedef unsigned __int128 wide;

enum {
    RANKS = 2,
    REGIONS = ISO_REGION_COUNT
};

static const size_t sizes[REGIONS] = {
    [ISO_REGION_HEAP] = MODEL_HEAP_SIZE,
    [ISO_REGION_ARENA] = MODEL_ARENA_SIZE,
    [ISO_REGION_GLOBALS] = MODEL_GLOBALS_SIZE,
    [ISO_REGION_RELOCATED] = MODEL_GLOBALS_SIZE,
};

/* All that a batch can change. Each part is allocated apart, for AddressSanitizer to guard. */
struct receiver {
    struct iso_answers answers; /* first */
    char *bases[RANKS][REGIONS];
    char *answered;
    size_t answered_bytes;
};

static char *add_answer(struct receiver *receiver, size_t bytes)
{
    char *grown = realloc(receiver->answered, receiver->answered_bytes += bytes);
    REQUIRE(grown);
    receiver->answered = grown;
    return grown + receiver->answered_bytes - bytes;
}

static void make_room(struct iso_answers *answers, size_t bytes)
{
    answers->cursor = add_answer((struct receiver *)answers, bytes);
    answers->limit = answers->cursor + bytes;
}

static void add_payload(struct iso_answers *answers, const void *data, size_t bytes)
{
    memcpy(add_answer((struct receiver *)answers, bytes), data, bytes);
}

static void pack_key(struct iso_answers *answers, void *start, size_t bytes,
                     struct iso_wire_key *key)
{
    (void)answers;
    key->address = bytes * 256 + ((unsigned char *)start)[bytes - 1];
}

static struct receiver fresh_receiver(void)
{
    static char pattern[MODEL_HEAP_SIZE + RANKS * REGIONS];
    for (size_t i = pattern[1] ? sizeof pattern : 0; i < sizeof pattern; i++)
        pattern[i] = (char)(i % 251);
    struct receiver made = {{NULL, NULL, make_room, add_payload, pack_key}};
    for (int rank = 0; rank < RANKS; rank++) {
        for (int id = 0; id < (rank == 0 ? REGIONS : ISO_REGION_GLOBALS); id++) {
            made.bases[rank][id] = malloc(iso_max(sizes[id], 1));
            REQUIRE(made.bases[rank][id]);
            memcpy(made.bases[rank][id], pattern + rank * REGIONS + id, sizes[id]);
        }
    }
    return made;
}

struct input {
    const unsigned char *at;
    size_t left;
    bool ran_out;
};

static uint64_t number(struct input *input, size_t bytes)
{
    uint64_t value = 0;
    input->ran_out |= bytes > input->left;
    for (size_t i = 0; i < bytes && input->left > 0; i++, input->left--)
        value |= (uint64_t)*input->at++ << 8 * i;
    return value;
}

struct shape {
    uint64_t rank;
    uint64_t region;
    uint64_t offset;
    uint64_t length;
    uint64_t stride;
    uint64_t block;
};

/* The target of a record's index-th byte, or NULL if that is not in memory. */
static char *byte_at(const struct receiver *receiver, struct shape shape, size_t index)
{
    wide offset = shape.offset + (wide)(index / shape.block) * shape.stride + index % shape.block;
    if (shape.rank >= RANKS || shape.region >= REGIONS || offset >= sizes[shape.region] ||
        !receiver->bases[shape.rank][shape.region])
        return NULL;
    return receiver->bases[shape.rank][shape.region] + offset;
}

static bool transfer(struct receiver *receiver, struct shape shape, bool is_put,
                     struct input *input)
{
    if (input->ran_out ||
        (is_put && (shape.length > input->left || shape.region == ISO_REGION_RELOCATED)))
        return false;
    for (size_t i = 0; i < shape.length; i++)
        if (!byte_at(receiver, shape, i))
            return false;
    char *answer = is_put ? NULL : add_answer(receiver, shape.length);
    for (size_t i = 0; i < shape.length; i++) {
        if (answer)
            answer[i] = *byte_at(receiver, shape, i);
        else
            *byte_at(receiver, shape, i) = (char)number(input, 1);
    }
    return true;
}

static bool update(struct receiver *receiver, struct shape shape, unsigned op, bool is_answered,
                   struct input *input)
{
    uint64_t operand = op == ISO_ATOMIC_FETCH ? 0 : number(input, shape.length);
    uint64_t expected = op == ISO_ATOMIC_COMPARE_SWAP ? number(input, shape.length) : 0;
    if (input->ran_out || op == ISO_ATOMIC_SET || !byte_at(receiver, shape, 0) ||
        !byte_at(receiver, shape, shape.length - 1) ||
        (shape.region == ISO_REGION_RELOCATED && op != ISO_ATOMIC_FETCH))
        return false;
    char *word = byte_at(receiver, shape, 0);
    if (!iso_atomic_can_reach(word, shape.length))
        return false;
    uint64_t old = number(&(struct input){(unsigned char *)word, 8}, shape.length);
    const uint64_t results[ISO_ATOMIC_OP_COUNT] = {
        [ISO_ATOMIC_FETCH] = old,
        [ISO_ATOMIC_SWAP] = operand,
        [ISO_ATOMIC_COMPARE_SWAP] = old == expected ? operand : old,
        [ISO_ATOMIC_ADD] = old + operand,
        [ISO_ATOMIC_AND] = old & operand,
        [ISO_ATOMIC_OR] = old | operand,
        [ISO_ATOMIC_XOR] = old ^ operand,
    };
    if (is_answered)
        memcpy(add_answer(receiver, shape.length), word, shape.length);
    for (size_t i = 0; i < shape.length; i++)
        word[i] = (char)(results[op] >> 8 * i);
    return true;
}

static bool give_key(struct receiver *receiver, struct shape shape)
{
    if (shape.rank != 0 || shape.region == ISO_REGION_RELOCATED || !byte_at(receiver, shape, 0))
        return false;
    struct iso_wire_key key = {0};
    pack_key(NULL, byte_at(receiver, shape, 0),
             iso_min(shape.length, sizes[shape.region] - shape.offset), &key);
    memcpy(add_answer(receiver, sizeof key), &key, sizeof key);
    return true;
}

/* The numbers are spelled out, so that this checks the header's too. */
static bool interpret(struct receiver *receiver, struct input *input)
{
    unsigned first = (unsigned)number(input, 1);
    unsigned kind = first % 32;
    uint64_t rest = number(input, 6);
    struct shape shape = {rest % 1024, first & 64 ? ISO_REGION_GLOBALS : ISO_REGION_HEAP,
                          rest / 1024, first & 32 ? 8 : 4,
                          1,           1};
    if (first & 128) {
        shape.region = shape.offset;
        shape.offset = number(input, 8);
    }
    if (kind < 2)
        return transfer(receiver, shape, kind == 1, input);
    if (kind < 16)
        return update(receiver, shape, kind % 8, kind >= 8, input);

    shape.length = number(input, 4);
    if (input->ran_out || shape.length == 0 || kind > 20)
        return false;
    if (kind == 20)
        return give_key(receiver, shape);
    if (kind >= 18) {
        shape.stride = number(input, 8);
        shape.block = number(input, 4);
    }
    return shape.length <= (kind >= 18 ? 16384 : 192512) && shape.block != 0 &&
           shape.length % shape.block == 0 && transfer(receiver, shape, kind % 2 == 0, input);
}

const char *model_decode(const void *records, size_t bytes)
{
    struct receiver real = fresh_receiver();
    struct receiver model = fresh_receiver();
    char *copy = malloc(iso_max(bytes, 1)); /* of the exact size */
    REQUIRE(copy);
    struct iso_node_memory memory = {RANKS, 0, real.bases};
    memcpy(memory.sizes, sizes, sizeof sizes);
    const char *fault = iso_decode(&memory, &real.answers, memcpy(copy, records, bytes), bytes);
    free(copy);

    bool accepted = true;
    for (struct input input = {records, bytes}; accepted && input.left > 0;)
        accepted = interpret(&model, &input);
    REQUIRE(accepted == !fault);
    REQUIRE(real.answered_bytes == model.answered_bytes);
    REQUIRE(!real.answered || memcmp(real.answered, model.answered, real.answered_bytes) == 0);
    free(real.answered);
    free(model.answered);
    for (int rank = 0; rank < RANKS; rank++) {
        for (int id = 0; id < REGIONS; id++) {
            REQUIRE(!real.bases[rank][id] ||
                    memcmp(real.bases[rank][id], model.bases[rank][id], sizes[id]) == 0);
            free(real.bases[rank][id]);
            free(model.bases[rank][id]);
        }
    }
    return fault;
}
