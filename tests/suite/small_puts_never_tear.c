/* An aligned put or get of up to 8 bytes is seen whole or not at all, whichever routine carries it.
 * Every value written repeats one byte, so a torn one stands out. */
#include "suite.h"

#include <sched.h>

union word {
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
};

static union word static_word, values[256];
static uint64_t unused_signal;
static int rounds_written;

static void put_somehow(union word *word, const union word *value, size_t bytes, int way)
{
    switch (way % 6) {
    case 0:
        shmem_putmem(word, value, bytes, next);
        break;
    case 1:
        shmem_putmem_nbi(word, value, bytes, next);
        break;
    case 2:
        shmem_put8(word, value, bytes, next);
        break;
    case 3:
        shmem_putmem_signal(word, value, bytes, &unused_signal, 1, SHMEM_SIGNAL_ADD, next);
        break;
    case 4:
        (bytes == 2   ? shmem_iput16
         : bytes == 4 ? shmem_iput32
                      : shmem_iput64)(word, value, 2, 3, 1, next);
        break;
    default:
        if (bytes == 2)
            shmem_uint16_p(&word->u16, value->u16, next);
        else if (bytes == 4)
            shmem_uint32_p(&word->u32, value->u32, next);
        else
            shmem_uint64_p(&word->u64, value->u64, next);
    }
}

static void check_whole(const union word *seen, size_t bytes)
{
    CHECK(all_bytes_are(seen, bytes, *(const unsigned char *)seen));
}

static void watch(const union word *word, size_t bytes)
{
    union word seen = {.u64 = __atomic_load_n(&word->u64, __ATOMIC_RELAXED)};
    check_whole(&seen, bytes);
}

static void race(union word *word, size_t bytes)
{
    static int round;
    round++;
    word->u64 = 0;
    shmem_barrier_all();

    int puts = shmem_ptr(word, next) ? 50000 : 300;
    int puts_per_get = shmem_ptr(word, prev) ? 1 : puts / 20;
    for (int i = 0; i < puts; i++) {
        put_somehow(word, &values[i % 256], bytes, i);
        watch(word, bytes);
        if (i % puts_per_get == 0) {
            union word seen;
            shmem_getmem(&seen, word, bytes, prev);
            check_whole(&seen, bytes);
        }
    }
    shmem_fence();
    put_somehow(word, &values[BLANK], bytes, round);
    shmem_fence();
    shmem_int_atomic_set(&rounds_written, round, next);
    while (!shmem_int_test(&rounds_written, SHMEM_CMP_EQ, round)) {
        for (int i = 0; i < 1000; i++)
            watch(word, bytes);
        sched_yield();
    }
    CHECK(all_bytes_are(word, bytes, BLANK));
    CHECK(all_bytes_are((char *)word + bytes, sizeof *word - bytes, 0));
    shmem_barrier_all();
}

int main(void)
{
    shmem_init();
    join_ring();
    for (int i = 0; i < 256; i++)
        memset(&values[i], i, sizeof values[i]);
    union word *heap_word = allocate(1, sizeof *heap_word);
    for (size_t bytes = 2; bytes <= 8; bytes *= 2) {
        race(heap_word, bytes);
        race(&static_word, bytes);
    }
    shmem_free(heap_word);
    shmem_finalize();
    return 0;
}
