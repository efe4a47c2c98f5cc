#include "heap/globals.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"
#include "heap/address_space.h"
#include "heap/segment.h"

static struct {
    struct iso_image image;
    struct iso_segment segment; /* one slot for each local PE, holding its spans back to back */
    size_t slot_size;
    size_t own_slot; /* its offset */
    int moved_spans;
    bool shared; /* on every PE */
    bool fork_is_safe;
} globals;

static size_t offset_in_slot(int span)
{
    size_t offset = 0;
    for (int i = 0; i < span; i++)
        offset += globals.image.spans[i].pages.size;
    return offset;
}

/* Zeros are skipped, so that they cost no memory. Volatile keeps the loop from becoming a memcpy,
 * which AddressSanitizer would stop at the first red zone. */
__attribute__((no_sanitize("address"))) static void copy_sparsely(void *dest, const void *source,
                                                                  size_t bytes)
{
    const volatile iso_word64 *from = source;
    volatile iso_word64 *to = dest;
    for (size_t i = 0; i < bytes / sizeof *from; i++) {
        uint64_t word = from[i];
        if (word)
            to[i] = word;
    }
}

/* Reading a huge untouched .bss would take seconds, so ask the kernel which pages exist. */
static void copy_span(char *dest, const struct iso_span *span, int pagemap)
{
    const uint64_t present_or_swapped = (uint64_t)3 << 62;
    size_t page = iso_page_size();
    uint64_t entries[512];

    copy_sparsely(dest, span->pages.base, span->from_file);
    for (size_t at = span->from_file; at < span->pages.size;) {
        size_t count = iso_min(ISO_COUNT(entries), (span->pages.size - at) / page);
        off_t position = (off_t)((uintptr_t)(span->pages.base + at) / page * sizeof *entries);
        size_t wanted = count * sizeof *entries;
        bool known = pread(pagemap, entries, wanted, position) == (ssize_t)wanted;
        for (size_t i = 0; i < count; i++, at += page)
            if (!known || (entries[i] & present_or_swapped))
                copy_sparsely(dest + at, span->pages.base + at, page);
    }
}

static bool replace_pages(const struct iso_span *span, char *replacement)
{
    /* Not through the C library: UCX 1.13 hooks its mremap, and drops the last argument. */
    return syscall(SYS_mremap, replacement, span->pages.size, span->pages.size,
                   MREMAP_MAYMOVE | MREMAP_FIXED, span->pages.base) != -1;
}

/* Takes the pages from a second mapping of the segment, which works for every kind. */
static iso_status move_spans(void)
{
    void *mapping = NULL;
    if (iso_segment_attach(&globals.segment, &mapping) != ISO_OK)
        return ISO_FAILED;
    char *next = (char *)mapping + globals.own_slot;
    madvise(next, globals.slot_size, MADV_DODUMP);

    iso_status status = ISO_OK;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    sigset_t signals = iso_signals_block(); /* a write between copy and remap would be lost */
    for (int i = 0; i < globals.image.span_count && status == ISO_OK; i++) {
        const struct iso_span *span = &globals.image.spans[i];
        copy_span(next, span, pagemap);
        if (replace_pages(span, next)) {
            globals.moved_spans++;
            next += span->pages.size;
        } else {
            status = iso_fail("mremap: %m");
        }
    }
    iso_signals_restore(&signals);
    if (pagemap >= 0)
        close(pagemap);

    /* Not the gap between: it may be somebody else's by now. */
    size_t used = (size_t)(next - (char *)mapping);
    if (iso_space_release((uintptr_t)mapping, globals.own_slot) != ISO_OK ||
        iso_space_release((uintptr_t)next, globals.segment.size - used) != ISO_OK)
        return ISO_FAILED;
    return status;
}

/* Taken by the parent, which would otherwise run on while the child copies. */
static ISO_THREAD_LOCAL char *snapshot;

static void before_fork(void)
{
    size_t size = offset_in_slot(globals.moved_spans);
    if (size == 0)
        return;
    snapshot = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                    -1, 0);
    for (size_t at = globals.own_slot; snapshot != MAP_FAILED && at < globals.own_slot + size;) {
        size_t end = globals.own_slot + size;
        iso_segment_find_data(&globals.segment, &at, &end);
        copy_sparsely(snapshot + (at - globals.own_slot), (char *)globals.segment.address + at,
                      end - at);
        at = end;
    }
}

static void after_fork_in_parent(void)
{
    if (globals.moved_spans > 0 && snapshot != MAP_FAILED)
        munmap(snapshot, offset_in_slot(globals.moved_spans));
}

static void after_fork_in_child(void)
{
    for (int i = 0; i < globals.moved_spans; i++) {
        if (snapshot == MAP_FAILED ||
            !replace_pages(&globals.image.spans[i], snapshot + offset_in_slot(i))) {
            iso_say("fork: no memory for the child's copy of the global variables");
            _exit(127);
        }
    }
    globals.moved_spans = 0;
    globals.shared = false;
}

/* The first handlers registered run last before a fork and first after it, so other handlers'
 * writes land on the proper side of the snapshot. */
__attribute__((constructor(101))) static void prepare_for_fork(void)
{
    globals.fork_is_safe =
        pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0;
}

iso_status iso_globals_share(const struct iso_group *group, const struct iso_image *image,
                             size_t slot_size)
{
    /* Only kinds that cannot fill up: a store to a variable has no way to fail but SIGBUS. */
    struct iso_segment_request request = {ISO_SEGMENT_MEMFD, slot_size * (size_t)group->local_size};
    if (iso_segment_share(group, &request, &globals.segment) != ISO_OK) {
        request.kind = ISO_SEGMENT_SYSV;
        if (iso_segment_share(group, &request, &globals.segment) != ISO_OK)
            return ISO_FAILED;
    }
    globals.image = *image;
    globals.slot_size = slot_size;
    globals.own_slot = slot_size * (size_t)group->local_rank;
    /* These never change, so a copy serves. */
    copy_sparsely(iso_globals_relocated_of(group->local_rank), image->relocated.base,
                  iso_round_up(image->relocated.size, sizeof(uint64_t)));
    iso_status status =
        group->vote(globals.fork_is_safe ? move_spans() : iso_fail("pthread_atfork failed"));
    globals.shared = status == ISO_OK;
    return status;
}

bool iso_globals_are_shared(void)
{
    return globals.shared;
}

void iso_globals_stop_sharing(void)
{
    globals.shared = false;
}

char *iso_globals_of(int local_rank, int span)
{
    const struct iso_span *own = &globals.image.spans[span];
    return (char *)globals.segment.address + globals.slot_size * (size_t)local_rank +
           offset_in_slot(span) + (own->bytes.base - own->pages.base);
}

char *iso_globals_relocated_of(int local_rank)
{
    return (char *)globals.segment.address + globals.slot_size * (size_t)local_rank +
           offset_in_slot(globals.image.span_count);
}

struct iso_region iso_globals_mapping(void)
{
    return (struct iso_region){globals.segment.address, globals.segment.size};
}
