/* Mistakes with active messages, and what happens at their limits. */
#include <shmemx.h>
#include <sys/resource.h>

#include "cases.h"

static shmemx_am_t am;
static long handled;
static char large[SHMEMX_AM_MAX_SIZE + 1];

static void count(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
    handled++;
}

static shmemx_am_t create(shmem_team_t team, shmemx_am_handler_t handler)
{
    shmemx_am_t made;
    CHECK_EQUAL(shmemx_am_create(team, handler, NULL, &made), 0);
    return made;
}

/* Enough for the next send to take the fast path, if it can. */
static void warm_up(void)
{
    am = create(SHMEM_TEAM_WORLD, count);
    for (int i = 0; i < 1000; i++)
        shmemx_am_send(am, &word, sizeof word, 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
}

static void odd_one_sends(shmemx_am_t handle, const void *message, size_t bytes, int pe)
{
    if (odd)
        shmemx_am_send(handle, message, bytes, pe);
}

void oversized(void)
{
    warm_up();
    odd_one_sends(am, large, sizeof large, 0);
}

void null_message(void)
{
    warm_up();
    odd_one_sends(am, NULL, 8, 0);
}

void bad_pe(void)
{
    warm_up();
    odd_one_sends(am, &word, 8, (int)number);
}

void invalid_handle(void)
{
    CHECK(shmemx_am_create(SHMEM_TEAM_INVALID, count, NULL, &am) != 0);
    shmemx_am_destroy(am);
    odd_one_sends(am, &word, 8, 0);
}

void destroyed_handle(void)
{
    warm_up();
    shmemx_am_destroy(am);
    create(SHMEM_TEAM_WORLD, count); /* in the same entry */
    odd_one_sends(am, &word, 8, 0);
}

void destroyed_team(void)
{
    shmem_team_t team = split(last + 1);
    am = create(team, count);
    shmem_team_destroy(team);
    odd_one_sends(am, &word, 8, 0);
}

void message_outlives_team(void)
{
    shmem_team_t team = split(last + 1);
    odd_one_sends(create(team, count), &word, 8, 0);
    shmem_team_destroy(team);
    while (me == 0)
        shmemx_am_poll();
}

void null_handler(void)
{
    shmemx_am_create(SHMEM_TEAM_WORLD, odd ? NULL : count, NULL, &am);
}

void after_finalize(void)
{
    warm_up();
    shmem_free(block);
    shmem_finalize();
    odd_one_sends(am, &word, 8, 0);
    exit(0);
}

static void call_a_collective(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
    shmem_long_p(&word, 1, 0);
    if (number == 0)
        shmem_barrier_all();
    else if (number == 1)
        shmemx_am_drain(SHMEM_TEAM_SHARED);
    else if (number == 2)
        shmem_malloc(8);
    else if (number == 3)
        shmem_barrier(0, 1, 2, psync);
    else
        shmem_finalize();
}

void collective_in_handler(void)
{
    odd_one_sends(create(SHMEM_TEAM_WORLD, call_a_collective), NULL, 0, 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
}

void unhandled(void)
{
    warm_up();
    odd_one_sends(am, &word, 8, 0);
    odd_one_sends(am, &word, 8, 1);
}

void drain_meets_barrier(void)
{
    if (odd)
        shmemx_am_drain(SHMEM_TEAM_WORLD);
}

void different_handles(void)
{
    shmemx_am_t first = create(SHMEM_TEAM_WORLD, count);
    shmemx_am_t second = create(SHMEM_TEAM_WORLD, count);
    shmemx_am_destroy(odd ? first : second);
}

void target_is_in_a_barrier(void)
{
    am = create(SHMEM_TEAM_WORLD, count);
    while (odd)
        shmemx_am_send(am, large, 1000, 0);
}

void freed_message(void)
{
    am = create(SHMEM_TEAM_WORLD, count);
    long *freed = shmem_malloc(8);
    shmem_free(freed);
    odd_one_sends(am, freed, 8, 0);
}

/* The rest are no mistakes. */

void too_many_handles(void)
{
    shmem_team_t alone = split(1);
    while (me == 0 && shmemx_am_create(alone, count, NULL, &am) == 0)
        handled++;
    CHECK_EQUAL(handled, me == 0 ? 4096 : 0);
    CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, count, NULL, &am) != 0 && am == SHMEMX_AM_INVALID);
    shmem_team_destroy(alone);
    warm_up();
}

static void await_put(const void *message, size_t bytes, int source, void *arg)
{
    count(message, bytes, source, arg);
    shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
}

/* The put follows the messages in one stream, and their first handler waits for it. */
void slow_handler_blocks_no_put(void)
{
    am = create(SHMEM_TEAM_WORLD, await_put);
    for (int i = 0; i < 200; i++)
        odd_one_sends(am, large, 1000, 0);
    if (odd)
        shmem_long_p(&word, 1, 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK_EQUAL(handled, me == 0 ? 200 : 0);
}

static long peak_mib(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss / 1024;
}

static void answer_at_length(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)arg;
    shmemx_am_send(am, large, SHMEMX_AM_MAX_SIZE, source);
}

