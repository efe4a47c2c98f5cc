#include "runtime/boot/claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"

#define HOST_BYTE UINT32_MAX /* the others are the ranks' */

static int folder = -1;
static unsigned earlier_programs;

static int open_folder(void)
{
    const char *path = getenv("PMIX_SERVER_TMPDIR");
    return path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
}

static uint32_t own_byte(void)
{
    const char *rank = getenv("PMIX_RANK");
    return rank ? (uint32_t)strtoul(rank, NULL, 10) : 0;
}

/* One server may run many jobs. */
static uint64_t job_hash(void)
{
    const char *job = getenv("PMIX_NAMESPACE");
    return job ? iso_hash(0, job, strlen(job)) : 0;
}

static struct flock lock_on(uint32_t byte, short type)
{
    uint64_t hash = job_hash();
    return (struct flock){.l_type = type, .l_start = (off_t)(hash >> 34 << 32 | byte), .l_len = 1};
}

static bool is_locked(int fd, uint32_t byte)
{
    struct flock lock = lock_on(byte, F_WRLCK);
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static void take(uint32_t byte)
{
    struct flock lock = lock_on(byte, F_RDLCK);
    if (fcntl(folder, F_OFD_SETLK, &lock) != 0)
        iso_debug("cannot lock PMIX_SERVER_TMPDIR, so a child would pass for this PE: %m");
}

bool iso_claim_is_taken(void)
{
    static bool known;
    static bool taken;
    if (!known) {
        int fd = open_folder();
        taken = fd >= 0 && is_locked(fd, own_byte());
        known = true;
        if (fd >= 0)
            close(fd);
    }
    return taken;
}

/* Or a child that outlives this PE would keep its locks. */
static void let_go_in_child(void)
{
    if (folder >= 0)
        close(folder);
    folder = -1;
}

static unsigned count_this_program(void)
{
    char name[64];
    snprintf(name, sizeof name, "isoheap.%" PRIx64 ".%" PRIu32, job_hash(), own_byte());
    int fd = openat(folder, name, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    off_t count = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (count < 0 || ftruncate(fd, count + 1) != 0)
        iso_debug("cannot write in PMIX_SERVER_TMPDIR, so no other program can follow this: %m");
    if (fd >= 0)
        close(fd);
    return count < 0 ? 0 : (unsigned)count;
}

void iso_claim_rank(void)
{
    if (folder >= 0 || pthread_atfork(NULL, NULL, let_go_in_child) != 0)
        return;
    folder = open_folder();
    earlier_programs = count_this_program();
    take(own_byte());
    while (is_locked(folder, HOST_BYTE))
        iso_nap(5 * ISO_MS);
}

unsigned iso_claim_earlier_programs(void)
{
    return earlier_programs;
}

void iso_claim_host(void)
{
    take(HOST_BYTE);
}
