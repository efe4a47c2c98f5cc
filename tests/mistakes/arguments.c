/* Mistakes in the arguments of one call, which are caught without the checker. */
#include "cases.h"

static _Thread_local long own_word;
static const long constant = 5;

void free_foreign(void)
{
    if (odd)
        shmem_free(&word);
}

void free_interior(void)
{
    shmem_free(block + 8);
}

void free_twice(void)
{
    shmem_free(block);
    shmem_free(block);
}

void realloc_interior(void)
{
    if (odd)
        shmem_realloc(block + 1, 512);
}

void realloc_freed(void)
{
    shmem_free(block);
    shmem_realloc(block, 512);
}

void pe_too_high(void)
{
    shmem_long_p(block, 1, last + 1);
}

void pe_negative(void)
{
    if (odd)
        shmem_long_atomic_add(&word, 1, -1);
}

void pe_outside_team(void)
{
    shmem_ctx_t ctx;
    if (shmem_team_create_ctx(split(2), 0, &ctx) == 0 && me == 1)
        shmem_ctx_long_p(ctx, block, 1, 2);
}

void root_too_high(void)
{
    shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block + 8, 1, last + 1);
}

void context_invalid(void)
{
    if (odd)
        shmem_ctx_long_p(SHMEM_CTX_INVALID, block, 1, 0);
}

void context_destroyed(void)
{
    shmem_ctx_t ctx = context(0);
    shmem_ctx_destroy(ctx);
    context(0); /* takes its place */
    if (odd)
        shmem_ctx_quiet(ctx);
}

void context_garbage(void)
{
    if (odd)
        shmem_ctx_long_atomic_inc((shmem_ctx_t)0x12345678, block, 0);
}

void destroy_default_context(void)
{
    shmem_ctx_destroy(SHMEM_CTX_DEFAULT);
}

void team_invalid(void)
{
    shmem_team_sync(split(last));
}

void team_destroyed(void)
{
    shmem_team_t team = split(last + 1);
    shmem_team_destroy(team);
    split(last + 1); /* takes its place */
    shmem_team_sync(team);
}

void destroy_world(void)
{
    shmem_team_destroy(SHMEM_TEAM_WORLD);
}

void config_null(void)
{
    if (odd)
        shmem_team_get_config(SHMEM_TEAM_WORLD, SHMEM_TEAM_NUM_CONTEXTS, NULL);
}

void team_output_null(void)
{
    if (odd)
        shmem_ctx_get_team(SHMEM_CTX_DEFAULT, NULL);
}

void source_null(void)
{
    if (odd)
        shmem_putmem(block, NULL, 8, 0);
}

void on_stack(void)
{
    long local = 0;
    if (odd)
        shmem_long_p(&local, 1, 0);
}

void from_malloc(void)
{
    long *own = calloc(8, sizeof *own);
    if (odd)
        shmem_long_get(&word, own, 1, 0);
    free(own);
}

void in_library(void)
{
    if (odd)
        shmem_putmem(stdout, &word, 8, 0); /* the stream is one of libc's variables */
}

void in_thread(void)
{
    if (odd)
        shmem_long_atomic_inc(&own_word, 0);
}

void read_only(void)
{
    if (odd)
        shmem_long_p((long *)&constant, 1, 0);
}

void wild(void)
{
    if (odd)
        shmem_long_wait_until((long *)0x1000, SHMEM_CMP_EQ, 1);
}

void from_shmem_ptr(void)
{
    if (me == 0)
        shmem_long_p(shmem_ptr(block, 1), 1, 1);
}

void past_heap(void)
{
    if (odd)
        shmem_putmem(block, block, 1UL << 40, 0);
}

void past_globals(void)
{
    if (odd)
        shmem_getmem(block, &word, 1UL << 30, 0);
}

void count_overflows(void)
{
    if (odd)
        shmem_long_put(block, &word, SIZE_MAX / 8 + 2, 0); /* 8 bytes, if it wrapped */
}

void stride_negative(void)
{
    if (odd)
        shmem_long_iput(block + 8, block, -1, 1, 4, 0);
}

void bad_comparison(void)
{
    if (odd)
        shmem_long_wait_until(&word, 77, 1);
}

void bad_signal(void)
{
    if (odd)
        shmem_putmem_signal(block, &word, 8, (uint64_t *)&lock, 1, 77, 0);
}

void active_set_too_large(void)
{
    shmem_barrier(0, 1, 3, psync);
}

void lock_twice(void)
{
    if (odd) {
        shmem_set_lock(&lock);
        shmem_set_lock(&lock);
    }
}

void lock_not_held(void)
{
    if (odd)
        shmem_clear_lock(&lock);
}

void lock_not_zero(void)
{
    lock = -1;
    shmem_barrier_all();
    if (odd)
        shmem_set_lock(&lock);
}

void lock_holds_a_number(void)
{
    lock = 7;
    shmem_barrier_all();
    if (odd)
        shmem_set_lock(&lock);
}

void init_missing(void)
{
    shmem_malloc(8);
}

void init_undone(void)
{
    shmem_init();
    shmem_finalize();
    shmem_long_p(&word, 1, 0);
}

void init_undone_twice(void)
{
    shmem_init();
    shmem_finalize();
    shmem_finalize();
}

void init_failure_ignored(void)
{
    int provided;
    CHECK(shmem_init_thread(SHMEM_THREAD_SINGLE, &provided) != 0);
    shmem_barrier_all();
}

void late_call_of_one_pe(void)
{
    shmem_finalize();
    if (odd)
        shmem_quiet();
    exit(0);
}
