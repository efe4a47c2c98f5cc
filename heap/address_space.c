#include "heap/address_space.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/own_calls.h"
#include "base/size.h"

static void *map_nothing(uintptr_t start, size_t bytes, int flags)
{
    return iso_mmap((void *)start, bytes, PROT_NONE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

static iso_status cannot_reserve(size_t bytes)
{
    return iso_fail("cannot reserve %s of address space: %m", iso_size_format(bytes).chars);
}

void iso_space_unused_range(uintptr_t *low, uintptr_t *high)
{
    /* The stack is near the top. AddressSanitizer's shadow ends just above an eighth of the way,
     * and position-independent executables start at two thirds. */
    uintptr_t top = (uintptr_t)2 << iso_log2((uintptr_t)__builtin_frame_address(0));
    *low = top / 4;
    /* ThreadSanitizer allows only what the kernel would choose. */
    *high = iso_under_thread_sanitizer() ? *low : top / 8 * 5;
}

/* The kernel answers ENOMEM both for a size that a limit forbids and for a range that passes the
 * end of the address space. Only the first fails wherever the range lies. */
static iso_status blame_address_or_size(size_t bytes)
{
    void *elsewhere = map_nothing(0, bytes, 0);
    if (elsewhere == MAP_FAILED)
        return cannot_reserve(bytes);
    return iso_space_release((uintptr_t)elsewhere, bytes) == ISO_OK ? ISO_TAKEN : ISO_FAILED;
}

iso_status iso_space_reserve(uintptr_t start, size_t bytes)
{
    /* A bare hint cannot replace anything either. ThreadSanitizer turns an address that it
     * dislikes into zero, which must not be combined with a fixed mapping. */
    void *got = map_nothing(start, bytes, iso_under_thread_sanitizer() ? 0 : MAP_FIXED_NOREPLACE);
    if (got == MAP_FAILED)
        return errno == EEXIST ? ISO_TAKEN : blame_address_or_size(bytes);
    if ((uintptr_t)got == start)
        return ISO_OK;
    /* Old kernels and Valgrind take the address as a hint. */
    return iso_space_release((uintptr_t)got, bytes) == ISO_OK ? ISO_TAKEN : ISO_FAILED;
}

iso_status iso_space_reserve_anywhere(size_t bytes, size_t skew, size_t alignment, size_t headroom,
                                      uintptr_t *start)
{
    size_t spare = iso_saturating_add(alignment, headroom);
    void *got = map_nothing(0, iso_saturating_add(bytes, spare), 0);
    if (got == MAP_FAILED)
        return cannot_reserve(bytes);
    uintptr_t first = (uintptr_t)got;
    uintptr_t aligned = iso_round_up(first + skew, alignment) - skew;
    if (iso_space_release(first, aligned - first) != ISO_OK ||
        iso_space_release(aligned + bytes, first + spare - aligned) != ISO_OK)
        return ISO_FAILED;
    *start = aligned;
    return ISO_OK;
}

iso_status iso_space_reset(uintptr_t start, size_t bytes)
{
    return map_nothing(start, bytes, MAP_FIXED) == MAP_FAILED ? cannot_reserve(bytes) : ISO_OK;
}

iso_status iso_space_release(uintptr_t start, size_t bytes)
{
    if (bytes > 0 && munmap((void *)start, bytes) != 0)
        return iso_fail("cannot release %s of address space: %m", iso_size_format(bytes).chars);
    return ISO_OK;
}
