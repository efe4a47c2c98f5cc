/* Makes a known number of calls for tool.c to count, most of them to routines that are inlined. */
#include <shmem.h>

static long global;

int main(void)
{
    shmem_init();
    int right = (shmem_my_pe() + 1) % shmem_n_pes();
    long *word = shmem_calloc(1, sizeof *word), sum = 0;
    void (*volatile by_address)(long *, long, int) = shmem_long_p;

    for (long i = 0; i < 10; i++) {
        shmem_long_p(word, i, right);
        shmem_p(&global, i, right);
        by_address(word, i, right);
        shmem_fence();
        shmem_putmem(word, &i, sizeof i, right);
        shmem_quiet();
        sum += shmem_long_g(word, right) + shmem_long_atomic_fetch_add(&global, 1, right);
    }
    shmem_barrier_all();
    shmem_free(word);
    shmem_finalize();
    return sum == 90 ? 0 : 1;
}
