/* shmemx_forall: random bodies give what the plain loop gives, and iterations that depend on each
 * other get their turns. */
#include "suite.h"

#include <errno.h>
#include <pthread.h>
#include <shmemx.h>

enum {
    ITERATIONS = 150,
    STEPS = 5,
    WORDS = 40,
    THREADS = 3,
    WAYS_TO_WAIT = 7,
    OWN_ERRORS = 1000,
    LONG_WORDS = 9000
};

/* On each PE, an iteration of each other PE has a cell of its own. */
struct cell {
    long words[WORDS];
    long counter;
    uint64_t signal;
};

struct run {
    uint64_t seed;
    struct cell *cells;
    shmem_ctx_t ctx;
    size_t started;
    uint64_t results[ITERATIONS];
};

static long *constants;
static long lock, guarded, handled, flag;
static shmemx_am_t counts;

static void add_constant(size_t i, void *sum)
{
    long value = shmem_long_g(&constants[i], (int)i % npes);
    *(uint64_t *)sum += (uint64_t)value;
}

static uint64_t step(const struct run *run, struct cell *cell, int pe, uint64_t x)
{
    shmem_ctx_t ctx = run->ctx;
    long words[LONG_WORDS];
    size_t count = 1 + x / 16 % WORDS;
    uint64_t sum = 0;
    fill(words, count * sizeof *words, x);
    switch (x % 9) {
    case 0:
        shmem_ctx_long_put(ctx, cell->words, words, count, pe);
        shmem_ctx_fence(ctx);
        shmem_ctx_long_p(ctx, &cell->words[0], (long)x, pe);
        shmem_ctx_quiet(ctx);
        return 0;
    case 1:
        shmem_ctx_long_put_signal_nbi(ctx, cell->words, words, count, &cell->signal, 1,
                                      SHMEM_SIGNAL_ADD, pe);
        shmem_ctx_quiet(ctx);
        return shmem_ctx_uint64_atomic_fetch(ctx, &cell->signal, pe);
    case 2:
        shmem_ctx_long_get(ctx, words, cell->words, count, pe);
        return (uint64_t)words[0] + (uint64_t)words[count - 1];
    case 3:
        shmem_ctx_long_iget(ctx, words, cell->words, 1, 2, (count + 1) / 2, pe);
        return (uint64_t)words[(count - 1) / 2];
    case 4:
        shmem_ctx_long_atomic_add(ctx, &cell->counter, (long)count, pe);
        shmem_ctx_fence(ctx);
        return (uint64_t)shmem_ctx_long_atomic_fetch_inc(ctx, &cell->counter, pe);
    case 5:
        return (uint64_t)shmem_ctx_long_atomic_compare_swap(ctx, &cell->counter, 0, 5, pe);
    case 6:
        shmem_ctx_long_get_nbi(ctx, words, constants, x / 16 % 8 ? count : LONG_WORDS, pe);
        shmem_ctx_quiet(ctx);
        return (uint64_t)words[count - 1];
    case 7:
        shmemx_forall(count % 4, add_constant, &sum);
        return sum;
    default:
        return (uint64_t)shmem_ctx_long_g(ctx, &cell->words[count - 1], pe);
    }
}

/* Each step follows from the answer to the last. */
static void random_body(size_t i, void *arg)
{
    struct run *run = arg;
    CHECK_EQUAL(i, run->started++);
    uint64_t x = scramble(run->seed + i);
    for (int left = STEPS; left > 0; left--) {
        int pe = (int)(x >> 40) % npes;
        x = scramble(x + step(run, &run->cells[(size_t)me * ITERATIONS + i], pe, x));
    }
    run->results[i] = x;
}

static void *run_in_tasks(void *run)
{
    shmemx_forall(ITERATIONS, random_body, run);
    return NULL;
}

/* The first of the threads uses the default context, and the others one each. */
static void compare_with_plain_loops(void)
{
    static struct run runs[1 + THREADS];
    size_t cells = (size_t)npes * ITERATIONS;
    for (int i = 0; i <= THREADS; i++) {
        runs[i] = (struct run){.seed = seed_of(1, me), .ctx = SHMEM_CTX_DEFAULT};
        CHECK((runs[i].cells = shmem_calloc(cells, sizeof(struct cell))));
        CHECK(i < 2 || shmem_ctx_create(SHMEM_CTX_SERIALIZED, &runs[i].ctx) == 0);
    }
    for (size_t i = 0; i < ITERATIONS; i++)
        random_body(i, &runs[0]);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run_in_tasks, &runs[1 + i]) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    shmem_barrier_all();
    for (int i = 1; i <= THREADS; i++) {
        CHECK(memcmp(runs[i].results, runs[0].results, sizeof runs->results) == 0);
        CHECK(memcmp(runs[i].cells, runs[0].cells, cells * sizeof(struct cell)) == 0);
        if (i >= 2)
            shmem_ctx_destroy(runs[i].ctx);
    }
    for (int i = 0; i <= THREADS; i++)
        shmem_free(runs[i].cells);
}