/* The answers come to 800 MiB, and are made faster than they can leave. */
void memory_is_bounded(void)
{
    enum {
        REQUESTS = 200000
    };
    am = create(SHMEM_TEAM_WORLD, count);
    shmemx_am_t ask = create(SHMEM_TEAM_WORLD, answer_at_length);
    long before = peak_mib();
    for (int i = 0; i < REQUESTS; i++)
        odd_one_sends(ask, large, 256, 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK_EQUAL(handled, odd ? REQUESTS : 0);
    CHECK(peak_mib() - before < 100);
}

/* The sender needs handlers to run before it can even start the reduction. */
void drain_follows_a_request(void)
{
    static long total;
    shmemx_req_h request;
    am = create(SHMEM_TEAM_WORLD, count);
    for (int i = 0; i < 10000; i++)
        odd_one_sends(am, large, 1000, 0);
    word = 1;
    CHECK_EQUAL(shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, &total, &word, 1, &request), 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK_EQUAL(shmemx_req_wait(&request), 0);
    CHECK_EQUAL(total, last + 1);
    CHECK_EQUAL(handled, me == 0 ? 10000 : 0);
}

static long numbered;

static void send_next(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)source, (void)arg;
    long next[100] = {++numbered};
    shmemx_am_send(am, next, sizeof next, 0);
}

static void expect_next(const void *message, size_t bytes, int source, void *arg)
{
    count(message, bytes, source, arg);
    CHECK_EQUAL(*(const long *)message, handled);
}

/* PE 0 handles nothing at first, so the handler runs inside a send that waits. */
void a_handlers_message_follows_one_that_waits(void)
{
    am = create(SHMEM_TEAM_WORLD, expect_next);
    shmemx_am_t prompt = create(SHMEM_TEAM_WORLD, send_next);
    while (odd && numbered < 10000)
        send_next(NULL, 0, 0, NULL);
    if (me == 0) {
        nap(100);
        shmemx_am_send(prompt, NULL, 0, last);
        nap(100);
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK(me != 0 || handled >= 10000);
}

static void answer_once(const void *message, size_t bytes, int source, void *handle)
{
    (void)message;
    if (bytes > 0)
        shmemx_am_send(*(shmemx_am_t *)handle, NULL, 0, source);
}

static void *keep_polling(void *is_over)
{
    while (!__atomic_load_n((bool *)is_over, __ATOMIC_RELAXED))
        shmemx_am_poll();
    return NULL;
}

/* Another thread may run the handler before this one has returned from creating it. */
void init_and_create_while_polling(void)
{
    int level;
    bool is_over = false;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    set_up();
    pthread_t thread = start_thread(keep_polling, &is_over);
    for (int round = 0; round < 50; round++) {
        CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, answer_once, &am, &am), 0);
        for (int pe = 0; pe <= last; pe++)
            shmemx_am_send(am, large, 1, pe);
        shmemx_am_destroy(am);
    }
    __atomic_store_n(&is_over, true, __ATOMIC_RELAXED);
    CHECK_EQUAL(pthread_join(thread, NULL), 0);
}

static void *flood(void *unused)
{
    for (int i = 0; i < 10000; i++)
        shmemx_am_send(am, large, 1000, 0);
    return unused;
}

/* PE 0 handles nothing until the thread that polls has told it to. */
void init_and_poll_while_another_thread_waits(void)
{
    int level;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    set_up();
    am = create(SHMEM_TEAM_WORLD, count);
    if (odd) {
        pthread_t thread = start_thread(flood, NULL);
        for (int i = 0; i < 30; i++, nap(10))
            shmemx_am_poll();
        shmem_long_p(&word, 1, 0);
        CHECK_EQUAL(pthread_join(thread, NULL), 0);
    } else if (me == 0) {
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
    }
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    CHECK_EQUAL(handled, me == 0 ? 10000 : 0);
}

static void call_the_library(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes, (void)arg;
    shmem_long_atomic_inc(&word, source);
}

/* A handler's calls are not those of a second thread. It also works after a second init. */
void init_serialized_twice(void)
{
    for (int round = 1; round <= 2; round++) {
        int level;
        CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_SERIALIZED, &level), 0);
        am = create(SHMEM_TEAM_WORLD, call_the_library);
        for (int i = 0; i < 10; i++)
            shmemx_am_send(am, large, 24, (shmem_my_pe() + 1) % shmem_n_pes());
        shmemx_am_drain(SHMEM_TEAM_WORLD);
        CHECK_EQUAL(word, 10 * round);
        if (round == 1)
            shmem_finalize();
    }
    set_up();
}
