/* Each collective beside a plain model of its result, for teams and active sets alike.
 * Lengths are in bytes, and are rounded down to whole elements. */
#ifndef TESTS_COLLECTIVES_H
#define TESTS_COLLECTIVES_H

#include "group.h"

#include <math.h>
#include <shmemx.h>

/* Teams move bytes; active sets have nothing smaller than 32 bits. */
static inline size_t whole_elements(const struct group *group, size_t bytes)
{
    return is_team(group) ? bytes : bytes / 4 * 4;
}

/* Caps each member's share so that all of them fit into `room`. */
static inline size_t share(const struct group *group, size_t bytes, size_t room)
{
    size_t most = room / (size_t)group->size;
    return whole_elements(group, bytes < most ? bytes : most);
}

static inline void check_broadcast(struct group *group, size_t bytes, int root)
{
    bytes = whole_elements(group, bytes);
    void *dest = begin_call(group, bytes), *source = group->memory->source;
    fill(source, bytes, contribution(group, group->rank));
    if (is_team(group))
        CHECK_EQUAL(shmem_broadcastmem(group->team, dest, source, bytes, root), 0);
    else
        shmem_broadcast32(dest, source, bytes / 4, root, ACTIVE_SET(group), group->sync);
    end_call(group, dest, bytes, bytes);
    if (is_team(group) || group->rank != root)
        CHECK(holds(dest, bytes, contribution(group, root)));
    else
        CHECK(all_bytes_are(dest, bytes, BLANK));
}

/* Unless fixed, members give all, half or none of `bytes`. */
static inline size_t collected(const struct group *group, size_t bytes, bool fixed, int rank)
{
    return fixed ? bytes : whole_elements(group, bytes * ((size_t)(rank + group->size) % 3) / 2);
}

static inline void check_collect(struct group *group, size_t bytes, bool fixed)
{
    bytes = share(group, bytes, GROUP_LONGEST);
    size_t mine = collected(group, bytes, fixed, group->rank), total = 0;
    for (int rank = 0; rank < group->size; rank++)
        total += collected(group, bytes, fixed, rank);
    unsigned char *dest = begin_call(group, total), *source = group->memory->source;
    fill(source, mine, contribution(group, group->rank));
    if (is_team(group))
        CHECK_EQUAL((fixed ? shmem_fcollectmem : shmem_collectmem)(group->team, dest, source, mine),
                    0);
    else
        (fixed ? shmem_fcollect32 : shmem_collect32)(dest, source, mine / 4, ACTIVE_SET(group),
                                                     group->sync);
    end_call(group, dest, total, mine);
    for (int rank = 0; rank < group->size; rank++) {
        CHECK(holds(dest, collected(group, bytes, fixed, rank), contribution(group, rank)));
        dest += collected(group, bytes, fixed, rank);
    }
}

static inline void check_alltoall(struct group *group, size_t bytes)
{
    bytes = share(group, bytes, GROUP_LONGEST);
    size_t total = bytes * (size_t)group->size;
    unsigned char *dest = begin_call(group, total), *source = group->memory->source;
    for (int to = 0; to < group->size; to++)
        fill(source + (size_t)to * bytes, bytes, seed_of(contribution(group, group->rank), to));
    if (is_team(group))
        CHECK_EQUAL(shmem_alltoallmem(group->team, dest, source, bytes), 0);
    else
        shmem_alltoall32(dest, source, bytes / 4, ACTIVE_SET(group), group->sync);
    end_call(group, dest, total, total);
    for (int from = 0; from < group->size; from++)
        CHECK(holds(dest + (size_t)from * bytes, bytes,
                    seed_of(contribution(group, from), group->rank)));
}

