#include "heap/globals.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "heap/address_space.h"
#include "heap/children.h"
#include "heap/imports.h"
#include "heap/plain_pages.h"
#include "heap/remap.h"
#include "heap/segment.h"

#define MOST_EXCEPTIONS 32768 /* half of the mappings that Linux allows by default */

static struct {
    struct iso_image image;
    struct iso_region slots;    /* one for each local PE, holding its spans back to back */
    struct iso_segment segment; /* behind all of them, or only this PE's if it has moved alone */
    size_t slot_size;
    size_t own_slot; /* its offset in the segment */
    int moved_spans;
    bool shared; /* on every PE */
    struct iso_inheritance for_children[ISO_IMAGE_SPANS];
} globals;

static size_t offset_in_slot(int span)
{
    size_t offset = 0;
    for (int i = 0; i < span; i++)
        offset += globals.image.spans[i].pages.size;
    return offset;
}

/* Reading a huge untouched .bss would take seconds, so ask the kernel which pages exist. */
static void copy_span(char *dest, const struct iso_span *span, int pagemap)
{
    const uint64_t present_or_swapped = (uint64_t)3 << 62;
    size_t page = iso_page_size();
    uint64_t entries[512];

    iso_copy_sparsely(dest, span->pages.base, span->from_file);
    for (size_t at = span->from_file; at < span->pages.size;) {
        size_t count = iso_min(ISO_COUNT(entries), (span->pages.size - at) / page);
        off_t position = (off_t)((uintptr_t)(span->pages.base + at) / page * sizeof *entries);
        size_t wanted = count * sizeof *entries;
        bool known = pread(pagemap, entries, wanted, position) == (ssize_t)wanted;
        for (size_t i = 0; i < count; i++, at += page)
            if (!known || (entries[i] & present_or_swapped))
                iso_copy_sparsely(dest + at, span->pages.base + at, page);
    }
}

/* The parts of a span that the program has made other than plain data, such as guard pages. */
struct exceptions {
    struct iso_region pages;
    size_t count;
    struct iso_mapping parts[MOST_EXCEPTIONS];
};

static void note_exception(struct iso_mapping mapping, void *argument)
{
    struct exceptions *exceptions = argument;
    uintptr_t start = (uintptr_t)exceptions->pages.base;
    mapping.start = iso_max(mapping.start, start);
    mapping.end = iso_min(mapping.end, start + exceptions->pages.size);
    if (mapping.start < mapping.end && mapping.protection != (PROT_READ | PROT_WRITE) &&
        exceptions->count++ < MOST_EXCEPTIONS)
        exceptions->parts[exceptions->count - 1] = mapping;
}

/* The result is not on the stack, for its size; and only one thread moves pages at a time. */
static const struct exceptions *exceptions_in(const struct iso_span *span)
{
    static struct exceptions *found;
    if (!found)
        found =
            mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (found == MAP_FAILED)
        return NULL;
    found->pages = span->pages;
    found->count = 0;
    iso_mappings_visit(note_exception, found);
    return found->count <= MOST_EXCEPTIONS ? found : NULL;
}

/* Gives them their protection and `more`, in a copy of the span at `base`. */
static bool protect(const struct exceptions *exceptions, char *base, int more)
{
    bool done = true;
    for (size_t i = 0; i < exceptions->count; i++) {
        const struct iso_mapping *part = &exceptions->parts[i];
        done &= mprotect(base + (part->start - (uintptr_t)exceptions->pages.base),
                         part->end - part->start, part->protection | more) == 0;
    }
    return done;
}

static iso_status move_span(const struct iso_span *span, char *replacement, int pagemap)
{
    const struct exceptions *exceptions = exceptions_in(span);
    if (!exceptions)
        return iso_fail("the program has changed the protection of too many of its variables");
    /* Tried on the copy, as the system may forbid executable shared memory. */
    if (!protect(exceptions, replacement, 0) ||
        mprotect(replacement, span->pages.size, PROT_READ | PROT_WRITE) != 0)
        return iso_fail("shared variables cannot keep the program's protections: %m");
    iso_status status = protect(exceptions, span->pages.base, PROT_READ)
                            ? ISO_OK
                            : iso_fail("cannot read the variables: %m");
    if (status == ISO_OK) {
        copy_span(replacement, span, pagemap);
        status = iso_remap(replacement, span->pages.size, span->pages.base)
                     ? ISO_OK
                     : iso_fail("mremap: %m");
    }
    if (!protect(exceptions, span->pages.base, 0))
        iso_say("warning: some variables have lost the protection that the program gave them: %m");
    return status;
}

