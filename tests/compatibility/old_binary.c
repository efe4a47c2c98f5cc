/* A program as release 0.1.0 compiled it. With the argument "inlined", what it does to the PEs of
 * its own node must not reach the library; with "called", all of it must. */
#include "0.1.0/shmem.h"

#include <stdbool.h>
#include <string.h>

#include "check.h"

#define ADDS 2000

struct cells {
    char narrow;
    short middling;
    int usual;
    long wide, flag, sum, owner;
};

static int me, npes;
static bool inlined;

static void store_and_load(struct cells *cells)
{
    int next = (me + 1) % npes;
    int previous = (me + npes - 1) % npes;
    bool is_neighbour = shmem_team_translate_pe(SHMEM_TEAM_WORLD, next, SHMEM_TEAM_SHARED) >= 0;
    library_calls = 0;
    shmem_char_p(&cells->narrow, (char)(1 + me), next);
    shmem_short_p(&cells->middling, (short)(300 + me), next);
    shmem_int_p(&cells->usual, 70000 + me, next);
    shmem_long_p(&cells->wide, (1L << 40) + me, next);
    CHECK_EQUAL(library_calls, inlined && is_neighbour ? 0 : 4);
    shmem_fence();
    shmem_long_p(&cells->flag, 1, next);

    shmem_long_wait_until(&cells->flag, SHMEM_CMP_EQ, 1);
    CHECK_EQUAL(cells->narrow, 1 + previous);
    CHECK_EQUAL(cells->middling, 300 + previous);
    CHECK_EQUAL(cells->usual, 70000 + previous);
    CHECK_EQUAL(cells->wide, (1L << 40) + previous);
    shmem_barrier_all();

    /* An inlined quiet must also complete what the library has begun. */
    shmem_ctx_long_p(SHMEM_CTX_DEFAULT, &cells->wide, -me, next);
    library_calls = 0;
    shmem_quiet();
    CHECK_EQUAL(library_calls, !inlined || shmem_team_n_pes(SHMEM_TEAM_SHARED) < npes);
    CHECK_EQUAL(shmem_long_g(&cells->wide, next), -me);
}

/* Inlined atomics and those that arrive from another host meet on one word. */
static void update(struct cells *cells)
{
    static long psync[SHMEM_SYNC_SIZE], won, winners;
    for (int i = 0; i < ADDS; i++)
        (void)shmem_long_atomic_fetch_add(&cells->sum, 1, 0);
    won = shmem_long_atomic_compare_swap(&cells->owner, 0, me + 1, 0) == 0;
    shmem_barrier(0, 0, npes, psync);
    CHECK_EQUAL(shmem_long_g(&cells->sum, 0), ADDS * npes);
    CHECK_EQUAL(shmem_long_g(&cells->owner, 0) == me + 1, won);
    CHECK_EQUAL(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &winners, &won, 1), 0);
    CHECK_EQUAL(winners, 1);
}

static void exercise(struct cells *cells)
{
    store_and_load(cells);
    update(cells);
}

int main(int argc, char **argv)
{
    static struct cells global;
    const size_t count = ((size_t)80 << 20) / sizeof global;
    CHECK(argc == 2);
    inlined = strcmp(argv[1], "inlined") == 0;
    shmem_init();
    me = shmem_my_pe();
    npes = shmem_n_pes();
    CHECK(me == (shmem_my_pe)() && npes == (shmem_n_pes)());

    exercise(&global);
    struct cells *first = shmem_calloc(1, sizeof *first);
    CHECK(first != NULL);
    exercise(first);
    struct cells *many = shmem_calloc(count, sizeof *many); /* the table must follow the heap */
    CHECK(many != NULL);
    exercise(&many[count - 1]);

    shmem_free(many);
    shmem_free(first);
    shmem_finalize();
    CHECK_EQUAL(isoheap_fast_v1.n_pes, 0);
    return 0;
}
