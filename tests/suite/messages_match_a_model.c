/* Active messages are handled once each, in order, whole and aligned: on teams, from handlers and
 * from threads. Every PE works out from the seeds alone what it must receive. */
#include <pthread.h>
#include <shmemx.h>

#include "suite.h"

#define MAX_PES 64
#define HANDLES 3
#define THREADS 3

/* The n-th message from one member to another on one handle has a length and bytes of its own. */
struct stream {
    shmemx_am_t am;
    int number;
    int own;
    long sent[MAX_PES];
    long handled[MAX_PES];
};

static int handlers_running;

static uint64_t seed_for(const struct stream *stream, int from, int to, long n)
{
    return seed_of((uint64_t)((n * HANDLES + stream->number) * MAX_PES + from), to);
}

/* One handle has a single length, so that heads are shared. */
static size_t length_for(const struct stream *stream, uint64_t seed)
{
    if (stream->number == 0)
        return 8;
    return seed % 64 == 0 ? SHMEMX_AM_MAX_SIZE : seed % 64 == 1 ? seed / 64 % 4097 : seed / 64 % 26;
}

static void check_next(const void *message, size_t bytes, int source, void *arg)
{
    struct stream *stream = arg;
    CHECK_EQUAL(handlers_running++, 0);
    uint64_t seed = seed_for(stream, source, stream->own, stream->handled[source]++);
    CHECK_EQUAL((uintptr_t)message % 8, 0);
    CHECK_EQUAL(bytes, length_for(stream, seed));
    CHECK(holds(message, bytes, seed));
    handlers_running--;
}

static void send_next(struct stream *stream, int to)
{
    char message[1 + SHMEMX_AM_MAX_SIZE];
    uint64_t seed = seed_for(stream, stream->own, to, stream->sent[to]++);
    size_t bytes = length_for(stream, seed);
    fill(message + 1, bytes, seed);
    shmemx_am_send(stream->am, bytes ? message + 1 : NULL, bytes, to);
}

struct choice {
    int stream;
    int to;
};

/* Runs on one handle, with a target that is much busier than the rest. */
static struct choice choose(int round, int from, long i, int size)
{
    uint64_t bits = seed_of((uint64_t)(i * 8 + round), from);
    return (struct choice){(int)(seed_of((uint64_t)i / 50, from) % HANDLES),
                           bits % 2 ? round % size : (int)(bits / 2 % (uint64_t)size)};
}

static void exchange_at_random(shmem_team_t team, long count)
{
    int size = shmem_team_n_pes(team);
    struct stream streams[HANDLES];
    long expected[HANDLES][MAX_PES] = {{0}};
    for (int i = 0; i < HANDLES; i++) {
        streams[i] = (struct stream){.number = i, .own = shmem_team_my_pe(team)};
        CHECK_EQUAL(shmemx_am_create(team, check_next, &streams[i], &streams[i].am), 0);
    }
    int own = streams[0].own;
    for (int round = 0; round < 3; round++) {
        long length = round == 1 ? count : 7;
        for (long i = 0; i < length; i++) {
            struct choice choice = choose(round, own, i, size);
            send_next(&streams[choice.stream], choice.to);
            if (own % 2 && i % 1000 == 0)
                shmemx_am_poll();
        }
        /* No barrier follows, so this also shows that a drain lets in nothing of the next round. */
        shmemx_am_drain(team);
        for (int from = 0; from < size; from++) {
            for (long i = 0; i < length; i++) {
                struct choice choice = choose(round, from, i, size);
                expected[choice.stream][from] += choice.to == own;
            }
            for (int i = 0; i < HANDLES; i++)
                CHECK_EQUAL(streams[i].handled[from], expected[i][from]);
        }
    }
    for (int i = 0; i < HANDLES; i++)
        shmemx_am_destroy(streams[i].am);
}

static void on_teams(void)
{
    exchange_at_random(SHMEM_TEAM_WORLD, 60000);
    exchange_at_random(SHMEM_TEAM_SHARED, 2000);
    /* In the last, PEs sort parcels for a team that they are not in. */
    shmem_team_t teams[] = {reversed_world(), split(SHMEM_TEAM_WORLD, 0, 2, (npes + 1) / 2),
                            split(SHMEM_TEAM_WORLD, npes > 1, 1, npes - (npes > 1))};
    for (size_t i = 0; i < COUNT(teams); i++) {
        if (teams[i] != SHMEM_TEAM_INVALID)
            exchange_at_random(teams[i], 2000);
        shmem_team_destroy(teams[i]);
    }
}

