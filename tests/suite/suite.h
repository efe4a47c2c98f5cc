/* What the test programs share: their place in a ring of PEs, and data that names its origin. */
#ifndef TESTS_SUITE_H
#define TESTS_SUITE_H

#include "check.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

/* The byte that fills memory which nothing should write. */
#define BLANK 0xa5

/* Weak, so that a program of several files has one copy. */
__attribute__((weak)) int me, npes, next, prev;

static inline void join_ring(void)
{
    me = shmem_my_pe();
    npes = shmem_n_pes();
    next = (me + 1) % npes;
    prev = (me + npes - 1) % npes;
}

static inline uint64_t scramble(uint64_t x)
{
    x = (x + 1) * UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 29) * UINT64_C(0xd1342543de82ef95);
    return x ^ x >> 32;
}

/* A seed that differs for each step of a test and each PE. */
static inline uint64_t seed_of(uint64_t step, int pe)
{
    return scramble(scramble(step) + (uint64_t)pe);
}

static inline uint64_t pattern_word(uint64_t seed, size_t index)
{
    return (seed + index) * UINT64_C(0x9e3779b97f4a7c15);
}

static inline void fill(void *buffer, size_t bytes, uint64_t seed)
{
    unsigned char *at = buffer;
    size_t words = bytes / 8;
    for (size_t i = 0; i < words; i++) {
        uint64_t word = pattern_word(seed, i);
        memcpy(at + 8 * i, &word, 8);
    }
    uint64_t last = pattern_word(seed, words);
    memcpy(at + 8 * words, &last, bytes % 8);
}

/* Whether the buffer is as fill() would leave it. */
static inline bool holds(const void *buffer, size_t bytes, uint64_t seed)
{
    const unsigned char *at = buffer;
    size_t words = bytes / 8;
    for (size_t i = 0; i < words; i++) {
        uint64_t word = pattern_word(seed, i);
        if (memcmp(at + 8 * i, &word, 8) != 0)
            return false;
    }
    uint64_t last = pattern_word(seed, words);
    return memcmp(at + 8 * words, &last, bytes % 8) == 0;
}

static inline bool all_bytes_are(const void *buffer, size_t bytes, int value)
{
    const unsigned char *at = buffer;
    return bytes == 0 || (at[0] == value && memcmp(at, at + 1, bytes - 1) == 0);
}

static inline void sleep_microseconds(long microseconds)
{
    struct timespec pause = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&pause, NULL);
}

/* Collective: symmetric zeroes that the test cannot do without. */
static inline void *allocate(size_t count, size_t size)
{
    void *block = shmem_calloc(count, size);
    CHECK(block != NULL);
    return block;
}

/* Collective over the parent: a split that must succeed. Non-members get SHMEM_TEAM_INVALID. */
static inline shmem_team_t split(shmem_team_t parent, int start, int stride, int size)
{
    shmem_team_t team = SHMEM_TEAM_WORLD;
    CHECK_EQUAL(shmem_team_split_strided(parent, start, stride, size, NULL, 0, &team), 0);
    return team;
}

/* Collective: all PEs in descending order, which exposes any mix-up of team and world numbers. */
static inline shmem_team_t reversed_world(void)
{
    return split(SHMEM_TEAM_WORLD, npes - 1, -1, npes);
}

#endif
