/* All puts go through one wrapper, and one of its callers passes a count that is too large. */
#include "case.h"

APART void send_row(long *dest, const long *row, size_t count)
{
    shmem_long_put(dest, row, count, 1); /* @wrapper */
    shmem_quiet();
}

int main(void)
{
    long row[16] = {0};
    int me = start();
    long *block = shmem_malloc(8 * sizeof *block);
    if (me == 0) {
        send_row(block, row, 8); /* @innocent */
        send_row(block, row, 9); /* @guilty */
        send_row(block, row, 4);
    }
    return finish();
}
