/* What is written to a closed standard stream does not land in shared memory. The argument is the
 * first descriptor to close. */
#include "probe.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    for (int fd = (int)strtol(argv[1], NULL, 10); fd <= 2; fd++)
        CHECK(close(fd) == 0);
    shmem_init();
    for (int fd = 1; fd <= 2; fd++)
        CHECK(write(fd, "progress", 8) < 0);
    shmem_finalize();
    return 0;
}
