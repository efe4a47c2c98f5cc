#include "heap/locking.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mappings.h"
#include "base/os.h"

static struct {
    uintptr_t start;
    size_t bytes;
} exempt;

static int lock_all(int flags)
{
    return (int)syscall(SYS_mlockall, flags);
}

/* Only MCL_FUTURE makes a page resident that nobody has touched. */
static bool commits_new_mappings(void)
{
    unsigned char resident = 0;
    void *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    bool commits = mincore(page, 1, &resident) == 0 && (resident & 1);
    munmap(page, 1);
    return commits;
}

bool iso_locking_suspend(void)
{
    return commits_new_mappings() && lock_all(MCL_FUTURE | MCL_ONFAULT) == 0;
}

void iso_locking_resume(bool was_asked_for)
{
    if (was_asked_for && lock_all(MCL_FUTURE) != 0)
        iso_say("warning: new memory is now locked only as it is touched: mlockall: %m");
}

void iso_locking_exempt(uintptr_t start, size_t bytes)
{
    exempt.start = start;
    exempt.bytes = bytes;
}

/* Like mlockall, it ignores what cannot be committed. */
static void commit(struct iso_mapping mapping, void *unused)
{
    (void)unused;
    if (mapping.start - exempt.start >= exempt.bytes)
        mlock((void *)mapping.start, mapping.end - mapping.start);
}

__attribute__((visibility("default"), weak)) int mlockall(int flags)
{
    if (exempt.bytes == 0 || !(flags & MCL_CURRENT) || (flags & MCL_ONFAULT))
        return lock_all(flags);
    if (lock_all(flags | MCL_ONFAULT) != 0 || ((flags & MCL_FUTURE) && lock_all(MCL_FUTURE) != 0))
        return -1;
    return iso_mappings_visit(commit, NULL) ? 0 : lock_all(flags);
}
