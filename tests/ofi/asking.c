/* Each PE counts at the other, one round trip at a time. */
#include <shmem.h>

#include "check.h"

int main(void)
{
    static long count;
    shmem_init();
    for (long i = 0; i < 50; i++)
        CHECK_EQUAL(shmem_long_atomic_fetch_inc(&count, 1 - shmem_my_pe()), i);
    shmem_finalize();
    return 0;
}
