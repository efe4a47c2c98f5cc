/* Short puts and gets of every length and alignment, with constant sizes and variable ones, in
 * streams that are long enough to fill batches. */
#include <shmem.h>
#include <string.h>

#include "check.h"

#define LONGEST 264
#define SLOT 280
#define SLOTS ((size_t)LONGEST * 8)

static unsigned char in_globals[SLOTS][SLOT];
static unsigned char fetched[SLOTS][SLOT];
static uint64_t arrived;

static unsigned char byte_of(int pe, size_t slot, size_t at)
{
    return (unsigned char)(((size_t)pe * 31 + slot * 7 + at) % 255 + 1);
}

static size_t length_of(size_t slot)
{
    return slot / 8 + 1;
}

static void check_slots(unsigned char (*slots)[SLOT], int writer)
{
    for (size_t slot = 0; slot < SLOTS; slot++)
        for (size_t at = 0; at < SLOT; at++)
            CHECK_EQUAL(slots[slot][at],
                        at - slot % 8 < length_of(slot) ? byte_of(writer, slot, at - slot % 8) : 0);
}

#define CONSTANT(bytes)                                                                            \
    case bytes:                                                                                    \
        shmem_putmem(dest, record, bytes, pe);                                                     \
        break

static void put(void *dest, const void *record, size_t length, int pe, int signals)
{
    if (signals) {
        shmem_putmem_signal(dest, record, length, &arrived, 1, SHMEM_SIGNAL_ADD, pe);
        return;
    }
    switch (length) {
        CONSTANT(12);
        CONSTANT(16);
        CONSTANT(24);
        CONSTANT(32);
        CONSTANT(40);
        CONSTANT(48);
        CONSTANT(56);
        CONSTANT(64);
        CONSTANT(256);
    default:
        shmem_putmem(dest, record, length, pe);
    }
}

static void exchange(unsigned char (*slots)[SLOT], int signals)
{
    int me = shmem_my_pe();
    int next = (me + 1) % shmem_n_pes();
    memset(slots, 0, sizeof in_globals);
    memset(fetched, 0, sizeof fetched);
    arrived = 0;
    shmem_barrier_all();
    for (size_t slot = 0; slot < SLOTS; slot++) {
        unsigned char record[LONGEST];
        for (size_t at = 0; at < LONGEST; at++)
            record[at] = byte_of(me, slot, at);
        put(&slots[slot][slot % 8], record, length_of(slot), next, signals);
    }
    if (signals)
        shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, SLOTS);
    else
        shmem_barrier_all();
    check_slots(slots, (me + shmem_n_pes() - 1) % shmem_n_pes());
    shmem_barrier_all();
    for (size_t slot = 0; slot < SLOTS; slot++)
        shmem_getmem_nbi(&fetched[slot][slot % 8], &slots[slot][slot % 8], length_of(slot), next);
    shmem_barrier_all();
    check_slots(fetched, me);
}

int main(void)
{
    static long own[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    shmem_init();
    unsigned char(*in_heap)[SLOT] = shmem_malloc(sizeof in_globals);
    CHECK(in_heap);
    for (int signals = 0; signals <= 1; signals++) {
        exchange(in_heap, signals);
        exchange(in_globals, signals);
    }
    if (!getenv("ISOHEAP_CHECK")) { /* which refuses an overlap */
        shmem_long_put(own + 1, own, 8, shmem_my_pe());
        for (int i = 1; i < 9; i++)
            CHECK_EQUAL(own[i], i);
    }
    shmem_free(in_heap);
    shmem_finalize();
    return 0;
}
