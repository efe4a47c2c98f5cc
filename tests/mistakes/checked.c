/* Mistakes that only the checker catches. */
#include "cases.h"

void put_one_byte_over(void)
{
    char bytes[BLOCK_BYTES + 1] = "";
    shmem_malloc(64); /* so that the byte would land in a block */
    if (odd)
        shmem_putmem(block, bytes, sizeof bytes, 0);
}

void get_one_byte_over(void)
{
    char *letters = shmem_malloc(13);
    if (odd)
        word = (unsigned char)shmem_char_g(letters + 13, 0);
}

void atomic_over(void)
{
    if (odd)
        shmem_long_atomic_add(block + 32, 1, 0);
}

void stride_over(void)
{
    if (odd)
        shmem_long_iput(block, psync, 32, 1, 2, 0);
}

void local_side_over(void)
{
    static char bytes[300];
    if (odd)
        shmem_getmem(block, bytes, sizeof bytes, 0);
}

void collective_over(void)
{
    shmem_long_fcollect(SHMEM_TEAM_WORLD, block + 30, &word, 1);
}

void shrunk_over(void)
{
    block = shmem_realloc(block, 16);
    if (odd)
        shmem_long_p(block + 2, 1, 0);
}

void between_blocks(void)
{
    if (odd)
        shmem_long_p(block + 1000, 1, 0);
}

void use_after_free(void)
{
    shmem_long_p(block, 1, 0);
    shmem_free(block);
    if (odd)
        shmem_long_p(block, 1, 0);
}

void misaligned_atomic(void)
{
    if (odd)
        shmem_long_atomic_fetch_add((long *)((char *)block + 4), 1, 0);
}

void misaligned_put(void)
{
    if (odd)
        shmem_put32((char *)block + 2, &word, 1, 0);
}

void overlap_with_self(void)
{
    if (odd)
        shmem_long_put(block + 1, block, 4, me);
}

void overlap_with_signal(void)
{
    if (odd)
        shmem_putmem_signal(block, &word, 8, (uint64_t *)block, 1, SHMEM_SIGNAL_SET, 0);
}

void overlap_in_reduction(void)
{
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block + 1, block, 4);
}

void overlap_in_wait(void)
{
    if (odd)
        shmem_long_test_some(block, 4, (size_t *)block + 2, NULL, SHMEM_CMP_EQ, 0);
}

void stride_zero(void)
{
    if (odd)
        shmem_long_iget(block, block + 8, 1, 0, 2, 0);
}

void stride_below_block(void)
{
    if (odd)
        shmem_long_ibput(block, block + 16, 2, 4, 4, 2, 0);
}

void bad_alignment(void)
{
    shmem_align(24, 64);
}

void bad_context_options(void)
{
    context(1L << 20);
}

void free_while_pending(void)
{
    if (odd)
        shmem_ctx_long_put_nbi(context(0), block, &word, 1, 0);
    shmem_free(block);
}

void free_while_pending_here(void)
{
    if (odd)
        shmem_ctx_long_get_nbi(context(0), block, &word, 1, 0);
    shmem_free(block);
}

void lock_tested_by_holder(void)
{
    if (odd) {
        shmem_set_lock(&lock);
        shmem_test_lock(&lock);
    }
}

void pwrk_too_short(void)
{
    static long terms[64];
    shmem_long_sum_to_all(terms, terms, 64, 0, 0, last + 1, block, psync);
}

void pwrk_is_psync(void)
{
    shmem_long_sum_to_all(block, block, 1, 0, 0, last + 1, psync, psync);
}

void private_context_at_finalize(void)
{
    if (odd)
        context(SHMEM_CTX_PRIVATE);
    shmem_finalize();
    exit(0);
}

void private_context_in_team(void)
{
    shmem_ctx_t ctx;
    shmem_team_t team = split(last + 1);
    CHECK(shmem_team_create_ctx(team, SHMEM_CTX_PRIVATE, &ctx) == 0);
    shmem_team_destroy(team);
}

void psync_not_set(void)
{
    psync[0] = 99;
    shmem_barrier(0, 0, last + 1, psync);
}

void lock_overwritten(void)
{
    shmem_set_lock(&lock);
    lock = 0;
    shmem_clear_lock(&lock);
}

static void *put_once(void *ctx)
{
    shmem_ctx_long_p(ctx, &word, 1, 0);
    return NULL;
}

static void *put_for_ever(void *ctx)
{
    static char bytes[1 << 20];
    for (;;)
        shmem_ctx_putmem(ctx, bytes, bytes, sizeof bytes, 0);
    return NULL;
}

static void *finalize(void *unused)
{
    shmem_finalize();
    return unused;
}

void private_context_shared(void)
{
    if (odd)
        pthread_join(start_thread(put_once, context(SHMEM_CTX_PRIVATE)), NULL);
}

void serialized_context_shared(void)
{
    shmem_ctx_t ctx = context(SHMEM_CTX_SERIALIZED);
    if (odd) {
        start_thread(put_for_ever, ctx);
        put_for_ever(ctx);
    }
}

void finalize_from_thread(void)
{
    pthread_join(start_thread(finalize, NULL), NULL);
}

static void start_at(int level)
{
    int provided;
    CHECK(shmem_init_thread(level, &provided) == 0);
    set_up();
}

void init_funneled(void)
{
    start_at(SHMEM_THREAD_FUNNELED);
    if (odd)
        pthread_join(start_thread(put_once, SHMEM_CTX_DEFAULT), NULL);
}

void init_serialized(void)
{
    start_at(SHMEM_THREAD_SERIALIZED);
    if (odd) {
        start_thread(put_for_ever, SHMEM_CTX_DEFAULT);
        put_for_ever(SHMEM_CTX_DEFAULT);
    }
}

void bad_splits(void)
{
    shmem_team_t team;
    shmem_team_t column;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 0, 2, NULL, 0, &team) != 0);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 2, 2, NULL, 0, &team) != 0);
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 0, NULL, 0, &team) != 0);
    CHECK(shmem_team_split_2d(SHMEM_TEAM_WORLD, 0, NULL, 0, &team, NULL, 0, &column) != 0);
    CHECK(team == SHMEM_TEAM_INVALID && column == SHMEM_TEAM_INVALID);
}

void leak(void)
{
    shmem_malloc(1000);
    shmem_free(shmem_malloc(50));
    shmem_calloc(3, 8);
}
