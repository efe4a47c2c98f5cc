/* Each PE writes its number into a variable of the next PE, round a ring. */
#include <shmem.h>
#include <stdio.h>

static int received = -1; /* a static variable is symmetric: every PE can reach every copy */

int main(void)
{
    shmem_init();
    const int me = shmem_my_pe(), pes = shmem_n_pes();

    shmem_int_p(&received, me, (me + 1) % pes);
    shmem_barrier_all(); /* completes every PE's put */
    printf("PE %d of %d received %d\n", me, pes, received);

    shmem_finalize();
    return received == (me + pes - 1) % pes ? 0 : 1;
}