static inline void check_alltoalls(struct group *group, size_t bytes, size_t dst, size_t sst)
{
    size_t count = share(group, bytes, 128 * KIB) / 8, total = count * (size_t)group->size;
    uint64_t *dest = begin_call(group, total * dst * 8), *source = (void *)group->memory->source;
    fill(source, total * sst * 8, contribution(group, group->rank));
    if (is_team(group))
        CHECK_EQUAL(shmem_uint64_alltoalls(group->team, dest, source, (ptrdiff_t)dst,
                                           (ptrdiff_t)sst, count),
                    0);
    else
        shmem_alltoalls64(dest, source, (ptrdiff_t)dst, (ptrdiff_t)sst, count, ACTIVE_SET(group),
                          group->sync);
    end_call(group, dest, total * dst * 8, total * sst * 8);
    for (size_t i = 0; i < total; i++) {
        size_t sent = ((size_t)group->rank * count + i % count) * sst;
        CHECK_EQUAL(dest[i * dst], pattern_word(contribution(group, (int)(i / count)), sent));
        CHECK(all_bytes_are(&dest[i * dst + 1], (dst - 1) * 8, BLANK));
    }
}

/* All, half or none of `most`; and a piece of any length may start at any address. */
static inline size_t piece_size(size_t most, int from, int to)
{
    return most * (size_t)((2 * from + to) % 3) / 2;
}

/* The pieces lie in the source in reverse order, and have gaps between them in the target. */
static inline void check_alltoallv(struct group *group, size_t bytes)
{
    static size_t s_offsets[GROUP_MOST], s_sizes[GROUP_MOST];
    size_t t_offsets[GROUP_MOST], t_sizes[GROUP_MOST];
    size_t size = (size_t)group->size, most = share(group, bytes, GROUP_LONGEST - size);
    CHECK(size <= GROUP_MOST);
    unsigned char *dest = begin_call(group, (most + 1) * size), *source = group->memory->source;
    for (int peer = 0; peer < group->size; peer++) {
        s_offsets[peer] = (size - 1 - (size_t)peer) * most;
        s_sizes[peer] = piece_size(most, group->rank, peer);
        t_offsets[peer] = (size_t)peer * (most + 1);
        t_sizes[peer] = SIZE_MAX;
        fill(source + s_offsets[peer], s_sizes[peer],
             seed_of(contribution(group, group->rank), peer));
    }
    shmemx_alltoallv(dest, t_offsets, t_sizes, source, s_offsets, s_sizes, ACTIVE_SET(group),
                     group->sync);
    end_call(group, dest, (most + 1) * size, most * size);
    for (int peer = 0; peer < group->size; peer++) {
        size_t got = piece_size(most, peer, group->rank);
        CHECK_EQUAL(t_sizes[peer], got);
        CHECK(holds(dest + t_offsets[peer], got, seed_of(contribution(group, peer), group->rank)));
        CHECK(all_bytes_are(dest + t_offsets[peer] + got, most + 1 - got, BLANK));
    }
}

/* Starts a reduction of 8-byte elements. Its pWrk is the least that the standard allows. */
static inline void *begin_reduction(struct group *group, size_t count, void **work)
{
    size_t least = SHMEM_REDUCE_MIN_WRKDATA_SIZE;
    size_t work_bytes = 8 * (count / 2 + 1 > least ? count / 2 + 1 : least);
    unsigned char *dest = begin_call(group, guarded(8 * count) + work_bytes);
    *work = dest + guarded(8 * count);
    return dest;
}

enum sum {
    REDUCE,
    INSCAN,
    EXSCAN
};

static inline long term(uint64_t seed, size_t index)
{
    return (long)(pattern_word(seed, index) >> 24) - (1L << 39);
}

