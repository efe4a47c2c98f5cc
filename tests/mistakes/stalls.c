/* Jobs that can never go on, and ones that only look like it. */
#include "cases.h"

#define LONGER_THAN_TIMEOUT 2500

void three_kinds_of_wait(void)
{
    if (me == 1)
        shmem_set_lock(&lock);
    block[1] = -3;
    shmem_barrier_all();
    if (me == 1)
        shmem_long_wait_until(block + 1, SHMEM_CMP_GE, 42);
    if (odd)
        shmem_set_lock(&lock);
    shmem_barrier_all();
}

void crossed_teams(void)
{
    shmem_team_t team = split(last + 1);
    shmem_team_sync(odd ? team : SHMEM_TEAM_WORLD);
}

void crossed_active_sets(void)
{
    if (odd)
        shmem_barrier(1, 0, 2, psync);
    else
        shmem_barrier(0, 0, 3, psync);
}

static void *wait_for_word(void *unused)
{
    shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
    return unused;
}

void every_thread_waits(void)
{
    start_thread(wait_for_word, NULL);
    wait_for_word(NULL);
}

void thread_joins_a_waiter(void)
{
    pthread_join(start_thread(wait_for_word, NULL), NULL);
}

void slow_pe(void)
{
    if (odd)
        nap(LONGER_THAN_TIMEOUT);
}

static void *release_late(void *unused)
{
    nap(LONGER_THAN_TIMEOUT);
    for (int pe = 0; pe <= last; pe++)
        shmem_long_atomic_set(&word, 1, pe);
    return unused;
}

void slow_thread(void)
{
    pthread_t thread = odd ? start_thread(release_late, NULL) : 0;
    wait_for_word(NULL);
    if (odd)
        pthread_join(thread, NULL);
}

static pthread_barrier_t turns;
static time_t last_turn;

static void *take_turns(void *unused)
{
    static bool enough;
    while (!enough) {
        if (pthread_barrier_wait(&turns) != 0)
            enough = time(NULL) > last_turn;
        pthread_barrier_wait(&turns);
    }
    for (int pe = 0; pe <= last; pe++)
        shmem_long_atomic_set(&word, 1, pe);
    return unused;
}

/* Each of the two is often found asleep, waiting for the other. */
void slow_pair_of_threads(void)
{
    pthread_t threads[2];
    int count = odd ? 2 : 0;
    CHECK(pthread_barrier_init(&turns, NULL, 2) == 0);
    last_turn = time(NULL) + 4;
    for (int i = 0; i < count; i++)
        threads[i] = start_thread(take_turns, NULL);
    wait_for_word(NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

/* At any moment all but one are blocked, and each is so most of the time. */
void slow_relay(void)
{
    for (long turn = me; turn < 4L * (last + 1); turn += last + 1) {
        shmem_long_wait_until(&word, SHMEM_CMP_GE, turn);
        nap(LONGER_THAN_TIMEOUT / 12);
        shmem_long_atomic_set(&word, turn + 1, (me + 1) % (last + 1));
    }
}
