#include "runtime/boot/claim.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/cancellation.h"
#include "base/log.h"
#include "base/os.h"
#include "runtime/boot/boot.h"

/* A rank's byte is its number. */
#define HOST_BYTE UINT32_MAX
#define RESERVATION (1U << 31) /* added to a rank's byte */

enum holder {
    NOBODY,
    RESERVER,
    PE
};

static struct {
    pid_t process; /* for which `other` is known */
    enum holder other;
    unsigned earlier_programs;
    bool has_rank;
    int folder; /* which holds the locks of a PE */
} claim = {.folder = -1};

struct name {
    char chars[64];
};

static int open_folder(void)
{
    const char *path = getenv("PMIX_SERVER_TMPDIR");
    int fd = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1); /* off a closed standard stream */
    close(fd);
    return moved;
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
    if (fcntl(claim.folder, F_OFD_SETLK, &lock) != 0)
        iso_debug("cannot lock PMIX_SERVER_TMPDIR, so a child would pass for this PE: %m");
}

/* The rank has two files: one whose size counts its programs, and one that says that a program has
 * run alone during a reservation. */
static struct name file_name(const char *ending)
{
    struct name name;
    snprintf(name.chars, sizeof name.chars, "isoheap.%" PRIx64 ".%" PRIu32 "%s", job_hash(),
             own_byte(), ending);
    return name;
}

static unsigned size_of(int folder, const char *ending)
{
    struct stat file;
    return fstatat(folder, file_name(ending).chars, &file, 0) == 0 ? (unsigned)file.st_size : 0;
}

static void set_size(int folder, const char *ending, unsigned size)
{
    int fd =
        openat(folder, file_name(ending).chars, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, size) != 0)
        iso_debug("cannot write in PMIX_SERVER_TMPDIR, so no other program can follow this: %m");
    if (fd >= 0)
        close(fd);
}

/* A child that is forked before the rank is taken must ask for itself. */
bool iso_claim_is_taken(void)
{
    if (claim.process != getpid() && !claim.has_rank && claim.other == NOBODY) {
        int folder = open_folder();
        if (folder >= 0) {
            if (is_locked(folder, own_byte()))
                claim.other = PE;
            else if (is_locked(folder, RESERVATION + own_byte()))
                claim.other = RESERVER;
            claim.earlier_programs = size_of(folder, "");
            close(folder);
        }
        claim.process = getpid();
    }
    return claim.other != NOBODY;
}

/* A program with MPI has a job of its own, and need not use this library. */
static void check_reservation(int status, void *reserver)
{
    if (claim.has_rank || (status & 0xff) != 0 || (intptr_t)reserver != getpid() ||
        iso_boot_has_mpi() || size_of(open_folder(), ".alone") == 0)
        return;
    iso_say("this process never called shmem_init, but kept the PE's place from another, which ran "
            "as a job of one PE; have that one launched, or exec it, or start it from a script");
    fcloseall();
    _exit(EXIT_FAILURE);
}

/* The lock is of the kind that belongs to the process. So a child does not inherit it, and the
 * descriptor, which the program may close, is never needed again. */
void iso_claim_reserve(void)
{
    int folder = iso_claim_is_taken() ? -1 : open_folder();
    if (folder < 0)
        return;
    unlinkat(folder, file_name(".alone").chars, 0); /* an earlier program's, if there is one */
    struct flock lock = lock_on(RESERVATION + own_byte(), F_RDLCK);
    if (on_exit(check_reservation, (void *)(intptr_t)getpid()) != 0 ||
        fcntl(folder, F_SETLK, &lock) != 0)
        close(folder);
}

void iso_claim_settle(void)
{
    int folder = iso_claim_is_taken() && claim.other == RESERVER ? open_folder() : -1;
    if (folder < 0)
        return;
    if (is_locked(folder, RESERVATION + own_byte()))
        set_size(folder, ".alone", 1);
    else if (size_of(folder, "") == claim.earlier_programs)
        claim.other = NOBODY;
    close(folder);
    if (claim.other == RESERVER)
        claim.other = PE; /* so that later starts are alone too */
}

/* Or a child that outlives this PE would keep its locks. */
static void let_go_in_child(void)
{
    ISO_NO_CANCELLATION;
    if (claim.folder >= 0)
        close(claim.folder);
    claim.folder = -1;
}

void iso_claim_rank(void)
{
    if (claim.has_rank || pthread_atfork(NULL, NULL, let_go_in_child) != 0)
        return;
    claim.has_rank = true;
    claim.folder = open_folder();
    claim.earlier_programs = size_of(claim.folder, "");
    set_size(claim.folder, "", claim.earlier_programs + 1);
    take(own_byte());
    while (is_locked(claim.folder, HOST_BYTE))
        iso_nap(5 * ISO_MS);
}

unsigned iso_claim_earlier_programs(void)
{
    return claim.earlier_programs;
}

void iso_claim_host(void)
{
    take(HOST_BYTE);
}