static inline void check_sum(struct group *group, size_t bytes, enum sum sum, bool in_place)
{
    size_t count = bytes / 8;
    void *work;
    long *dest = begin_reduction(group, count, &work);
    long *source = in_place ? dest : (void *)group->memory->source;
    uint64_t mine = contribution(group, group->rank);
    for (size_t i = 0; i < count; i++)
        source[i] = term(mine, i);
    if (!is_team(group))
        shmem_long_sum_to_all(dest, source, (int)count, ACTIVE_SET(group), work, group->sync);
    else if (sum == REDUCE)
        CHECK_EQUAL(shmem_long_sum_reduce(group->team, dest, source, count), 0);
    else if (sum == INSCAN)
        CHECK_EQUAL(shmem_long_sum_inscan(group->team, dest, source, count), 0);
    else
        CHECK_EQUAL(shmem_long_sum_exscan(group->team, dest, source, count), 0);
    end_call(group, dest, 8 * count, 8 * count);

    int terms = sum == REDUCE ? group->size : group->rank + (sum == INSCAN);
    for (int rank = 0; rank < terms; rank++) {
        uint64_t seed = contribution(group, rank);
        for (size_t i = 0; i < count; i++)
            dest[i] -= term(seed, i);
    }
    CHECK(all_bytes_are(dest, 8 * count, 0));
}

/* Terms of such different sizes that their rounded sum depends on the order of the additions. */
static inline double rough_term(uint64_t seed, size_t index)
{
    uint64_t bits = scramble(seed + index);
    return (double)(int64_t)bits / (double)(UINT64_C(1) << bits % 24);
}

/* Checks that the sum is close to the truth and alike on all members, and returns its digest. */
static inline uint64_t check_float_sum(struct group *group, size_t bytes)
{
    size_t count = bytes / 8;
    void *work;
    double *dest = begin_reduction(group, count, &work), *source = (void *)group->memory->source;
    for (size_t i = 0; i < count; i++)
        source[i] = rough_term(contribution(group, group->rank), i);
    if (is_team(group))
        CHECK_EQUAL(shmem_double_sum_reduce(group->team, dest, source, count), 0);
    else
        shmem_double_sum_to_all(dest, source, (int)count, ACTIVE_SET(group), work, group->sync);
    end_call(group, dest, 8 * count, 8 * count);

    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++) {
        double sum = 0, magnitude = 0;
        for (int rank = 0; rank < group->size; rank++) {
            double value = rough_term(contribution(group, rank), i);
            sum += value;
            magnitude += fabs(value);
        }
        CHECK(fabs(dest[i] - sum) <= 1e-13 * magnitude);
        uint64_t bits;
        memcpy(&bits, &dest[i], sizeof bits);
        digest = scramble(digest ^ bits);
    }
    group_sync(group);
    shmem_getmem(source, dest, 8 * count, member(group, 0));
    CHECK(memcmp(source, dest, 8 * count) == 0);
    group_sync(group);
    return digest;
}

/* One of each collective, with no synchronization in between. */
static inline void check_collectives(struct group *group, size_t bytes)
{
    check_broadcast(group, bytes, (int)(scramble(bytes) % (uint64_t)group->size));
    check_sum(group, bytes, REDUCE, false);
    check_collect(group, bytes, true);
    check_sum(group, bytes, REDUCE, true);
    check_collect(group, bytes, false);
    check_alltoall(group, bytes);
    check_alltoalls(group, bytes, 1 + bytes % 3, 1 + bytes / 8 % 2);
    if (is_team(group)) {
        check_sum(group, bytes, INSCAN, bytes / 8 % 2 == 0);
        check_sum(group, bytes, EXSCAN, bytes / 8 % 2 == 1);
    } else {
        check_alltoallv(group, bytes);
    }
}

/* Lengths on both sides of a cache line, of about 1,000 bytes and of 16 KiB, where a library is
 * apt to change algorithm. */
static inline void check_short_collectives(struct group *group)
{
    static const size_t lengths[] = {0, 1, 8, 48, 57, 200, 960, 1001, 1024, 1032, 16 * KIB + 8};
    for (size_t i = 0; i < COUNT(lengths); i++)
        check_collectives(group, lengths[i]);
}

/* A root has nothing to wait for, so it can get many broadcasts ahead of a slow member. */
static inline void check_running_ahead(struct group *group)
{
    if (group->rank == group->size - 1)
        sleep_microseconds(2000);
    for (int i = 0; i < GROUP_SYNCS; i++)
        check_broadcast(group, i % 5 ? 8 : 900, 0);
    for (int root = 0; root < group->size; root++)
        check_broadcast(group, 8, root);
}

#endif
