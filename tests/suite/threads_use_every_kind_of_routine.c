/* Threads make contexts, take locks, signal, wait and meet in active sets all at once, while the
 * main thread grows the heap. Thread i of each PE works with thread i of the others. */
#include "suite.h"

#include <pthread.h>

#define THREADS 4
#define ROUNDS 6
#define WORDS 600

static struct worker {
    int id;
    long lock, guarded;
    uint64_t signal;
    long inbox[ROUNDS][WORDS];
    long psync[SHMEM_SYNC_SIZE];
} * workers;

static long tickets, ticket_sum;
static int turn;     /* whose it is among this PE's threads */
static long relayed; /* plain memory, ordered only by `turn` */

static void count_under_lock(struct worker *worker)
{
    shmem_set_lock(&worker->lock);
    shmem_long_p(&worker->guarded, shmem_long_g(&worker->guarded, 0) + 1, 0);
    shmem_clear_lock(&worker->lock);
}

static void pass_message(struct worker *worker, shmem_ctx_t ctx, int round)
{
    long message[WORDS];
    uint64_t step = (uint64_t)round * THREADS + (uint64_t)worker->id;
    size_t bytes = round % 2 ? sizeof message : 24;
    fill(message, bytes, seed_of(step, me));
    shmem_ctx_putmem_signal(ctx, worker->inbox[round], message, bytes, &worker->signal, 1,
                            SHMEM_SIGNAL_ADD, next);
    shmem_signal_wait_until(&worker->signal, SHMEM_CMP_GT, (uint64_t)round);
    CHECK(holds(worker->inbox[round], bytes, seed_of(step, prev)));
}

static void draw_ticket(shmem_ctx_t ctx)
{
    long ticket = -1;
    shmem_ctx_long_atomic_fetch_inc_nbi(ctx, &ticket, &tickets, npes - 1);
    shmem_ctx_quiet(ctx);
    shmem_ctx_long_atomic_add(ctx, &ticket_sum, ticket, 0);
    shmem_ctx_quiet(ctx);
}

static void relay_among_siblings(const struct worker *worker, int round)
{
    int mine = round * THREADS + worker->id;
    shmem_int_wait_until(&turn, SHMEM_CMP_EQ, mine);
    CHECK_EQUAL(relayed++, mine);
    shmem_int_atomic_set(&turn, mine + 1, me);
}

static void *work(void *argument)
{
    static const long options[] = {0, SHMEM_CTX_SERIALIZED, SHMEM_CTX_PRIVATE};
    struct worker *worker = argument;
    for (int round = 0; round < ROUNDS; round++) {
        shmem_ctx_t ctx;
        CHECK_EQUAL(shmem_ctx_create(options[round % 3], &ctx), 0);
        pass_message(worker, ctx, round);
        count_under_lock(worker);
        draw_ticket(round % 2 ? ctx : SHMEM_CTX_DEFAULT);
        shmem_ctx_destroy(ctx);
    }
    /* Each thread has an active set of its own: every 2^id-th PE. */
    if (me % (1 << worker->id) == 0)
        shmem_barrier(0, worker->id, ((npes - 1) >> worker->id) + 1, worker->psync);
    /* Last, because it orders the threads and so would hide their races from a detector. */
    for (int round = 0; round < ROUNDS; round++)
        relay_among_siblings(worker, round);
    return NULL;
}

int main(void)
{
    int level = -1;
    pthread_t threads[THREADS];
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    join_ring();
    workers = allocate(THREADS, sizeof *workers);
    for (int id = 0; id < THREADS; id++) {
        workers[id].id = id;
        CHECK_EQUAL(pthread_create(&threads[id], NULL, work, &workers[id]), 0);
    }
    for (size_t bytes = 64 * KIB; bytes <= 16 * MIB; bytes *= 4) {
        void *block = shmem_malloc(bytes);
        CHECK(block != NULL);
        shmem_free(block);
    }
    for (int id = 0; id < THREADS; id++)
        CHECK_EQUAL(pthread_join(threads[id], NULL), 0);
    shmem_barrier_all();

    long drawn = (long)npes * THREADS * ROUNDS;
    CHECK_EQUAL(shmem_long_g(&ticket_sum, 0), drawn * (drawn - 1) / 2);
    for (int id = 0; id < THREADS; id++)
        CHECK_EQUAL(shmem_long_g(&workers[id].guarded, 0), npes * ROUNDS);
    shmem_free(workers);
    shmem_finalize();
    return 0;
}
