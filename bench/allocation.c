/* The cost of allocation in an empty heap, and among many live blocks. */
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BENCH_FLOOR

enum {
    LONE_BLOCK_BYTES = 1024,
    MOST_WORDS = 24, /* a million blocks then fit in the 256 MiB that other libraries give */
};

static struct block {
    long *words;
    size_t length;
} * blocks;
static size_t block_count;
static uint64_t random_state; /* the same on every PE, as the calls must be */

static bool malloc_and_free(struct trial trial)
{
    bool correct = true;

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        void *block = shmem_malloc(LONE_BLOCK_BYTES);
        correct &= block != NULL;
        shmem_free(block);
    }
    timing_stop();
    return correct;
}

static bool malloc_fill_and_free(struct trial trial)
{
    const size_t bytes = 64 * MIB;
    bool correct = true;

    timing_start();
    for (long i = 0; i < trial.count && correct; i++) {
        char *block = shmem_malloc(bytes);
        correct = block != NULL;
        if (block)
            memset(block, (int)i, bytes);
        keep_operation();
        shmem_free(block);
    }
    timing_stop();
    return correct;
}

static size_t draw_below(size_t bound)
{
    random_state = random_next(random_state);
    return random_below((uint32_t)(random_state >> 32), bound);
}

static struct block random_block(void)
{
    const size_t length = 1 + draw_below(MOST_WORDS);
    return (struct block){shmem_malloc(length * sizeof(long)), length};
}

static void populate(size_t count)
{
    blocks = malloc(count * sizeof *blocks);
    if (!blocks) {
        perror("shmem-bench: malloc");
        shmem_global_exit(1);
        abort();
    }
    block_count = count;
    for (size_t i = 0; i < count; i++)
        blocks[i] = random_block();
}

static void populate_10k(void)
{
    populate(10000);
}

static void populate_1m(void)
{
    populate(1000000);
}

static bool replace_blocks(struct trial trial)
{
    struct block *next = &blocks[draw_below(block_count)];

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        struct block *victim = next;
        /* A cache miss in our own list is not the allocator's cost. */
        next = &blocks[draw_below(block_count)];
        __builtin_prefetch(next);
        shmem_free(victim->words);
        *victim = random_block();
    }
    timing_stop();
    return true;
}

/* If two blocks overlap, the later one's number replaces the earlier one's. */
static bool blocks_are_disjoint(void)
{
    for (size_t i = 0; i < block_count; i++) {
        if (!blocks[i].words)
            return false;
        for (size_t word = 0; word < blocks[i].length; word++)
            blocks[i].words[word] = (long)i;
    }
    for (size_t i = 0; i < block_count; i++) {
        for (size_t word = 0; word < blocks[i].length; word++) {
            if (blocks[i].words[word] != (long)i)
                return false;
        }
    }
    return true;
}

static bool check_and_release(void)
{
    const bool correct = blocks_are_disjoint();

    for (size_t i = 0; i < block_count; i++)
        shmem_free(blocks[i].words);
    free(blocks);
    return correct;
}

const struct row allocation_rows[] = {
    {"malloc-free", "malloc + free of 1 KiB", malloc_and_free, .flags = QUICK},
    {"malloc-fill", "malloc + memset + free of 64 MiB", .run = malloc_fill_and_free},
    {"live-10k", "free + malloc at random among 10,000 live blocks", replace_blocks,
     .flags = ON_REQUEST, .set_up = populate_10k, .tear_down = check_and_release},
    {"live-1m", "free + malloc at random among 1,000,000 live blocks", replace_blocks,
     .flags = ON_REQUEST, .set_up = populate_1m, .tear_down = check_and_release},
    {0},
};

#endif
