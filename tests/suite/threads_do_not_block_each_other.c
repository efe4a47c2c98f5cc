/* Under SHMEM_THREAD_MULTIPLE, threads communicate and run collectives on their own teams at once,
 * and one that is blocked holds up no other. */
#include "suite.h"

#include <pthread.h>

#define THREADS 3
#define ROUNDS 8
#define WORDS 2100

static struct worker {
    pthread_t thread;
    int id;
    shmem_team_t team;
    long source[WORDS], sums[ROUNDS][WORDS], inbox[WORDS];
} workers[THREADS];

static long counter, flag, lock;
static shmem_ctx_t shared_ctx;

static void communicate(struct worker *worker, shmem_ctx_t ctx, uint64_t step)
{
    long fetched[WORDS];
    size_t bytes = step % 2 ? sizeof fetched : 64;
    fill(worker->source, bytes, seed_of(step, me));
    shmem_ctx_putmem_nbi(ctx, worker->inbox, worker->source, bytes, next);
    for (int i = 0; i < 10; i++)
        shmem_ctx_long_atomic_inc(ctx, &counter, 0);
    shmem_ctx_quiet(ctx);
    shmem_ctx_getmem_nbi(ctx, fetched, worker->inbox, bytes, next);
    shmem_ctx_quiet(ctx);
    CHECK(holds(fetched, bytes, seed_of(step, me)));
}

static void split_and_sum(struct worker *worker, int round)
{
    size_t count = round % 2 ? WORDS : 3;
    shmem_team_t child = split(worker->team, npes - 1, -1, npes);
    CHECK_EQUAL(shmem_team_my_pe(child), npes - 1 - me);
    for (size_t i = 0; i < count; i++)
        worker->source[i] = me + (long)i * (worker->id + 1);
    long *sums = worker->sums[round];
    CHECK_EQUAL(
        shmem_long_sum_reduce(round % 3 ? child : worker->team, sums, worker->source, count), 0);
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(sums[i], npes * (npes - 1) / 2 + (long)i * (worker->id + 1) * npes);
    shmem_team_destroy(child);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    int level = -1;
    shmem_query_thread(&level);
    CHECK_EQUAL(level, SHMEM_THREAD_MULTIPLE);
    shmem_ctx_t own;
    CHECK_EQUAL(shmem_ctx_create(SHMEM_CTX_PRIVATE, &own), 0);
    const shmem_ctx_t contexts[] = {SHMEM_CTX_DEFAULT, shared_ctx, own};
    for (int round = 0; round < ROUNDS; round++) {
        communicate(worker, contexts[round % 3], (uint64_t)round * THREADS + (uint64_t)worker->id);
        split_and_sum(worker, round);
    }
    shmem_ctx_destroy(own);
    return NULL;
}

static void start_thread(int id, void *(*body)(void *))
{
    CHECK_EQUAL(pthread_create(&workers[id].thread, NULL, body, &workers[id]), 0);
}

static void join_thread(int id)
{
    CHECK_EQUAL(pthread_join(workers[id].thread, NULL), 0);
}

static void all_at_once(void)
{
    for (int id = 0; id < THREADS; id++)
        start_thread(id, work);
    for (int i = 0; i < ROUNDS; i++) /* the main thread keeps the world team busy */
        shmem_free(allocate(100, 1));
    for (int id = 0; id < THREADS; id++)
        join_thread(id);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(&counter, 0), 10 * ROUNDS * THREADS * npes);
}

static void *block_on_flag(void *unused)
{
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
    return unused;
}

static void *block_on_team(void *argument)
{
    const struct worker *worker = argument;
    CHECK_EQUAL(shmem_team_sync(worker->team), 0);
    CHECK_EQUAL(shmem_long_atomic_fetch(&flag, 0), 1);
    return NULL;
}

static void *block_on_lock(void *unused)
{
    shmem_set_lock(&lock);
    CHECK_EQUAL(shmem_long_atomic_fetch(&flag, 0), 1);
    shmem_clear_lock(&lock);
    return unused;
}

/* PE 0 releases the blocked threads only once every main thread has done its work. */
static void working_beside_blocked_threads(void)
{
    if (me == 0)
        shmem_set_lock(&lock);
    shmem_barrier_all();
    start_thread(0, block_on_flag);
    if (me != 0) {
        start_thread(1, block_on_team);
        start_thread(2, block_on_lock);
    }
    sleep_microseconds(2000);

    communicate(&workers[0], SHMEM_CTX_DEFAULT, 1);
    shmem_team_destroy(reversed_world());
    shmem_free(allocate(100, 1));

    shmem_long_atomic_set(&flag, 1, me); /* a sibling thread is a legal writer */
    shmem_quiet();
    if (me == 0) {
        shmem_clear_lock(&lock);
        block_on_team(&workers[1]);
    }
    for (int id = 0; id < (me == 0 ? 1 : THREADS); id++)
        join_thread(id);
}

int main(void)
{
    int level = -1;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    CHECK_EQUAL(level, SHMEM_THREAD_MULTIPLE);
    join_ring();
    CHECK_EQUAL(shmem_ctx_create(0, &shared_ctx), 0);
    for (int id = 0; id < THREADS; id++) {
        workers[id].id = id;
        workers[id].team = split(SHMEM_TEAM_WORLD, 0, 1, npes);
    }
    all_at_once();
    working_beside_blocked_threads();
    for (int id = 0; id < THREADS; id++)
        shmem_team_destroy(workers[id].team);
    shmem_ctx_destroy(shared_ctx);
    shmem_finalize();
    return 0;
}
