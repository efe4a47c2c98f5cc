/* Counts the k-mers of a genome in a distributed hash table, three times: with atomics, where each
 * step of an insert is a round trip; with the same in shmemx_forall, where inserts overlap; and
 * with active messages, where the owner makes the whole insert.
 *
 *     kmers [BASES]
 */
#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_BASES 400000L
#define MAX_BASES 1000000000L
#define K 10
#define KMERS (1L << 2 * K)

/* Each PE has a part, with room for all the keys that it could own, twice over. A key of 0 is free.
 */
struct slot {
    long key;
    long count;
};

static struct slot *table;
static long slots;
static long wrong;

static uint64_t hash(uint64_t x)
{
    x = (x + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 31) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 29;
}

/* The genome is random, and any PE can work out any part of it. */
static long key_at(long position)
{
    long kmer = 0;
    for (long i = position; i < position + K; i++)
        kmer = kmer << 2 | (long)(hash((uint64_t)i) >> 62);
    return kmer + 1;
}

static int owner_of(long key)
{
    return (int)(key % shmem_n_pes());
}

static long first_slot_of(long key)
{
    return (long)(hash((uint64_t)key) % (uint64_t)slots);
}

/* Counts this PE's i-th k-mer. */
static void insert_with_atomics(size_t i, void *unused)
{
    (void)unused;
    const long key = key_at((long)i * shmem_n_pes() + shmem_my_pe());
    long at = first_slot_of(key), found;
    while ((found = shmem_long_atomic_compare_swap(&table[at].key, 0, key, owner_of(key))) &&
           found != key)
        at = (at + 1) % slots;
    shmem_long_atomic_inc(&table[at].count, owner_of(key));
}

static size_t share_of(long bases)
{
    return (size_t)((bases - shmem_my_pe() + shmem_n_pes() - 1) / shmem_n_pes());
}

static void count_with_atomics(long bases)
{
    for (size_t i = 0; i < share_of(bases); i++)
        insert_with_atomics(i, NULL);
    shmem_barrier_all();
}

static void count_with_forall(long bases)
{
    shmemx_forall(share_of(bases), insert_with_atomics, NULL);
    shmem_barrier_all();
}

static struct slot *find(long key)
{
    long at = first_slot_of(key);
    while (table[at].key && table[at].key != key)
        at = (at + 1) % slots;
    return &table[at];
}

/* Handlers run one at a time, so this needs no atomics. */
static void insert(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)source, (void)arg;
    const long key = *(const long *)message;
    struct slot *slot = find(key);
    *slot = (struct slot){key, slot->count + 1};
}

static void count_with_messages(long bases)
{
    shmemx_am_t inserts;
    if (shmemx_am_create(SHMEM_TEAM_WORLD, insert, NULL, &inserts) != 0)
        shmem_global_exit(1);
    for (long i = shmem_my_pe(); i < bases; i += shmem_n_pes()) {
        const long key = key_at(i);
        shmemx_am_send(inserts, &key, sizeof key, owner_of(key));
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    shmemx_am_destroy(inserts);
}

/* Returns the seconds that counting took. Taking every k-mer out again must leave nothing. */
static double count_and_check(void (*count)(long bases), long bases)
{
    memset(table, 0, (size_t)slots * sizeof *table);
    shmem_barrier_all();
    const double began = shmemx_wtime();
    count(bases);
    const double seconds = shmemx_wtime() - began;

    for (long i = 0; i < bases; i++) {
        const long key = key_at(i);
        if (owner_of(key) == shmem_my_pe())
            find(key)->count--;
    }
    for (long at = 0; at < slots; at++)
        wrong += table[at].count != 0;
    return seconds;
}

int main(int argc, char **argv)
{
    shmem_init();
    char *rest = "";
    const long bases = argc > 1 ? strtol(argv[1], &rest, 10) : DEFAULT_BASES;
    if (argc > 2 || *rest || bases < 1 || bases > MAX_BASES) {
        if (shmem_my_pe() == 0)
            fprintf(stderr, "usage: kmers [BASES], from 1 to %ld\n", MAX_BASES);
        shmem_finalize();
        return 2;
    }
    const long most_keys = KMERS / shmem_n_pes() + 1;
    slots = 2 * (bases < most_keys ? bases : most_keys);
    if (!(table = shmem_malloc((size_t)slots * sizeof *table)))
        shmem_global_exit(1);

    const double plain = count_and_check(count_with_atomics, bases);
    const double forall = count_and_check(count_with_forall, bases);
    const double messages = count_and_check(count_with_messages, bases);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &wrong, &wrong, 1);
    if (shmem_my_pe() == 0)
        printf("kmers: %ld bases, %.3f s with atomics, %.3f s with forall, %.3f s with messages, "
               "%d PEs: %s\n",
               bases, plain, forall, messages, shmem_n_pes(), wrong ? "WRONG" : "verified");
    shmem_free(table);
    shmem_finalize();
    return wrong != 0;
}
