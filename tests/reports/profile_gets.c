/* PE 0 spends its run in blocking gets from another host, of 4 MiB each. */
#include "case.h"

enum {
    SIZE = 4 << 20
};

int main(void)
{
    int me = start();
    char *remote = shmem_calloc(SIZE, 1), *local = malloc(SIZE);
    NEED(remote && local);
    for (int i = 0; me == 0 && i < 20; i++)
        shmem_getmem(local, remote, SIZE, 1);
    free(local);
    return finish();
}
