/* Strided and block-strided transfers move their elements and leave the gaps between them alone. */
#include "suite.h"

#define ROOM (512 * KIB)

struct shape {
    ptrdiff_t remote_stride, local_stride;
    size_t block, blocks;
};

typedef void strided_fn(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, int);
typedef void blocked_fn(void *, const void *, ptrdiff_t, ptrdiff_t, size_t, size_t, int);

static const struct width {
    size_t bytes;
    strided_fn *iput, *iget;
    blocked_fn *ibput, *ibget;
} widths[] = {
    {1, shmem_iput8, shmem_iget8, shmem_ibput8, shmem_ibget8},
    {2, shmem_iput16, shmem_iget16, shmem_ibput16, shmem_ibget16},
    {4, shmem_iput32, shmem_iget32, shmem_ibput32, shmem_ibget32},
    {8, shmem_iput64, shmem_iget64, shmem_ibput64, shmem_ibget64},
    {16, shmem_iput128, shmem_iget128, shmem_ibput128, shmem_ibget128},
};

static _Alignas(16) unsigned char static_area[ROOM], local[ROOM];
static unsigned char original[ROOM], expected[ROOM];

/* Bytes from the first element to the end of the last. */
static size_t extent(const struct shape *shape, ptrdiff_t stride, size_t width)
{
    return shape->blocks ? ((shape->blocks - 1) * (size_t)stride + shape->block) * width : 0;
}

/* Leaves in `expected` what a blank destination should hold once `original` has been sent. */
static void model(const struct shape *shape, ptrdiff_t dest_stride, size_t width)
{
    memset(expected, BLANK, extent(shape, dest_stride, width) + width);
    for (size_t i = 0; i < shape->blocks; i++)
        memcpy(expected + i * (size_t)dest_stride * width,
               original + i * (size_t)shape->local_stride * width, shape->block * width);
}

static void round_trip(unsigned char *area, const struct width *width, const struct shape *shape)
{
    static uint64_t step;
    step++;
    ptrdiff_t there = shape->remote_stride, here = shape->local_stride;
    size_t remote_bytes = extent(shape, there, width->bytes);
    size_t local_bytes = extent(shape, here, width->bytes);
    /* The last element ends the object, so a range check that counts a last gap will object. */
    unsigned char *remote = area + ROOM - remote_bytes;

    memset(remote, BLANK, remote_bytes);
    shmem_barrier_all();
    fill(local, local_bytes, seed_of(step, me));
    if (shape->block == 1)
        width->iput(remote, local, there, here, shape->blocks, next);
    else
        width->ibput(remote, local, there, here, shape->block, shape->blocks, next);
    memset(local, BLANK, local_bytes + width->bytes);
    shmem_barrier_all();
    fill(original, local_bytes, seed_of(step, prev));
    model(shape, there, width->bytes);
    CHECK(memcmp(remote, expected, remote_bytes) == 0);

    if (shape->block == 1)
        width->iget(local, remote, here, there, shape->blocks, next);
    else
        width->ibget(local, remote, here, there, shape->block, shape->blocks, next);
    fill(original, local_bytes, seed_of(step, me));
    model(shape, here, width->bytes);
    CHECK(memcmp(local, expected, local_bytes + width->bytes) == 0);
    shmem_barrier_all();
}

int main(void)
{
    static const struct shape shapes[] = {
        {2, 3, 1, 0}, {9, 9, 1, 1},  {1, 1, 1, 50}, {1, 4, 1, 7},
        {3, 1, 1, 7}, {5, 2, 1, 33}, {4, 4, 4, 0},  {4, 4, 0, 3},
        {3, 3, 3, 5}, {7, 3, 3, 5},  {2, 9, 2, 6},  {2100, 2051, 2049, 3},
    };
    static const struct shape longer_than_a_batch = {3, 2, 1, 2500};

    shmem_init();
    join_ring();
    shmem_long_iput(NULL, NULL, 1, 1, 0, next);
    shmem_long_ibget(NULL, NULL, 2, 2, 2, 0, next);

    unsigned char *heap_area = allocate(ROOM, 1);
    for (size_t w = 0; w < COUNT(widths); w++)
        for (size_t s = 0; s < COUNT(shapes); s++)
            round_trip((w + s) % 2 ? heap_area : static_area, &widths[w], &shapes[s]);
    round_trip(heap_area, &widths[COUNT(widths) - 1], &longer_than_a_batch);
    shmem_free(heap_area);
    shmem_finalize();
    return 0;
}
