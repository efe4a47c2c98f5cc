#include "base/arith.h"
#include "tests/unit/allocator_model.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

/* As many small sizes as large ones. */
static size_t random_size(uint64_t *random, size_t largest)
{
    return 1 + random_below(random, (size_t)1 << random_below(random, iso_log2(largest) + 1));
}

static void random_step(struct model *model, uint64_t *random)
{
    size_t choice = random_below(random, 10);
    size_t size = random_size(random, model->capacity);
    if (choice < 4 || model->count == 0)
        model_take(model, size, 64);
    else if (choice < 6)
        model_take(model, size, (size_t)1 << random_below(random, iso_log2(model->capacity) + 2));
    else if (choice < 9)
        model_free(model, random_below(random, model->count));
    else
        model_resize(model, random_below(random, model->count), size);
}

TEST(random_traces_match_the_model)
{
    static const size_t capacities[] = {1, 4096, 64 * 4096 + 1, 64 * ISO_MIB, 1024 * ISO_GIB};
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct model model;
        uint64_t random = seed;
        model_open(&model, capacities[seed % ISO_COUNT(capacities)]);
        for (int step = 0; step < 2000; step++) {
            random_step(&model, &random);
            model_check(&model);
        }
        model_close(&model);
    }
}

/* Reaches the same live blocks from left to right, with fillers in the gaps. */
static void rebuild(const struct model *original, struct model *copy)
{
    struct iso_chunk fillers[MODEL_BLOCKS];
    struct iso_chunk block;
    size_t count = 0;
    size_t end = 0;
    *copy = *original;
    assert_int_equal(iso_allocator_create(copy->capacity, &copy->allocator), ISO_OK);
    for (size_t i = 0; i < copy->count; i++) {
        if (copy->live[i].offset > end)
            iso_allocator_take(&copy->allocator, copy->live[i].offset - end, 64, &fillers[count++]);
        iso_allocator_take(&copy->allocator, copy->live[i].size, 64, &block);
        end = block.offset + block.size;
    }
    while (count > 0)
        iso_allocator_free(&copy->allocator, fillers[--count]);
    model_check(copy);
}

TEST(offsets_depend_on_the_live_blocks_and_not_on_history)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct model first;
        struct model second;
        uint64_t random = seed;
        model_open(&first, 4 * ISO_MIB);
        for (int step = 0; step < 500; step++)
            random_step(&first, &random);
        rebuild(&first, &second);
        uint64_t same_random = random;
        for (int step = 0; step < 500; step++) {
            random_step(&first, &random);
            random_step(&second, &same_random);
            assert_int_equal(first.count, second.count);
            assert_memory_equal(first.live, second.live, first.count * sizeof *first.live);
        }
        model_close(&first);
        model_close(&second);
    }
}

TEST(a_tight_gap_that_happens_to_be_aligned_is_found)
{
    struct model model;
    model_open(&model, 8192);
    for (size_t i = 0; i < 128; i++)
        assert_int_equal(model_take(&model, 64, 64), 64 * i);
    model_free(&model, 64);
    model_free(&model, 1);
    assert_int_equal(model_take(&model, 64, 4096), 4096);
    assert_int_equal(model_take(&model, 64, 4096), SIZE_MAX);
    model_close(&model);
}

TEST(sizes_near_the_limit_do_not_wrap)
{
    struct model model;
    model_open(&model, ISO_MIB);
    assert_int_equal(model_take(&model, SIZE_MAX, 64), SIZE_MAX);
    assert_int_equal(model_take(&model, 1, 64), 0);
    assert_int_equal(model_take(&model, 1, (size_t)1 << 62), SIZE_MAX);
    model_resize(&model, 0, SIZE_MAX - 1);
    model_close(&model);

    model_open(&model, 0);
    assert_int_equal(model_take(&model, 1, 64), SIZE_MAX);
    model_close(&model);
}

TEST(many_equal_gaps_are_reused_from_the_lowest)
{
    const size_t blocks = 200000;
    struct iso_allocator allocator;
    struct iso_chunk block;
    assert_int_equal(iso_allocator_create(64 * blocks, &allocator), ISO_OK);
    for (size_t i = 0; i < blocks; i++)
        assert_int_equal(iso_allocator_take(&allocator, 1, 64, &block), ISO_TAKE_DONE);
    for (size_t i = 0; i < blocks / 2; i++) /* 7919 is prime, so each even block comes once */
        iso_allocator_free(&allocator, (struct iso_chunk){i * 7919 % (blocks / 2) * 128, 64});
    for (size_t i = 0; i < blocks / 2; i++) {
        assert_int_equal(iso_allocator_take(&allocator, 1, 64, &block), ISO_TAKE_DONE);
        assert_int_equal(block.offset, 128 * i);
    }
    assert_int_equal(iso_allocator_take(&allocator, 1, 64, &block), ISO_TAKE_NO_SPACE);
    iso_allocator_destroy(&allocator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_traces_match_the_model),
        cmocka_unit_test(offsets_depend_on_the_live_blocks_and_not_on_history),
        cmocka_unit_test(a_tight_gap_that_happens_to_be_aligned_is_found),
        cmocka_unit_test(sizes_near_the_limit_do_not_wrap),
        cmocka_unit_test(many_equal_gaps_are_reused_from_the_lowest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
