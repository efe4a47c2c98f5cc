/* A disk that fills up keeps what a failed fallocate had claimed, unlike tmpfs. This stands in for
 * one, and checks that the heap gives that space back. */
#include "probe.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static int full_file = -1;

int posix_fallocate64(int fd, off64_t offset, off64_t len)
{
    const off64_t room = 8 * MIB;
    if (fallocate(fd, 0, offset, len < room ? len : room) != 0)
        return errno;
    if (len <= room)
        return 0;
    full_file = fd;
    return ENOSPC;
}

int main(void)
{
    struct stat file = {0};
    shmem_init();
    void *kept = shmem_malloc(64);
    CHECK(kept && shmem_malloc(64 * MIB) == NULL);
    CHECK(fstat(full_file, &file) == 0);
    CHECK((size_t)file.st_blocks * 512 < 4 * MIB);
    shmem_finalize();
    return 0;
}