struct branch {
    uint64_t seed;
    int depth;
    char ballast[500]; /* so that handlers run out of room */
};

static shmemx_am_t branching;
static struct stream beside;
static long leaves; /* on PE 0 */

static void branch_out(const void *message, size_t bytes, int source, void *arg)
{
    (void)bytes, (void)arg;
    struct branch branch = *(const struct branch *)message;
    CHECK_EQUAL(shmemx_am_poll(), 0);
    send_next(&beside, source);
    if (branch.depth-- == 0) {
        shmem_long_atomic_inc(&leaves, 0);
        return;
    }
    for (int i = 0; i < 4; i++) {
        branch.seed = scramble(branch.seed);
        shmemx_am_send(branching, &branch, sizeof branch, (int)(branch.seed % (uint64_t)npes));
    }
}

static void from_handlers(void)
{
    static long sent[MAX_PES], owed[MAX_PES];
    beside = (struct stream){.number = 1, .own = me};
    CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, check_next, &beside, &beside.am), 0);
    CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, branch_out, NULL, &branching), 0);
    struct branch root = {.seed = seed_of(9, me), .depth = 7};
    shmemx_am_send(branching, &root, sizeof root, next);
    shmemx_am_destroy(branching); /* which drains */
    CHECK_EQUAL(leaves, me == 0 ? npes * (1L << 2 * 7) : 0);
    memcpy(sent, beside.sent, sizeof sent);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_alltoall(SHMEM_TEAM_WORLD, owed, sent, 1), 0);
    for (int pe = 0; pe < npes; pe++)
        CHECK_EQUAL(beside.handled[pe], owed[pe]);
    shmemx_am_destroy(beside.am);
}

static void count_call(const void *message, size_t bytes, int source, void *arg)
{
    (void)message, (void)bytes;
    CHECK_EQUAL(source, prev);
    ++*(int *)arg;
}

/* The sender leaves the library, and spins on its own memory. */
static void lone_messages_need_no_further_call(void)
{
    static int answered;
    int calls = 0;
    shmemx_am_t am;
    CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, count_call, &calls, &am), 0);
    for (int burst = 1; burst <= 3 && npes > 1; burst++) {
        for (int i = 0; me == npes - 1 && i < burst; i++)
            shmemx_am_send(am, NULL, 0, next);
        while (me == npes - 1 && __atomic_load_n(&answered, __ATOMIC_ACQUIRE) != burst)
            sleep_microseconds(100);
        if (me != 0)
            continue;
        int before = calls;
        int polled = 0;
        while (polled < burst)
            polled += shmemx_am_poll();
        CHECK_EQUAL(calls - before, burst);
        shmem_int_atomic_set(&answered, burst, prev);
    }
    shmemx_am_destroy(am);
}

static void *send_from_thread(void *stream)
{
    for (int i = 0; i < 5000 * npes; i++) {
        send_next(stream, i % npes);
        if (i % 512 == 0)
            shmemx_am_poll();
    }
    return NULL;
}

static void from_threads(void)
{
    struct stream streams[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        streams[i] = (struct stream){.number = i, .own = me};
        CHECK_EQUAL(shmemx_am_create(SHMEM_TEAM_WORLD, check_next, &streams[i], &streams[i].am), 0);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_create(&threads[i], NULL, send_from_thread, &streams[i]), 0);
    for (int i = 0; i < THREADS; i++)
        CHECK_EQUAL(pthread_join(threads[i], NULL), 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    for (int i = 0; i < THREADS; i++)
        for (int pe = 0; pe < npes; pe++)
            CHECK_EQUAL(streams[i].handled[pe], 5000);
}

int main(void)
{
    int level;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    join_ring();
    CHECK(npes <= MAX_PES);
    CHECK_EQUAL(shmemx_am_poll(), 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    on_teams();
    from_handlers();
    lone_messages_need_no_further_call();
    from_threads(); /* which leaves its handles to shmem_finalize */
    shmem_finalize();
    return 0;
}
