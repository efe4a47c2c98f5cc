/* Puts and gets of any length and alignment move exactly their bytes, in the heap and in statics.
 */
#include "suite.h"

#define LONGEST (3 * MIB + 5)
#define MARGIN ((size_t)32)
#define ROOM (LONGEST + 3 * MARGIN)

static unsigned char static_area[ROOM];
static unsigned char private_area[ROOM];

long initialised_global[3] = {11, 22, 33};
const long constant_global[5000] = {7, 8, [4999] = 9};
static const char *const relocated_constant[] = {"first", "second"};

static void check_piece(const unsigned char *piece, size_t bytes, uint64_t seed)
{
    CHECK(holds(piece, bytes, seed));
    CHECK(all_bytes_are(piece - MARGIN, MARGIN, BLANK));
    CHECK(all_bytes_are(piece + bytes, MARGIN, BLANK));
}

/* Puts to a PE and gets the same bytes back. Each step uses other alignments. */
static void round_trip(unsigned char *area, size_t bytes, int distance, bool blocking)
{
    static size_t step;
    step++;
    int to = (me + distance) % npes, from = (me + npes - distance % npes) % npes;
    unsigned char *remote = area + MARGIN + step % 17;
    unsigned char *local = private_area + MARGIN + step % 11;

    memset(area, BLANK, bytes + 3 * MARGIN);
    shmem_barrier_all();
    fill(local, bytes, seed_of(step, me));
    if (blocking) {
        shmem_putmem(remote, local, bytes, to);
    } else {
        shmem_putmem_nbi(remote, local, bytes, to);
        shmem_quiet();
    }
    memset(private_area, BLANK, bytes + 3 * MARGIN); /* the source is ours again */
    shmem_barrier_all();
    check_piece(remote, bytes, seed_of(step, from));

    if (blocking) {
        shmem_getmem(local, remote, bytes, to);
    } else {
        shmem_getmem_nbi(local, remote, bytes, to);
        shmem_quiet();
    }
    check_piece(local, bytes, seed_of(step, me));
    shmem_barrier_all();
}

static void all_lengths(unsigned char *area, bool longest_blocks)
{
    static const size_t lengths[] = {0,  1,   2,   3,    4,    7,     8,     9,     16,    31,
                                     65, 255, 256, 1000, 4097, 16383, 16384, 16385, 65537, 262147};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        round_trip(area, lengths[i], 1, true);
        round_trip(area, lengths[i], (int)i, false); /* any PE, the caller included */
    }
    round_trip(area, LONGEST, 1, longest_blocks);
}

static void many_in_flight(long *area)
{
    enum {
        WORDS = 600
    };
    long sent[WORDS], fetched[WORDS];
    for (int i = 0; i < WORDS; i++) {
        sent[i] = (long)me * WORDS + i;
        shmem_long_put_nbi(&area[i], &sent[i], 1, next);
    }
    shmem_barrier_all();
    for (int i = 0; i < WORDS; i++)
        shmem_long_get_nbi(&fetched[i], &area[i], 1, (i + 1) % npes);
    shmem_quiet();
    for (int i = 0; i < WORDS; i++)
        CHECK_EQUAL(fetched[i], (long)(i % npes) * WORDS + i);
    shmem_barrier_all();
}

static void every_kind_of_static(void)
{
    static int function_scope = 5;
    CHECK_EQUAL(shmem_int_g(&function_scope, next), 5);
    CHECK_EQUAL(shmem_long_g(&initialised_global[2], next), 33);
    shmem_barrier_all();
    shmem_int_p(&function_scope, me, next);
    shmem_long_p(&initialised_global[1], me, next);
    shmem_barrier_all();
    CHECK_EQUAL(function_scope, prev);
    CHECK(initialised_global[0] == 11 && initialised_global[1] == prev);

    long copy[COUNT(constant_global)];
    memset(copy, BLANK, sizeof copy);
    shmem_long_get(copy, constant_global, COUNT(copy), next);
    CHECK(memcmp(copy, constant_global, sizeof copy) == 0);
    CHECK_EQUAL(shmem_long_g(&constant_global[4999], next), 9);

    /* Read-only after relocation, and different on each PE of a position-independent program. */
    static const char *as_its_owner_sees_it;
    const char *fetched = NULL;
    shmem_putmem(&as_its_owner_sees_it, &relocated_constant[1], sizeof fetched, prev);
    shmem_barrier_all();
    shmem_getmem(&fetched, &relocated_constant[1], sizeof fetched, next);
    CHECK(fetched == as_its_owner_sees_it);
}

int main(void)
{
    shmem_init();
    join_ring();
    shmem_putmem(NULL, NULL, 0, next);
    shmem_getmem(NULL, NULL, 0, next);
    shmem_long_put_nbi(NULL, NULL, 0, next);
    shmem_long_get_nbi(NULL, NULL, 0, next);

    void *heap_area = allocate(ROOM, 1);
    many_in_flight(heap_area);
    all_lengths(heap_area, true);
    all_lengths(static_area, false);
    every_kind_of_static();
    shmem_free(heap_area);
    shmem_finalize();
    return 0;
}
