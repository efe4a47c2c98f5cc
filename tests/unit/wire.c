#include "tests/unit/random.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire_model.h"

/* A record, with the first two words of its payload. */
struct entry {
    struct iso_wire_record record;
    uint64_t words[2];
};

static char batch[2 * ISO_WIRE_BATCH_SIZE];

static size_t append(size_t at, struct entry entry)
{
    size_t size = sizeof entry.record + iso_wire_payload_size(&entry.record);
    memset(batch + at, 0xab, size);
    memcpy(batch + at, &entry, iso_min(size, sizeof entry));
    return at + size;
}

/* After a good put, which a refusal must hold back too. */
static const char *apply(struct entry entry)
{
    size_t good = append(0, (struct entry){{ISO_WIRE_PUT, .length = 8, .offset = 16}, {42}});
    return model_apply(batch, append(good, entry));
}

static const struct entry every_kind[] = {
    {{ISO_WIRE_PUT, .length = 5}, {0x0102030405}},
    {{ISO_WIRE_PUT_STRIDED, .length = 12}, {4, 4}},
    {{ISO_WIRE_GET, .length = 5}},
    {{ISO_WIRE_GET_STRIDED, .length = 12}, {4, 4}},
    {{ISO_WIRE_ATOMIC, .op = ISO_ATOMIC_ADD, .length = 8}, {3}},
    {{ISO_WIRE_FETCH, .op = ISO_ATOMIC_COMPARE_SWAP, .length = 4}, {3, 4}},
    {{ISO_WIRE_KEY, .length = 1}},
};

TEST(records_reach_the_end_of_a_region_and_no_further)
{
    for (size_t i = 0; i < ISO_COUNT(every_kind); i++) {
        struct entry entry = every_kind[i];
        entry.record.region = ISO_REGION_ARENA;
        entry.record.offset = MODEL_ARENA_SIZE - entry.record.length;
        assert_null(apply(entry));
        entry.record.offset++;
        assert_contains(apply(entry), "leaves its region");
        entry.record.offset = -(uint64_t)entry.record.length;
        assert_contains(apply(entry), "leaves its region");
        entry.record.offset = 0;
        entry.record.region = ISO_REGION_GLOBALS + 1;
        assert_contains(apply(entry), "leaves its region");
        entry.record.region = ISO_REGION_COUNT;
        assert_contains(apply(entry), "no region");
    }
}

TEST(a_batch_cut_anywhere_within_a_record_is_refused)
{
    for (size_t i = 0; i < ISO_COUNT(every_kind); i++) {
        size_t first = append(0, every_kind[0]);
        size_t end = append(first, every_kind[i]);
        for (size_t cut = first + 1; cut < end; cut++)
            assert_contains(model_apply(batch, cut), "cut short");
    }
}

TEST(unknown_kinds_and_lengths_are_refused)
{
    assert_contains(apply((struct entry){{ISO_WIRE_KIND_COUNT, .length = 8}}), "no known kind");
    assert_contains(apply((struct entry){{ISO_WIRE_PUT, .length = 0}}), "out of range");
    assert_null(apply((struct entry){{ISO_WIRE_GET, .length = 16384}}));
    assert_contains(apply((struct entry){{ISO_WIRE_GET, .length = 16385}}), "out of range");
    assert_contains(apply((struct entry){{ISO_WIRE_ATOMIC, .length = 2}}), "atomic");
    assert_contains(apply((struct entry){{ISO_WIRE_FETCH, .op = ISO_ATOMIC_OP_COUNT, .length = 8}}),
                    "atomic");
}

TEST(only_whole_words_of_a_plain_transfer_can_be_longer)
{
    assert_null(apply((struct entry){{ISO_WIRE_GET, .length = 16392}}));
    assert_null(apply((struct entry){{ISO_WIRE_PUT, .length = 16392}}));
    assert_contains(apply((struct entry){{ISO_WIRE_PUT, .length = 16393}}), "out of range");
    assert_contains(apply((struct entry){{ISO_WIRE_GET, .length = 225280}}), "leaves its region");
    assert_contains(apply((struct entry){{ISO_WIRE_GET, .length = 225288}}), "out of range");
    assert_contains(apply((struct entry){{ISO_WIRE_GET_STRIDED, .length = 16392}, {8, 8}}),
                    "out of range");
}

