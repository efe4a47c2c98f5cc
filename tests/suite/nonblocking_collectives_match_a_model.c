/* Non-blocking collectives give the blocking ones' results, however many are outstanding, on
 * however many teams, and in whichever order they are finished. */
#include "suite.h"

#include <shmemx.h>

#define CALLS 12
#define ROOM (300 * KIB)

enum kind {
    BROADCAST,
    ALLTOALL,
    SUM,
    SYNC,
    KINDS
};

struct call {
    shmem_team_t team;
    enum kind kind;
    size_t count; /* of longs */
    int root;
    uint64_t seed;
    long *source;
    long *dest;
    shmemx_req_h request;
};

static long value(const struct call *call, int rank, size_t index)
{
    return (long)(pattern_word(seed_of(call->seed, rank), index) >> 16);
}

static size_t length_of(const struct call *call)
{
    size_t size = (size_t)shmem_team_n_pes(call->team);
    return call->kind == SYNC ? 0 : call->count * (call->kind == ALLTOALL ? size : 1);
}

static void start(struct call *call)
{
    for (size_t i = 0; i < length_of(call); i++)
        call->source[i] = value(call, shmem_team_my_pe(call->team), i);
    shmemx_req_h *request = &call->request;
    if (call->kind == BROADCAST)
        CHECK(!shmemx_broadcast_nb(call->team, call->dest, call->source, call->count, call->root,
                                   request));
    else if (call->kind == ALLTOALL)
        CHECK(
            !shmemx_alltoallmem_nb(call->team, call->dest, call->source, 8 * call->count, request));
    else if (call->kind == SUM)
        CHECK(!shmemx_sum_reduce_nb(call->team, call->dest, call->source, call->count, request));
    else
        CHECK(!shmemx_sync_nb(call->team, request));
    CHECK(*request != SHMEMX_REQ_INVALID);
}

static long expected(const struct call *call, size_t i)
{
    if (call->kind == BROADCAST)
        return value(call, call->root, i);
    if (call->kind == ALLTOALL)
        return value(call, (int)(i / call->count),
                     (size_t)shmem_team_my_pe(call->team) * call->count + i % call->count);
    long sum = 0;
    for (int rank = 0; rank < shmem_team_n_pes(call->team); rank++)
        sum += value(call, rank, i);
    return sum;
}

static void finish(struct call *call, bool polls)
{
    int result;
    while ((result = (polls ? shmemx_req_test : shmemx_req_wait)(&call->request)) == 1)
        CHECK(polls);
    CHECK_EQUAL(result, 0);
    CHECK(call->request == SHMEMX_REQ_INVALID && shmemx_req_test(&call->request) < 0 &&
          shmemx_req_wait(&call->request) < 0);
    memset(call->source, 0, 8 * length_of(call)); /* no peer may still need it */
    for (size_t i = 0; i < length_of(call); i++)
        CHECK_EQUAL(call->dest[i], expected(call, i));
    CHECK(all_bytes_are(call->dest + length_of(call), 8, BLANK));
}

static void play_round(uint64_t round, const shmem_team_t *teams, char *memory)
{
    static const size_t counts[] = {0, 1, 7, 8, 124, 125, 600, 2049, 36000};
    struct call calls[CALLS];
    for (size_t i = 0; i < CALLS; i++) {
        uint64_t seed = seed_of(round, (int)i);
        struct call *call = &calls[i];
        *call = (struct call){teams[seed % 3],
                              (enum kind)(seed / 3 % KINDS),
                              counts[seed / 12 % COUNT(counts)],
                              .seed = seed,
                              .source = (long *)(memory + 2 * i * ROOM),
                              .dest = (long *)(memory + (2 * i + 1) * ROOM)};
        if (call->team == SHMEM_TEAM_INVALID)
            continue;
        call->root = (int)(seed / 200 % (uint64_t)shmem_team_n_pes(call->team));
        if (call->kind == ALLTOALL && length_of(call) > 36000)
            call->count = 36000 / (size_t)shmem_team_n_pes(call->team);
        memset(call->dest, BLANK, 8 * length_of(call) + 8);
    }
    shmem_barrier_all();
    for (size_t i = 0; i < CALLS; i++) {
        if (calls[i].team != SHMEM_TEAM_INVALID)
            start(&calls[i]);
        if (i == CALLS / 2 && round % 3 == 0) /* a blocking one takes its turn among them */
            shmem_sync_all();
    }
    for (size_t i = 0; i < CALLS; i++) {
        struct call *call = &calls[(5 * i + (size_t)me) % CALLS];
        if (call->team != SHMEM_TEAM_INVALID)
            finish(call, (i + round) % 2);
    }
}

/* PE 0 goes on only once the others have finished, and meanwhile makes no call. */
static void advances_without_calls(long *source, long *dest)
{
    static volatile long finished;
    shmemx_req_h request;
    for (size_t i = 0; i < 30000; i++)
        source[i] = me;
    shmem_barrier_all();
    CHECK(!shmemx_long_max_reduce_nb(SHMEM_TEAM_WORLD, dest, source, 30000, &request));
    while (me == 0 && finished < npes - 1)
        sleep_microseconds(200);
    CHECK(!shmemx_req_wait(&request) && dest[0] == npes - 1 && dest[29999] == npes - 1);
    if (me != 0)
        shmem_long_atomic_inc((long *)&finished, 0);
}

int main(void)
{
    shmem_init();
    join_ring();
    char *memory = allocate(2 * (size_t)CALLS, ROOM);
    shmem_team_t teams[] = {SHMEM_TEAM_WORLD, reversed_world(),
                            split(SHMEM_TEAM_WORLD, 0, 2, (npes + 1) / 2)};
    for (uint64_t round = 0; round < 12; round++)
        play_round(round, teams, memory);
    advances_without_calls((long *)memory, (long *)(memory + ROOM));
    shmem_team_destroy(teams[1]);
    shmem_team_destroy(teams[2]);
    shmem_free(memory);
    shmem_finalize();
    return 0;
}