static void count_message(const void *message, size_t bytes, int source, void *unused)
{
    (void)message, (void)bytes, (void)source, (void)unused;
    uint64_t sum = 0;
    shmemx_forall(1, add_constant, &sum);
    handled += sum == (uint64_t)constants[0];
}

static void count_under_lock(size_t i, void *inside)
{
    if (i % 2)
        shmem_set_lock(&lock);
    while (i % 2 == 0 && shmem_test_lock(&lock)) {
    }
    CHECK_EQUAL(++*(int *)inside, 1);
    shmem_long_p(&guarded, shmem_long_g(&guarded, npes - 1) + 1, npes - 1);
    --*(int *)inside;
    shmem_clear_lock(&lock);
    shmemx_am_send(counts, NULL, 0, next);
    shmemx_am_poll();
}

static void probe(size_t i, void *seen)
{
    (void)i;
    *(long *)seen = shmem_long_atomic_fetch(&flag, me);
}

/* Iteration i can end only after i + 1 has, and waits in a way of its own. */
static void wait_for_next(size_t i, void *unused)
{
    (void)unused;
    long turn = WAYS_TO_WAIT - (long)i;
    errno = OWN_ERRORS + (int)i;
    if (i == 0)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, turn);
    while (i == 1 && !shmem_long_test(&flag, SHMEM_CMP_EQ, turn)) {
    }
    while (i == 2 && shmem_long_atomic_fetch(&flag, me) != turn) {
    }
    while (i == 3 && shmem_long_atomic_compare_swap(&flag, turn, turn, me) != turn) {
    }
    while (i == 4 && shmem_long_atomic_fetch_add(&flag, 0, me) != turn) {
    }
    for (long seen = -1; i == 5 && seen != turn;)
        shmemx_forall(1, probe, &seen);
    for (long seen = -1; i == 6 && seen != turn; shmem_clear_lock(&lock)) {
        shmem_set_lock(&lock);
        seen = shmem_long_g(&flag, me);
    }
    CHECK(errno == OWN_ERRORS + (int)i || errno < OWN_ERRORS); /* the library may have set it */
    shmem_long_atomic_inc(&flag, me);
}

static void nest(size_t i, void *unused)
{
    (void)i;
    shmemx_forall(WAYS_TO_WAIT + 1, wait_for_next, unused);
}

static void test_request(size_t i, void *request)
{
    (void)i;
    while (shmemx_req_test((shmemx_req_h *)request) > 0) {
    }
}

static void stop_at_ten(size_t i, void *ended)
{
    if (i == 10)
        shmemx_forall_stop();
    CHECK_EQUAL(shmem_long_g(&constants[i], next), constants[i]);
    ++*(size_t *)ended;
}

int main(void)
{
    int provided;
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    join_ring();
    CHECK((constants = shmem_malloc(LONG_WORDS * sizeof *constants)));
    fill(constants, LONG_WORDS * sizeof *constants, 7);
    shmem_barrier_all();
    compare_with_plain_loops();

    int inside = 0;
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, count_message, NULL, &counts) == 0);
    shmemx_forall(20, count_under_lock, &inside);
    shmemx_am_destroy(counts);
    CHECK_EQUAL(handled, 20);
    CHECK_EQUAL(shmem_long_g(&guarded, npes - 1), 20 * npes);

    shmemx_forall(1, nest, NULL);
    CHECK_EQUAL(flag, WAYS_TO_WAIT + 1);

    shmemx_req_h request;
    CHECK(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request) == 0);
    shmemx_forall(5, test_request, &request);
    CHECK(request == SHMEMX_REQ_INVALID);

    size_t ended = 0;
    shmemx_forall(SIZE_MAX, stop_at_ten, &ended);
    CHECK_EQUAL(ended, 11);
    shmemx_forall(0, NULL, NULL);
    shmem_free(constants);
    shmem_finalize();
    return 0;
}
