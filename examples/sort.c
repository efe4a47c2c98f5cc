/*
 * A bucket sort across PEs:  sort [KEYS]
 *
 * Each PE owns one range of key values. A PE sorts the keys that it starts with, which groups them
 * by owner. It reserves room in each owner's inbox with a fetch-and-add, and delivers each group
 * with one put. Once the owners have sorted their inboxes, the keys are in order from PE 0 upwards.
 */
#include <shmem.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_KEYS 500000L
#define MAX_KEYS 1000000000000L

/* The keys that go from this PE to one owner. */
struct group {
    long start; /* among this PE's keys */
    long length;
    long place; /* in the owner's inbox */
};

static long inbox_length;

/* Summed on PE 0. The fingerprints of keys made and of keys received must cancel. */
static long misplaced_keys;
static unsigned long fingerprint_balance;

static uint64_t scramble(uint64_t bits)
{
    bits = (bits + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U;
    return bits ^ bits >> 32;
}

static int owner_of(uint32_t key)
{
    return (int)((uint64_t)key * (uint64_t)shmem_n_pes() >> 32);
}

static void *require(void *memory)
{
    if (!memory) {
        fputs("sort: out of memory; ask for fewer keys\n", stderr);
        shmem_global_exit(1);
        abort();
    }
    return memory;
}

static int compare_keys(const void *left, const void *right)
{
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static void reserve_places(const uint32_t *sorted, long count, struct group *groups)
{
    long next = 0;

    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        groups[pe].start = next;
        while (next < count && owner_of(sorted[next]) == pe)
            next++;
        groups[pe].length = next - groups[pe].start;
        groups[pe].place = shmem_long_atomic_fetch_add(&inbox_length, groups[pe].length, pe);
    }
}

/* A symmetric block has one size on all PEs, so the fullest inbox decides it. */
static uint32_t *allocate_inbox(void)
{
    long longest = 0;

    for (int pe = 0; pe < shmem_n_pes(); pe++) {
        const long length = shmem_long_g(&inbox_length, pe);
        if (length > longest)
            longest = length;
    }
    return require(shmem_malloc((size_t)longest * sizeof(uint32_t)));
}

/* Returns a symmetric block that holds this PE's `inbox_length` keys, in order. */
static uint32_t *sort_across_pes(uint32_t *keys, long count)
{
    const int pes = shmem_n_pes();
    struct group *groups = require(calloc((size_t)pes, sizeof *groups));

    qsort(keys, (size_t)count, sizeof *keys, compare_keys);
    reserve_places(keys, count, groups);
    shmem_barrier_all(); /* every inbox's length is now final */

    uint32_t *inbox = allocate_inbox();
    for (int i = 0; i < pes; i++) {
        const int pe = (shmem_my_pe() + i) % pes; /* so that not all PEs start on the same owner */
        const struct group group = groups[pe];
        if (group.length > 0)
            shmem_uint32_put(&inbox[group.place], &keys[group.start], (size_t)group.length, pe);
    }
    shmem_barrier_all(); /* completes every PE's puts */

    qsort(inbox, (size_t)inbox_length, sizeof *inbox, compare_keys);
    free(groups);
    return inbox;
}

/* The same for any order of the keys, and almost surely different if one is lost or changed. */
static unsigned long fingerprint(const uint32_t *keys, long count)
{
    unsigned long sum = 0;
    for (long i = 0; i < count; i++)
        sum += scramble(keys[i]);
    return sum;
}

static long count_misplaced(const uint32_t *inbox)
{
    long misplaced = 0;
    for (long i = 0; i < inbox_length; i++)
        misplaced += owner_of(inbox[i]) != shmem_my_pe() || (i > 0 && inbox[i - 1] > inbox[i]);
    return misplaced;
}

/* Returns 0 unless the arguments are nothing, or one number in range. */
static long parse_size(int argc, char **argv)
{
    if (argc == 1)
        return DEFAULT_KEYS;
    char *rest;
    const long size = strtol(argv[1], &rest, 10);
    return argc == 2 && *rest == '\0' && size >= 1 && size <= MAX_KEYS ? size : 0;
}

int main(int argc, char **argv)
{
    shmem_init();
    const int me = shmem_my_pe(), pes = shmem_n_pes();
    const long total = parse_size(argc, argv);
    if (total == 0) {
        if (me == 0)
            fprintf(stderr, "usage: sort [KEYS], from 1 to %ld\n", MAX_KEYS);
        shmem_finalize();
        return 2;
    }

    /* Only the target of a put must be symmetric, so these keys live in ordinary memory. */
    const long count = total / pes + (me < total % pes);
    uint32_t *keys = require(malloc((size_t)(total / pes + 1) * sizeof *keys));
    for (long i = 0; i < count; i++)
        keys[i] = (uint32_t)scramble((uint64_t)(i * pes + me));
    const unsigned long made = fingerprint(keys, count);

    uint32_t *inbox = sort_across_pes(keys, count);

    shmem_ulong_atomic_add(&fingerprint_balance, made - fingerprint(inbox, inbox_length), 0);
    shmem_long_atomic_add(&misplaced_keys, count_misplaced(inbox), 0);
    shmem_barrier_all();
    const int wrong = misplaced_keys != 0 || fingerprint_balance != 0;
    if (me == 0)
        printf("sort: %ld keys, %d PEs: %s\n", total, pes, wrong ? "WRONG" : "verified");

    free(keys);
    shmem_free(inbox);
    shmem_finalize();
    return wrong;
}
