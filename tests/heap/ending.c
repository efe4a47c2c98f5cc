/* ending finalize|crash|kill: checks who may open the segments, then ends in that way. */
#include "probe.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>

static long variable;

/* Of the file or System V segment that is mapped at an address. */
static unsigned mode_behind(const void *address)
{
    char line[1024] = "";
    FILE *maps = fopen("/proc/self/maps", "r");
    char *field = line;
    while (maps && fgets(line, sizeof line, maps))
        if (strtoul(line, &field, 16) <= (uintptr_t)address &&
            (uintptr_t)address < strtoul(field + 1, &field, 16))
            break;
    CHECK(maps && fclose(maps) == 0);
    for (int skipped = 0; skipped < 3; skipped++) /* the rights, the offset and the device */
        field += 1 + strcspn(field + 1, " ");
    unsigned long inode = strtoul(field, NULL, 10);

    struct shmid_ds segment;
    if (strstr(line, "/SYSV") && shmctl((int)inode, IPC_STAT, &segment) == 0)
        return segment.shm_perm.mode & 0777;
    struct stat file;
    for (int fd = 0; fd < 1024; fd++)
        if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && file.st_ino == inode)
            return file.st_mode & 0777;
    return 0;
}

int main(int argc, char **argv)
{
    umask(0);
    CHECK(argc == 2 && setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0);
    shmem_init();
    void *block = shmem_malloc(MIB);
    check_ends(block, MIB);
    if (strcmp(heap_info().segment, "ucx") != 0) {
        CHECK_EQUAL(mode_behind(block), 0600);
        CHECK_EQUAL(mode_behind(&variable), 0600);
    }
    report(block);
    shmem_barrier_all();
    if (strcmp(argv[1], "kill") == 0)
        raise(SIGKILL);
    if (strcmp(argv[1], "crash") == 0 && shmem_my_pe() == 0)
        raise(SIGSEGV);
    shmem_finalize();
    return 0;
}
