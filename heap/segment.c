#include "heap/segment.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "base/size.h"
#include "heap/address_space.h"

#define PRIVATE_MODE 0600

const char *iso_segment_kind_name(enum iso_segment_kind kind)
{
    static const char *const names[] = {"auto", "memfd", "posix", "sysv", "file", "ucx"};
    return names[kind];
}

static bool is_in_folder(enum iso_segment_kind kind)
{
    return kind == ISO_SEGMENT_POSIX || kind == ISO_SEGMENT_FILE;
}

static const char *folder_of(enum iso_segment_kind kind)
{
    if (kind == ISO_SEGMENT_POSIX)
        return "/dev/shm"; /* where shm_open puts its objects; it cannot make nameless ones */
    if (iso_settings[ISO_SET_SEGMENT_DIR].variable)
        return iso_settings[ISO_SET_SEGMENT_DIR].text;
    const char *temporary = getenv("TMPDIR");
    return temporary && *temporary ? temporary : "/tmp";
}

size_t iso_segment_page_size(enum iso_segment_kind kind)
{
    struct statfs system;
    if (kind == ISO_SEGMENT_FILE && statfs(folder_of(kind), &system) == 0 &&
        (uint32_t)system.f_type == HUGETLBFS_MAGIC)
        return (size_t)system.f_bsize;
    return iso_page_size();
}

iso_status iso_segment_attach(const struct iso_segment *segment, void **address)
{
    void *got;
    if (segment->kind == ISO_SEGMENT_SYSV)
        got = iso_shmat(segment->ticket.id, *address, *address ? SHM_REMAP : 0);
    else
        got = iso_mmap(*address, segment->size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_NORESERVE | (*address ? MAP_FIXED : 0), segment->fd, 0);
    if (got == MAP_FAILED)
        return iso_fail("cannot map %s: %m", iso_size_format(segment->size).chars);
    *address = got;
    /* A core dump would otherwise commit every page in order to write it out. */
    iso_madvise(got, segment->size, MADV_DONTDUMP);
    return ISO_OK;
}

static iso_status create_sysv(struct iso_segment *segment)
{
    int id =
        shmget(IPC_PRIVATE, segment->size, IPC_CREAT | IPC_EXCL | SHM_NORESERVE | PRIVATE_MODE);
    if (id < 0)
        return iso_fail("shmget of %s: %m", iso_size_format(segment->size).chars);
    segment->ticket.id = id;
    /* Linux lets others attach to a removed segment for as long as somebody is attached. */
    iso_status status = iso_segment_attach(segment, &segment->address);
    if (shmctl(id, IPC_RMID, NULL) != 0)
        return iso_fail("shmctl: %m");
    return status;
}

static iso_status open_new_file(struct iso_segment *segment, bool named)
{
    char *path = segment->ticket.path;
    size_t room = sizeof segment->ticket.path;
    if (segment->kind == ISO_SEGMENT_MEMFD) {
        segment->fd = memfd_create("isoheap", MFD_CLOEXEC);
        if (segment->fd < 0)
            return iso_fail("memfd_create: %m");
    } else {
        const char *folder = folder_of(segment->kind);
        errno = ENAMETOOLONG;
        if (!named)
            segment->fd = open(folder, O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, PRIVATE_MODE);
        else if ((size_t)snprintf(path, room, "%s/isoheap-XXXXXX", folder) < room)
            segment->fd = mkostemp(path, O_CLOEXEC);
        if (segment->fd < 0)
            return iso_fail("cannot create a file in %s%s: %m", folder,
                            segment->kind == ISO_SEGMENT_FILE ? " (ISOHEAP_SEGMENT_DIR)" : "");
    }
    if (!named)
        snprintf(path, room, "/proc/%d/fd/%d", getpid(), segment->fd);
    return ISO_OK;
}

static iso_status create_file(struct iso_segment *segment, bool named)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < segment->size)
        return iso_fail("%s is more than ulimit -f allows", iso_size_format(segment->size).chars);
    if (open_new_file(segment, named) != ISO_OK)
        return ISO_FAILED;
    struct stat file;
    if (fchmod(segment->fd, PRIVATE_MODE) != 0 ||
        ftruncate(segment->fd, (off_t)segment->size) != 0 || fstat(segment->fd, &file) != 0)
        return iso_fail("cannot make a file of %s: %m", iso_size_format(segment->size).chars);
    segment->ticket.device = file.st_dev;
    segment->ticket.inode = file.st_ino;
    return iso_segment_attach(segment, &segment->address);
}

