/* late_again LOG: the last PE stays away from a second shmem_init until that file has something. */
#include "check.h"

#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmem_init();
    int is_late = shmem_my_pe() == shmem_n_pes() - 1;
    shmem_finalize();
    for (struct stat log; is_late && stat(argv[1], &log) == 0 && log.st_size == 0;)
        usleep(50000);
    shmem_init();
    shmem_finalize();
    return 0;
}
