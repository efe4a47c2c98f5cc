#include "heap/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/os.h"
#include "base/own_calls.h"

#define SHORTEST_NAP (50 * ISO_US)
#define LONGEST_NAP (2 * ISO_MS)

/* Job control stops parent and child together, and continues them a moment apart. */
#define STOPPED_LOOKS 100

bool iso_lease_open(struct iso_lease *lease)
{
    char path[32];
    int locked = memfd_create("isoheap-fork", MFD_CLOEXEC);
    if (locked < 0)
        return false;
    snprintf(path, sizeof path, "/proc/self/fd/%d", locked);
    *lease = (struct iso_lease){MAP_FAILED, open(path, O_RDONLY | O_CLOEXEC)};
    if (lease->fd >= 0 && ftruncate(locked, sizeof(pid_t)) == 0 && flock(locked, LOCK_EX) == 0)
        lease->holder = mmap(NULL, sizeof(pid_t), PROT_READ | PROT_WRITE, MAP_SHARED, locked, 0);
    close(locked);
    if (lease->holder == MAP_FAILED && lease->fd >= 0)
        close(lease->fd);
    return lease->holder != MAP_FAILED;
}

void iso_lease_take(const struct iso_lease *lease)
{
    close(lease->fd);
    iso_madvise(lease->holder, sizeof(pid_t), MADV_DONTFORK);
    *lease->holder = getpid();
}

void iso_lease_end(const struct iso_lease *lease)
{
    syscall(SYS_munmap, lease->holder, sizeof(pid_t)); /* a sanitizer's or UCX's hook takes locks */
}

static bool is_stopped(pid_t process)
{
    char path[32];
    char text[128];
    snprintf(path, sizeof path, "/proc/%d/stat", process);
    const char *name_end = iso_read_text(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    return name_end && strncmp(name_end, ") T", 3) == 0;
}

pid_t iso_lease_await(const struct iso_lease *lease)
{
    pid_t child = 0;
    int looks = 0;
    munmap(lease->holder, sizeof(pid_t));
    for (uint64_t nap = SHORTEST_NAP;
         looks < STOPPED_LOOKS && flock(lease->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         nap = iso_min(nap + nap / 4, LONGEST_NAP)) {
        iso_nap(nap);
        bool is_known = pread(lease->fd, &child, sizeof child, 0) == sizeof child && child != 0;
        looks = is_known && is_stopped(child) ? looks + 1 : 0;
    }
    close(lease->fd);
    return looks == STOPPED_LOOKS ? child : 0;
}