/* Takes the pages from a second mapping of the segment, which works for every kind. */
static iso_status move_spans(void)
{
    void *mapping = NULL;
    if (iso_segment_attach(&globals.segment, &mapping) != ISO_OK)
        return ISO_FAILED;
    char *next = (char *)mapping + globals.own_slot;
    iso_madvise(next, globals.slot_size, MADV_DODUMP);

    iso_status status = ISO_OK;
    int pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
    sigset_t signals = iso_signals_block(); /* a write between copy and remap would be lost */
    for (int i = 0; i < globals.image.span_count && status == ISO_OK; i++) {
        const struct iso_span *span = &globals.image.spans[i];
        globals.for_children[i] =
            (struct iso_inheritance){span->pages.base, &span->pages.size, &globals.segment,
                                     (size_t)(next - (char *)mapping)};
        status = iso_children_add(&globals.for_children[i]); /* harmless if the move fails */
        if (status == ISO_OK)
            status = move_span(span, next, pagemap);
        if (status == ISO_OK) {
            globals.moved_spans++;
            next += span->pages.size;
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

void iso_globals_move_alone(const struct iso_image *image)
{
    if (image->writable_size == 0 ||
        iso_segment_create_alone(image->writable_size, &globals.segment) != ISO_OK)
        return;
    globals.image = *image;
    globals.slot_size = image->writable_size;
    if (move_spans() != ISO_OK)
        iso_debug("the globals stay private: %s", iso_failure());
}

iso_status iso_globals_can_be_shared(const struct iso_image *image)
{
    if (iso_globals_are_moved())
        return iso_pages_are_plain(image, &globals.segment);
    return iso_imports_allow_sharing() == ISO_OK ? iso_pages_are_plain(image, NULL) : ISO_FAILED;
}

bool iso_globals_are_moved(void)
{
    return globals.moved_spans > 0 && globals.moved_spans == globals.image.span_count;
}

/* Collective, for PEs that have each moved alone. */
static iso_status map_each_other(const struct iso_group *node, size_t slot_size)
{
    uintptr_t start = 0;
    size_t size = slot_size * (size_t)node->size;
    iso_status status = iso_globals_are_moved()
                            ? iso_space_reserve_anywhere(size, 0, iso_page_size(), 0, &start)
                            : iso_fail("only some PEs of this node have MPI");
    for (int rank = 0; rank < node->size; rank++) {
        struct iso_segment theirs = globals.segment;
        node->broadcast(node, rank, &theirs, sizeof theirs);
        if (status == ISO_OK)
            status = iso_segment_map_other(&theirs, (char *)start + slot_size * (size_t)rank);
    }
    if (node->vote(node, status) != ISO_OK) {
        if (start && iso_space_release(start, size) != ISO_OK)
            iso_say("warning: %s", iso_failure());
        return ISO_FAILED;
    }
    globals.slots = (struct iso_region){(char *)start, size};
    globals.slot_size = slot_size;
    return ISO_OK;
}

/* Collective. */
static iso_status move_together(const struct iso_group *node, const struct iso_image *image,
                                size_t slot_size)
{
    /* Only kinds that cannot fill up: a store to a variable has no way to fail but SIGBUS. */
    struct iso_segment_request request = {ISO_SEGMENT_MEMFD, slot_size * (size_t)node->size};
    if (iso_segment_share(node, &request, &globals.segment) != ISO_OK) {
        request.kind = ISO_SEGMENT_SYSV;
        if (iso_segment_share(node, &request, &globals.segment) != ISO_OK)
            return ISO_FAILED;
    }
    globals.image = *image;
    globals.slots = (struct iso_region){globals.segment.address, globals.segment.size};
    globals.slot_size = slot_size;
    globals.own_slot = slot_size * (size_t)node->pe;
    return node->vote(node, move_spans());
}

iso_status iso_globals_share(const struct iso_group *node, const struct iso_image *image,
                             size_t slot_size)
{
    bool some_have_moved = node->vote(node, globals.segment.address ? ISO_TAKEN : ISO_OK) != ISO_OK;
    if ((some_have_moved ? map_each_other(node, slot_size)
                         : move_together(node, image, slot_size)) != ISO_OK)
        return ISO_FAILED;
    /* These never change, so a copy serves. Nobody reads it before the end of start-up. */
    iso_copy_sparsely(iso_globals_relocated_of(node->pe), image->relocated.base,
                      iso_round_up(image->relocated.size, sizeof(uint64_t)));
    globals.shared = true;
    return ISO_OK;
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
    return globals.slots.base + globals.slot_size * (size_t)local_rank + offset_in_slot(span) +
           (own->bytes.base - own->pages.base);
}

char *iso_globals_relocated_of(int local_rank)
{
    return globals.slots.base + globals.slot_size * (size_t)local_rank +
           offset_in_slot(globals.image.span_count);
}

struct iso_region iso_globals_mapping(void)
{
    return globals.slots;
}
