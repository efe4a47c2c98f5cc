/* Calls the functions that belong to no family, except those of the life cycle in main.c. */
#include "../suite/suite.h"
#include "calls.h"

static long word;

static void queries(void)
{
    int major = 0, minor = 0, local = 0;
    char name[SHMEM_MAX_NAME_LEN];
    shmem_info_get_version(&major, &minor);
    shmem_info_get_name(name);
    CHECK(major == 1 && minor == 6);
    CHECK(strcmp(name, SHMEM_VENDOR_STRING) == 0);
    CHECK(_my_pe() == me && _num_pes() == npes);
    CHECK(shmem_pe_accessible(next) == 1);
    CHECK(shmem_pe_accessible(npes) == 0 && shmem_pe_accessible(-1) == 0);
    CHECK(shmem_addr_accessible(&word, next) == 1 && shmem_addr_accessible(&local, next) == 0);
    CHECK(shmem_ptr(&word, me) == &word);
    CHECK(shmem_team_ptr(SHMEM_TEAM_WORLD, &word, me) == &word);
}

static void *usable(long *block, size_t alignment)
{
    CHECK(block != NULL && (uintptr_t)block % alignment == 0);
    shmem_long_p(block, me, next);
    shmem_barrier_all();
    CHECK_EQUAL(*block, prev);
    return block;
}

static void memory(void)
{
    shmem_free(usable(shmem_malloc_with_hints(8, SHMEM_MALLOC_SIGNAL_REMOTE), 8));
    shmem_free(usable(shmem_align(8192, 8), 8192));
    shfree(usable(shmemalign(4096, 8), 4096));
    long *grown = shmem_realloc(usable(shmem_malloc(8), 8), 9000);
    long *old_style = shrealloc(usable(shmalloc(8), 8), 9000);
    CHECK(grown != NULL && *grown == prev && old_style != NULL && *old_style == prev);
    memset(grown, BLANK, 9000);
    shmem_free(grown);
    shfree(old_style);
    void *zeroes = shmem_calloc(900, 10);
    CHECK(zeroes != NULL && all_bytes_are(zeroes, 9000, 0));
    shmem_free(zeroes);
}

static void teams(void)
{
    shmem_team_t last, row, column, owner;
    shmem_team_config_t one = {.num_contexts = 1}, two = {.num_contexts = 2}, found;
    const long mask = SHMEM_TEAM_NUM_CONTEXTS;
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, npes - 1, 1, 1, NULL, 0, &last), 0);
    CHECK_EQUAL(shmem_team_my_pe(last), me == npes - 1 ? 0 : -1);
    CHECK_EQUAL(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, &one, mask, &row, &two, mask, &column), 0);
    CHECK_EQUAL(shmem_team_n_pes(column), (npes + 1 - me % 2) / 2);
    CHECK_EQUAL(shmem_team_translate_pe(row, 0, SHMEM_TEAM_WORLD), me - me % 2);
    CHECK(shmem_team_get_config(row, mask, &found) == 0 && found.num_contexts == 1);
    CHECK(shmem_team_get_config(column, mask, &found) == 0 && found.num_contexts == 2);

    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_team_create_ctx(row, 0, &ctx), 0);
    CHECK(shmem_ctx_get_team(ctx, &owner) == 0 && owner == row);
    shmem_ctx_destroy(ctx);
    shmem_team_destroy(last);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

/* Returns where the next of a series of rising values is, for a non-blocking put. */
static const long *rising(void)
{
    static long values[16], used;
    values[used] = used + 1;
    return &values[used++];
}

/* The value has reached every PE's word, though nothing here completes it. */
static void arrived(const long *value)
{
    shmem_sync_all();
    CHECK_EQUAL(word, *value);
    shmem_sync_all();
}

static void ordering(void)
{
    shmem_ctx_t ctx;
    const long *value;
    CHECK_EQUAL(shmem_ctx_create(0, &ctx), 0);
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, NULL, 0);
    shmem_ctx_long_put_nbi(ctx, &word, rising(), 1, next);
    shmem_ctx_fence(ctx);
    shmem_ctx_long_put_nbi(ctx, &word, value = rising(), 1, next);
    shmem_ctx_session_stop(ctx);
    shmem_ctx_quiet(ctx);
    arrived(value);
    shmem_ctx_long_put_nbi(ctx, &word, value = rising(), 1, next);
    shmem_ctx_pe_quiet(ctx, &next, 1);
    arrived(value);
    shmem_ctx_destroy(ctx);

    shmem_long_put_nbi(&word, rising(), 1, next);
    shmem_fence();
    shmem_long_put_nbi(&word, value = rising(), 1, next);
    shmem_quiet();
    arrived(value);
    shmem_long_put_nbi(&word, value = rising(), 1, next);
    shmem_pe_quiet(&next, 1);
    arrived(value);

    /* These do nothing, and must disturb nothing. */
    shmem_pcontrol(0);
    shmem_pcontrol(1, "ignored", 2.0);
    shmem_set_cache_inv();
    shmem_set_cache_line_inv(&word);
    shmem_clear_cache_line_inv(&word);
    shmem_clear_cache_inv();
    shmem_udcflush();
    shmem_udcflush_line(&word);
    arrived(value);
}

static void signals(void)
{
    static uint64_t signal;
    shmem_signal_set(&signal, UINT64_MAX - (uint64_t)me, next);
    CHECK(shmem_signal_wait_until(&signal, SHMEM_CMP_GT, 1) == UINT64_MAX - (uint64_t)prev);
    CHECK(shmem_signal_fetch(&signal) == UINT64_MAX - (uint64_t)prev);
}

static void locks(void)
{
    static long lock;
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    if (me != 0)
        CHECK_EQUAL(shmem_test_lock(&lock), 1);
    shmem_barrier_all();
    if (me == 0)
        shmem_clear_lock(&lock);
    shmem_barrier_all();
    if (me == npes - 1) {
        CHECK_EQUAL(shmem_test_lock(&lock), 0);
        shmem_clear_lock(&lock);
    }
}

void check_singles(void)
{
    queries();
    memory();
    teams();
    ordering();
    signals();
    locks();
}
