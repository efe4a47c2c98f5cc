/* All puts go through one wrapper, and one of its calls races with a load in another wrapper. */
#include "case.h"

long cells[3][8];

APART void send_row(long *dest)
{
    const long row[8] = {1};
    shmem_long_put(dest, row, 8, 1); /* @put */
    shmem_quiet();
}

APART long first_of(const long *row)
{
    return row[0]; /* @load */
}

int main(void)
{
    int me = start();
    if (me == 0)
        send_row(cells[0]); /* @innocent */
    shmem_barrier_all();
    if (me == 0) {
        send_row(cells[1]); /* @writer */
        send_row(cells[2]);
    } else {
        NEED(first_of(cells[0]) == 1);
        NEED(first_of(cells[1]) <= 1); /* @reader */
    }
    return finish();
}
