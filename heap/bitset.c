#include "heap/bitset.h"

#include <sys/mman.h>

#include "base/arith.h"
#include "base/own_calls.h"
#include "base/size.h"

iso_status iso_bitset_create(size_t last, struct iso_bitset *set)
{
    size_t starts[ISO_COUNT(set->levels)];
    size_t words = 0;
    unsigned depth = 0;
    do {
        starts[depth++] = words;
        last /= 64;
        words += last + 1;
    } while (last > 0);

    size_t bytes = words * sizeof(uint64_t);
    uint64_t *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return iso_fail("cannot map %s for the allocator's records: %m",
                        iso_size_format(bytes).chars);
    /* A huge page for each word in use would undo the sparseness. A kernel without them refuses. */
    iso_madvise(memory, bytes, MADV_NOHUGEPAGE);

    *set = (struct iso_bitset){.depth = depth, .mapped = bytes};
    for (unsigned level = 0; level < depth; level++)
        set->levels[level] = memory + starts[level];
    return ISO_OK;
}

void iso_bitset_destroy(struct iso_bitset *set)
{
    if (set->mapped)
        munmap(set->levels[0], set->mapped);
    *set = (struct iso_bitset){0};
}

void iso_bitset_add(struct iso_bitset *set, size_t index)
{
    for (unsigned level = 0; level < set->depth; level++, index /= 64) {
        uint64_t *word = &set->levels[level][index / 64];
        bool known_above = *word != 0;
        *word |= (uint64_t)1 << (index % 64);
        if (known_above)
            return;
    }
}

void iso_bitset_remove(struct iso_bitset *set, size_t index)
{
    for (unsigned level = 0; level < set->depth; level++, index /= 64) {
        uint64_t *word = &set->levels[level][index / 64];
        *word &= ~((uint64_t)1 << (index % 64));
        if (*word != 0)
            return;
    }
}

size_t iso_bitset_after(const struct iso_bitset *set, size_t index)
{
    for (unsigned level = 0; level < set->depth; level++, index /= 64) {
        uint64_t above = set->levels[level][index / 64] & (~(uint64_t)1 << (index % 64));
        if (!above)
            continue;
        index = iso_round_down(index, 64) + (size_t)__builtin_ctzl(above);
        while (level-- > 0)
            index = index * 64 + (size_t)__builtin_ctzl(set->levels[level][index]);
        return index;
    }
    return ISO_BITSET_NONE;
}

size_t iso_bitset_before(const struct iso_bitset *set, size_t index)
{
    for (unsigned level = 0; level < set->depth; level++, index /= 64) {
        uint64_t below = set->levels[level][index / 64] & (((uint64_t)1 << (index % 64)) - 1);
        if (!below)
            continue;
        index = iso_round_down(index, 64) + iso_log2(below);
        while (level-- > 0)
            index = index * 64 + iso_log2(set->levels[level][index]);
        return index;
    }
    return ISO_BITSET_NONE;
}