TEST(constants_can_only_be_read)
{
    for (size_t i = 0; i < ISO_COUNT(every_kind); i++) {
        struct entry entry = every_kind[i];
        entry.record.region = ISO_REGION_RELOCATED;
        if (entry.record.kind == ISO_WIRE_GET || entry.record.kind == ISO_WIRE_GET_STRIDED)
            assert_null(apply(entry));
        else
            assert_contains(apply(entry), "constants");
    }
}

TEST(strides_cannot_wrap_or_split_a_block)
{
    struct iso_wire_record put = {ISO_WIRE_PUT_STRIDED, .length = 24, .offset = 64};
    assert_contains(apply((struct entry){put, {(uint64_t)1 << 63, 8}}), "leaves its region");
    assert_contains(apply((struct entry){put, {-(uint64_t)8, 8}}), "leaves its region");
    assert_contains(apply((struct entry){put, {16, 0}}), "partial block");
    assert_contains(apply((struct entry){put, {16, 16}}), "partial block");
    assert_contains(apply((struct entry){put, {16, 48}}), "partial block");
}

TEST(replies_must_match_the_open_requests_in_order)
{
    struct entry first = {{ISO_WIRE_REPLY, .length = MODEL_FIRST_AWAITED}, {1}};
    struct entry second = {{ISO_WIRE_REPLY, .length = MODEL_SECOND_AWAITED}, {2}};
    size_t both = append(append(0, first), second);
    assert_null(model_apply(batch, both));
    assert_contains(model_apply(batch, append(both, second)), "no request");
    assert_contains(apply(second), "no request");
}

TEST(random_batches_match_the_model)
{
    uint64_t random = 1;
    size_t accepted = 0;
    for (int round = 0; round < 3000; round++) {
        size_t bytes = 0;
        for (int i = 0; i < 6; i++) {
            struct entry entry = every_kind[random_below(&random, ISO_COUNT(every_kind))];
            entry.record.region = (uint8_t)random_below(&random, 3);
            entry.record.op = (uint16_t)random_below(&random, ISO_ATOMIC_OP_COUNT);
            entry.record.offset = 8 * random_below(&random, 4);
            entry.words[0] = random_below(&random, 12);
            bytes = append(bytes, entry);
        }
        if (round % 2)
            batch[random_below(&random, bytes)] = (char)random_below(&random, 256);
        accepted += model_apply(batch, bytes) == NULL;
    }
    assert_in_range(accepted, 1500, 2900);
}

TEST(only_this_jobs_headers_are_accepted)
{
    const uint64_t token = 0x1122334455667788;
    const struct iso_wire_header sent = {token, .source = 3, .sequence = 9};
    struct iso_wire_header got;
    memcpy(batch, &sent, sizeof sent);
    assert_int_equal(iso_wire_read_header(batch, sizeof sent, token, 4, &got), ISO_WIRE_ACCEPTED);
    assert_memory_equal(&got, &sent, sizeof sent);
    for (int bit = 0; bit < 64; bit++)
        assert_int_equal(
            iso_wire_read_header(batch, sizeof sent, token ^ (uint64_t)1 << bit, 4, &got),
            ISO_WIRE_FOREIGN);
    assert_int_equal(iso_wire_read_header(batch, sizeof sent - 1, token, 4, &got),
                     ISO_WIRE_FOREIGN);
    assert_int_equal(iso_wire_read_header(batch, sizeof sent, token, 3, &got), ISO_WIRE_MALFORMED);
    assert_int_equal(
        iso_wire_read_header(batch, ISO_WIRE_BATCH_SIZE + ISO_WIRE_MAX_LENT + 1, token, 4, &got),
        ISO_WIRE_MALFORMED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_reach_the_end_of_a_region_and_no_further),
        cmocka_unit_test(a_batch_cut_anywhere_within_a_record_is_refused),
        cmocka_unit_test(unknown_kinds_and_lengths_are_refused),
        cmocka_unit_test(only_whole_words_of_a_plain_transfer_can_be_longer),
        cmocka_unit_test(strides_cannot_wrap_or_split_a_block),
        cmocka_unit_test(replies_must_match_the_open_requests_in_order),
        cmocka_unit_test(only_this_jobs_headers_are_accepted),
        cmocka_unit_test(constants_can_only_be_read),
        cmocka_unit_test(random_batches_match_the_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