static bool is_the_file(const struct stat *file, const struct iso_segment_ticket *ticket)
{
    return file->st_dev == ticket->device && file->st_ino == ticket->inode;
}

/* In another namespace, the same path or number means something else. */
static iso_status join(struct iso_segment *segment)
{
    const struct iso_segment_ticket *ticket = &segment->ticket;
    if (segment->kind == ISO_SEGMENT_SYSV) {
        struct shmid_ds found;
        if (shmctl(ticket->id, IPC_STAT, &found) != 0)
            return iso_fail("cannot find the neighbour's System V segment: %m");
        if (found.shm_segsz != segment->size || found.shm_perm.cuid != geteuid() ||
            !(found.shm_perm.mode & SHM_DEST))
            return iso_fail("the neighbour's System V segment is in another namespace");
    } else {
        struct stat file;
        if (stat(ticket->path, &file) == 0 && !is_the_file(&file, ticket))
            return iso_fail("%s is another file here than for the neighbour", ticket->path);
        segment->fd = open(ticket->path, O_RDWR | O_CLOEXEC);
        if (segment->fd < 0)
            return iso_fail("cannot open %s: %m", ticket->path);
    }
    return iso_segment_attach(segment, &segment->address);
}

static iso_status share(const struct iso_group *group, const struct iso_segment_request *request,
                        bool named, struct iso_segment *shared)
{
    struct iso_segment segment = {request->kind, request->size, request->address, .fd = -1};
    bool creator = group->local_rank == 0;
    struct {
        iso_status status;
        struct iso_segment_ticket ticket;
    } offer;
    memset(&offer, 0, sizeof offer);
    if (creator) {
        offer.status =
            segment.kind == ISO_SEGMENT_SYSV ? create_sysv(&segment) : create_file(&segment, named);
        offer.ticket = segment.ticket;
    }
    group->node_broadcast(group, &offer, sizeof offer);
    segment.ticket = offer.ticket;

    /* If there is nothing to attach to, the creator's vote says why. */
    iso_status mine = creator ? offer.status : offer.status == ISO_OK ? join(&segment) : ISO_OK;
    if (mine == ISO_OK && offer.status == ISO_OK && request->needed > 0)
        mine = iso_segment_commit(&segment, request->needed_at, request->needed);
    iso_status outcome = group->vote(group, mine);

    if (creator && named && segment.fd >= 0 && unlink(segment.ticket.path) != 0)
        iso_say("warning: cannot remove %s: %m", segment.ticket.path);
    if (outcome == ISO_OK) {
        *shared = segment;
        return ISO_OK;
    }
    iso_segment_close(&segment);
    uintptr_t start = (uintptr_t)segment.address;
    if (start && (request->address ? iso_space_reset(start, segment.size)
                                   : iso_space_release(start, segment.size)) != ISO_OK)
        iso_fatal("%s", iso_failure());
    return ISO_FAILED;
}

iso_status iso_segment_share(const struct iso_group *group,
                             const struct iso_segment_request *request, struct iso_segment *segment)
{
    if (share(group, request, false, segment) == ISO_OK)
        return ISO_OK;
    /* A neighbour's descriptors cannot be opened across user or process namespaces. */
    return is_in_folder(request->kind) ? share(group, request, true, segment) : ISO_FAILED;
}

void iso_segment_close(struct iso_segment *segment)
{
    if (segment->fd >= 0)
        close(segment->fd);
    segment->fd = -1;
}

iso_status iso_segment_create_alone(size_t size, struct iso_segment *segment)
{
    *segment = (struct iso_segment){ISO_SEGMENT_MEMFD, size, .fd = -1};
    if (create_file(segment, false) == ISO_OK)
        return ISO_OK;
    iso_segment_close(segment);
    return ISO_FAILED;
}

