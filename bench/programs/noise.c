/* Fills three blocks from shmem_calloc, which then become due for huge pages, and prints the mean
 * seconds of the barriers that follow. */
#include <shmemx.h>
#include <stdio.h>
#include <string.h>

#define BYTES ((size_t)32 << 20)
#define BARRIERS 1000

int main(void)
{
    char *blocks[3];
    shmem_init();
    for (int i = 0; i < 3; i++)
        if (!(blocks[i] = shmem_calloc(BYTES, 1)))
            shmem_global_exit(1);
    for (int i = 0; i < 3; i++)
        memset(blocks[i], 1, BYTES);
    shmem_barrier_all();
    double began = shmemx_wtime();
    for (int i = 0; i < BARRIERS; i++)
        shmem_barrier_all();
    if (shmem_my_pe() == 0)
        printf("seconds %.9f\n", (shmemx_wtime() - began) / BARRIERS);
    shmem_finalize();
    return 0;
}
