/* Transfers and collectives of more than 2^31 bytes, on 2 PEs. To save time and memory they work in
 * place, and only a sample of the bytes is written and checked. */
#include "../suite/suite.h"

#define LENGTH (((size_t)1 << 31) + 4 * KIB + 2)
#define HALF (LENGTH / 2)
#define SPACING (64 * KIB + 1)

/* Steps through the sample: one byte in every SPACING, and all of the last 8 KiB. */
static size_t after(size_t index, size_t length)
{
    size_t tail = length - 8 * KIB;
    return index >= tail ? index + 1 : index + SPACING < tail ? index + SPACING : tail;
}

static uint8_t value(uint64_t step, int pe, size_t index)
{
    return (uint8_t)(seed_of(index * 8 + step, pe) % 100);
}

static void mark(uint8_t *bytes, size_t length, uint64_t step)
{
    for (size_t i = 0; i < length; i = after(i, length))
        bytes[i] = value(step, me, i);
    shmem_barrier_all();
}

static void check_marks(const uint8_t *bytes, size_t length, uint64_t step, int pe)
{
    for (size_t i = 0; i < length; i = after(i, length))
        CHECK_EQUAL(bytes[i], value(step, pe, i));
}

int main(void)
{
    shmem_init();
    join_ring();
    CHECK_EQUAL(npes, 2);
    uint8_t *bytes = allocate(LENGTH + 1, 1), *half = allocate(HALF, 1);

    mark(bytes, LENGTH, 0);
    if (me == 0)
        shmem_putmem(bytes, bytes, LENGTH, 1);
    shmem_barrier_all();
    check_marks(bytes, LENGTH, 0, 0);

    mark(bytes, LENGTH, 1);
    if (me == 0)
        shmem_getmem(bytes, bytes, LENGTH, 1);
    shmem_barrier_all();
    check_marks(bytes, LENGTH, 1, 1);

    mark(bytes, LENGTH, 2);
    CHECK_EQUAL(shmem_broadcastmem(SHMEM_TEAM_WORLD, bytes, bytes, LENGTH, 1), 0);
    check_marks(bytes, LENGTH, 2, 1);

    mark(bytes, LENGTH, 3);
    CHECK_EQUAL(shmem_uint8_sum_reduce(SHMEM_TEAM_WORLD, bytes, bytes, LENGTH), 0);
    for (size_t i = 0; i < LENGTH; i = after(i, LENGTH))
        CHECK_EQUAL(bytes[i], value(3, 0, i) + value(3, 1, i));

    mark(half, HALF, 4);
    CHECK_EQUAL(shmem_collectmem(SHMEM_TEAM_WORLD, bytes, half, HALF), 0);
    check_marks(bytes, HALF, 4, 0);
    check_marks(bytes + HALF, HALF, 4, 1);

    CHECK_EQUAL(bytes[LENGTH], 0);
    shmem_free(half);
    shmem_free(bytes);
    shmem_finalize();
    return 0;
}
