/* Initialization is counted, and the library can start again after its last finalize. */
#include "suite.h"

static long survivor = 5, inbox, lock;

static bool initialized(void)
{
    int answer = -1;
    shmem_query_initialized(&answer);
    return answer != 0;
}

static void inner_finalize_is_only_a_barrier(void)
{
    int level = -1;
    long *block = allocate(2, sizeof *block);
    shmem_team_t team = reversed_world();
    shmem_init();
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_SINGLE, &level), 0);
    CHECK(level >= SHMEM_THREAD_SINGLE && level <= SHMEM_THREAD_MULTIPLE);
    for (int depth = 0; depth < 2; depth++) {
        shmem_long_p(&block[depth], 10 + me, next);
        shmem_finalize();
        CHECK(initialized());
        CHECK_EQUAL(block[depth], 10 + prev);
    }
    CHECK_EQUAL(shmem_team_my_pe(team), npes - 1 - me);
    shmem_team_destroy(team);
    shmem_free(block);
}

static void everything_works(void)
{
    long *sum = allocate(1, sizeof *sum);
    CHECK_EQUAL(*sum, 0);
    shmem_team_t left_to_finalize = reversed_world();
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_sum_reduce(left_to_finalize, sum, &survivor, 1), 0);
    CHECK_EQUAL(*sum, survivor * npes);
    shmem_set_lock(&lock);
    CHECK_EQUAL(shmem_long_g(&survivor, next), survivor);
    shmem_clear_lock(&lock);
    shmem_free(sum);
}

int main(void)
{
    for (long life = 0; life < 2; life++) {
        CHECK(!initialized());
        shmem_init();
        CHECK(initialized());
        if (life > 0)
            CHECK(shmem_my_pe() == me && shmem_n_pes() == npes);
        join_ring();
        CHECK_EQUAL(survivor, 5 + life);
        inner_finalize_is_only_a_barrier();
        everything_works();

        shmem_long_p(&inbox, 100 * life + me + 1, next);
        shmem_finalize();
        CHECK_EQUAL(inbox, 100 * life + prev + 1);
        survivor++;
    }
    CHECK(!initialized());
    return 0;
}