iso_status iso_segment_map_other(const struct iso_segment *theirs, void *address)
{
    struct iso_segment here = {theirs->kind, theirs->size, address, -1, theirs->ticket};
    iso_status status = join(&here);
    iso_segment_close(&here);
    return status;
}

bool iso_segment_can_fill_up(const struct iso_segment *segment)
{
    return is_in_folder(segment->kind);
}

iso_status iso_segment_commit(const struct iso_segment *segment, size_t offset, size_t bytes)
{
    if (!is_in_folder(segment->kind))
        return ISO_OK;
    int error;
    do
        error = posix_fallocate(segment->fd, (off_t)offset, (off_t)bytes);
    while (error == EINTR);
    if (error)
        return iso_fail("%s cannot hold %s more: %s; make room there, or choose another "
                        "ISOHEAP_SEGMENT",
                        folder_of(segment->kind), iso_size_format(bytes).chars, strerror(error));
    return ISO_OK;
}

static bool no_sysv_page_is_swapped(void)
{
    struct shm_info usage;
    return shmctl(0, SHM_INFO, (struct shmid_ds *)&usage) >= 0 && usage.shm_swp == 0;
}

/* System V has no descriptor to seek in. mincore serves, but takes a swapped page for a hole. */
static void find_resident(const struct iso_segment *segment, size_t *start, size_t *end)
{
    size_t page = iso_page_size();
    unsigned char resident[1024];
    size_t count = iso_min(sizeof resident, (*end - *start) / page);
    if (!no_sysv_page_is_swapped() ||
        mincore((char *)segment->address + *start, count * page, resident) != 0 ||
        !no_sysv_page_is_swapped())
        return;
    size_t first = 0;
    while (first < count && !(resident[first] & 1))
        first++;
    size_t last = first;
    while (last < count && (resident[last] & 1))
        last++;
    *end = *start + last * page;
    *start += first * page;
}

/* The program may have closed it, and reused its number. */
static bool has_descriptor(const struct iso_segment *segment)
{
    struct stat file;
    return fstat(segment->fd, &file) == 0 && is_the_file(&file, &segment->ticket);
}

void iso_segment_find_data(const struct iso_segment *segment, size_t *start, size_t *end)
{
    if (segment->kind == ISO_SEGMENT_SYSV) {
        find_resident(segment, start, end);
        return;
    }
    if (!has_descriptor(segment))
        return;
    off_t data = lseek(segment->fd, (off_t)*start, SEEK_DATA);
    if (data < 0) {
        *start = errno == ENXIO ? *end : *start;
        return;
    }
    *start = iso_min((size_t)data, *end);
    off_t hole = lseek(segment->fd, data, SEEK_HOLE);
    if (hole >= 0)
        *end = iso_min((size_t)hole, *end);
}

/* Volatile keeps the loop from becoming a memcpy, which a sanitizer would intercept. */
__attribute__((no_sanitize("address", "thread"))) void
iso_copy_sparsely(void *dest, const void *source, size_t bytes)
{
    const volatile iso_word64 *from = source;
    volatile iso_word64 *to = dest;
    VALGRIND_DISABLE_ERROR_REPORTING;
    for (size_t i = 0; i < bytes / sizeof *from; i++) {
        uint64_t word = from[i];
        if (word)
            to[i] = word;
    }
    VALGRIND_ENABLE_ERROR_REPORTING;
}

/* A layered file system may list another inode than it gives fstat. */
bool iso_segment_is_behind(const struct iso_segment *segment, const struct iso_mapping *mapping)
{
    if (segment->kind == ISO_SEGMENT_FILE || segment->kind == ISO_SEGMENT_UCX)
        return mapping->is_shared;
    const struct iso_segment_ticket *ticket = &segment->ticket;
    return mapping->is_shared &&
           mapping->inode ==
               (segment->kind == ISO_SEGMENT_SYSV ? (ino_t)ticket->id : ticket->inode);
}

/* A hole that is punched in hugetlbfs takes the copies along. */
int iso_segment_fd_for_copies(const struct iso_segment *segment)
{
    return has_descriptor(segment) && iso_segment_page_size(segment->kind) == iso_page_size()
               ? segment->fd
               : -1;
}
