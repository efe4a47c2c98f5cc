/* The decoder of records, against a model. */
#include "tests/unit/random.h"
#include "tests/unit/unit.h"
#include "tests/unit/wire_model.h"

#define WIDE_ADD (ISO_WIRE_UPDATE + ISO_ATOMIC_ADD + ISO_WIRE_WIDE)

static char batch[40000];

static const char *decode_word(unsigned kind, unsigned rank, unsigned region, size_t offset)
{
    char *at = iso_wire_write_place(batch, kind, rank, (struct iso_place){offset, region});
    return model_decode(batch, (size_t)(iso_wire_write_word(at, 1, 8) - batch));
}

static const char *decode_get(unsigned kind, unsigned rank, size_t bytes,
                              struct iso_wire_stride stride)
{
    char *end =
        iso_wire_write_range(batch, kind, rank, (struct iso_place){8, ISO_REGION_HEAP}, bytes);
    if (kind == ISO_WIRE_GET_STRIDED)
        end = iso_wire_write(end, &stride, sizeof stride);
    return model_decode(batch, (size_t)(end - batch));
}

TEST(an_add_of_a_long_takes_15_bytes_anywhere_in_256_gib)
{
    struct iso_place last = {256 * ISO_GIB - 8, ISO_REGION_HEAP};
    assert_int_equal(iso_wire_write_place(batch, WIDE_ADD, 1023, last) + 8 - batch, 15);
}

TEST(the_last_word_of_a_region_is_reached_and_no_more)
{
    assert_null(decode_word(WIDE_ADD, 1, ISO_REGION_HEAP, MODEL_HEAP_SIZE - 8));
    assert_null(decode_word(WIDE_ADD, 1, ISO_REGION_ARENA, MODEL_ARENA_SIZE - 8));
    assert_contains(decode_word(WIDE_ADD, 1, ISO_REGION_HEAP, MODEL_HEAP_SIZE),
                    "leaves its region");
    assert_contains(decode_word(WIDE_ADD, 1, ISO_REGION_HEAP, SIZE_MAX - 7), "leaves its region");
    assert_contains(decode_word(WIDE_ADD, 2, ISO_REGION_HEAP, 0), "leaves its region");
    assert_contains(decode_word(WIDE_ADD, 1, ISO_REGION_GLOBALS, 0), "leaves its region");
}

TEST(each_fault_is_named)
{
    const struct iso_wire_stride none = {0};
    assert_contains(decode_word(31, 0, ISO_REGION_HEAP, 0), "no known kind");
    assert_contains(decode_word(WIDE_ADD, 0, ISO_REGION_COUNT, 0), "names no region");
    assert_contains(decode_word(WIDE_ADD, 0, ISO_REGION_RELOCATED, 0), "write to constants");
    assert_contains(decode_get(ISO_WIRE_PUT, 0, 5, none), "cut short");
    assert_contains(decode_get(ISO_WIRE_GET, 0, 0, none), "length is out of range");
    assert_contains(decode_get(ISO_WIRE_KEY, 1, 8, none), "another PE's key");
    assert_contains(decode_get(ISO_WIRE_GET_STRIDED, 0, 9, (struct iso_wire_stride){8, 2}),
                    "partial block");
    assert_contains(
        decode_get(ISO_WIRE_GET_STRIDED, 0, 6, (struct iso_wire_stride){SIZE_MAX / 2 + 1, 2}),
        "leaves its region");
}

TEST(a_misaligned_atomic_is_refused_where_the_cpu_would_fault)
{
    const char *fault = decode_word(WIDE_ADD, 0, ISO_REGION_HEAP, 12);
#if defined(__x86_64__)
    assert_null(fault);
#else
    assert_contains(fault, "misaligned");
#endif
    assert_null(decode_word(ISO_WIRE_PUT_WORD + ISO_WIRE_WIDE, 0, ISO_REGION_HEAP, 13));
}

static char *add_valid_record(uint64_t *random, char *at)
{
    unsigned kind = (unsigned)random_below(random, ISO_WIRE_KIND_COUNT);
    kind = kind == ISO_WIRE_FETCH + ISO_ATOMIC_SET ? ISO_WIRE_PUT_WORD : kind;
    unsigned rank = kind == ISO_WIRE_KEY ? 0 : (unsigned)random_below(random, 2);
    struct iso_place place = {8 * random_below(random, 8), (unsigned)random_below(random, 2)};
    size_t width = random_below(random, 2) ? 8 : 4;
    size_t op = kind % ISO_ATOMIC_OP_COUNT;
    size_t data = width * (op == ISO_ATOMIC_COMPARE_SWAP ? 2 : op != ISO_ATOMIC_FETCH);
    if (kind < ISO_WIRE_PUT) {
        at = iso_wire_write_place(at, iso_wire_word_kind(kind, width), rank, place);
    } else {
        struct iso_wire_stride stride = {9 + random_below(random, 9),
                                         1 + (uint32_t)random_below(random, 9)};
        size_t bytes = stride.block * (1 + random_below(random, 9));
        at = iso_wire_write_range(at, kind, rank, place, bytes);
        if (kind == ISO_WIRE_PUT_STRIDED || kind == ISO_WIRE_GET_STRIDED)
            at = iso_wire_write(at, &stride, sizeof stride);
        data = kind == ISO_WIRE_PUT || kind == ISO_WIRE_PUT_STRIDED ? bytes : 0;
    }
    while (data-- > 0)
        *at++ = (char)random_below(random, 3);
    return at;
}

TEST(random_batches_agree_with_the_model_whole_cut_and_damaged)
{
    uint64_t random = 1;
    int refused = 0;
    for (int round = 0; round < 500; round++) {
        char *end = batch;
        for (size_t count = 1 + random_below(&random, 60); count > 0; count--)
            end = add_valid_record(&random, end);
        size_t bytes = (size_t)(end - batch);
        assert_null(model_decode(batch, bytes));
        refused += model_decode(batch, random_below(&random, bytes)) != NULL;
        batch[random_below(&random, bytes)] = (char)random_below(&random, 256);
        refused += model_decode(batch, bytes) != NULL;
    }
    assert_in_range(refused, 500, 950);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_add_of_a_long_takes_15_bytes_anywhere_in_256_gib),
        cmocka_unit_test(the_last_word_of_a_region_is_reached_and_no_more),
        cmocka_unit_test(each_fault_is_named),
        cmocka_unit_test(a_misaligned_atomic_is_refused_where_the_cpu_would_fault),
        cmocka_unit_test(random_batches_agree_with_the_model_whole_cut_and_damaged),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
