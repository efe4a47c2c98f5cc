/* What is written to a closed standard stream does not land in shared memory. */
#include "probe.h"

int main(void)
{
    for (int fd = 1; fd <= 2; fd++)
        CHECK(close(fd) == 0);
    shmem_init();
    for (int fd = 1; fd <= 2; fd++)
        CHECK(write(fd, "progress", 8) < 0);
    shmem_finalize();
    return 0;
}
