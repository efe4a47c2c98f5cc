/* The shortest OpenSHMEM job: its wall time is the cost of starting and stopping. */
#include <shmem.h>

int main(void)
{
    shmem_init();
    shmem_finalize();
    return 0;
}
