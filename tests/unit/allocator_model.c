#include "tests/unit/allocator_model.h"

#include <string.h>

#include "tests/unit/require.h"

static size_t next_multiple(size_t value, size_t unit)
{
    return value + (unit - value % unit) % unit;
}

static bool same(struct iso_chunk a, struct iso_chunk b)
{
    return a.offset == b.offset && a.size == b.size;
}

/* The free bytes before a block; with the count as index, the top. */
static struct iso_chunk gap_before(const struct model *model, size_t index)
{
    size_t start = index ? model->live[index - 1].offset + model->live[index - 1].size : 0;
    size_t end = index < model->count ? model->live[index].offset : model->capacity;
    REQUIRE(start <= end);
    return (struct iso_chunk){start, end - start};
}

/* The smallest gap that holds the block, the lowest among equals, and the top as a last resort. */
static size_t best_fit(const struct model *model, size_t size, size_t alignment)
{
    struct iso_chunk best = {SIZE_MAX, SIZE_MAX};
    for (size_t i = 0; i <= model->count && size <= model->capacity; i++) {
        struct iso_chunk gap = gap_before(model, i);
        bool holds = next_multiple(gap.offset, alignment) + size <= gap.offset + gap.size;
        if (holds && (i < model->count ? gap.size < best.size : best.offset == SIZE_MAX))
            best = gap;
    }
    return best.offset;
}

void model_open(struct model *model, size_t capacity)
{
    model->capacity = next_multiple(capacity, 64);
    model->count = 0;
    REQUIRE(iso_allocator_create(capacity, &model->allocator) == ISO_OK);
}

void model_close(struct model *model)
{
    while (model->count > 0)
        model_free(model, model->count / 2);
    model_check(model);
    REQUIRE(model->capacity == 0 || model_take(model, model->capacity, 64) == 0);
    iso_allocator_destroy(&model->allocator);
}

size_t model_take(struct model *model, size_t size, size_t alignment)
{
    if (model->count == MODEL_BLOCKS)
        return SIZE_MAX;
    size_t expected = best_fit(model, size, alignment);
    struct iso_chunk block;
    enum iso_take_result result = iso_allocator_take(&model->allocator, size, alignment, &block);
    REQUIRE(result == (expected == SIZE_MAX ? ISO_TAKE_NO_SPACE : ISO_TAKE_DONE));
    if (expected == SIZE_MAX)
        return SIZE_MAX;
    REQUIRE(block.size == next_multiple(size, 64));
    REQUIRE(block.offset % alignment == 0 && block.offset % 64 == 0);
    REQUIRE(alignment > 64 || block.offset == expected); /* an aligned one may be in any gap */

    size_t index = 0;
    while (index < model->count && model->live[index].offset < block.offset)
        index++;
    struct iso_chunk gap = gap_before(model, index);
    REQUIRE(block.offset >= gap.offset && block.offset + block.size <= gap.offset + gap.size);
    memmove(&model->live[index + 1], &model->live[index], (model->count++ - index) * sizeof block);
    model->live[index] = block;
    return block.offset;
}

void model_free(struct model *model, size_t index)
{
    struct iso_chunk merged = iso_allocator_free(&model->allocator, model->live[index]);
    memmove(&model->live[index], &model->live[index + 1], (--model->count - index) * sizeof merged);
    REQUIRE(same(merged, gap_before(model, index)));
}

void model_resize(struct model *model, size_t index, size_t size)
{
    struct iso_chunk block = model->live[index];
    bool fits = size <= block.size + gap_before(model, index + 1).size;
    REQUIRE(iso_allocator_resize(&model->allocator, &block, size) == fits);
    if (fits)
        model->live[index].size = next_multiple(size, 64);
    REQUIRE(same(block, model->live[index]));
}

static void check_chunk(const struct model *model, struct iso_chunk chunk, bool live)
{
    const size_t probes[] = {0, chunk.size / 2, chunk.size - 1};
    for (size_t i = 0; i < ISO_COUNT(probes) && chunk.size > 0; i++) {
        struct iso_chunk found;
        REQUIRE(iso_allocator_find(&model->allocator, chunk.offset + probes[i], &found) == live);
        REQUIRE(same(found, chunk));
    }
}

static size_t count_binned(const struct iso_bins *bins)
{
    size_t count = 0;
    for (struct iso_chunk at = {0, 64}; iso_bins_find(bins, at, &at); at.offset++)
        REQUIRE(++count <= MODEL_BLOCKS);
    return count;
}

void model_check(const struct model *model)
{
    const struct iso_allocator *allocator = &model->allocator;
    struct iso_chunk top = gap_before(model, model->count);
    size_t largest = top.size;
    size_t in_use = 0;
    size_t gaps = 0;
    for (size_t i = 0; i < model->count; i++) {
        struct iso_chunk gap = gap_before(model, i);
        struct iso_chunk binned;
        check_chunk(model, gap, false);
        check_chunk(model, model->live[i], true);
        REQUIRE(!gap.size || (iso_bins_find(&allocator->bins, gap, &binned) && same(binned, gap)));
        gaps += gap.size > 0;
        in_use += model->live[i].size;
        largest = gap.size > largest ? gap.size : largest;
    }
    check_chunk(model, top, false);
    REQUIRE(allocator->top == top.offset);
    REQUIRE(count_binned(&allocator->bins) == gaps);
    REQUIRE(allocator->blocks == model->count && allocator->in_use == in_use);
    REQUIRE(iso_allocator_largest_free(allocator) == largest);
}
