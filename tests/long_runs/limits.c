/* Many threads, sets, teams and starts. */
#include "../mistakes/cases.h"

#include <math.h>

#define THREADS 80
#define SPLITTERS 4

static long psyncs[5000][SHMEM_SYNC_SIZE];

static void start_with_threads(void)
{
    int level;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
    set_up();
}

static void *meet(void *own_psync)
{
    shmem_barrier(0, 0, last + 1, own_psync);
    return NULL;
}

/* The PEs start from opposite ends, so most threads wait on a new set at once. */
void init_threads_meet_new_sets(void)
{
    pthread_t threads[THREADS];
    start_with_threads();
    for (int i = 0; i < THREADS; i++, nap(1))
        threads[i] = start_thread(meet, psyncs[me % 2 ? THREADS - 1 - i : i]);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

/* With threads, each pSync is a set of its own. These are more than have a slot. */
void init_goes_round_many_sets(void)
{
    static long source, sum, work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    start_with_threads();
    for (long i = 0; i < 10000; i++) {
        source = i + me;
        shmem_long_sum_to_all(&sum, &source, 1, 0, 0, last + 1, work, psyncs[i % 5000]);
        CHECK_EQUAL(sum, (last + 1) * (2 * i + last) / 2);
    }
}

static shmem_team_t parents[SPLITTERS], made[SPLITTERS];

static void *try_to_split(void *parent)
{
    shmem_team_t *team = &made[(shmem_team_t *)parent - parents];
    shmem_team_split_strided(*(shmem_team_t *)parent, 0, 1, last + 1, NULL, 0, team);
    return NULL;
}

void init_threads_take_the_last_teams(void)
{
    static shmem_team_t filling[5000];
    int filled = 0;
    start_with_threads();
    for (int i = 0; i < SPLITTERS; i++)
        parents[i] = split(last + 1);
    while (!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, last + 1, NULL, 0, &filling[filled]))
        CHECK(++filled < 5000);
    for (int round = 0; round < 10 * SPLITTERS; round++) {
        if (round % 10 == 0)
            shmem_team_destroy(filling[--filled]);
        shmem_barrier_all();
        pthread_t threads[SPLITTERS];
        for (int i = 0; i < SPLITTERS; i++)
            threads[i] = start_thread(try_to_split, &parents[me % 2 ? SPLITTERS - 1 - i : i]);
        for (int i = 0; i < SPLITTERS; i++)
            CHECK(pthread_join(threads[i], NULL) == 0);
        int winners = 0;
        for (int i = 0; i < SPLITTERS; i++) {
            winners += made[i] != SHMEM_TEAM_INVALID;
            shmem_team_destroy(made[i]);
        }
        CHECK_EQUAL(winners, round / 10 + 1);
    }
}

void a_team_takes_only_its_own_contexts_along(void)
{
    shmem_team_t teams[2] = {split(last + 1), split(last + 1)};
    shmem_ctx_t contexts[60];
    for (int i = 0; i < 60; i++)
        CHECK(shmem_team_create_ctx(teams[i % 2], 0, &contexts[i]) == 0);
    for (int i = 0; i < 60; i += 3)
        shmem_ctx_destroy(contexts[i]);
    shmem_team_destroy(teams[0]);
    for (int i = 1; i < 60; i += 2)
        if (i % 3 != 0)
            shmem_ctx_long_atomic_inc(contexts[i], &word, 0);
    shmem_team_destroy(teams[1]);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(&word, 0), 20L * (last + 1));
}

/* Its inner finalize is a barrier, which the others match. */
void only_one_pe_nests_an_init(void)
{
    int level;
    shmem_barrier(0, 0, last + 1, psync);
    if (odd) {
        CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
        shmem_finalize();
    } else {
        shmem_barrier_all();
    }
    for (int i = 0; i < 4; i++)
        shmem_barrier(0, 0, last + 1, psyncs[i % 2]);
}

void init_deadlocks_after_a_second_start(void)
{
    shmem_init();
    shmem_finalize();
    shmem_init();
    set_up();
    shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
}

static void *keep_busy(void *unused)
{
    for (;;)
        nap(1);
    return unused;
}

void sets_a_lock_twice_beside_a_thread(void)
{
    start_thread(keep_busy, NULL);
    for (int i = 0; odd && i < 2; i++)
        shmem_set_lock(&lock);
}

/* In the part of a vector that is done in registers and in its tail, and from each PE in turn. */
void a_nan_wins_wherever_it_stands(void)
{
    static double source[1003], least[1003], most[1003];
    for (size_t count = 3; count <= 1003; count += 1000) {
        for (size_t i = 0; i < count; i++)
            source[i] = (int)(i % (size_t)(last + 2)) == me ? NAN : (double)me;
        shmem_double_min_reduce(SHMEM_TEAM_WORLD, least, source, count);
        shmem_double_max_reduce(SHMEM_TEAM_WORLD, most, source, count);
        for (size_t i = 0; i < count; i++)
            CHECK((int)(i % (size_t)(last + 2)) <= last ? isnan(least[i]) && isnan(most[i])
                                                        : least[i] == 0 && most[i] == last);
    }
}
