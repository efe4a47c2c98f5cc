/* The smallest job that shows a working installation. It is both C and C++, and needs nothing but
 * the installed header. PE 0 prints "ring of N". */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

static long from_left = -1;

int main(void)
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    long *sum = (long *)shmem_calloc(1, sizeof *sum);
    shmem_long_p(&from_left, me, (me + 1) % pes);
    shmem_long_atomic_add(sum, 1, 0);
    shmem_barrier_all();

    int right = from_left == (me + pes - 1) % pes && strstr(SHMEM_VENDOR_STRING, "Isoheap");
    if (me == 0)
        printf("ring of %ld\n", *sum);
    shmem_free(sum);
    shmem_finalize();
    return right ? 0 : 1;
}
